"""The generic layout: `labels.csv` and `timeline.csv` beside the audio, and `--ratings` files."""

import dataclasses
import functools
import math
import os
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from mer_tf.audio import Clip
from mer_tf.conventions import AXES
from mer_tf.datasets import quadrants
from mer_tf.datasets.scales import Scale, values_of
from mer_tf.datasets.songs import Dataset, Song
from mer_tf.datasets.tables import SUFFIXES, Row, normalised, read_table
from mer_tf.errors import DatasetError

MIN_RATINGS = 5
KIT_PAGE, KIT_COLUMNS = "rate.html", ["file", *AXES, "start", "end"]
_RATINGS_OPTION = "--ratings-scale "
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
        table = _rated_rows(labels)
        rows, own = [(row, finder.song(row)) for row in table], _scale_of(table, scale, dataset)
        dataset.rate((row, row.text("file"), song, _rating(row, own)) for row, song in rows)
        for row, song in rows:
            if song is not None:
                song.split, song.artist, song.genre = (
                    _split(row),
                    row.text("artist"),
                    row.text("genre"),
                )
    if timelines and (timeline := find_table(dataset.folder, "timeline")):
        table = read_table(timeline, ["file", "time", *AXES])
        scale.check(table, dataset.problems, songs=len({row.text("file") for row in table}))
        dataset.add_timeline(table, finder.song, lambda row: [(row.value("time"), scale.pair(row))])
    dataset.songs.sort(key=lambda song: song.path)


def read_ratings(path: Path, scale: Scale, target: Dataset, declared: str | None = None) -> Dataset:
    """The rated clips of a `--ratings` file. Optional `start` and `end` name the rated excerpt.

    A name that is not found beside the table is looked for in the target's folder. `scale` is the
    target's, which holds unless one is `declared` for this file.
    """
    finder = _Finder(Dataset(target.folder, target.layout, list(target.songs)))
    ratings, table = Dataset(path, "ratings", []), _rated_rows(path)
    scale = dataclasses.replace(scale, option=_RATINGS_OPTION)
    if declared:
        (scale := Scale.parse(declared, _RATINGS_OPTION)).check(table, ratings.problems)
    else:
        scale = _scale_of(table, scale, ratings, is_inherited=True)
    songs: dict[Clip, Song] = {}
    entries = []
    for row in table:
        song = None
        if found := finder.song(row) or finder.song(row, target.folder):
            song = songs.setdefault(clip := _excerpt(found.path, row), Song(clip))
        entries.append((row, row.text("file"), song, _rating(row, scale)))
    ratings.songs = sorted(songs.values(), key=lambda song: (song.path, song.clip.start))
    ratings.rate(entries)
    ratings.songs = ratings.rated
    require_ratings(path, len(ratings.songs))
    ratings.require_variety()
    return ratings


def _scale_of(
    table: list[Row], scale: Scale, dataset: Dataset, is_inherited: bool = False
) -> Scale:
    """`scale`, once checked. Our own tables need no declaring."""
    plane, values = scale.moved_to(-1, 1), values_of(table)
    if table and plane.holds(values):
        path, columns = table[0].path, list(table[0].columns)
        if is_predicted := {"valence", "familiarity"} <= set(columns):
            dataset.problems.add(
                f"{path}: has the columns of mer-tf predict, so its ratings are a model's own "
                "predictions, unless you have corrected them"
            )
        # The page writes absolute paths. The table beside it may be filled in on any scale.
        is_from_the_page = columns == KIT_COLUMNS and all(
            os.path.isabs(x.text("file")) for x in table
        )
        is_beside_it = columns == KIT_COLUMNS and path.with_name(KIT_PAGE).exists()
        cannot_be_meant = is_inherited and (is_from_the_page or not scale.holds(values))
        if (is_predicted or is_from_the_page or is_beside_it) and (
            not scale.declared or cannot_be_meant
        ):
            return plane
    scale.check(table, dataset.problems)
    return scale


def require_ratings(table: object, usable: int) -> None:
    if usable < MIN_RATINGS:
        raise DatasetError(f"{table}: has {usable} usable ratings; give at least {MIN_RATINGS}")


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
    return unicodedata.normalize("NFKC", as_text(os.path.abspath(path))).casefold()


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
