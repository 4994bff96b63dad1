"""Songs, their ratings, and the checks that every layout shares."""

import itertools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from mer_tf.audio import Clip
from mer_tf.conventions import AXES
from mer_tf.datasets.tables import Row
from mer_tf.errors import DatasetError
from mer_tf.system.console import Problems

type Unreadable = dict[Path, str]
"""The songs that a step could not read, and why. Steps return this beside their result."""


@dataclass
class Song:
    clip: Clip
    rating: tuple[float, float] | None = None
    split: str = ""
    artist: str = ""
    genre: str = ""
    timeline: dict[float, tuple[float, float]] = field(default_factory=dict)
    """Valence and arousal by time in seconds."""
    emotions: tuple[float, ...] | None = None
    """The share of its listeners who felt each of `EMOTIONS`."""
    listeners: str = ""
    """The name of its set, once it is a source to train on."""
    votes: dict[str, tuple[float, float]] = field(default_factory=dict)
    """From `--ratings`: each listener's own rating, by their name. `rating` is the mean."""
    excerpt: str = ""
    """Names its music, where a published set has that in more than one file."""

    @property
    def music(self) -> object:
        """The same for songs that must stay on one side of a split, whoever their artist is."""
        return self.excerpt or self.path

    @property
    def is_rated_by_listeners(self) -> bool:
        """False also where its rating only follows from its `emotions`."""
        return self.rating is not None and self.emotions is None

    @property
    def timeline_mean(self) -> tuple[float, float] | None:
        if not self.timeline:
            return None
        valence, arousal = (sum(x) / len(x) for x in zip(*self.timeline.values(), strict=True))
        return valence, arousal

    @property
    def path(self) -> Path:
        return self.clip.path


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

    def rate(self, entries: Iterable[tuple[object, str, Song | None, tuple[float, float]]]) -> None:
        """Give songs their ratings. An entry is (where it stands, the name there, song, rating)."""
        first: dict[int, object] = {}
        for where, name, song, rating in entries:
            if math.isnan(sum(rating)):
                if not all(map(math.isnan, rating)):
                    self.problems.add(
                        f"{where}: {name} is rated on one axis only, so it counts as unrated"
                    )
            elif song is None:
                self.problems.add(f"{where}: {name or 'this row'} has a rating but no audio")
            elif song.rating is None:
                song.rating, first[id(song)] = rating, where
            elif song.rating == rating:
                self.problems.add(f"{where}: a duplicate of {first[id(song)]}; {name} counts once")
            else:
                raise DatasetError(
                    f"{where}: a duplicate of {first[id(song)]} with another rating for {name}; "
                    "keep one row"
                )

    def add_timeline(
        self,
        rows: Iterable[Row],
        find: Callable[[Row], Song | None],
        points: Callable[[Row], Iterable[tuple[float, tuple[float, float]]]],
    ) -> None:
        """Give songs the (time, rating) points of each row. Blank points stay unrated."""
        orphans = set()
        for row in rows:
            song = find(row)
            if song is None:
                name = row.text("file") or row.cells[0]
                if name not in orphans:
                    orphans.add(name)
                    self.problems.add(f"{row}: {name} has a timeline but no audio")
                continue
            for time, rating in points(row):
                if not time >= 0:
                    raise DatasetError(f"{row}: the time is blank or negative; give seconds")
                if time in song.timeline:
                    raise DatasetError(f"{row}: a duplicate of {time:g} s in {song.path}; keep one")
                if not math.isnan(sum(rating)):
                    song.timeline[time] = rating
