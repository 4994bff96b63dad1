"""Speech together with another sound, on either side of the border of music."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mer_tf.audio import Clip, effects, windows
from mer_tf.audio.rerecording import Altered
from mer_tf.conventions import SAMPLE_RATE, FloatArray

_WINDOW = 10 * SAMPLE_RATE


@dataclass(frozen=True)
class Mixture(Altered):
    other: Path = Path()

    def other_at(self, decibels: float, speech: FloatArray, length: int) -> FloatArray:
        """(length,) of the other sound, at this level against the speech, (samples,)."""
        samples = np.resize(windows.opening(Clip(self.other), length), length)
        return effects.at_level(samples, decibels) * effects.rms(speech)


class OverMusic(Mixture):
    """At another speed, with a song 10 to 24 dB below it: an announcement over a bed of music."""

    def alter(self, samples: FloatArray, rng: np.random.Generator) -> FloatArray:
        """One window, (samples,)."""
        samples = effects.at_speed(samples, 2 ** rng.uniform(-0.25, 0.25))
        return samples + self.other_at(rng.uniform(-24, -10), samples, len(samples))


class BesideMusic(Mixture):
    """Four to eight seconds of it before or after a song, in ten: the end of an announcement."""

    def alter(self, samples: FloatArray, rng: np.random.Generator) -> FloatArray:
        """One window, (samples,)."""
        speech = np.resize(samples, round(rng.uniform(4, 8) * SAMPLE_RATE))
        parts = [speech, self.other_at(rng.uniform(-6, 9), speech, _WINDOW - len(speech))]
        return np.concatenate(parts if rng.random() < 0.5 else parts[::-1])


class Rapped(Mixture):
    """With a song that is as loud or louder. This one is music."""

    def alter(self, samples: FloatArray, rng: np.random.Generator) -> FloatArray:
        """One window, (samples,)."""
        return np.resize(samples, _WINDOW) + self.other_at(rng.uniform(-2, 6), samples, _WINDOW)
