"""Finding the song that a table's `file` column names."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from mer_tf.audio import Clip
from mer_tf.datasets.songs import Dataset, Song
from mer_tf.datasets.tables import Row, folded
from mer_tf.errors import DatasetError
from mer_tf.system.names import as_text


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
