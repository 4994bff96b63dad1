"""Where groups of listeners differ: over all the songs that both rated, and song by song.

The model has no part in this. Many things are compared at once, so a difference counts as clear only if it
passes Benjamini and Hochberg's procedure: of those called clear, 5% may be chance.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from mer_tf.audio import Clip
from mer_tf.conventions import FloatArray
from mer_tf.datasets import Song
from mer_tf.datasets.groups import NO_VALUE
from mer_tf.evaluation import metrics
from mer_tf.evaluation.agreement import Panel
from mer_tf.system.console import printable
from mer_tf.system.names import as_text

_MOST_GROUPS, _LEAST_SHARE = 4, 0.1
"""Each further comparison makes all the others less clear, so far smaller groups are passed over."""
_LEAST_SONGS, _LEAST_LISTENERS = 3, 2
_FALSE_SHARE = 0.05
_SONGS_SHOWN = 10

type Finding = dict[str, Any]


class _Test(NamedTuple):
    """Arrays of one shape."""

    difference: FloatArray
    error: FloatArray
    freedom: FloatArray

    def findings(self) -> list[Finding]:
        """One for each value, in the order of `ravel`."""
        difference, error, freedom = map(np.ravel, np.broadcast_arrays(*self))
        reach = stats.t.ppf(0.975, freedom) * error
        chance = 2 * stats.t.sf(np.abs(difference) / (error + 1e-12), freedom)
        rows = zip(difference, difference - reach, difference + reach, chance, strict=True)
        return [
            dict(zip(("difference", "low", "high"), map(metrics.number, row), strict=True))
            | {"p": float(np.nan_to_num(p, nan=1))}
            for *row, p in rows
        ]


def compare(groups: dict[str, list[Song]], columns: Sequence[str]) -> list[Finding]:
    """For each pair of the largest groups: `overall` by column, and the `songs` that clearly differ."""
    sizes = {
        name: sum(len(x.responses) for x in own) for name, own in groups.items() if name != NO_VALUE
    }
    named = list(sizes)[:_MOST_GROUPS]
    named[2:] = [name for name in named[2:] if sizes[name] >= _LEAST_SHARE * sizes[named[0]]]
    pairs: list[Finding] = []
    for first, second in itertools.combinations(named, 2):
        shared = {song.clip for song in groups[first]} & {song.clip for song in groups[second]}
        both = [[song for song in groups[name] if song.clip in shared] for name in (first, second)]
        panels = list(map(Panel.of, both))
        if (
            len(shared) < _LEAST_SONGS
            or min(x.listener.max() + 1 for x in panels) < _LEAST_LISTENERS
        ):
            continue
        places = itertools.product(both[0], columns)
        by_song = zip(places, _each_song(*panels).findings(), strict=True)
        pairs.append(
            {
                "groups": [first, second],
                "shared_songs": len(shared),
                "overall": dict(
                    zip(
                        columns,
                        _overall(*panels, names=list(map(_listeners, both))).findings(),
                        strict=True,
                    )
                ),
                "songs": [{"song": _name(song.clip), "on": x} | one for (song, x), one in by_song],
            }
        )
    _mark_clear([one for pair in pairs for one in pair["overall"].values()])
    _mark_clear([one for pair in pairs for one in pair["songs"]])
    for pair in pairs:
        pair["songs"] = sorted(
            (one for one in pair["songs"] if one["clear"]), key=lambda one: one["p"]
        )
    return pairs


def table(pair: Finding) -> Iterator[str]:
    def line(one: Finding) -> str:
        return "{difference:+z.3f} ({low:+z.3f} to {high:+z.3f})".format(**one)

    first, second = map(printable, pair["groups"])
    yield f"{first} less {second}, on the {pair['shared_songs']} songs that both rated (95% intervals)"
    width = max(map(len, pair["overall"]))
    for column, one in pair["overall"].items():
        unclear = (
            "may be chance, among so many comparisons" if one["p"] < 0.05 else "no clear difference"
        )
        yield f"  {column:<{width}}  {line(one)}  {'differs' if one['clear'] else unclear}"
    songs = pair["songs"]
    yield "  They clearly differ on:" if songs else "  No single song differs clearly."
    for one in songs[:_SONGS_SHOWN]:
        yield f"    {one['on']:<{width}}  {line(one)}  {printable(one['song'])}"
    if len(songs) > _SONGS_SHOWN:
        yield f"    and {len(songs) - _SONGS_SHOWN} more, which --format json lists"


def _listeners(songs: Sequence[Song]) -> np.ndarray:
    """(listeners,): their names, in the order of a `Panel`'s numbers."""
    return np.unique([one.listener for song in songs for one in song.responses])


