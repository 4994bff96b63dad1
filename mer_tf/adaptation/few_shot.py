"""Learning from a few ratings: a Gaussian process on what the model gets wrong.

The prior says that a listener's ratings are the model's, with another offset, another mix of the
two axes, and some further linear part of each block of the embedding. How large those parts are is
not known, so the fit averages over a grid of sizes, each weighted by how probable it makes the
ratings. Two simpler accounts compete with it: that the model is right already, and that the ratings do
not follow the music at all. Nothing is tuned on anything but the ratings given.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg, special
from sklearn.decomposition import PCA

from mer_tf.conventions import AXES, FloatArray

# Prior standard deviations, on the ratings' scale of -1..1.
_OFFSET = (0.08, 0.3)
"""Listeners may lie a little higher or lower, or by about the spread of the ratings of a set."""
_REMIX = (0.03, 0.2)
"""For each standard deviation of the model's answer: the axes stay as they are, or they may reverse."""
_BLOCK = (0.0, 0.1, 0.25)
"""What one block adds to a typical song: nothing, a little, or as much as the model itself says."""
_NOISE = (0.05, 0.08, 0.13, 0.2, 0.3, 0.45)
"""What nothing explains: from a crowd's mean rating to one hurried listener's, or a quadrant's."""
_UNRELATED_OFFSET, _UNRELATED_NOISE = (0.01, 0.3), (0.15, 0.22, 0.33, 0.45, 0.6)
"""Of ratings that ignore the music."""
_CLICKS = 0.1
"""The prior weight, beside those, of clicks that fall evenly over the plane."""
_CONVINCING = 2 / 3
"""Learning noise costs more than passing over a few true ratings, so even odds are not enough."""

_COMPONENTS = 24
"""Of each block. A few dozen ratings cannot place more directions."""
_MOST_BLOCKS = 4
"""The grid triples with each block, so more are taken as one."""
_LEAST_SPREAD = 0.05
"""Keeps an axis on which the model hardly moves from being blown up."""


class Fit(NamedTuple):
    kernel: FloatArray
    """(width + 2, 2): from the embedding and the emotion to the change of emotion."""
    bias: FloatArray
    """(2,)."""
    left_out: FloatArray
    """(clips, 2): each rated clip's emotion by a fit, and a choice of sizes, without its own rating."""
    related: float
    """The chance that the ratings follow the music."""
    kept: FloatArray
    """(2,): the share of each axis's correction that the evidence supports. It may be 0."""

    @property
    def follows_music(self) -> bool:
        return self.related > _CONVINCING


class _Average(NamedTuple):
    """Of some Gaussian processes, by their evidence."""

    evidence: FloatArray
    """(1 + clips, 2), as a logarithm: of all ratings, and then of all but each."""
    weights: FloatArray
    """(coordinates, 2)."""
    left_out: FloatArray
    """(clips, 2)."""


class Basis:
    """The directions that ratings may correct, found from the unrated target."""

    def __init__(
        self, embedding: FloatArray, emotion: FloatArray, blocks: dict[str, list[int]]
    ) -> None:
        """From the target's (songs, width) embedding and (songs, 2) emotion."""
        both = np.hstack([embedding, emotion]).astype(float)
        spans = list(blocks.values()) if len(blocks) <= _MOST_BLOCKS else [[0, embedding.shape[1]]]
        identity = np.eye(both.shape[1])
        maps = [identity[:, -len(AXES) :] / np.maximum(emotion.std(axis=0), _LEAST_SPREAD)]
        for start, end in spans:
            pca = PCA(min(_COMPONENTS, len(both) - 1, end - start), svd_solver="full").fit(
                both[:, start:end]
            )
            scale = np.sqrt(pca.explained_variance_.sum()) + 1e-9
            maps.append(identity[:, start:end] @ pca.components_.T / scale)
        self.mean, self.map = both.mean(axis=0), np.hstack(maps)
        self._sizes = [one.shape[1] for one in maps]

    def coordinates(self, embedding: FloatArray, emotion: FloatArray) -> FloatArray:
        """(clips, width) and (clips, 2) to (clips, coordinates). The last is 1, for the offset."""
        projected = (np.hstack([embedding, emotion]) - self.mean) @ self.map
        return np.column_stack([projected, np.ones(len(projected))])

    def priors(self) -> Iterator[FloatArray]:
        """Each candidate's prior standard deviation of every weight, (coordinates,)."""
        for *sizes, offset in itertools.product(
            _REMIX, *[_BLOCK] * (len(self._sizes) - 1), _OFFSET
        ):
            yield np.append(np.repeat(sizes, self._sizes), offset)


