"""A feature of each song's windows, through the cache."""

import functools
import hashlib
import itertools
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from mer_tf import audio, graphs
from mer_tf.audio.rerecording import windows_of
from mer_tf.audio.windows import Window
from mer_tf.backend import Tensor, keras, tf
from mer_tf.cache import records
from mer_tf.cache.filling import fetch
from mer_tf.cache.in_worker import features_of
from mer_tf.conventions import SAMPLE_RATE, FloatArray, IntArray
from mer_tf.datasets import Song, Unreadable, splits
from mer_tf.errors import AudioError
from mer_tf.features.base import FrontEnd, RepeatUpTo
from mer_tf.settings import Data
from mer_tf.system import files, parallel

_LONGEST_AUTO_SECONDS = 29
"""The length of the thesis's clips."""
_SONGS_FOR_A_MEDIAN = 33
_BATCH = 32
_ONE_WINDOW = tf.TensorSpec([1, None], name="audio")


@dataclass(frozen=True)
class Examples:
    """Cached windows of songs. A song's windows are adjacent, and songs keep their order."""

    songs: list[Song]
    by_song: list[list[records.Location]]
    """Where each song's windows are."""
    bins: int
    unreadable: Unreadable = field(default_factory=dict)

    @functools.cached_property
    def locations(self) -> list[records.Location]:
        """Where each window is."""
        return [location for song in self.by_song for location in song]

    @functools.cached_property
    def owners(self) -> IntArray:
        """(windows,): each one's song, as an index into `songs`."""
        return np.repeat(np.arange(len(self.songs)), [len(song) for song in self.by_song])

    @property
    def firsts(self) -> IntArray:
        """(songs,): each one's first window, as an index."""
        return np.searchsorted(self.owners, np.arange(len(self.songs)))

    @property
    def ratings(self) -> FloatArray:
        """(windows, 2): each one's rating, which is its song's."""
        return np.array([song.rating for song in self.songs], np.float32)[self.owners]

    @property
    def artists(self) -> IntArray:
        """(windows,): the group, mostly an artist, with which each is held out."""
        return splits.groups(self.songs)[self.owners]

    def only(self, songs: Iterable[Song]) -> Examples:
        wanted = {song.clip for song in songs}
        return self.take([index for index, song in enumerate(self.songs) if song.clip in wanted])

    def take(self, kept: Sequence[int]) -> Examples:
        """By index, as two sets may rate one clip."""
        return Examples([self.songs[i] for i in kept], [self.by_song[i] for i in kept], self.bins)

    def features(self, order: Iterable[int] | None = None) -> tf.data.Dataset:
        """Windows of shape (frames, bins), all of them or those in `order`."""
        locations = self.locations if order is None else [self.locations[index] for index in order]
        return records.read(locations, {"features": self.bins}).map(lambda x: x["features"])

    def song_means(self, values: FloatArray) -> FloatArray:
        """(windows, n) to (songs, n)."""
        return np.asarray(np.add.reduceat(values, self.firsts) / np.bincount(self.owners)[:, None])

    def apply(self, model: keras.Model) -> FloatArray:
        """(windows, ...): the model's output for each window, exactly as for that window alone."""
        by_length = np.argsort([location.rows for location in self.locations], kind="stable")
        features = self.features(by_length).prefetch(_BATCH).as_numpy_iterator()
        compiled = _compiled(model, self.bins)
        outputs = np.concatenate([compiled(batch) for batch in _unpadded_batches(features)])
        return np.asarray(outputs[np.argsort(by_length)])


def _unpadded_batches(features: Iterable[FloatArray]) -> Iterator[FloatArray]:
    """Runs of equally long (frames, bins) windows, stacked: padding would change their statistics."""
    for _, equally_long in itertools.groupby(features, len):
        yield from map(np.stack, itertools.batched(equally_long, _BATCH, strict=False))


@functools.lru_cache(maxsize=8)
def _compiled(model: keras.Model, bins: int) -> Tensor:
    """The model as a graph that takes (batch, frames, bins)."""
    signature = [tf.TensorSpec([None, None, bins])]
    return tf.function(lambda x: model(x, training=False), signature, autograph=False)


def window_length(songs: Sequence[Song], data: Data) -> int:
    """The setting in samples, or for "auto" the median length of some songs, up to 29 s."""
    if data.window_seconds != "auto":
        return round(data.window_seconds * SAMPLE_RATE)
    some = splits.sample(songs, _SONGS_FOR_A_MEDIAN, seed=0)
    openings = parallel.map_files(
        audio.load, [audio.Clip(song.path, 0, _LONGEST_AUTO_SECONDS) for song in some]
    )
    lengths = [len(samples) for samples in openings if not isinstance(samples, AudioError)]
    return max(SAMPLE_RATE, statistics.median_high(lengths or [0]))


@dataclass(frozen=True)
class Extractor:
    """Caches one feature of songs."""

    front_end: FrontEnd
    window: int
    """In samples."""
    minimum: int
    """A shorter song is repeated up to this many samples."""
    most: int
    """Windows of one song."""

    def __call__(self, songs: Sequence[Song]) -> Examples:
        clips = [song.clip for song in songs]
        # A network is left to TensorFlow, which may have a GPU. Any other feature is quicker in LiteRT.
        if self.front_end.weights:
            cut = functools.partial(windows_of, self.window, self.most)
            finish = functools.partial(_records, self._graph)
            found = fetch(self._cache, clips, audio.content_key, cut, finish)
        else:
            whole = functools.partial(features_of, self._tflite, self.window, self.most)
            found = fetch(self._cache, clips, audio.content_key, whole, list)
        readable, by_song, unreadable = [], [], {}
        for song, result in zip(songs, found, strict=True):
            if isinstance(result, AudioError):
                unreadable[song.path] = str(result)
            else:
                readable.append(song)
                by_song.append(result)
        return Examples(readable, by_song, self.front_end.bins, unreadable)

    @functools.cached_property
    def _cache(self) -> records.Cache:
        settings = [self.front_end.revision, self.window, self.minimum, self.most]
        return records.Cache(type(self.front_end).__name__.lower(), settings)

    @functools.cached_property
    def _graph(self) -> Callable[[Tensor], dict[str, Tensor]]:
        return graphs.traced(self._features, _ONE_WINDOW)

    @property
    def _tflite(self) -> Path:
        """It is kept in the cache, as converting takes a second. Its name shows whether it is whole."""
        key = files.fingerprint([self._cache.name, self.front_end.revision, self.minimum])
        folder = files.cache_folder().absolute() / "front_ends" / key
        for path in folder.glob("*.tflite"):
            if path.stem == files.checksum(path):
                return path
        content = graphs.to_tflite(self._features, [_ONE_WINDOW])
        with files.atomic(
            path := folder / f"{hashlib.sha256(content).hexdigest()}.tflite"
        ) as draft:
            draft.write_bytes(content)
        return path

    def _features(self, audio: Tensor) -> dict[str, Tensor]:
        """(1, samples) to (1, frames, bins)."""
        return {"features": self.front_end(RepeatUpTo(self.minimum)(audio))}


def _records(
    graph: Callable[[Tensor], dict[str, Tensor]], cuts: list[Window]
) -> list[records.Record]:
    return [{"features": graph(tf.constant(x.samples[None]))["features"][0].numpy()} for x in cuts]
