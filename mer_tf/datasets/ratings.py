"""The tables of `--ratings`: a user's own ratings to learn from."""

import dataclasses
import math
from pathlib import Path

from mer_tf.audio import Clip
from mer_tf.datasets.file_names import Finder
from mer_tf.datasets.generic import rated_rows, rating_of, scale_of
from mer_tf.datasets.scales import Scale
from mer_tf.datasets.songs import Dataset, Song
from mer_tf.datasets.tables import Row
from mer_tf.errors import DatasetError

MIN_RATINGS = 5
_RATINGS_OPTION = "--ratings-scale "


def read_ratings(path: Path, scale: Scale, target: Dataset, declared: str | None = None) -> Dataset:
    """The rated clips of a `--ratings` file. Optional `start` and `end` name the rated excerpt.

    A name that is not found beside the table is looked for in the target's folder. `scale` is the
    target's, which holds unless one is `declared` for this file.
    """
    finder = Finder(Dataset(target.folder, target.layout, list(target.songs)))
    ratings, table = Dataset(path, "ratings", []), rated_rows(path)
    scale = dataclasses.replace(scale, option=_RATINGS_OPTION)
    if declared:
        (scale := Scale.parse(declared, _RATINGS_OPTION)).check(table, ratings.problems)
    else:
        scale = scale_of(table, scale, ratings, is_inherited=True)
    songs: dict[Clip, Song] = {}
    entries = []
    for row in table:
        song = None
        if found := finder.song(row) or finder.song(row, target.folder):
            song = songs.setdefault(clip := _excerpt(found.path, row), Song(clip))
        entries.append((row, row.text("file"), song, rating_of(row, scale)))
    ratings.songs = sorted(songs.values(), key=lambda song: (song.path, song.clip.start))
    ratings.rate(entries)
    ratings.songs = ratings.rated
    require_ratings(path, len(ratings.songs))
    ratings.require_variety()
    return ratings


def require_ratings(table: object, usable: int) -> None:
    if usable < MIN_RATINGS:
        raise DatasetError(f"{table}: has {usable} usable ratings; give at least {MIN_RATINGS}")


def _excerpt(path: Path, row: Row) -> Clip:
    start, end = row.value("start"), row.value("end")
    clip = Clip(path, 0.0 if math.isnan(start) else start, None if math.isnan(end) else end)
    if clip.start < 0 or (clip.end is not None and clip.end <= clip.start):
        raise DatasetError(f"{row}: start and end are no stretch of time; give seconds, in order")
    return clip
