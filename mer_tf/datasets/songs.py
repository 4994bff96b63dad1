"""Songs, their ratings, and the checks that every layout shares."""

import collections
import itertools
import math
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from mer_tf.audio import Clip
from mer_tf.conventions import AXES
from mer_tf.datasets.tables import Row, folded
from mer_tf.errors import DatasetError
from mer_tf.system.console import Problems

type Timeline = dict[float, tuple[float, float]]
"""Valence and arousal by time in seconds."""
type Unreadable = dict[Path, str]
"""The songs that a step could not read, and why. Steps return this beside their result."""


class Response(NamedTuple):
    """One listener's rating of a song. A table that names no listeners gives one without a name."""

    listener: str
    """Folded."""
    values: tuple[float, ...]
    """Valence and arousal, or else `EMOTIONS`."""
    row: Row | None = None
    """Its further columns describe the song or the listener."""
    repeats: tuple[Response, ...] = ()
    """Those of which it is the mean, if there are several under this name."""


def one_for_each_listener(responses: Iterable[Response]) -> list[Response]:
    by_listener: dict[str, list[Response]] = {}
    for response in responses:
        by_listener.setdefault(response.listener, []).append(response)
    return [
        own[0]._replace(values=mean_of(x.values for x in own), repeats=tuple(own))
        if own[1:]
        else own[0]
        for own in by_listener.values()
    ]


def mean_of(ratings: Iterable[Sequence[float]]) -> tuple[float, float]:
    valence, arousal = map(statistics.fmean, zip(*ratings, strict=True))
    return valence, arousal


@dataclass
class Song:
    clip: Clip
    rating: tuple[float, float] | None = None
    split: str = ""
    artist: str = ""
    genre: str = ""
    timeline: Timeline = field(default_factory=dict)
    emotions: tuple[float, ...] | None = None
    """The share of its listeners who felt each of `EMOTIONS`."""
    listeners: str = ""
    """The name of its set, once it is a source to train on."""
    responses: list[Response] = field(default_factory=list)
    """`rating`, or else `emotions`, is their mean."""
    timelines: dict[str, Timeline] = field(default_factory=dict)
    """Each listener's own, if `timeline` is the mean of several."""
    excerpt: str = ""
    """Names its music, where a published set has that in more than one file."""

    @property
    def music(self) -> object:
        """The same for songs that must stay on one side of a split, whoever their artist is."""
        return self.excerpt or self.path

    @property
    def is_for_training(self) -> bool:
        return self.split in ("", "train")

    @property
    def every_response(self) -> list[Response]:
        """As they were given, before a listener's repeats were averaged."""
        return [part for one in self.responses for part in one.repeats or [one]]

    @property
    def is_rated_by_listeners(self) -> bool:
        """False also where its rating only follows from its `emotions`."""
        return self.rating is not None and self.emotions is None

    @property
    def timeline_mean(self) -> tuple[float, float] | None:
        return mean_of(self.timeline.values()) if self.timeline else None

    @property
    def path(self) -> Path:
        return self.clip.path


type _Entry = tuple[object, str, Song | None, tuple[float, float]]


def _with_halves_joined(entries: Iterable[_Entry]) -> Iterator[_Entry]:
    """A listener may be asked for each axis in a trial of its own, which gives a row for each."""
    waiting: dict[tuple[int, str, bool], list[_Entry]] = collections.defaultdict(list)
    for entry in entries:
        row, name, song, rating = entry
        lacks_valence, lacks_arousal = map(math.isnan, rating)
        if lacks_valence == lacks_arousal or not (song and isinstance(row, Row) and row.listener):
            yield entry
        elif others := waiting[id(song), folded(row.listener), lacks_arousal]:
            first, *_, (valence, arousal) = others.pop(0)
            yield first, name, song, (valence, rating[1]) if lacks_valence else (rating[0], arousal)
        else:
            waiting[id(song), folded(row.listener), lacks_valence].append(entry)
    yield from itertools.chain(*waiting.values())