def _overall(first: Panel, second: Panel, *, names: list[np.ndarray]) -> _Test:
    """(columns,): the mean difference over songs, each weighted by how well both groups know it.

    Its error is the jackknife's over listeners, and a name that is in both groups is left out of both at
    once. Where everybody rates every song, that is Welch's test, or the paired one.
    """
    weights = _weight(*(np.bincount(panel.song)[:, None] for panel in (first, second)))
    difference = (weights * (first.means() - second.means())).sum(axis=0) / weights.sum()
    both = [_without_each(first, second), -_without_each(second, first)]
    sizes = np.array([[len(without) - 1] for without in both])
    pulls = [(x - x.mean(axis=0)) * np.sqrt(1 - 1 / len(x)) for x in both]
    variances = np.array([np.square(x).sum(axis=0) for x in pulls]) + 1e-24
    total = variances.sum(axis=0)
    shared, *places = np.intersect1d(names[0], names[1], return_indices=True)
    if not len(shared):
        return _Test(difference, np.sqrt(total), total**2 / (variances**2 / sizes).sum(axis=0))
    total += 2 * (pulls[0][places[0]] * pulls[1][places[1]]).sum(axis=0)
    return _Test(difference, np.sqrt(np.abs(total)), sizes.min(axis=0).astype(float))


def _weight(first: np.ndarray, second: np.ndarray) -> FloatArray:
    """Of a song's difference, from the two groups' counts of ratings, of any shape."""
    return np.asarray(first * second / (first + second))


def _without_each(own: Panel, other: Panel) -> FloatArray:
    """(listeners, columns): the difference from the `other` group without each of its `own` listeners."""
    count, other_count = (np.bincount(panel.song)[:, None] for panel in (own, other))
    weights = _weight(count, other_count)
    weighted = weights * (own.means() - other.means())
    # A cell is one listener's ratings of one song.
    cells, cell = np.unique(own.listener * len(count) + own.song, return_inverse=True)
    (listener, song), given = np.divmod(cells, len(count)), np.bincount(cell)[:, None]
    left = count[song] - given
    sums = own.means()[song] * count[song] - own._replace(song=cell).means() * given
    weight = _weight(left, other_count[song])
    difference = sums / np.maximum(left, 1) - other.means()[song]
    changes = np.zeros((listener.max() + 1, 1 + sums.shape[1]))
    np.add.at(
        changes, listener, np.hstack([weight - weights[song], weight * difference - weighted[song]])
    )
    return np.asarray((weighted.sum(axis=0) + changes[:, 1:]) / (weights.sum() + changes[:, :1]))


def _each_song(first: Panel, second: Panel) -> _Test:
    """(songs, columns): Student's test. A few listeners may agree by luck, so no spread is below the mean."""
    counts = [np.bincount(panel.song)[:, None] for panel in (first, second)]
    squares = sum(
        x._replace(values=np.square(x.values - x.means()[x.song])).means() * count
        for x, count in zip((first, second), counts, strict=True)
    )
    freedom = counts[0] + counts[1] - 2
    usual = np.sum(squares, axis=0) / max(1, freedom.sum())
    variance = np.maximum(usual, squares / np.maximum(1, freedom))
    error = np.sqrt(variance * (1 / counts[0] + 1 / counts[1]))
    return _Test(first.means() - second.means(), error, freedom)


def _mark_clear(findings: list[Finding]) -> None:
    adjusted = stats.false_discovery_control([one["p"] for one in findings])
    for one, share in zip(findings, np.atleast_1d(adjusted), strict=True):
        one["clear"] = bool(share < _FALSE_SHARE)


def _name(clip: Clip) -> str:
    return as_text(str(clip.path)) + (f" from {clip.start:g} s" if clip.start else "")
