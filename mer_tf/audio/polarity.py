"""Finding a channel whose lead was reversed. In the downmix it would cancel the others."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mer_tf.conventions import FloatArray

_REVERSED, _AGREED = -0.45, 0.3
"""Correlations. Spaced microphones reach about -0.35."""
_STRIDE, _MEMORY = 31, 600_000
"""The evidence is one in so many samples, and fades to 1/e over this many."""
_LONGEST_REST = 250_000
"""Channels that plainly agree are not looked at for as many samples as showed that, or at most these."""
_LOUDER = 4
"""That rest ends when the power grows so many times: what agreed may have been a hum before the music."""


class Polarity:
    """Follows one stream, in pieces of any size."""

    def __init__(self, channels: int) -> None:
        self.signs = [1.0] * channels
        self._moments = np.zeros((1 + channels, 1 + channels))
        self._heard = self._judged = self._due = 0
        self._power = 0.0

    def hear(self, channels: Sequence[FloatArray]) -> None:
        """Bring `signs` up to date with each channel's next (samples,)."""
        first, self._heard = -self._heard % _STRIDE, self._heard + len(channels[0])
        some = [channel[first::_STRIDE] for channel in channels]
        if self._heard <= self._due and some[0] @ some[0] <= _LOUDER * self._power * len(some[0]):
            return
        # With a row of ones, the products hold the count and the sums too.
        if not np.isfinite(rows := np.array([np.ones(len(some[0])), *some])).all():
            return
        fade, self._judged = math.exp((self._judged - self._heard) / _MEMORY), self._heard
        self._moments = fade * self._moments + rows @ rows.T
        count, sums = self._moments[0, 0], self._moments[1:, :1]
        covariance = count * self._moments[1:, 1:] - sums * sums.T
        self.signs = signs_of(np, covariance).tolist()
        self._due = 0
        if covariance.min() > _AGREED * covariance.max():
            self._due = self._heard + min(count * _STRIDE, _LONGEST_REST)
            self._power = covariance[0, 0] / count**2


def signs_of(ops: Any, covariance: Any) -> Any:
    """(channels, channels) to (channels,): -1 for those to turn back. `ops` is NumPy or `keras.ops`."""
    # Rounding may leave a constant channel a power below zero.
    power = ops.abs(ops.diagonal(covariance))
    loudest = ops.argmax(power)
    is_reversed = covariance[loudest] < _REVERSED * ops.sqrt(power) * ops.sqrt(power[loudest])
    signs = ops.where(is_reversed, -1.0, 1.0)
    # The first keeps its sign, or the whole mix would flip whenever another channel grew loudest.
    return signs * signs[0]