@dataclass
class Dataset:
    """Songs in the order of their paths, which no table can change."""

    folder: Path
    layout: str
    songs: list[Song]
    problems: Problems = field(default_factory=Problems)
    """What did not match up when its tables were read."""
    unreadable: Unreadable = field(default_factory=dict)
    """Subfolders that could not be searched."""

    @property
    def name(self) -> str:
        """For titles: the folder's, or those of the sets that it joins."""
        sets = dict.fromkeys(song.listeners for song in self.songs if song.listeners)
        return ", ".join(sets) or self.folder.resolve().name

    @property
    def rated(self) -> list[Song]:
        return [song for song in self.songs if song.rating is not None]

    def require_audio(self) -> None:
        if not self.songs:
            empty = f"{self.folder}: holds no audio; add music, such as MP3, FLAC or WAV files"
            raise DatasetError(next(iter(self.unreadable.values()), empty))

    def require_ratings(self) -> None:
        if not self.rated:
            raise DatasetError(
                f"{self.folder}: has no ratings of valence and arousal; add labels.csv with the columns "
                "file, valence and arousal, or file and quadrant"
            )

    def require_variety(self) -> None:
        """Refuse ratings to learn from that are all the same on an axis: the model would be flat."""
        moving = [song for song in self.songs if song.timeline]
        kinds = {
            "rating": (self.rated, [song.rating for song in self.songs if song.rating]),
            "rating over time": (moving, [x for song in moving for x in song.timeline.values()]),
        }
        for (kind, (songs, ratings)), axis in itertools.product(kinds.items(), AXES):
            if len(songs) > 1 and len({pair[AXES.index(axis)] for pair in ratings}) == 1:
                raise DatasetError(
                    f"{self.folder}: every {kind} has the same {axis}, so there is nothing to learn; "
                    f"rate songs that differ in {axis}"
                )

    def rate(self, entries: Iterable[_Entry]) -> None:
        """Give songs their listeners' mean rating. An entry is (where it stands, its name, song, rating)."""
        given: dict[int, tuple[Song, list[Response]]] = {}
        unnamed: dict[int, tuple[object, tuple[float, float]]] = {}
        for where, name, song, rating in _with_halves_joined(entries):
            if math.isnan(sum(rating)):
                if not all(map(math.isnan, rating)):
                    self.problems.add(
                        f"{where}: {name} is rated on one axis only, so it counts as unrated"
                    )
            elif song is None:
                self.problems.add(f"{where}: {name or 'this row'} has a rating but no audio")
            else:
                row = where if isinstance(where, Row) else None
                listener = folded(row.listener) if row else ""
                if not listener and (first := unnamed.get(id(song))):
                    self._note_duplicate(where, name, first[0], first[1] == rating)
                    continue
                if not listener:
                    unnamed[id(song)] = where, rating
                given.setdefault(id(song), (song, []))[1].append(Response(listener, rating, row))
        repeats = []
        for song, responses in given.values():
            song.responses = one_for_each_listener(responses)
            song.rating = mean_of(response.values for response in song.responses)
            repeats += [again.row for one in song.responses for again in one.repeats[1:]]
        if repeats:
            self.problems.add(
                f"{repeats[0]}: its listener rated that song before; each such duplicate "
                f"({len(repeats)} in all) is averaged with the first rating"
            )

    def _note_duplicate(self, where: object, name: str, first: object, is_same: bool) -> None:
        if not is_same:
            raise DatasetError(
                f"{where}: a duplicate of {first} with another rating for {name}; keep one row, or name "
                "each row's listener in a column called listener"
            )
        self.problems.add(f"{where}: a duplicate of {first}; {name} counts once")

    def add_timeline(
        self,
        rows: Iterable[Row],
        find: Callable[[Row], Song | None],
        points: Callable[[Row], Iterable[tuple[float, tuple[float, float]]]],
    ) -> None:
        """Give songs the (time, rating) points of each row. Blank points stay unrated."""
        orphans, rated = set(), {}
        for row in rows:
            song = find(row)
            if song is None:
                name = row.text("file") or row.cells[0]
                if name not in orphans:
                    orphans.add(name)
                    self.problems.add(f"{row}: {name} has a timeline but no audio")
                continue
            rated[id(song)], own = song, song.timelines.setdefault(folded(row.listener), {})
            for time, rating in points(row):
                if not time >= 0:
                    raise DatasetError(f"{row}: the time is blank or negative; give seconds")
                if time in own:
                    raise DatasetError(f"{row}: a duplicate of {time:g} s in {song.path}; keep one")
                if not math.isnan(sum(rating)):
                    own[time] = rating
        for song in rated.values():
            every = list(song.timelines.values())
            for time in dict.fromkeys(itertools.chain(*every)):
                song.timeline[time] = mean_of(own[time] for own in every if time in own)
            if len(every) == 1:
                song.timelines = {}
