"""The generic layout: `labels.csv` and `timeline.csv` beside the audio, and `--ratings` files."""

import functools
import math
import os
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from mer_tf.audio import Clip
from mer_tf.conventions import AXES
from mer_tf.datasets import quadrants
from mer_tf.datasets.songs import Dataset, Scale, Song
from mer_tf.datasets.tables import SUFFIXES, Row, normalised, read_table
from mer_tf.errors import DatasetError

MIN_RATINGS = 5
SPLITS = {"": "", "train": "train", "training": "train", "test": "test", "testing": "test"}
SPLITS |= dict.fromkeys(("validation", "valid", "val", "dev"), "validation")


def find_table(folder: Path, stem: str) -> Path | None:
    found = sorted(
        path
        for path in folder.iterdir()
        if path.stem.lower() == stem and path.suffix.lower() in SUFFIXES
    )
    if len(found) > 1:
        raise DatasetError(f"{found[0]}: {found[1].name} could be meant as well; keep one of them")
    return found[0] if found else None


def read_generic(dataset: Dataset, scale: Scale, timelines: bool) -> None:
    finder = _Finder(dataset)
    if labels := find_table(dataset.folder, "labels"):
        rows = [(row, finder.song(row)) for row in _rated_rows(labels)]
        dataset.rate((row, row.text("file"), song, _rating(row, scale)) for row, song in rows)
        for row, song in rows:
            if song is not None:
                song.split, song.artist, song.genre = (
                    _split(row),
                    row.text("artist"),
                    row.text("genre"),
                )
    if timelines and (timeline := find_table(dataset.folder, "timeline")):
        dataset.add_timeline(
            read_table(timeline, ["file", "time", *AXES]),
            finder.song,
            lambda row: [(row.value("time"), scale.pair(row))],
        )
    dataset.songs.sort(key=lambda song: song.path)


def read_ratings(path: Path, scale: Scale, target: Dataset) -> Dataset:
    """The rated clips of a `--ratings` file. Optional `start` and `end` name the rated excerpt.

    A name that is not found beside the table is looked for in the target's folder.
    """
    finder = _Finder(Dataset(target.folder, target.layout, list(target.songs)))
    songs: dict[Path, Song] = {}
    entries = []
    for row in _rated_rows(path):
        song = None
        if found := finder.song(row) or finder.song(row, target.folder):
            song = songs.setdefault(found.path, Song(_excerpt(found.path, row)))
        entries.append((row, row.text("file"), song, _rating(row, scale)))
    ratings = Dataset(path, "ratings", sorted(songs.values(), key=lambda song: song.path))
    ratings.rate(entries)
    ratings.songs = ratings.rated
    require_ratings(path, len(ratings.songs))
    return ratings


def require_ratings(table: object, usable: int) -> None:
    if usable < MIN_RATINGS:
        raise DatasetError(f"{table}: has {usable} usable ratings; give at least {MIN_RATINGS}")


def table_name(path: Path | str, folder: Path | None = None) -> str:
    """A path for a table's `file` column: relative to `folder`, and never read as a formula."""
    name = str(path)
    if folder is not None:
        audio_folder, audio_name = os.path.split(path)
        name = os.path.relpath(Path(audio_folder).resolve() / audio_name, folder.resolve())
    return f"./{name}" if name[:1] in "=+-@" or name[:1].isspace() else name


class _Finder:
    """From a table's `file` cell to the song, in any letter case and with either kind of slash."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._real = functools.cache(os.path.realpath)
        self._exact = {self._real(song.path): song for song in dataset.songs}
        self._loose: dict[str, list[Song]] = {}
        for song in dataset.songs:
            self._loose.setdefault(_folded(song.path), []).append(song)

    def song(self, row: Row, folder: Path | None = None) -> Song | None:
        name = row.text("file")
        spellings = (name, name.replace("\\", "/"))
        paths: Sequence[Path] = [(folder or row.path.parent) / spelling for spelling in spellings]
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


def _rated_rows(path: Path) -> list[Row]:
    return read_table(path, ["file", *AXES], or_else=["file", "quadrant"])


def _rating(row: Row, scale: Scale) -> tuple[float, float]:
    """A row's numbers, or else its quadrant."""
    numbers = scale.pair(row)
    return quadrants.of_row(row) if all(map(math.isnan, numbers)) else numbers


def _folded(path: Path) -> str:
    return unicodedata.normalize("NFKC", os.path.abspath(path)).casefold()


def _split(row: Row) -> str:
    name = normalised(row.text("split"))
    if name not in SPLITS:
        raise DatasetError(f"{row}: split is {name!r}; write train, validation or test")
    return SPLITS[name]


def _excerpt(path: Path, row: Row) -> Clip:
    start, end = row.value("start"), row.value("end")
    clip = Clip(path, 0.0 if math.isnan(start) else start, None if math.isnan(end) else end)
    if clip.start < 0 or (clip.end is not None and clip.end <= clip.start):
        raise DatasetError(f"{row}: start and end are no stretch of time; give seconds, in order")
    return clip
