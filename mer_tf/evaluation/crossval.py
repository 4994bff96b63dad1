"""Which songs train and which are scored, for each cell of a transfer matrix.

Songs are numbered across all sets. No group of related songs is ever on both sides, so two sets may rate the
very same music.
"""

import collections
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.neighbors import radius_neighbors_graph

from mer_tf.audio import content_key
from mer_tf.conventions import SAME_SONG, SAME_SOUND, FloatArray, IntArray
from mer_tf.datasets import Song, splits
from mer_tf.errors import DatasetError

OTHERS = "all others"
_FEW_SHARED = 0.1
"""Up to this share of the training songs is simply left out, to spare a fit for each fold."""
_LEAST_TO_TRAIN_ON = 5


class Fold(NamedTuple):
    """Each is (songs,)."""

    train: IntArray
    held: IntArray


class Plan:
    """Made from all sets' songs, whose `listeners` name their sets, and their (songs, width) embeddings."""

    def __init__(self, songs: Sequence[Song], embedding: FloatArray, folds: int) -> None:
        names = np.array([song.listeners for song in songs])
        self.sets = {name: np.flatnonzero(names == name) for name in splits.by_listeners(songs)}
        self._folds, copies = folds, list(_copies(songs, embedding))
        by_artist = _joined(len(songs), [*copies, *_alike(splits.artists(songs))])
        self.ungrouped = [
            name for name, own in self.sets.items() if not splits.can_fill_folds(by_artist[own], 2)
        ]
        """The sets whose artists are too few to be kept apart."""
        self._by_artist, by_song = by_artist, _joined(len(songs), copies)
        self.groups = {name: by_song if name in self.ungrouped else by_artist for name in self.sets}
        """For each scored set, (songs,): a number for the songs that must stay together."""

    def cells(self) -> list[tuple[str, str]]:
        """(trained on, scored on). Of two sets, all the others are the other one."""
        rows = [*self.sets, *[OTHERS] * (len(self.sets) > 2)]
        return list(itertools.product(rows, self.sets))

    def folds(self, trained_on: str, scored_on: str, seed: int) -> list[Fold]:
        """Together they hold each scored song once. Only `scored_on` and `seed` decide which go together."""
        scored, groups = self.sets[scored_on], self.groups[scored_on]
        others = [own for name, own in self.sets.items() if name != scored_on]
        pool = np.concatenate(others) if trained_on == OTHERS else self.sets[trained_on]
        if np.isin(self._by_artist[pool], self._by_artist[scored]).mean() <= _FEW_SHARED:
            parts, groups = [scored], self._by_artist
        elif splits.can_fill_folds(groups[scored], 2):
            parts = [scored[x] for x in splits.drawn_folds(groups[scored], self._folds, seed)]
        else:
            raise DatasetError(
                f"{scored_on}: most of its songs are copies of one; give different songs"
            )
        found = [Fold(pool[~np.isin(groups[pool], groups[held])], held) for held in parts]
        if min(len(fold.train) for fold in found) < _LEAST_TO_TRAIN_ON:
            raise DatasetError(
                f"{trained_on}: without the artists of {scored_on}, too few songs are left to train on; "
                "add songs by other artists"
            )
        return found


def _alike(keys: Sequence[object] | IntArray) -> Iterator[tuple[int, int]]:
    """Each index with the first that has its key."""
    numbers = splits.numbered(keys)
    return zip(np.unique(numbers, return_index=True)[1][numbers], itertools.count())


def _copies(songs: Sequence[Song], embedding: FloatArray) -> Iterator[tuple[int, int]]:
    """Pairs of the same music: by what the sets say, by their bytes, by sound, or by name and like sound."""
    yield from _alike([song.music for song in songs])
    yield from _alike([content_key(song.clip) for song in songs])
    by_name: dict[str, list[int]] = collections.defaultdict(list)
    variance = embedding.var(axis=0).sum()
    same = radius_neighbors_graph(embedding, np.sqrt(SAME_SOUND * variance) + 1e-9)
    yield from zip(*same.nonzero(), strict=True)
    for index, song in enumerate(songs):
        earlier = by_name[song.path.stem.casefold()]
        distances = np.square(embedding[earlier] - embedding[index]).sum(axis=1)
        close = itertools.compress(earlier, distances < SAME_SONG * variance)
        yield from ((other, index) for other in close if songs[other].listeners != song.listeners)
        earlier.append(index)


def _joined(count: int, pairs: Sequence[tuple[int, int]]) -> IntArray:
    """(count,): a number for each group that the pairs link."""
    links = sparse.coo_array((np.ones(len(pairs)), np.transpose(pairs)), shape=(count, count))
    return np.asarray(sparse.csgraph.connected_components(links, directed=False)[1])
