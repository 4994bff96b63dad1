"""The tables of `--ratings`: each listener's own ratings of some clips, and their mean."""

import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path

from mer_tf.audio import Clip
from mer_tf.datasets import kit_tables
from mer_tf.datasets.file_names import Finder
from mer_tf.datasets.generic import describe, rated_rows, rating_of, scale_of
from mer_tf.datasets.scales import Scale
from mer_tf.datasets.songs import Dataset, Response, Song, mean_of
from mer_tf.datasets.tables import Row
from mer_tf.errors import DatasetError
from mer_tf.system.console import Problems, say

MIN_RATINGS = 5
_OPTION = "--ratings-scale "

type _Votes = dict[Clip, Response]
"""One listener's."""


def read_ratings(
    paths: Sequence[Path],
    scale: Scale,
    target: Dataset,
    declared: str | None = None,
    *,
    earlier: int = 0,
) -> Dataset:
    """A song for each rated clip, with its listeners' `responses`. Their mean is its `rating`.

    `scale` is the target's, which holds unless one is `declared` for these tables. `earlier` is the
    number of clips that the model has already learnt from.
    """
    scale = (
        Scale.parse(declared, _OPTION) if declared else dataclasses.replace(scale, option=_OPTION)
    )
    ratings = _read(paths, scale, target, is_inherited=not declared)
    require_ratings(ratings.folder, len(ratings.songs), earlier)
    if not earlier:
        ratings.require_variety()
    return ratings


def read_scored_ratings(paths: Sequence[Path], scale: Scale, music: Dataset) -> Dataset:
    """Likewise to score against, for which any number will do."""
    ratings = _read(paths, scale, music, is_inherited=not scale.declared)
    for song in ratings.songs:
        for row in filter(None, (response.row for response in song.responses)):
            describe(song, row)
    return ratings


def _read(paths: Sequence[Path], scale: Scale, target: Dataset, *, is_inherited: bool) -> Dataset:
    tables = _tables(paths)
    ratings = Dataset(Path(", ".join(map(str, tables))), "ratings", [])
    finder = Finder(Dataset(target.folder, target.layout, list(target.songs)))
    listeners = _Listeners(ratings.problems)
    useless = []
    for path in tables:
        rows, own = rated_rows(path), scale
        if is_inherited:
            own = scale_of(rows, scale, ratings, is_inherited=True)
        else:
            scale.check(rows, ratings.problems)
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
        """By folded name."""

    def add(self, name: str, votes: _Votes) -> None:
        name = name or self._unnamed(votes)
        if clash := self._clash(name, votes):
            first, second = clash
            raise DatasetError(
                f"{second}: {first.listener} rates {second.text('file')} otherwise than in {first}; give "
                "only the newer table, or tell two listeners apart by their names"
            )
        self._votes[name] = votes | self._votes.get(name, {})

    def songs(self) -> list[Song]:
        songs: dict[Clip, Song] = {}
        for name in sorted(self._votes):
            for clip, vote in self._votes[name].items():
                songs.setdefault(clip, Song(clip)).responses.append(vote._replace(listener=name))
        for song in songs.values():
            song.rating = mean_of(vote.values for vote in song.responses)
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
            earlier = known.get(clip, vote)
            if earlier.row and vote.row and math.dist(earlier.values, vote.values) > 1e-9:
                return earlier.row, vote.row
        return None


def _by_listener(
    rows: list[Row], clips: list[Clip | None], scale: Scale, ratings: Dataset
) -> dict[str, _Votes]:
    """One table's votes, by folded name. Its rows are checked as those of any table are."""
    songs = {clip: Song(clip) for clip in clips if clip}
    ratings.rate(
        (row, row.text("file"), songs[clip] if clip else None, rating_of(row, scale))
        for row, clip in zip(rows, clips, strict=True)
    )
    found: dict[str, _Votes] = {}
    for clip, song in songs.items():
        for response in song.responses:
            found.setdefault(response.listener, {})[clip] = response
    return found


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
    beside = finder.named(name, row.path.parent)
    if beside and in_music and beside is not in_music:
        problems.add(
            f"{row}: {name} is taken to be {beside.path}; if you mean {in_music.path}, write that "
            "song's whole path"
        )
    return beside or in_music or finder.by_bare_name(name, row)


def _clip(row: Row, song: Song | None) -> Clip | None:
    """The song, or the excerpt of it that `start` and `end` name."""
    if song is None:
        return None
    start, end = row.value("start"), row.value("end")
    clip = Clip(song.path, 0.0 if math.isnan(start) else start, None if math.isnan(end) else end)
    if clip.start < 0 or (clip.end is not None and clip.end <= clip.start):
        raise DatasetError(f"{row}: start and end are no stretch of time; give seconds, in order")
    return clip
