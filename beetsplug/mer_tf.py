"""A beets plugin that gives each song its valence, arousal, mood and named emotions."""

import math
import os
from collections.abc import Sequence
from typing import Any, ClassVar

import mediafile
from beets import ui
from beets.dbcore import types
from beets.plugins import BeetsPlugin

import mer_tf
from mer_tf.conventions import AXES, EMOTIONS
from mer_tf.errors import AudioError, MerError

_NUMBERS = (*AXES, "familiarity", *EMOTIONS)
_PREFIX = "mer_"
"""Other plugins and tools have a `mood` and a `valence` of their own."""
_MOOD = f"{_PREFIX}mood"
_TAGS = (_MOOD, *(_PREFIX + name for name in _NUMBERS))


class MerTfPlugin(BeetsPlugin):
    item_types: ClassVar[dict[str, Any]] = {_PREFIX + name: types.NullFloat(2) for name in _NUMBERS}

    def __init__(self) -> None:
        super().__init__()
        self.config.add({"auto": True, "model": None, "listeners": None, "any_sound": False})
        # With `add_media_field`, `beet update` would clear each score that is not in its file's tags.
        for name in _TAGS:
            mediafile.MediaFile.add_field(name, _media_field(name.upper()))
        # This is called within the import's listener, and `register_listener` forbids that.
        self.listeners["write"].append(self._on_write)
        if self.config["auto"].get(bool):
            self.register_listener("import_task_files", self._on_import)

    def commands(self) -> list[ui.Subcommand]:
        command = ui.Subcommand("mer-tf", help="tell how songs feel", aliases=["mer_tf", "mer"])
        add = command.parser.add_option
        add("-f", "--force", action="store_true", help="score again what this model has scored")
        add("-w", "--write", action="store_true", help="write tags, also of songs scored before")
        add("-W", "--nowrite", action="store_false", dest="write", help="write no tags")
        command.func = self._on_command
        return [command]

    def _on_command(self, lib: Any, options: Any, query: list[str]) -> None:
        items = lib.items(query)
        try:
            self._score(items, options.force, options.write is None and ui.should_write())
        except MerError as error:
            raise ui.UserError(str(error)) from error
        for item in lib.items(query) if options.write else ():
            item.try_sync(write=True, move=False)

    def _on_import(self, session: Any, task: Any) -> None:
        try:
            self._score(task.imported_items(), force=False, write=ui.should_write())
        except MerError as error:
            self._log.error("{}", error)

    def _on_write(self, item: Any, path: bytes, tags: dict[str, Any]) -> None:
        if "mer_model" in item:
            tags |= {name: item.get(name) for name in _TAGS}

    def _score(self, items: Sequence[Any], force: bool, write: bool) -> None:
        from mer_tf.library.scorer import key_of

        model = mer_tf.load(
            self.config["model"].as_filename() if self.config["model"].get() else None,
            listeners=self.config["listeners"].get(),
            any_sound=self.config["any_sound"].get(bool),
        )
        key = key_of(model)
        waiting = [item for item in items if force or item.get("mer_model") != key]
        paths = [os.fsdecode(item.path) for item in waiting]
        for item, song in zip(waiting, model.predict_all(paths, eager=True), strict=True):
            if isinstance(song, AudioError):
                self._log.warning("{}", song)
                continue
            for name in filter(item.__contains__, _TAGS):
                del item[name]
            numbers = {_PREFIX + name: round(getattr(song, name), 4) for name in _NUMBERS}
            item.update({name: x for name, x in numbers.items() if not math.isnan(x)})
            item.update({"mer_model": key} | ({_MOOD: song.mood} if song.mood else {}))
            self._log.info("{}: {}", item, song.mood or str(song.reason).partition(";")[0])
            item.try_sync(write=write, move=False)


def _media_field(tag: str) -> mediafile.MediaField:
    digits: dict[str, Any] = {"float_places": 4}
    return mediafile.MediaField(
        mediafile.MP3DescStorageStyle(desc=tag, **digits),
        mediafile.MP4StorageStyle(f"----:com.apple.iTunes:{tag}", **digits),
        mediafile.StorageStyle(tag, **digits),
        mediafile.ASFStorageStyle(tag, **digits),
        out_type=str if tag == _MOOD.upper() else float,
    )
