"""Ridge regression for several sets at once: a part that all share, and a part for each set.

A song of set k is rated x·(common + own_k). Each set's own part has a closed form given the common
one, so it drops out, and leaving a whole set out is a subtraction. The cost is linear in the songs.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg

from mer_tf.conventions import FloatArray


class Penalties(NamedTuple):
    common: float
    own: float


class Parts(NamedTuple):
    common: FloatArray
    """(features, axes)."""
    own: FloatArray
    """(sets, features, axes)."""


class _Set:
    """One set's (songs, features) and (songs, axes), along the directions in which its songs vary."""

    def __init__(self, x: FloatArray, y: FloatArray) -> None:
        if len(x) > x.shape[1]:
            self.variances, self.directions = linalg.eigh(x.T @ x, driver="evd")
        else:
            _, singular, rows = np.linalg.svd(x, full_matrices=False)
            self.variances, self.directions = singular**2, rows.T
        self.moments = self.directions.T @ (x.T @ y)

    def equations(self, penalty: float) -> tuple[FloatArray, FloatArray]:
        """What it adds to the common part's normal equations: (features, features), (features, axes)."""
        unexplained = self.directions * (penalty / (self.variances + penalty))
        return (unexplained * self.variances) @ self.directions.T, unexplained @ self.moments

    def own(self, common: FloatArray, penalty: float) -> FloatArray:
        """(features, axes): its own part, given the common one of that shape."""
        left = self.moments - self.variances[:, None] * (self.directions.T @ common)
        return np.asarray(self.directions @ (left / (self.variances + penalty)[:, None]))


class SharedRidge:
    def __init__(self, sets: Sequence[tuple[FloatArray, FloatArray]]) -> None:
        """Each set is its (songs, features) and (songs, axes), both times the root of its weight."""
        self._sets = [_Set(x, y) for x, y in sets]
        self._equations: dict[float, list[tuple[FloatArray, FloatArray]]] = {}

    def solve(self, penalties: Penalties, without: int | None = None) -> Parts:
        """The own part of a set that is left out is zero."""
        if penalties.own not in self._equations:
            self._equations = {penalties.own: [one.equations(penalties.own) for one in self._sets]}
        kept = [
            pair for index, pair in enumerate(self._equations[penalties.own]) if index != without
        ]
        gram, moments = (sum(terms[1:], terms[0]) for terms in zip(*kept, strict=True))
        factor = linalg.cho_factor(gram + penalties.common * np.eye(len(gram)), check_finite=False)
        common = linalg.cho_solve(factor, moments, check_finite=False)
        own = [
            one.own(common, penalties.own) * (index != without)
            for index, one in enumerate(self._sets)
        ]
        return Parts(common, np.array(own))
