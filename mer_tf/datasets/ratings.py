"""The tables of `--ratings`: each listener's own ratings of some clips, and their mean."""

import dataclasses
import math
import statistics
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from mer_tf.audio import Clip
from mer_tf.datasets import kit_tables
from mer_tf.datasets.file_names import Finder
from mer_tf.datasets.generic import rated_rows, rating_of, scale_of
from mer_tf.datasets.scales import Scale
from mer_tf.datasets.songs import Dataset, Song
from mer_tf.datasets.tables import Row
from mer_tf.errors import DatasetError
from mer_tf.system.console import Problems, say

MIN_RATINGS = 5
_OPTION = "--ratings-scale "
_NAME_COLUMNS = ("listener", "rater", "participant", "subject")


class _Vote(NamedTuple):
    rating: tuple[float, float]
    row: Row


type _Votes = dict[Clip, _Vote]
"""One listener's."""


def read_ratings(
    paths: Sequence[Path],
    scale: Scale,
    target: Dataset,
    declared: str | None = None,
    *,
    earlier: int = 0,
) -> Dataset:
    """A song for each rated clip, with its listeners' `votes`. Their mean is its `rating`.

    `scale` is the target's, which holds unless one is `declared` for these tables. `earlier` is the
    number of clips that the model has already learnt from.
    """
    tables = _tables(paths)
    ratings = Dataset(Path(", ".join(map(str, tables))), "ratings", [])
    finder = Finder(Dataset(target.folder, target.layout, list(target.songs)))
    scale = (
        Scale.parse(declared, _OPTION) if declared else dataclasses.replace(scale, option=_OPTION)
    )
    listeners = _Listeners(ratings.problems)
    useless = []
    for path in tables:
        rows, own = rated_rows(path), scale
        if declared:
            scale.check(rows, ratings.problems)
        else:
            own = scale_of(rows, scale, ratings, is_inherited=True)
        clips = [_clip(row, _song(row, finder, target.folder, ratings.problems)) for row in rows]
        if cause := _why_useless(rows, clips, own, target.folder):
            useless.append(f"{path}: {cause}")
            continue
        for name, votes in _by_listener(rows, clips, own, ratings).items():
            listeners.add(name, votes)
    if useless and len(useless) == len(tables):
        raise DatasetError(useless[0])
    for problem in useless:
        ratings.problems.add(problem)
    ratings.songs = listeners.songs()
    require_ratings(ratings.folder, len(ratings.songs), earlier)
    if not earlier:
        ratings.require_variety()
    return ratings


def require_ratings(tables: object, usable: int, earlier: int = 0) -> None:
    if usable < (least := max(1, MIN_RATINGS - earlier)):
        raise DatasetError(
            f"{tables}: has {usable} usable ratings; give at least {least}, each of another clip"
        )


def _tables(paths: Sequence[Path]) -> list[Path]:
    """Each once. A folder stands for the newest tables that the rating page saved to it."""
    tables: dict[Path, Path] = {}
    for path in paths:
        for table in kit_tables.newest_saves(path) if path.is_dir() else [path]:
            if table != path:
                say(f"Reading {table}")
            tables.setdefault(table.resolve(), table)
    return list(tables.values())


