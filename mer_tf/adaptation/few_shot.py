"""Learning from a few ratings: a Gaussian process on what the model gets wrong.

The prior says that a listener's ratings are the model's, with another offset, another mix of the
two axes, and some further linear part of each block of the embedding. How large those parts are is
not known, so the fit averages over a grid of sizes, each weighted by how probable it makes the
ratings. Nothing is tuned on anything but the ratings given.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import linalg, special
from sklearn.decomposition import PCA

from mer_tf.conventions import AXES, FloatArray

# Prior standard deviations, on the ratings' scale of -1..1.
_OFFSET = 0.3
"""Listeners may lie this much higher or lower: about the spread of the ratings of a set."""
_REMIX = (0.03, 0.2)
"""For each standard deviation of the model's answer: the axes stay as they are, or they may reverse."""
_BLOCK = (0.0, 0.1, 0.25)
"""What one block adds to a typical song: nothing, a little, or as much as the model itself says."""
_NOISE = (0.08, 0.13, 0.2, 0.3)
"""What nothing explains: from a crowd's mean rating to one hurried listener's."""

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
        for sizes in itertools.product(_REMIX, *[_BLOCK] * (len(self._sizes) - 1)):
            yield np.append(np.repeat(sizes, self._sizes), _OFFSET)


def fit_correction(
    basis: Basis, embedding: FloatArray, emotion: FloatArray, ratings: FloatArray
) -> Fit:
    """Fit the rated clips' embedding, (clips, width), and emotion, (clips, 2), to ratings like that."""
    x, residual = basis.coordinates(embedding, emotion), ratings - emotion
    evidences, weights, loo_evidences, loo_errors = [], [], [], []
    for prior in basis.priors():
        u, singular, vt = linalg.svd(x * prior, full_matrices=False)
        projected = u.T @ residual
        for noise in _NOISE:
            # The covariance of the ratings is u diag(singular²) u' + noise² I.
            shrink = singular**2 / (singular**2 + noise**2)
            solved = (residual - u @ (shrink[:, None] * projected)) / noise**2
            precision = ((1 - u**2 @ shrink) / noise**2)[:, None]
            log_determinant = 2 * len(x) * np.log(noise) - np.log1p(-shrink).sum()
            evidence = -0.5 * ((residual * solved).sum(axis=0) + log_determinant)
            evidences.append(evidence)
            gain = singular / (singular**2 + noise**2)
            weights.append(prior[:, None] * (vt.T @ (gain[:, None] * projected)))
            # Rasmussen and Williams (2006), section 5.4.2. Dividing a clip's own predictive
            # probability out of the evidence leaves the evidence of the other clips.
            loo_errors.append(solved / precision)
            loo_evidences.append(evidence + 0.5 * (solved**2 / precision - np.log(precision)))
    weight = (special.softmax(evidences, axis=0)[:, None] * np.array(weights)).sum(axis=0)
    errors = (special.softmax(loo_evidences, axis=0) * np.array(loo_errors)).sum(axis=0)
    kernel = basis.map @ weight[:-1]
    return Fit(kernel, weight[-1] - basis.mean @ kernel, np.clip(ratings - errors, -1, 1))


def most_informative(
    basis: Basis, embedding: FloatArray, emotion: FloatArray, count: int
) -> list[int]:
    """The clips whose ratings would most reduce the doubt about all the others, best first.

    `embedding` has the shape (clips, width), and `emotion` (clips, 2).
    """
    x = basis.coordinates(embedding, emotion)
    covariance = np.diag(np.mean([prior**2 for prior in basis.priors()], axis=0))
    spread, noise = x.T @ x, np.mean(np.square(_NOISE))
    chosen: list[int] = []
    for _ in range(min(count, len(x))):
        leverage = x @ covariance
        doubt = (leverage * x).sum(axis=1) + noise
        gain = ((leverage @ spread) * leverage).sum(axis=1) / doubt
        gain[chosen] = -1
        chosen.append(best := int(gain.argmax()))
        covariance = covariance - np.outer(leverage[best], leverage[best]) / doubt[best]
    return chosen
