"""Samples of any type, channels and rate, to mono float32 at 22,050 Hz."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import soxr
from numpy.typing import ArrayLike

from mer_tf.audio.polarity import Polarity
from mer_tf.conventions import SAMPLE_RATE, FloatArray
from mer_tf.errors import AudioError

MAX_CHANNELS = 32
MIN_RATE, MAX_RATE = 1_000, 768_000
BLOCK = 65_536
"""Samples handled at a time."""

type Channels = np.ndarray | Sequence[np.ndarray]
"""(channels, samples), or each channel's (samples,)."""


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
        self._polarity = Polarity(0)

    def __call__(self, block: Channels) -> FloatArray:
        """To (samples,)."""
        if len(block) > MAX_CHANNELS:
            raise AudioError(f"{len(block)} channels are more than {MAX_CHANNELS}; mix them down")
        channels = [_as_floats(channel) for channel in block]
        mono = self._mixed(channels) if len(channels) > 1 else channels[0]
        if not np.isfinite(mono).all():
            raise AudioError("holds NaN or infinite samples; mend the audio")
        return np.asarray(self._resampler.resample_chunk(mono) if self._resampler else mono)

    @np.errstate(invalid="ignore", over="ignore")
    def _mixed(self, channels: list[FloatArray]) -> FloatArray:
        """The mean of each (samples,)."""
        if len(self._polarity.signs) != len(channels):
            self._polarity = Polarity(len(channels))
        self._polarity.hear(channels)
        total = channels[0]
        for channel, sign in zip(channels[1:], self._polarity.signs[1:], strict=True):
            total = total + channel if sign > 0 else total - channel
        total *= 1 / len(channels)
        return total

    def rest(self) -> FloatArray:
        """The (samples,) that the resampler still holds at the end."""
        nothing = np.zeros(0, np.float32)
        return self._resampler.resample_chunk(nothing, last=True) if self._resampler else nothing

    def all_of(self, blocks: Iterable[Channels]) -> Iterator[FloatArray]:
        """A whole stream, as blocks of shape (samples,)."""
        yield from map(self, blocks)
        if self._resampler:
            yield self.rest()


def _as_floats(channel: np.ndarray) -> FloatArray:
    """(samples,) with full scale at 1."""
    floats, kind = np.ascontiguousarray(channel, np.float32), channel.dtype
    return (
        floats if kind.kind == "f" else floats / 2 ** (8 * kind.itemsize - 1) - (kind.kind == "u")
    )