class _Listeners:
    """Everyone's votes, gathered from table after table."""

    def __init__(self, problems: Problems) -> None:
        self._problems = problems
        self._votes: dict[str, _Votes] = {}

    def add(self, name: str, votes: _Votes) -> None:
        name = _spelling(name, self._votes) if name else self._unnamed(votes)
        if clash := self._clash(name, votes):
            first, second = clash
            raise DatasetError(
                f"{second}: {name} rates {second.text('file')} otherwise than in {first}; give only "
                "the newer table, or tell two listeners apart by their names"
            )
        self._votes[name] = votes | self._votes.get(name, {})

    def songs(self) -> list[Song]:
        songs: dict[Clip, Song] = {}
        for name in sorted(self._votes):
            for clip, vote in self._votes[name].items():
                songs.setdefault(clip, Song(clip)).votes[name] = vote.rating
        for song in songs.values():
            valence, arousal = map(statistics.fmean, zip(*song.votes.values(), strict=True))
            song.rating = valence, arousal
        return sorted(songs.values(), key=lambda s: (s.path, s.clip.start, s.clip.end or math.inf))

    def _unnamed(self, votes: _Votes) -> str:
        """The first unnamed listener whom these votes do not contradict."""
        name, number = "", 1
        while clash := self._clash(name, votes):
            self._problems.add(
                f"{clash[1].path}: names no listener and disagrees with {clash[0].path}, so they count "
                "as two listeners; if one is an older save, leave it out"
            )
            number += 1
            # No real name starts with a space.
            name = f" unnamed {number}"
        return name

    def _clash(self, name: str, votes: _Votes) -> tuple[Row, Row] | None:
        known = self._votes.get(name, {})
        for clip, vote in votes.items():
            if clip in known and math.dist(known[clip].rating, vote.rating) > 1e-9:
                return known[clip].row, vote.row
        return None


def _by_listener(
    rows: list[Row], clips: list[Clip | None], scale: Scale, ratings: Dataset
) -> dict[str, _Votes]:
    """One table's votes. Each listener's rows are checked as those of any table are."""
    groups: dict[str, list[tuple[Row, Clip | None]]] = {}
    for row, clip in zip(rows, clips, strict=True):
        groups.setdefault(_spelling(_name(row), groups), []).append((row, clip))
    found: dict[str, _Votes] = {}
    for name, group in groups.items():
        songs = {clip: Song(clip) for _, clip in group if clip}
        entries = [
            (row, row.text("file"), songs[clip] if clip else None, rating_of(row, scale))
            for row, clip in group
        ]
        ratings.rate(entries)
        found[name] = {
            song.clip: _Vote(rating, row)
            for row, _, song, rating in entries
            if song and not math.isnan(sum(rating))
        }
    return found


def _name(row: Row) -> str:
    """Without the apostrophe that keeps a spreadsheet from reading it as a formula."""
    column = next((name for name in _NAME_COLUMNS if name in row.columns), _NAME_COLUMNS[0])
    return " ".join(row.text(column).removeprefix("'").split())


def _spelling(name: str, known: Iterable[str]) -> str:
    """`name` as it was first written, in whatever case."""

    def folded(text: str) -> str:
        return unicodedata.normalize("NFKC", text).casefold()

    return next((other for other in known if folded(other) == folded(name)), name)


def _why_useless(rows: list[Row], clips: list[Clip | None], scale: Scale, music: Path) -> str:
    filled = [i for i, row in enumerate(rows) if not all(map(math.isnan, rating_of(row, scale)))]
    if not filled:
        return (
            "is blank; fill in valence and arousal, or give the table that the rating page saved "
            "among your browser's downloads"
        )
    if not any(clips[index] for index in filled):
        return (
            f"none of its rated songs, such as {rows[filled[0]].text('file')}, is in {music}; name "
            "the music folder that was rated"
        )
    return ""


def _song(row: Row, finder: Finder, music: Path, problems: Problems) -> Song | None:
    """The page's names are those in the music folder. Others are first looked for beside the table."""
    name = row.text("file")
    in_music = finder.named(kit_tables.name_in_music(name), music)
    if kit_tables.has_id(row):
        return in_music
    beside = finder.song(row)
    if beside and in_music and beside is not in_music:
        problems.add(
            f"{row}: {name} is taken to be {beside.path}; if you mean {in_music.path}, write that "
            "song's whole path"
        )
    return beside or in_music


def _clip(row: Row, song: Song | None) -> Clip | None:
    """The song, or the excerpt of it that `start` and `end` name."""
    if song is None:
        return None
    start, end = row.value("start"), row.value("end")
    clip = Clip(song.path, 0.0 if math.isnan(start) else start, None if math.isnan(end) else end)
    if clip.start < 0 or (clip.end is not None and clip.end <= clip.start):
        raise DatasetError(f"{row}: start and end are no stretch of time; give seconds, in order")
    return clip
