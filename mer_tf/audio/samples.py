"""Samples of any type, channels and rate, to mono float32 at 22,050 Hz."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import soxr
from numpy.typing import ArrayLike

from mer_tf.conventions import SAMPLE_RATE, FloatArray
from mer_tf.errors import AudioError

MAX_CHANNELS = 32
MIN_RATE, MAX_RATE = 1_000, 768_000
BLOCK = 65_536
"""Samples handled at a time."""
_REVERSED = -0.45
"""Channels that correlate below this have opposite polarity. Spaced microphones reach about -0.35."""
_POLARITY_MEMORY, _POLARITY_STRIDE = 20_000, 31
"""The evidence is every so many samples, and fades to 1/e over this many of those."""


def by_channel(samples: ArrayLike, *, channels_last: bool = False) -> np.ndarray:
    """(channels, samples) from one or two axes. Unless `channels_last`, the longer one is time."""
    array = np.asarray(samples)
    if array.ndim not in (1, 2):
        raise AudioError(
            f"samples have shape {array.shape}; pass (samples,) or (samples, channels)"
        )
    if array.dtype.kind != "f" and array.dtype.name not in ("uint8", "int8", "int16", "int32"):
        raise AudioError(f"{array.dtype} samples have no known full scale; pass floats in -1..1")
    if array.ndim == 1:
        return array[None]
    if channels_last and not 0 < array.shape[1] <= MAX_CHANNELS:
        raise AudioError(
            f"samples have shape {array.shape}; pass (samples,) or (samples, channels)"
        )
    return array.T if channels_last or array.shape[0] > array.shape[1] else array


def in_blocks(array: np.ndarray) -> Iterator[np.ndarray]:
    """(channels, samples) in parts."""
    return (array[:, start : start + BLOCK] for start in range(0, array.shape[1], BLOCK))


class Converter:
    """Scales, downmixes and resamples one stream."""

    def __init__(self, rate: int) -> None:
        if not MIN_RATE <= rate <= MAX_RATE:
            raise AudioError(
                f"a sample rate of {rate} Hz is outside {MIN_RATE}..{MAX_RATE}; resample"
            )
        self._resampler = soxr.ResampleStream(rate, SAMPLE_RATE, 1) if rate != SAMPLE_RATE else None
        self._moments, self._next = np.zeros((0, 0)), 0

    def __call__(self, block: np.ndarray) -> FloatArray:
        """(channels, samples) to (samples,)."""
        if len(block) > MAX_CHANNELS:
            raise AudioError(f"{len(block)} channels are more than {MAX_CHANNELS}; mix them down")
        channels = np.ascontiguousarray(block, dtype=np.float32)
        if block.dtype.kind != "f":
            full_scale = 2.0 ** (8 * block.dtype.itemsize - 1)
            channels = channels / full_scale - (block.dtype.kind == "u")
        elif not np.isfinite(channels).all():
            raise AudioError("holds NaN or infinite samples; mend the audio")
        mono = self._weights(channels) @ channels if len(channels) > 1 else channels[0]
        return np.asarray(self._resampler.resample_chunk(mono) if self._resampler else mono)

    def _weights(self, channels: FloatArray) -> FloatArray:
        """(channels,), from (channels, samples) and all before them, in pieces of any size."""
        some = channels[:, self._next :: _POLARITY_STRIDE]
        self._next = (self._next - channels.shape[1]) % _POLARITY_STRIDE
        # With a row of ones, the products hold the count and the sums too.
        rows = np.ones((1 + len(some), some.shape[1]))
        rows[1:] = some
        earlier = self._moments if len(self._moments) == len(rows) else 0
        self._moments = rows @ rows.T + earlier * math.exp(-some.shape[1] / _POLARITY_MEMORY)
        count, sums = self._moments[0, 0], self._moments[1:, :1]
        covariance = count * self._moments[1:, 1:] - sums * sums.T
        if covariance.min() >= 0:
            return np.full(len(some), 1 / len(some), np.float32)
        return np.asarray(mixing_weights(np, covariance), np.float32)

    def rest(self) -> FloatArray:
        """The (samples,) that the resampler still holds at the end."""
        nothing = np.zeros(0, np.float32)
        return self._resampler.resample_chunk(nothing, last=True) if self._resampler else nothing

    def all_of(self, blocks: Iterable[np.ndarray]) -> Iterator[FloatArray]:
        """A whole stream of (channels, samples) blocks, as (samples,)."""
        yield from map(self, blocks)
        if self._resampler:
            yield self.rest()


def mixing_weights(ops: Any, covariance: Any) -> Any:
    """(channels,): their mean, from (channels, channels). `ops` is NumPy or `keras.ops`.

    A channel whose lead was reversed would cancel the loudest one, so it is turned back.
    """
    power = ops.diagonal(covariance)
    loudest = ops.argmax(power)
    is_reversed = covariance[loudest] < _REVERSED * ops.sqrt(power) * ops.sqrt(power[loudest])
    signs = ops.where(is_reversed, -1.0, 1.0)
    # The first keeps its sign, or the whole mix would flip whenever another channel grew loudest.
    return signs * signs[0] / ops.sum(ops.abs(signs))
