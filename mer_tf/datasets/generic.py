"""The generic layout: `labels.csv` and `timeline.csv` beside the audio."""

import math
from pathlib import Path

from mer_tf.conventions import AXES
from mer_tf.datasets import kit_tables, quadrants
from mer_tf.datasets.file_names import Finder
from mer_tf.datasets.scales import Scale, values_of
from mer_tf.datasets.songs import Dataset, Song
from mer_tf.datasets.tables import BLANKS, SUFFIXES, Row, normalised, read_table
from mer_tf.errors import DatasetError

SPLITS = {"": "", "train": "train", "training": "train", "test": "test", "testing": "test"}
SPLITS |= dict.fromkeys(("validation", "valid", "val", "dev"), "validation")
_NO_ARTIST = BLANKS | {"unknown", "unknown artist", "various", "various artists"}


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
    finder = Finder(dataset)
    if labels := find_table(dataset.folder, "labels"):
        table = rated_rows(labels)
        rows, own = [(row, finder.song(row)) for row in table], scale_of(table, scale, dataset)
        _require_whole_songs(rows)
        dataset.rate((row, row.text("file"), song, rating_of(row, own)) for row, song in rows)
        for row, song in rows:
            if song is not None:
                describe(song, row)
    if timelines and (timeline := find_table(dataset.folder, "timeline")):
        table = read_table(timeline, ["file", "time", *AXES])
        scale.check(table, dataset.problems, songs=len({row.text("file") for row in table}))
        dataset.add_timeline(table, finder.song, lambda row: [(row.value("time"), scale.pair(row))])
    dataset.songs.sort(key=lambda song: song.path)


def _require_whole_songs(rows: list[tuple[Row, Song | None]]) -> None:
    spans: dict[int, tuple[str, str]] = {}
    for row, song in rows:
        span = row.text("start"), row.text("end")
        if song and any(span) and spans.setdefault(id(song), span) != span:
            raise DatasetError(
                f"{row}: start and end name a second excerpt of {row.text('file')}, but this table "
                "rates whole files; save each excerpt as a file, or give the table as --ratings"
            )


def describe(song: Song, row: Row) -> None:
    """With a row for each listener, these columns may be filled in a song's first row alone."""
    song.split = _split(row) or song.split
    song.genre = row.text("genre") or song.genre
    if row.text("artist").lower() not in _NO_ARTIST:
        song.artist = row.text("artist")


def scale_of(table: list[Row], scale: Scale, dataset: Dataset, is_inherited: bool = False) -> Scale:
    """`scale`, once checked. Our own tables need no declaring."""
    plane, values = scale.moved_to(-1, 1), values_of(table)
    if table and plane.holds(values):
        if is_predicted := {"valence", "familiarity"} <= set(table[0].columns):
            dataset.problems.add(
                f"{table[0].path}: has the columns of mer-tf predict, so its ratings are a model's own "
                "predictions, unless you have corrected them"
            )
        # The blank table may be filled in on any scale.
        is_from_the_page = kit_tables.is_saved(table)
        is_ours = is_predicted or is_from_the_page or kit_tables.was_blank(table)
        cannot_be_meant = is_inherited and (is_from_the_page or not scale.holds(values))
        if is_ours and (not scale.declared or cannot_be_meant):
            return plane
    scale.check(table, dataset.problems)
    return scale


def rated_rows(path: Path) -> list[Row]:
    return read_table(path, ["file", *AXES], or_else=["file", "quadrant"])


def rating_of(row: Row, scale: Scale) -> tuple[float, float]:
    """A row's numbers, or else its quadrant."""
    numbers = scale.pair(row)
    return quadrants.of_row(row) if all(map(math.isnan, numbers)) else numbers


def _split(row: Row) -> str:
    name = normalised(row.text("split"))
    if name not in SPLITS:
        raise DatasetError(f"{row}: split is {name!r}; write train, validation or test")
    return SPLITS[name]