def fit_correction(
    basis: Basis, embedding: FloatArray, emotion: FloatArray, ratings: FloatArray
) -> Fit:
    """Fit the rated clips' embedding, (clips, width), and emotion, (clips, 2), to ratings like that."""
    x, residual = basis.coordinates(embedding, emotion), ratings - emotion
    other = _average(x, residual, basis.priors(), _NOISE)
    right = _average(x[:, -1:], residual, [np.zeros(1)], _NOISE).evidence
    # Real listeners may disagree with the model on one axis, but hardly ignore the music on both.
    odds = (np.logaddexp(other.evidence, right) - np.log(2)).sum(axis=1) - _unrelated(ratings)
    related = special.expit(odds)[:, None]
    differs = special.expit(other.evidence - right)
    kept = related * differs * (related > _CONVINCING) * (differs > 0.5)
    weight = kept[0] * other.weights
    kernel = basis.map @ weight[:-1]
    left_out = np.clip(emotion + kept[1:] * other.left_out, -1, 1)
    return Fit(kernel, weight[-1] - basis.mean @ kernel, left_out, float(related[0, 0]), kept[0])


def _unrelated(ratings: FloatArray) -> FloatArray:
    """(1 + clips,): the evidence, as in `_Average`, that (clips, 2) ratings ignore the music."""
    ones, offsets = np.ones((len(ratings), 1)), np.array(_UNRELATED_OFFSET)[:, None]
    scattered = _average(ones, ratings, offsets, _UNRELATED_NOISE).evidence.sum(axis=1)
    if (np.abs(ratings) == 0.5).all():
        # Quadrants are no clicks.
        return np.asarray(scattered)
    clips = len(ratings) - (np.arange(len(scattered)) > 0)
    # The plane's area is 4. `_average` leaves out the Gaussian's factor of 2π for each clip.
    return np.asarray(np.logaddexp(scattered, np.log(_CLICKS) + clips * np.log(2 * np.pi / 4)))


def _average(
    x: FloatArray, y: FloatArray, priors: Iterable[FloatArray], noises: Sequence[float]
) -> _Average:
    """From (clips, coordinates) to (clips, 2), with every prior, (coordinates,), and every noise."""
    evidences, weights, estimates = [], [], []
    for prior in priors:
        u, singular, vt = linalg.svd(x * prior, full_matrices=False)
        projected = u.T @ y
        for noise in noises:
            # The covariance of the ratings is u diag(singular²) u' + noise² I.
            shrink = singular**2 / (singular**2 + noise**2)
            solved = (y - u @ (shrink[:, None] * projected)) / noise**2
            precision = ((1 - u**2 @ shrink) / noise**2)[:, None]
            log_determinant = 2 * len(x) * np.log(noise) - np.log1p(-shrink).sum()
            evidence = -0.5 * ((y * solved).sum(axis=0) + log_determinant)
            gain = singular / (singular**2 + noise**2)
            weights.append(prior[:, None] * (vt.T @ (gain[:, None] * projected)))
            # Rasmussen and Williams (2006), section 5.4.2. Dividing a clip's own predictive
            # probability out of the evidence leaves the evidence of the other clips.
            estimates.append(y - solved / precision)
            without = evidence + 0.5 * (solved**2 / precision - np.log(precision))
            evidences.append(np.vstack([evidence, without]))
    shares = special.softmax(evidences, axis=0)
    return _Average(
        special.logsumexp(evidences, axis=0) - np.log(len(evidences)),
        (shares[:, :1] * np.array(weights)).sum(axis=0),
        (shares[:, 1:] * np.array(estimates)).sum(axis=0),
    )
