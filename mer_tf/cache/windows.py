"""From songs to cached features, and from those to representations."""

import functools
import statistics
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self

import numpy as np

from mer_tf import audio
from mer_tf.audio import content_key, windows
from mer_tf.audio.rerecording import windows_of
from mer_tf.backend import Tensor, keras, tf
from mer_tf.cache import records
from mer_tf.conventions import SAMPLE_RATE, FloatArray, IntArray
from mer_tf.datasets import Dataset, Song, sample, splits
from mer_tf.errors import AudioError
from mer_tf.features.base import FrontEnd, RepeatUpTo
from mer_tf.settings import Data
from mer_tf.system import parallel
from mer_tf.system.console import progress, say

_LONGEST_AUTO_WINDOW = 29


@dataclass(frozen=True)
class Examples:
    """Cached windows of songs. A song's windows are adjacent, and songs keep their order."""

    songs: list[Song]
    by_song: list[list[records.Location]]
    bins: int

    @functools.cached_property
    def locations(self) -> list[records.Location]:
        return [location for song in self.by_song for location in song]

    @functools.cached_property
    def owners(self) -> IntArray:
        """Each window's song, as an index into `songs`."""
        return np.repeat(np.arange(len(self.songs)), [len(song) for song in self.by_song])

    @property
    def ratings(self) -> FloatArray:
        """Each window's rating, which is its song's."""
        return np.array([song.rating for song in self.songs], np.float32)[self.owners]

    @property
    def artists(self) -> IntArray:
        """(windows,): the group, mostly an artist, with which each is held out."""
        return splits.groups(self.songs)[self.owners]

    @property
    def firsts(self) -> IntArray:
        """Each song's first window, as an index."""
        return np.unique(self.owners, return_index=True)[1]

    def only(self, songs: Iterable[Song]) -> Self:
        wanted = {song.clip for song in songs}
        kept = [index for index, song in enumerate(self.songs) if song.clip in wanted]
        return type(self)([self.songs[i] for i in kept], [self.by_song[i] for i in kept], self.bins)

    def features(self, order: Iterable[int] | None = None) -> tf.data.Dataset:
        """Windows of shape (frames, bins), all of them or those in `order`."""
        locations = self.locations if order is None else [self.locations[index] for index in order]
        return records.read(locations, {"features": self.bins}).map(lambda x: x["features"])

    def song_means(self, values: FloatArray) -> FloatArray:
        """From a row for each window to a row for each song."""
        return np.asarray(np.add.reduceat(values, self.firsts) / np.bincount(self.owners)[:, None])

    def batches(self, size: int = 32) -> tuple[tf.data.Dataset, IntArray]:
        """Batches of windows of equal length, so none is padded, and the order they come in."""
        order = np.argsort([location.rows for location in self.locations], kind="stable")
        _, counts = np.unique([location.rows for location in self.locations], return_counts=True)
        ends = np.cumsum(counts)
        sizes = [
            min(size, end - start)
            for first, end in zip(ends - counts, ends, strict=True)
            for start in range(first, end, size)
        ]
        numbers = tf.data.Dataset.from_tensor_slices(np.repeat(np.arange(len(sizes)), sizes))
        grouped = tf.data.Dataset.zip(numbers, self.features(order)).group_by_window(
            lambda number, _: number,
            lambda _, group: group.map(lambda _, features: features).batch(size),
            window_size_func=lambda number: tf.gather(tf.constant(sizes, tf.int64), number),
        )
        return grouped.prefetch(2), order

    def apply(self, model: keras.Model) -> FloatArray:
        """The model's output for each window, exactly as it would score that window alone."""
        batches, order = self.batches()
        outputs = np.concatenate([_compiled(model, self.bins)(batch).numpy() for batch in batches])
        return np.asarray(outputs[np.argsort(order)])


@functools.lru_cache(maxsize=8)
def _compiled(model: keras.Model, bins: int) -> Tensor:
    signature = [tf.TensorSpec([None, None, bins])]
    return tf.function(lambda x: model(x, training=False), signature, autograph=False)


