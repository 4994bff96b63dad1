"""Kernel ridge regression on a fixed representation, solved exactly and stored as Keras layers."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg
from sklearn.metrics.pairwise import rbf_kernel

from mer_tf.backend import Tensor
from mer_tf.conventions import FloatArray, IntArray
from mer_tf.datasets.splits import grouped_folds
from mer_tf.models.layers import GaussianKernel, linear
from mer_tf.training.regression import validation_logs

_PENALTIES = np.geomspace(100, 1e-3, 21)
"""Four to a decade, from a fit that is nearly constant to one that nearly interpolates."""
_SMALLEST_EIGENVALUE = 1e-4
"""Smaller directions would need coefficients that float32 cannot add up."""


class KernelBasis:
    """Features whose dot product is a Gaussian kernel: Nyström's method, on some of the rows.

    Args:
        x: the rows, (rows, ...).
        width: the Gaussian's variance, in units of the rows' total variance.
        centres: at most this many rows carry a kernel. They are evenly spaced by `weights`, (rows,).
    """

    def __init__(
        self, x: FloatArray, *, width: float, centres: int, weights: FloatArray | None = None
    ) -> None:
        flat = x.reshape(len(x), -1).astype(float)
        self.gamma = float(1 / (2 * width * flat.var(axis=0).sum() + 1e-12))
        ends = np.cumsum(np.ones(len(x)) if weights is None else weights)
        spaced = np.searchsorted(ends, np.linspace(ends[0], ends[-1], centres), side="right") - 1
        self.centres = flat if len(x) <= centres else flat[np.unique(spaced)]
        values, vectors = linalg.eigh(rbf_kernel(self.centres, gamma=self.gamma))
        kept = values > _SMALLEST_EIGENVALUE
        self._whiten = vectors[:, kept] / np.sqrt(values[kept])

    def features(self, x: FloatArray) -> FloatArray:
        """(rows, ...) to (rows, features)."""
        flat = x.reshape(len(x), -1).astype(float)
        return np.asarray(rbf_kernel(flat, self.centres, gamma=self.gamma) @ self._whiten)

    def apply(self, representation: Tensor, weights: FloatArray, bias: FloatArray) -> Tensor:
        """A linear map of the features, (features, outputs), as Keras layers on (..., width)."""
        kernel = GaussianKernel(len(self.centres), self.gamma)
        similarity = kernel(representation)
        kernel.set_weights([self.centres.T])
        return linear(similarity, self._whiten @ weights, bias)


class Ridge(NamedTuple):
    penalty: float
    weights: FloatArray
    """(features, outputs)."""
    fitted: FloatArray
    """(rows, outputs)."""
    held_out: FloatArray
    """(rows, outputs): each one's estimate from a fit without its fold."""


class KernelPath:
    """Fits for a falling series of penalties, on a `KernelBasis` of that `width` and `centres`.

    Args:
        groups: rows with the same number, such as one artist's, are held out together.
        pool: makes a row for each song from its windows' features. `y` and `groups` are then by song.
    """

    def __init__(
        self,
        x: FloatArray,
        y: FloatArray,
        groups: IntArray,
        *,
        width: float,
        centres: int,
        pool: Callable[[FloatArray], FloatArray] = np.asarray,
    ) -> None:
        """`x` has the shape (rows, ...), `y` (rows, outputs) and `groups` (rows,)."""
        self.basis = KernelBasis(x, width=width, centres=centres)
        self.mean = y.mean(axis=0)
        self._x, self._y = pool(self.basis.features(x)), y - self.mean
        self._folds = grouped_folds(groups)

    def __iter__(self) -> Iterator[Ridge]:
        held_out = np.zeros((len(_PENALTIES), *self._y.shape))
        for kept, held in self._folds:
            held_out[:, held] = self._x[held] @ self._solve(kept)
        for penalty, weights, estimate in zip(
            _PENALTIES, self._solve(slice(None)), held_out, strict=True
        ):
            yield Ridge(
                float(penalty), weights, self._x @ weights + self.mean, estimate + self.mean
            )

    def _solve(self, rows: IntArray | slice) -> FloatArray:
        """(penalties, directions, outputs): the weights from these rows alone."""
        values, vectors = linalg.eigh(self._x[rows].T @ self._x[rows], driver="evd")
        projected = vectors.T @ (self._x[rows].T @ self._y[rows])
        return np.asarray(vectors @ (projected / (values + _PENALTIES[:, None])[..., None]))

    def apply(self, ridge: Ridge, representation: Tensor) -> Tensor:
        """The fit as Keras layers, from (..., width) to (..., outputs)."""
        return self.basis.apply(representation, ridge.weights, self.mean)

    def best(self, log: Callable[[dict[str, float]], None], axes: Sequence[str]) -> Ridge:
        """The counterpart of early stopping: the penalty that does best on the held-out rows."""
        ratings, fits = self._y + self.mean, []
        for step, ridge in enumerate(self, 1):
            logs = validation_logs(axes, ratings, ridge.held_out)
            loss = float(np.mean((ridge.fitted - ratings) ** 2))
            log({"step": step, "loss": loss, "penalty": ridge.penalty} | logs)
            fits.append((logs["validation_loss"], ridge))
        return min(fits, key=lambda fit: fit[0])[1]
