"""Clips as they would sound through another microphone, room, medium or codec."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from mer_tf.audio import Clip, effects, windows
from mer_tf.conventions import SAMPLE_RATE, FloatArray

# How often a channel has each part.
_ROOM, _DISTORTION, _BAND_LIMIT, _NOISE = 0.35, 0.15, 0.5, 0.5
# How often a varied clip goes through a channel, and through a codec.
_RERECORDED, _RECODED = 0.4, 0.25


@dataclass(frozen=True)
class Altered(Clip):
    """A clip whose windows are changed on their way into the cache. Its fields are part of its key."""

    seed: int = 0

    def alter(self, samples: FloatArray, rng: np.random.Generator) -> FloatArray:
        """One window, (samples,)."""
        raise NotImplementedError


class Rerecorded(Altered):
    """Through the random channel with this seed."""

    def alter(self, samples: FloatArray, rng: np.random.Generator) -> FloatArray:
        """One window, (samples,)."""
        return through_random_channel(samples, rng)


class Recoded(Altered):
    """As Opus or MP3, at a low rate."""

    def alter(self, samples: FloatArray, rng: np.random.Generator) -> FloatArray:
        """One window, (samples,)."""
        return effects.through_low_rate_codec(samples, rng)


class Halved(Altered):
    """The first half after silence, or with an odd seed the second half before it."""

    def alter(self, samples: FloatArray, rng: np.random.Generator) -> FloatArray:
        """One window, (samples,)."""
        return np.array_split(np.pad(samples, len(samples) // 2), 2)[self.seed % 2]


class Varied(Altered):
    """Another length, speed and recording of the same kind of sound."""

    def alter(self, samples: FloatArray, rng: np.random.Generator) -> FloatArray:
        """One window, (samples,), to one of 4 to 10 s. A short one goes round again."""
        samples = effects.at_speed(samples, 2 ** rng.uniform(-0.25, 0.25))
        length = round(min(10, rng.uniform(4, 14)) * SAMPLE_RATE)
        # The loudest sample stays inside, or a sneeze might be cut to the silence beside it.
        start = np.abs(samples).argmax() - rng.integers(length)
        samples = np.resize(samples[max(0, min(start, len(samples) - length)) :], length)
        if rng.random() < _RERECORDED:
            samples = through_random_channel(samples, rng)
        return effects.through_low_rate_codec(samples, rng) if rng.random() < _RECODED else samples


class Snippet(Altered):
    """Only 1 to 5 s of it."""

    def alter(self, samples: FloatArray, rng: np.random.Generator) -> FloatArray:
        """One window, (samples,)."""
        length = min(len(samples), round(5 ** rng.random() * SAMPLE_RATE))
        return samples[rng.integers(len(samples) - length + 1) :][:length]


def windows_of(length: int, most: int, clip: Clip) -> list[windows.Window]:
    """`windows.spread`, altered if the clip is."""
    cuts = windows.spread(clip, length, most)
    if not isinstance(clip, Altered):
        return cuts
    rng = np.random.default_rng(clip.seed)
    return [cut._replace(samples=clip.alter(cut.samples, rng)) for cut in cuts]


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
