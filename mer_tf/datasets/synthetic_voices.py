"""Synthetic voices that sing, and others that only cry or call. They differ in how their pitch moves.

Each takes the time of each sample, (samples,) in seconds, and gives audio of that shape.
"""

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from mer_tf.audio import effects
from mer_tf.conventions import SAMPLE_RATE, FloatArray, IntArray

_VOWELS = np.array(
    [(730, 1090, 2440), (530, 1840, 2480), (270, 2290, 3010), (570, 840, 2410), (300, 870, 2240)]
)
"""A man's first three formants, in Hz (Peterson and Barney 1952)."""
_SYLLABLES, _FORMANT_HOP = 200, 100


def log_uniform(low: float, high: float, rng: Generator) -> float:
    return float(low * (high / low) ** rng.random())


def drift(time: FloatArray, seconds: float, rng: Generator) -> FloatArray:
    """(samples,) that wander by about 1 in `seconds`."""
    knots = np.arange(0, time[-1] + 2 * seconds, seconds)
    return np.asarray(np.interp(time, knots, rng.normal(size=len(knots))))


def _smooth(values: np.ndarray, seconds: float) -> FloatArray:
    """(samples, ...) averaged over that long."""
    size = round(seconds * SAMPLE_RATE)
    return np.asarray(ndimage.uniform_filter1d(values.astype(float), size, axis=0, mode="nearest"))


def _syllables(time: FloatArray, lengths: FloatArray) -> tuple[IntArray, FloatArray]:
    """Each (samples,): the number of the syllable, and how far it has come, from 0 to 1."""
    ends = np.cumsum(lengths)
    number = np.searchsorted(ends, time, side="right")
    return number, 1 - (ends[number] - time) / lengths[number]


def _vowels(hertz: FloatArray, syllable: IntArray, smallness: float, rng: Generator) -> FloatArray:
    """(samples,) at that pitch, with a vowel for each syllable. A smaller throat has higher formants."""
    vowels = _VOWELS[rng.integers(len(_VOWELS), size=_SYLLABLES)]
    formants = smallness * _smooth(vowels[syllable], 0.06)[::_FORMANT_HOP]
    phase, fall = 2 * np.pi * np.cumsum(hertz) / SAMPLE_RATE, rng.uniform(0.3, 1.3)
    voice = np.zeros(len(hertz))
    for n in range(1, min(40, int(7000 / hertz.max())) + 1):
        distances = (n * hertz[::_FORMANT_HOP, None] - formants) / (110 * smallness)
        gain = (np.sum(1 / (1 + distances**2), axis=1) + 0.03) / n**fall
        voice += np.repeat(gain, _FORMANT_HOP)[: len(voice)] * np.sin(n * phase)
    return voice


def singing(time: FloatArray, rng: Generator) -> FloatArray:
    """(samples,) of a voice that holds the notes of some scale, with glides, vibrato and consonants."""
    beat = log_uniform(0.14, 0.45, rng)
    lengths = rng.choice([1, 1, 1, 2, 2, 3, 4], _SYLLABLES) * rng.uniform(0.9, 1.1, _SYLLABLES)
    syllable, progress = _syllables(time, beat * lengths)
    scale = np.cumsum(rng.choice([1, 2, 2, 2, 3], rng.integers(2, 8)) + rng.normal(0, 0.2))
    walk, top = np.cumsum(rng.choice([-2, -1, -1, 0, 0, 0, 1, 1, 2], _SYLLABLES)), len(scale) - 1
    semitones = _smooth(scale[np.abs(walk % (2 * top) - top)][syllable], rng.uniform(0.03, 0.15))
    semitones += rng.uniform(0.05, 0.4) * drift(time, 0.12, rng)
    semitones += rng.uniform(0, 0.5) * np.sin(2 * np.pi * rng.uniform(4.5, 7) * time)
    hertz = log_uniform(90, 330, rng) * 2 ** (semitones / 12)
    onsets = np.where(rng.random(_SYLLABLES) < 0.1, 1, rng.uniform(0, 0.8 * beat, _SYLLABLES))
    voiced = progress > onsets[syllable]
    level = _smooth(voiced, 0.04) * np.exp(0.3 * drift(time, 0.3, rng))
    voice = effects.at_level(level * _vowels(hertz, syllable, rng.uniform(0.9, 1.2), rng), 0)
    hissed = _smooth(~voiced & (rng.random(_SYLLABLES) < 0.4)[syllable], 0.02)
    hiss = log_uniform(0.02, 0.3, rng) * np.diff(rng.normal(size=len(time) + 1))
    return np.asarray(voice + hissed * hiss)


def cries(time: FloatArray, rng: Generator) -> FloatArray:
    """(samples,) of a small, rough voice whose calls rise and fall, and hold no note."""
    call_and_pause = [log_uniform(0.2, 1.8, rng), log_uniform(0.15, 2.5, rng)]
    lengths = np.resize(call_and_pause, _SYLLABLES) * rng.lognormal(0, 0.35, _SYLLABLES)
    syllable, progress = _syllables(time, lengths)
    octaves = rng.uniform(0.05, 0.6) * np.sin(np.pi * np.abs(progress) ** rng.uniform(0.4, 1.5))
    octaves += rng.uniform(-0.3, 0.2) * progress + rng.normal(0, 0.1, _SYLLABLES)[syllable]
    octaves += rng.uniform(0.01, 0.08) * drift(time, 0.08, rng)
    octaves += log_uniform(0.003, 0.08, rng) * drift(time, 0.004, rng)
    voice = _vowels(log_uniform(280, 900, rng) * 2**octaves, syllable, rng.uniform(1.3, 2.2), rng)
    rough = 1 + rng.uniform(0, 0.7) * drift(time, 0.005, rng)
    level = _smooth(syllable % 2 == 0, 0.04) * np.exp(0.4 * drift(time, 0.2, rng))
    return np.asarray(voice * rough * level)


def calls(time: FloatArray, rng: Generator) -> FloatArray:
    """(samples,) of a beast's or a bird's one call, again after long pauses: a crow, a moo, a bleat."""
    parts = np.sort(log_uniform(0.1, 0.6, rng) * rng.lognormal(0, 0.6, rng.integers(1, 6)))
    parts[-1] += rng.uniform(0.2, 1.2)
    lengths = np.resize(np.append(parts, log_uniform(0.3, 6, rng)), _SYLLABLES)
    syllable, progress = _syllables(time, lengths * rng.uniform(0.9, 1.1, _SYLLABLES))
    part = syllable % (len(parts) + 1)
    octaves = _smooth(rng.normal(0, 0.15, len(parts) + 1)[part], 0.06)
    octaves += rng.uniform(0, 0.15) * np.sin(np.pi * progress) - rng.uniform(0, 0.4) * progress**6
    octaves += log_uniform(0.005, 0.04, rng) * drift(time, 0.1, rng)
    octaves += log_uniform(0.002, 0.05, rng) * drift(time, 0.004, rng)
    hertz = log_uniform(80, 900, rng)
    voice = _vowels(hertz * 2**octaves, part, (hertz / 200) ** 0.5 * rng.uniform(0.8, 1.3), rng)
    bleat = 1 + rng.choice([0, 0, 0.6]) * np.sin(2 * np.pi * rng.uniform(6, 14) * time)
    level = _smooth((part < len(parts)) & (progress < 0.92), rng.uniform(0.03, 0.15))
    return np.asarray(voice * bleat * level)
