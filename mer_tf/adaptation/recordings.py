"""Finding the kinds of recording in a target, and an offset that undoes each.

An archive may mix clean, dull and noisy copies, so no one offset is right for it. Its windows are
grouped by where they lie along the directions in which channels move the source's songs, in units of
the spread of those songs.

A group's mean may differ from the source's because it was recorded otherwise, which the model should see
through. It may also be other music, calmer say, which the model is right to answer otherwise. So a group is
moved only if a mix of the source's random channels explains it, and its music does not. A soft piano is as
dull as a muffled band, but it is still calm once it is brightened.
"""

import itertools
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize
from sklearn.cluster import KMeans

from mer_tf.conventions import AXES, FloatArray, IntArray
from mer_tf.inference.source_memory import Source

_MOST_GROUPS = 4
_LEAST_WINDOWS, _LEAST_SHARE = 24, 0.1
"""The mean of a smaller group tells of its few songs as much as of their recording."""
_APART = 3.5
"""Groups lie this far apart, in standard deviations of the source's songs."""
_DISTINCT = 3.0
"""And this far in their own. The two halves of one Gaussian lie 2.65 apart."""
_SMALLEST_OFFSET = 1.5
"""Genres and sets differ by less than this, and undoing that is as likely to harm as to help."""
_CALM, _FIERCE, _FAMILIAR = -0.2, 0.8, 0.25
"""Music that stays this calm is dull by nature. If it stays this fierce and was familiar, it is distorted by
nature. The first two are arousal, in standard deviations of the source's."""
_DULLING = 0.07
"""The dullness of calm music costs at least this much arousal for its size. Most other channels cost less."""
_EXPLAINED_OF_A_PART = 0.5
"""Moving a part of the target changes the order of its songs, so channels must explain more of its shift."""
_ALIEN = 0.02
"""A group with less mean familiarity may be past restoring."""
_BROAD = 10
"""A channel moves a song of a broad source by less than this many standard deviations."""
_RIDGE, _FOREIGN = 0.02, 0.5
"""Shares of the songs' mean variance, added in every direction: to group windows, and to explain a shift."""
_SPREAD_OVER_CHANNELS = 0.3
"""The penalty on the mix, in typical channels. It prefers a little of several to much of one."""
_UNEXPLAINED = 0.25
"""No mix is just like a real channel, so this share of the rest of the shift is undone with it."""


class _Proof(NamedTuple):
    """What it takes to blame a recording."""

    explained: float
    """The share of a group's shift that channels explain."""
    restored: float
    """The group's mean familiarity once they are undone."""
    explained_if_alien: float


_OF_A_BROAD_SOURCE, _OF_A_NARROW_SOURCE = _Proof(0.25, 0, 0.2), _Proof(0.35, 0.3, 0.5)
"""To a narrow source, most other music looks like some recording of its own."""


class Recordings(NamedTuple):
    """A window's offset is the mean of `offsets`, weighted by the softmax of a linear map of itself."""

    kernel: FloatArray
    """(width, groups)."""
    bias: FloatArray
    """(groups,)."""
    offsets: FloatArray
    """(groups, width): what to subtract. A group that needs no change has zeros."""
    shares: FloatArray
    """(groups,): of the target's windows."""

    @property
    def changed(self) -> np.ndarray:
        """(groups,)."""
        return np.asarray(self.offsets.any(axis=1))

    def describe(self) -> str:
        if not self.changed.any():
            return "Nothing in the target's sound was clearly due to its recording, so nothing was undone."
        if len(self.shares) == 1:
            return "The target sounds recorded otherwise than the source, and that was undone."
        return (
            f"The target holds {len(self.shares)} kinds of recording. The {self.changed.sum()} unlike the "
            f"source's, {self.shares[self.changed].sum():.0%} of the music, had that undone, each in its "
            "own way."
        )


def find_recordings(source: Source, target: FloatArray) -> Recordings:
    """`target` is (windows, ...)."""
    x, axes = target.reshape(len(target), -1).astype(float), _channel_axes(source)
    labels, centres = _groups(x @ axes)
    groups = [x[labels == number] for number in range(len(centres))]
    shares, bias = np.bincount(labels) / len(x), -0.5 * np.square(centres).sum(axis=1)
    return Recordings(axes @ centres.T, bias, _offsets(source, axes, groups, shares), shares)


