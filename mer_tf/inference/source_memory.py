"""What a model keeps of its training music, so that adapting it needs no source audio."""

import functools
import io
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mer_tf.conventions import FloatArray, IntArray

MAX_ROWS = 4096
_NEIGHBOURS = 10
_WINDOWS_AT_A_TIME = 1000


class Source(NamedTuple):
    """One branch's columns of a `SourceMemory`."""

    representations: FloatArray
    ratings: FloatArray
    channels: FloatArray
    familiarity: Callable[[FloatArray], FloatArray]
    """From (windows, ...) representations to (windows,)."""


@dataclass
class SourceMemory:
    """One row for each remembered window of the training songs."""

    embedding: FloatArray
    """(rows, width)."""
    ratings: FloatArray
    """(rows, 2)."""
    song: IntArray
    """(rows,): the row's song, as an index into the card's `songs.trained`."""
    properties: FloatArray
    """(rows, 4), of `descriptors.properties`; NaN in rows that were not measured."""
    channels: FloatArray
    """(channels, width): how each of some random recording channels moves the embedding."""
    distances: FloatArray
    """(rows,): each row's mean distance to its nearest rows of other artists, sorted."""

    @classmethod
    def remember(
        cls,
        embedding: FloatArray,
        ratings: FloatArray,
        song: IntArray,
        properties: FloatArray,
        artist: IntArray,
        *,
        channels: FloatArray,
    ) -> SourceMemory:
        """From the fields' arrays, and each row's artist as a number, (rows,).

        New music is seldom by one of those artists, so a row's own artist is not among its neighbours.
        """
        rounded = embedding.astype(np.float16).astype(np.float32)
        memory = cls(rounded, ratings, song, properties, channels, np.zeros(0))
        squared = memory._squared_distances(rounded)
        squared[artist[:, None] == artist] = np.inf
        memory.distances = np.sort(memory._near(squared))
        return memory

    @classmethod
    def from_bytes(cls, data: bytes) -> SourceMemory:
        with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
            memory = cls(**arrays)
        memory.embedding = memory.embedding.astype(np.float32)
        # 0.1.0 stored these in half precision, which musicnn's could overflow.
        memory.channels = np.nan_to_num(memory.channels, posinf=0, neginf=0)
        return memory

    def save(self, path: Path) -> None:
        np.savez(
            path,
            embedding=self.embedding.astype(np.float16),
            ratings=self.ratings.astype(np.float32),
            song=self.song.astype(np.int32),
            properties=self.properties.astype(np.float32),
            channels=self.channels.astype(np.float32),
            distances=self.distances.astype(np.float32),
        )

    def compare(self, embeddings: FloatArray) -> tuple[FloatArray, IntArray]:
        """(n, width) embeddings to their familiarity and their nearest training songs, each (n,).

        Familiarity is the share of the training music that lies further from its own neighbours:
        about 0.5 for more of the same, and near 0 for music unlike any of it.
        """
        squared = self._squared_distances(embeddings)
        shares = np.linspace(1, 0, len(self.distances))
        familiarity = np.interp(self._near(squared), self.distances, shares)
        return familiarity, self.song[squared.argmin(axis=1)]

    def source(self, span: slice, shape: tuple[int, ...]) -> Source:
        """Of the branch whose representations, of this shape, are these columns of the embedding."""
        rows, channels, own = self.embedding[:, span], self.channels[:, span], self
        if rows.shape != self.embedding.shape:
            # The artists are not kept, so each song stands for its own.
            own = self.remember(
                rows, self.ratings, self.song, self.properties, self.song, channels=channels
            )
        return Source(rows.reshape(-1, *shape), self.ratings, channels, own._familiarity)

    def _familiarity(self, windows: FloatArray) -> FloatArray:
        """(n, ...) to (n,)."""
        parts = np.array_split(windows, 1 + len(windows) // _WINDOWS_AT_A_TIME)
        return np.concatenate([self.compare(x.reshape(len(x), -1))[0] for x in parts])

    @functools.cached_property
    def _lengths(self) -> FloatArray:
        """(rows,), squared."""
        return np.asarray(np.square(self.embedding).sum(axis=1))

    def _squared_distances(self, embeddings: FloatArray) -> FloatArray:
        """(n, width) to (n, rows)."""
        own = np.square(embeddings).sum(axis=1, keepdims=True)
        return np.asarray(np.maximum(0, own + self._lengths - 2 * embeddings @ self.embedding.T))

    def _near(self, squared: FloatArray) -> FloatArray:
        """(n, rows) to the mean distance of the nearest rows, (n,)."""
        count = max(1, min(_NEIGHBOURS, len(self.embedding) // 4))
        return np.asarray(np.sqrt(np.partition(squared, count - 1, axis=1)[:, :count]).mean(axis=1))
