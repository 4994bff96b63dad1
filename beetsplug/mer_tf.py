"""A beets plugin that gives each song its valence, arousal, mood and named emotions."""

import math
import os
from collections.abc import Sequence
from typing import Any, ClassVar

import mediafile
from beets import ui
from beets.dbcore import query, types
from beets.plugins import BeetsPlugin

import mer_tf
from mer_tf.conventions import AXES, EMOTIONS
from mer_tf.errors import AudioError, MerError

_NUMBERS = (*AXES, "familiarity", *EMOTIONS)
_PREFIX = "mer_"
"""Other plugins and tools have a `mood` and a `valence` of their own."""


class _ScoreQuery(query.NumericQuery):
    def match(self, obj: Any) -> bool:
        return obj.get(self.field_name) is not None and super().match(obj)


class _Score(types.NullFloat):
    """beets reads a missing tag as None, which its own type prints as 0 and cannot compare."""

    query = _ScoreQuery

    def format(self, value: float | None) -> str:
        return "" if value is None else f"{value:.2f}"


class MerTfPlugin(BeetsPlugin):
    item_types: ClassVar[dict[str, Any]] = {_PREFIX + name: _Score() for name in _NUMBERS} | {
        f"{_PREFIX}mood": types.STRING
    }

    def __init__(self) -> None:
        super().__init__()
        self.config.add({"auto": True, "model": None, "listeners": None, "any_sound": False})
        for name in (*_NUMBERS, "mood"):
            tag = _PREFIX + name
            self.add_media_field(tag, _media_field(tag.upper(), str if name == "mood" else float))
        if self.config["auto"].get(bool):
            self.import_stages = [self._on_import]

    def commands(self) -> list[ui.Subcommand]:
        command = ui.Subcommand("mer-tf", help="tell how songs feel", aliases=["mer_tf", "mer"])
        add = command.parser.add_option
        add("-f", "--force", action="store_true", help="score again what this model has scored")
        add("-w", "--write", action="store_true", help="write tags (default: as on import)")
        add("-W", "--nowrite", action="store_false", dest="write", help="write no tags")
        command.func = self._on_command
        return [command]

    def _on_command(self, lib: Any, options: Any, words: list[str]) -> None:
        try:
            self._score(lib.items(words), options.force, ui.should_write(options.write))
        except MerError as error:
            raise ui.UserError(str(error)) from error

    def _on_import(self, _: Any, task: Any) -> None:
        """beets writes the tags itself afterwards, and to its own copies."""
        try:
            self._score(task.imported_items(), force=False, write=False)
        except MerError as error:
            self._log.error("{}", error)

    def _score(self, items: Sequence[Any], force: bool, write: bool) -> None:
        from mer_tf.library.scorer import key_of

        model = mer_tf.load(
            self.config["model"].as_filename() if self.config["model"].get() else None,
            listeners=self.config["listeners"].get(),
            any_sound=self.config["any_sound"].get(bool),
        )
        key = key_of(model)
        waiting = [item for item in items if force or not _is_scored(item, key)]
        paths = [os.fsdecode(item.path) for item in waiting]
        for item, song in zip(waiting, model.predict_all(paths, eager=True), strict=True):
            if isinstance(song, AudioError):
                self._log.warning("{}", song)
                continue
            values = {name: getattr(song, name) for name in _NUMBERS}
            fields = {name: None if math.isnan(x) else round(x, 4) for name, x in values.items()}
            fields |= {"mood": song.mood or None, "reason": song.reason or "", "model": key}
            # A changed field clears the time, and `beet update` would then take the file's missing tags.
            item.update({_PREFIX + name: x for name, x in fields.items()} | {"mtime": item.mtime})
            self._log.info("{}: {}", item, song.reason or song.mood)
            if write:
                item.try_write()
            item.store()


def _is_scored(item: Any, key: str) -> bool:
    """`beet update` clears scores that a changed file's tags do not hold."""
    return item.get("mer_model") == key and bool(item.get("mer_mood") or item.get("mer_reason"))


def _media_field(tag: str, kind: type) -> mediafile.MediaField:
    digits: dict[str, Any] = {"float_places": 4}
    return mediafile.MediaField(
        mediafile.MP3DescStorageStyle(desc=tag, **digits),
        mediafile.MP4StorageStyle(f"----:com.apple.iTunes:{tag}", **digits),
        mediafile.StorageStyle(tag, **digits),
        mediafile.ASFStorageStyle(tag, **digits),
        out_type=kind,
    )
