"""A table's `file` column: writing a song's name there, and finding the song again."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from mer_tf.audio import Clip
from mer_tf.datasets.songs import Dataset, Song
from mer_tf.datasets.tables import Row, folded
from mer_tf.errors import DatasetError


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
        self._bare: dict[str, list[Song]] = {}
        for song in dataset.songs:
            self._loose.setdefault(_folded(song.path), []).append(song)
            for name in {_bare(song.path.name), _bare(song.path.stem)}:
                self._bare.setdefault(name, []).append(song)
        # A table with a row for each listener asks for each name many times.
        self.named = functools.cache(self._named)

    def song(self, row: Row) -> Song | None:
        name = row.text("file")
        return self.named(name, row.path.parent) or self.by_bare_name(name, row)

    def by_bare_name(self, name: str, where: object) -> Song | None:
        """By a name that may lack its folder, its ending or its leading zeros."""
        return _only_one(self._bare.get(_bare(name), []), name, where)

    def by_last_parts(self, name: str, where: object) -> Song | None:
        """By a path from another machine: the song with its name, and with most of its folders."""
        *folders, last = PureWindowsPath(name).parts or [""]
        found = self._bare.get(_bare(last), [])
        for depth, folder in enumerate(reversed(folders)):
            if len(found) > 1:
                above = ((song, song.path.absolute().parent.parts[::-1]) for song in found)
                found = [song for song, parts in above if parts[depth : depth + 1] == (folder,)]
        return _only_one(found, name, where)

    def _named(self, name: str, folder: Path) -> Song | None:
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


def _only_one(found: list[Song], name: str, where: object) -> Song | None:
    if len(found) > 1:
        raise DatasetError(
            f"{where}: {name} could be {found[0].path} or {found[1].path}; write its path and ending"
        )
    return found[0] if found else None


def _folded(path: Path) -> str:
    return folded(as_text(os.path.abspath(path)))


def _bare(name: str) -> str:
    return str(int(name)) if name.isdecimal() else folded(as_text(name))