def window_length(songs: Sequence[Song], data: Data) -> int:
    """The setting in samples, or for "auto" the median length of some songs, up to 29 s."""
    if data.window_seconds != "auto":
        return round(data.window_seconds * SAMPLE_RATE)
    clips = [audio.Clip(song.path, 0, _LONGEST_AUTO_WINDOW) for song in sample(songs, 33, 0)]
    lengths = [
        len(x) for x in parallel.map_files(audio.load, clips) if not isinstance(x, AudioError)
    ]
    return max(SAMPLE_RATE, statistics.median_high(lengths or [0]))


def content_keys(dataset: Dataset, songs: Sequence[Song]) -> list[tuple[str, Song]]:
    """The songs whose files open, each with its key in the cache."""
    keyed = []
    for song in songs:
        try:
            keyed.append((content_key(song.clip), song))
        except AudioError as error:
            dataset.leave_out(song, error)
    return keyed


def extract_all(
    dataset: Dataset, songs: Sequence[Song], extractors: Sequence["Extractor"]
) -> list[Examples]:
    """The same windows of the same songs from each extractor."""
    found = {extractor: extractor(dataset, songs) for extractor in dict.fromkeys(extractors)}
    readable = [song for song in songs if song.path not in dataset.failed]
    return [found[extractor].only(readable) for extractor in extractors]


@dataclass(frozen=True)
class Extractor:
    """Caches a feature for up to `most` windows of each song, repeated up to `minimum` samples."""

    front_end: FrontEnd
    window: int
    minimum: int
    most: int

    def __call__(self, dataset: Dataset, songs: Sequence[Song]) -> Examples:
        """The examples of the songs that can be read. The others are reported and left out."""
        cache, keyed = self._cache, content_keys(dataset, songs)
        missing = {
            key: song
            for key, song in keyed
            if key not in cache.locations and song.path not in dataset.failed
        }
        work = f"extracting {self._name} from {len(missing)} of {len(songs)} songs"
        say(
            f"{dataset.folder}: {work if missing else f'the cache has {self._name}; nothing to extract'}"
        )
        cache.fill(self._features(self._decoded(dataset, missing)))
        for key, song in keyed:
            if key not in cache.locations:
                dataset.leave_out(song, f"{song.path}: is a copy of a file that cannot be read")
        found = [(song, cache.locations[key]) for key, song in keyed if key in cache.locations]
        return Examples(
            [song for song, _ in found], [where for _, where in found], self.front_end.bins
        )

    @property
    def _name(self) -> str:
        return type(self.front_end).__name__.lower()

    @functools.cached_property
    def _cache(self) -> records.Cache:
        return records.Cache(
            self._name, [self.front_end.revision, self.window, self.minimum, self.most]
        )

    @functools.cached_property
    def _compute(self) -> Callable[[Tensor], Tensor]:
        repeat = RepeatUpTo(self.minimum)
        traced = tf.function(lambda x: self.front_end(repeat(x[None]))[0], autograph=False)
        return traced.get_concrete_function(tf.TensorSpec([None]))

    def _decoded(
        self, dataset: Dataset, songs: dict[str, Song]
    ) -> Iterator[tuple[str, list[windows.Window]]]:
        cut = functools.partial(windows_of, self.window, self.most)
        decoded = parallel.map_files(cut, [song.clip for song in songs.values()])
        for key, result in zip(songs, progress(decoded, "Extracting", len(songs)), strict=True):
            if isinstance(result, AudioError):
                dataset.leave_out(songs[key], result)
            else:
                yield key, result

    def _features(
        self, songs: Iterable[tuple[str, list[windows.Window]]]
    ) -> Iterator[tuple[str, list[records.Record]]]:
        """Run the front end on several songs at once: TensorFlow lets go of the interpreter lock."""

        def of_song(
            compute: Tensor, key: str, cuts: list[windows.Window]
        ) -> tuple[str, list[records.Record]]:
            return key, [{"features": compute(tf.constant(cut.samples)).numpy()} for cut in cuts]

        waiting: deque[Future[tuple[str, list[records.Record]]]] = deque()
        with ThreadPoolExecutor(threads := parallel.workers()) as pool:
            for song in songs:
                waiting.append(pool.submit(of_song, self._compute, *song))
                if len(waiting) > threads:
                    yield waiting.popleft().result()
            yield from (job.result() for job in waiting)
