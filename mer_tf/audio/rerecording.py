"""Random recording channels: what a microphone, a room or a medium does to music."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from mer_tf.audio import Clip, effects, windows
from mer_tf.conventions import SAMPLE_RATE, FloatArray

# How often a channel has each part.
_ROOM, _DISTORTION, _BAND_LIMIT, _NOISE = 0.35, 0.15, 0.5, 0.5


@dataclass(frozen=True)
class Rerecorded(Clip):
    """A clip as it sounds through the random channel with this seed."""

    channel: int = 0


def windows_of(length: int, most: int, clip: Clip) -> list[windows.Window]:
    """`windows.spread`, through the clip's channel if it has one."""
    cuts = windows.spread(clip, length, most)
    if not isinstance(clip, Rerecorded):
        return cuts
    rng = np.random.default_rng(clip.channel)
    return [cut._replace(samples=through_random_channel(cut.samples, rng)) for cut in cuts]


def through_random_channel(samples: FloatArray, rng: np.random.Generator) -> FloatArray:
    """(samples,) with another balance, and perhaps a room, distortion, band limits and noise."""
    samples = effects.equalised(samples, spread_db=rng.uniform(0, 5), rng=rng)
    if rng.random() < _ROOM:
        samples = _in_a_room(samples, rng)
    if rng.random() < _DISTORTION:
        samples = np.tanh(effects.at_level(samples, decibels=rng.uniform(-12, 6)))
    # From 64 to 720 Hz and from 1 to 7 kHz, falling by 16 to 128 dB over the next two octaves.
    low, high = 2 ** rng.uniform(6, 9.5), 2 ** rng.uniform(10, 12.8)
    if rng.random() < _BAND_LIMIT:
        samples = effects.filtered(samples, [low / 4, low], [-(2 ** rng.uniform(4, 7)), 0])
    if rng.random() < _BAND_LIMIT:
        samples = effects.filtered(samples, [high, 4 * high], [0, -(2 ** rng.uniform(4, 7))])
    if rng.random() < _NOISE:
        samples = effects.with_noise(samples, snr_db=rng.uniform(8, 35), rng=rng)
    return samples.astype(np.float32)


def _in_a_room(samples: FloatArray, rng: np.random.Generator) -> FloatArray:
    """(samples,) with a tail that falls by 60 dB in 0.2 to 2 s, at -12 to 9 dB of the direct sound."""
    time = np.arange(round(rng.uniform(0.2, 2) * SAMPLE_RATE))
    tail = rng.standard_normal(len(time)) * 10 ** (-3 * time / len(time))
    response = tail * (2 ** rng.uniform(-2, 1.5) / np.linalg.norm(tail)) + (time == 0)
    size = fft.next_fast_len(len(samples) + len(time), real=True)
    wet = fft.irfft(fft.rfft(samples, size) * fft.rfft(response, size), size)
    return np.asarray(wet[: len(samples)])
