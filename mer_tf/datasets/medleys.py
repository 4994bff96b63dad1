"""Songs with a timeline, alone or joined end to end into medleys whose ratings change."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mer_tf import audio
from mer_tf.conventions import STEP, FloatArray
from mer_tf.datasets.songs import Dataset, Song
from mer_tf.errors import DatasetError

_EXCERPTS_IN_A_MEDLEY = 10
_LONGEST_EXCERPT_STEPS = 30


@dataclass(frozen=True)
class Medley:
    """Excerpts of songs, end to end. A whole song alone is a medley of one."""

    songs: tuple[Song, ...]
    spans: tuple[tuple[int, int], ...] = ()
    """The first step that it takes from each song, and the step after the last. None for a whole song."""

    @classmethod
    def of(cls, song: Song) -> Medley:
        return cls((song,))

    @property
    def clips(self) -> tuple[audio.Clip, ...]:
        excerpts = zip(self.songs, self.spans, strict=False)
        return tuple(
            audio.Clip(song.path, first / 2, end / 2) for song, (first, end) in excerpts
        ) or (self.songs[0].clip,)

    def ratings(self, steps: int) -> FloatArray:
        """(steps, 2), NaN where nobody rated."""
        parts = zip(self.songs, self.spans or [(0, steps)], strict=True)
        return np.concatenate([on_grid(song, end)[first:] for song, (first, end) in parts])[:steps]

    def by_listener(self) -> FloatArray:
        """(listeners, steps, 2): each one's own `ratings`, if the songs have several listeners."""
        steps = sum(round(2 * max(song.timeline, default=0)) + 1 for song in self.songs)
        names = dict.fromkeys(name for song in self.songs for name in song.timelines)
        own = (
            tuple(replace(song, timeline=song.timelines.get(name, {})) for song in self.songs)
            for name in names
        )
        return np.array(
            [Medley(songs, self.spans).ratings(steps) for songs in own] or np.zeros((0, 0, 2))
        )


def load(clips: Sequence[audio.Clip]) -> FloatArray:
    """A medley's audio, (samples,). Each excerpt is exactly as long as its ratings."""
    parts = [audio.load(clip) for clip in clips]
    sizes = [
        len(x) if c.end is None else round(2 * (c.end - c.start)) * STEP
        for c, x in zip(clips, parts, strict=True)
    ]
    return np.concatenate(
        [np.pad(x, (0, size - len(x))) for x, size in zip(parts, sizes, strict=True)]
    )


def on_grid(song: Song, steps: int) -> FloatArray:
    """(steps, 2): a song's ratings at 0.5 s, 1.0 s and so on. Each is the mean of the nearest, or NaN."""
    places = np.round(2 * np.array(list(song.timeline), float)).astype(int) - 1
    inside = (places >= 0) & (places < steps)
    counts = np.bincount(places[inside], minlength=steps).astype(float)
    values = np.array(list(song.timeline.values())).reshape(-1, 2)[inside]
    sums = np.stack([np.bincount(places[inside], column, steps) for column in values.T], axis=1)
    return np.asarray(sums / np.where(counts, counts, np.nan)[:, None], np.float32)


def with_timelines(dataset: Dataset, skip_seconds: float = 0) -> list[Song]:
    """The songs that have a timeline, which loses its first `skip_seconds`."""
    for song in dataset.songs:
        is_rated_by_its_mean = song.rating is not None and song.rating == song.timeline_mean
        for timeline in (song.timeline, *song.timelines.values()):
            for time in [time for time in timeline if time < skip_seconds]:
                del timeline[time]
        if is_rated_by_its_mean:
            song.rating = song.timeline_mean
    songs = [song for song in dataset.songs if song.timeline]
    if not songs:
        raise DatasetError(
            f"{dataset.folder}: has no ratings over time; add timeline.csv with file, time, "
            "valence and arousal"
        )
    if missing := len(dataset.songs) - len(songs):
        dataset.problems.add(
            f"{dataset.folder}: {missing} of {len(dataset.songs)} songs have no timeline and are left out"
        )
    return songs


def join_songs(songs: Sequence[Song], seed: int) -> list[Medley]:
    """Each song's first rated stretch, of up to 15 s, in one medley of about ten."""
    spans = {}
    for song in songs:
        first = max(0, round(2 * min(song.timeline)) - 1)
        spans[song.path] = (
            first,
            min(round(2 * max(song.timeline)), first + _LONGEST_EXCERPT_STEPS),
        )
    usable = [song for song in songs if spans[song.path][1] - spans[song.path][0] >= 2]
    random.Random(seed).shuffle(usable)
    count = max(1, len(usable) // _EXCERPTS_IN_A_MEDLEY)
    groups = [usable[start::count] for start in range(count)] if len(usable) > 1 else []
    return [Medley(tuple(group), tuple(spans[song.path] for song in group)) for group in groups]
