"""Drawing songs and splitting them. All grouping by artist is here."""

import collections
import random
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from mer_tf.conventions import IntArray
from mer_tf.datasets.songs import Song
from mer_tf.errors import DatasetError
from mer_tf.system.console import say

_LARGEST_GROUP = 0.2
"""An artist with more than this share of the songs would fill a fold of five alone."""


class Split(NamedTuple):
    kept: list[Song]
    held_out: list[Song]

    @classmethod
    def of(cls, songs: Sequence[Song], held_out: set[int]) -> Split:
        kept = [song for index, song in enumerate(songs) if index not in held_out]
        return cls(kept, [songs[index] for index in sorted(held_out)])


def sample(songs: Sequence[Song], count: int, seed: int) -> list[Song]:
    """At most `count` songs, drawn at random and kept in order."""
    chosen = random.Random(seed).sample(range(len(songs)), min(count, len(songs)))
    return [songs[index] for index in sorted(chosen)]


def artists(songs: Sequence[Song]) -> IntArray:
    """(songs,): a number for each artist, from 0 in the order of appearance. Unnamed ones all differ."""
    return numbered(song.artist.casefold() or song.music for song in songs)


def numbered(names: Iterable[object]) -> IntArray:
    """(names,): equal names get one number, from 0 in the order of appearance."""
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in names], int)


def groups(songs: Sequence[Song]) -> IntArray:
    """(songs,): what must stay in one fold. That is the artist, unless one makes up much of the set."""
    numbers = artists(songs)
    if np.bincount(numbers).max() > _LARGEST_GROUP * len(songs):
        return numbered(song.music for song in songs)
    return numbers


def grouped_folds(row_groups: IntArray, folds: int = 5) -> list[tuple[IntArray, IntArray]]:
    """(kept, held-out) indices into `row_groups`, (rows,), for up to `folds` folds of like size."""
    from sklearn.model_selection import GroupKFold

    splitter = GroupKFold(min(folds, len(np.unique(row_groups))))
    return list(splitter.split(row_groups, groups=row_groups))


def hold_out(songs: Sequence[Song], fraction: float, seed: int) -> Split:
    """Hold out a share of the songs. An artist stays on one side, unless a few make up the set.

    scikit-learn's `GroupShuffleSplit` holds out a share of the groups, which may be most of the songs.
    """
    wanted = max(1, round(fraction * len(songs)))
    order = _members(artists(songs))
    if sum(len(group) for group in order if len(group) <= wanted) < wanted:
        order = _members(numbered(song.music for song in songs))
    random.Random(seed).shuffle(order)
    held: set[int] = set()
    for group in order:
        if len(held) < wanted and len(group) <= wanted:
            held.update(group)
    return Split.of(songs, held or set(order[0]))


def _members(numbers: IntArray) -> list[list[int]]:
    """The indices of each group of (songs,)."""
    found = collections.defaultdict(list)
    for index, number in enumerate(numbers):
        found[number].append(index)
    return list(found.values())


def drawn_folds(row_groups: IntArray, folds: int, seed: int) -> list[IntArray]:
    """The indices of each fold of (rows,) groups. The seed decides which groups share a fold."""
    renumbered = np.random.default_rng(seed).permutation(row_groups.max() + 1)[row_groups]
    return [held for _, held in grouped_folds(renumbered, folds)]


def cross_validation(songs: Sequence[Song], folds: int, seed: int) -> list[Split]:
    """A split for each fold. Every song is held out once, with all its artist's if there are enough."""
    numbers = artists(songs)
    if not can_fill_folds(numbers, folds):
        say("A few artists make up this music, so the folds cannot keep artists apart.")
        numbers = numbered(song.music for song in songs)
    if len(songs) < 2 * folds or numbers.max() + 1 < folds:
        raise DatasetError(f"{len(songs)} songs are too few for {folds} folds; use fewer folds")
    return [Split.of(songs, set(held)) for held in drawn_folds(numbers, folds, seed)]


def can_fill_folds(row_groups: IntArray, folds: int) -> bool:
    """Whether each fold gets one of the (rows,) groups, and leaves at least half the rows to train on."""
    sizes = np.unique(row_groups, return_counts=True)[1]
    return bool(len(sizes) >= folds and 2 * sizes.max() <= len(row_groups))


def split_source(songs: Sequence[Song], fraction: float, seed: int) -> Split:
    """Songs to train on and to score. Each set goes by its `split` column, or else draws `fraction`."""
    parts = [_split_set(own, fraction, seed) for own in by_listeners(songs).values()]
    scored = [song for part in parts for song in part.held_out]
    # Two sets may rate the same music.
    known = {song.music for song in scored}
    return Split([song for part in parts for song in part.kept if song.music not in known], scored)


def by_listeners(songs: Sequence[Song]) -> dict[str, list[Song]]:
    """The songs of each set, by its name."""
    sets: dict[str, list[Song]] = {}
    for song in songs:
        sets.setdefault(song.listeners, []).append(song)
    return sets


def _split_set(songs: Sequence[Song], fraction: float, seed: int) -> Split:
    training = [song for song in songs if song.is_for_training]
    for name in ("validation", "test"):
        if scored := [song for song in songs if song.split == name]:
            return Split(training, scored)
    return hold_out(training, fraction, seed)
