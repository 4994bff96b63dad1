"""A table's `file` column: writing a song's name there, and finding the song again."""

import functools
import os
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from mer_tf.audio import Clip
from mer_tf.datasets.songs import Dataset, Song
from mer_tf.datasets.tables import Row


def table_name(path: Path | str, folder: Path | None = None) -> str:
    """A path for a table's `file` column: relative to `folder`, and never read as a formula."""
    name = str(path)
    if folder is not None:
        audio_folder, audio_name = os.path.split(path)
        name = os.path.relpath(Path(audio_folder).resolve() / audio_name, folder.resolve())
    is_formula = name != "-" and (name[:1] in "=+-@" or name[:1].isspace())
    return as_text(f"./{name}" if is_formula else name)


def as_text(name: str) -> str:
    """A file's name with any byte that is not UTF-8 written out, as in `Caf\\xe9.mp3`."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


class Finder:
    """From a table's `file` cell to the song, in any letter case and with either kind of slash."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._real = functools.cache(os.path.realpath)
        self._exact = {self._real(song.path): song for song in dataset.songs}
        self._loose: dict[str, list[Song]] = {}
        for song in dataset.songs:
            self._loose.setdefault(_folded(song.path), []).append(song)

    def song(self, row: Row) -> Song | None:
        return self.named(row.text("file"), row.path.parent)

    def named(self, name: str, folder: Path) -> Song | None:
        spellings = (name, name.replace("\\", "/"))
        paths: Sequence[Path] = [folder / spelling for spelling in spellings]
        for path in paths if name and "\0" not in name else ():
            if song := self._exact.get(self._real(path)):
                return song
            if len(alike := self._loose.get(_folded(path), [])) == 1:
                return alike[0]
            if os.path.isfile(path):
                song = self._exact[self._real(path)] = Song(Clip(path))
                self._dataset.songs.append(song)
                return song
        return None


def _folded(path: Path) -> str:
    return unicodedata.normalize("NFKC", as_text(os.path.abspath(path))).casefold()