def _offsets(
    source: Source, axes: FloatArray, groups: list[FloatArray], shares: FloatArray
) -> FloatArray:
    """(groups, width): what to subtract from each (windows, width), if a recording is to blame."""
    shifts = (
        np.array([x.mean(axis=0) for x in groups]) - source.representations.mean(axis=0).ravel()
    )
    mixes, explained = map(np.array, zip(*(_channel_mix(source, x) for x in shifts), strict=True))
    familiar, restored = np.transpose(
        [
            [source.familiarity(x).mean() for x in (group, group - mix)]
            for group, mix in zip(groups, mixes, strict=True)
        ]
    )
    is_broad = np.linalg.norm(source.channels @ axes, axis=1).mean() < _BROAD
    proof = _OF_A_BROAD_SOURCE if is_broad else _OF_A_NARROW_SOURCE
    sizes = np.linalg.norm(mixes @ axes, axis=1)
    is_large = sizes > _SMALLEST_OFFSET
    least = proof.explained if len(groups) == 1 else _EXPLAINED_OF_A_PART
    is_suspect = is_large & (explained > least) & (restored >= proof.restored)
    is_damaged = is_large & (explained > proof.explained_if_alien) & (familiar < _ALIEN)

    arousal = _arousal_direction(source)
    undone = is_suspect * (mixes @ arousal)
    left = shifts @ arousal - undone
    # The dullest songs of a calm collection form a group that may not seem calm on its own.
    is_calm = (undone < -_DULLING * sizes) & (np.minimum(left, shares @ left) < _CALM)
    is_fierce = (undone > 0) & (left > _FIERCE) & (familiar > _FAMILIAR)
    is_recording = is_damaged | (is_suspect & ~is_calm & ~is_fierce)
    return np.asarray(is_recording[:, None] * (mixes + _UNEXPLAINED * (shifts - mixes)))


def _arousal_direction(source: Source) -> FloatArray:
    """(width,): the ridge regression of the source's arousal, scaled to give a standard deviation of 1."""
    songs = source.representations.reshape(len(source.representations), -1)
    arousal = source.ratings[:, AXES.index("arousal")]
    weights = linalg.solve(
        _covariance(source, _FOREIGN), (arousal - arousal.mean()) @ songs, assume_a="pos"
    )
    return np.asarray(weights / ((songs @ weights).std() + 1e-12))


def _channel_mix(source: Source, shift: FloatArray) -> tuple[FloatArray, float]:
    """The sum of channels nearest to a shift of the mean, both (width,), and the share that it explains.

    No weight is negative: a recording adds noise, echo or dullness, and never takes them away. Without that,
    music that is cleaner than the source's would pass for a recording.
    """
    root = linalg.cholesky(_covariance(source, _FOREIGN), lower=True)
    channels, aim = (
        linalg.solve_triangular(root, x, lower=True) for x in (source.channels.T, shift)
    )
    count = len(source.channels)
    penalty = _SPREAD_OVER_CHANNELS * np.linalg.norm(channels) / np.sqrt(count) * np.eye(count)
    weights, _ = optimize.nnls(np.vstack([channels, penalty]), np.pad(aim, (0, count)))
    left = np.square(aim - channels @ weights).sum() / (np.square(aim).sum() + 1e-12)
    return weights @ source.channels, 1 - left


def _covariance(source: Source, ridge: float) -> FloatArray:
    """(width, width), between the source's songs."""
    songs = np.cov(source.representations.reshape(len(source.representations), -1).T)
    return np.asarray(songs + (ridge * songs.diagonal().mean() + 1e-12) * np.eye(len(songs)))


def _channel_axes(source: Source) -> FloatArray:
    """(width, axes): uncorrelated over the source's songs, each scaled by the channels' share in it."""
    channels = source.channels.astype(float)
    ratios, axes = linalg.eigh(channels.T @ channels / len(channels), _covariance(source, _RIDGE))
    return np.asarray(axes * ratios / (1 + ratios))


def _groups(points: FloatArray) -> tuple[IntArray, FloatArray]:
    """Of (windows, axes), the most groups that all stand apart: (windows,) labels, (groups, axes) means."""
    least = max(_LEAST_WINDOWS, _LEAST_SHARE * len(points))
    for count in range(min(_MOST_GROUPS, len(np.unique(points, axis=0)) // _LEAST_WINDOWS), 1, -1):
        found = KMeans(count, n_init=5, random_state=0).fit(points)
        groups = [points[found.labels_ == number] for number in range(count)]
        pairs = itertools.combinations(groups, 2)
        if min(map(len, groups)) >= least and all(itertools.starmap(_stand_apart, pairs)):
            return found.labels_, found.cluster_centers_
    return np.zeros(len(points), int), points.mean(axis=0, keepdims=True)


def _stand_apart(first: FloatArray, second: FloatArray) -> bool:
    """Two (windows, axes)."""
    line = first.mean(axis=0) - second.mean(axis=0)
    distance = np.linalg.norm(line)
    spread = np.sqrt(np.mean([np.var(x @ line / distance) for x in (first, second)]))
    return bool(distance > max(_APART, _DISTINCT * spread))
