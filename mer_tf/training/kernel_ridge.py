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


class Ridge(NamedTuple):
    penalty: float
    coefficients: FloatArray
    fitted: FloatArray
    held_out: FloatArray
    """Each row's estimate from a fit without its fold."""


class KernelPath:
    """Fits for a falling series of penalties. At most `centres` of the rows carry a kernel.

    Args:
        width: the Gaussian's variance, in units of the rows' total variance.
        groups: rows with the same number, such as one song's windows, are held out together.
    """

    def __init__(
        self, x: FloatArray, y: FloatArray, groups: IntArray, *, width: float, centres: int
    ) -> None:
        """`x` has the shape (rows, ...), `y` (rows, outputs) and `groups` (rows,)."""
        flat = x.reshape(len(x), -1).astype(float)
        self.gamma = float(1 / (2 * width * flat.var(axis=0).sum() + 1e-12))
        self.centres = flat[np.linspace(0, len(x) - 1, min(len(x), centres)).astype(int)]
        self.mean = y.mean(axis=0)
        values, vectors = linalg.eigh(rbf_kernel(self.centres, gamma=self.gamma))
        # Smaller directions would need coefficients that float32 cannot add up.
        kept = values > 1e-4
        self._whiten = vectors[:, kept] / np.sqrt(values[kept])
        self._x = rbf_kernel(flat, self.centres, gamma=self.gamma) @ self._whiten
        self._y = y - self.mean
        self._folds = grouped_folds(groups)

    def __iter__(self) -> Iterator[Ridge]:
        held_out = np.zeros((len(_PENALTIES), *self._y.shape))
        for kept, held in self._folds:
            held_out[:, held] = self._x[held] @ self._solve(kept)
        for penalty, weights, estimate in zip(
            _PENALTIES, self._solve(slice(None)), held_out, strict=True
        ):
            fitted = self._x @ weights + self.mean
            yield Ridge(float(penalty), self._whiten @ weights, fitted, estimate + self.mean)

    def _solve(self, rows: IntArray | slice) -> FloatArray:
        """(penalties, directions, outputs): the weights from these rows alone."""
        values, vectors = linalg.eigh(self._x[rows].T @ self._x[rows], driver="evd")
        projected = vectors.T @ (self._x[rows].T @ self._y[rows])
        return np.asarray(vectors @ (projected / (values + _PENALTIES[:, None])[..., None]))

    def apply(self, ridge: Ridge, representation: Tensor) -> Tensor:
        """The fit as Keras layers, from (..., width) to (..., outputs)."""
        kernel = GaussianKernel(len(self.centres), self.gamma)
        similarity = kernel(representation)
        kernel.set_weights([self.centres.T])
        return linear(similarity, ridge.coefficients, self.mean)

    def best(self, log: Callable[[dict[str, float]], None], axes: Sequence[str]) -> Ridge:
        """The counterpart of early stopping: the penalty that does best on the held-out rows."""
        ratings, fits = self._y + self.mean, []
        for step, ridge in enumerate(self, 1):
            logs = validation_logs(axes, ratings, ridge.held_out)
            loss = float(np.mean((ridge.fitted - ratings) ** 2))
            log({"step": step, "loss": loss, "penalty": ridge.penalty} | logs)
            fits.append((logs["validation_loss"], ridge))
        return min(fits, key=lambda fit: fit[0])[1]
