"""One example for the student: a variation of a song, and what the teachers hear in it.

This runs in worker processes, with the teachers in LiteRT, and so imports no TensorFlow.
"""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mer_tf.audio import Clip, effects, windows
from mer_tf.conventions import SAMPLE_RATE, FloatArray
from mer_tf.errors import AudioError
from mer_tf.inference import litert

EXCERPT_SAMPLES = 10 * SAMPLE_RATE
SEGMENTS = 4
"""The teachers describe each quarter of an excerpt."""
FRONT_END = "front_end"

_TEACHING_LEVEL_DB = -18
_WINDOWS_PER_SONG = 8
_MOST_SEMITONES, _MOST_TEMPO_OCTAVES = 5, 0.4
# How often each change is made.
_OTHER_TEMPO, _MIXTURE, _NOISE, _CODEC = 0.5, 0.25, 0.5, 0.7


class Variation(NamedTuple):
    key: str
    """Its name in the cache."""
    clip: Clip
    partner: Clip
    """Another song, for mixtures."""
    number: int
    """0 is the song as it is."""
    seed: int


def label(models: Path, teachers: Sequence[str], variation: Variation) -> dict[str, FloatArray]:
    """`inputs`, (2 x rows, bins), clean and then degraded; and each teacher's (segments, width).

    The folder `models` holds a TFLite file for the front end and for each teacher, by name.
    """
    rng = np.random.default_rng(variation.seed)
    samples = _excerpt(variation.clip, rng)
    if variation.number:
        samples = _other_music(samples, variation.partner, rng)
    # The student cannot hear gain, so the teachers must not either.
    samples = effects.at_level(np.resize(samples, EXCERPT_SAMPLES), _TEACHING_LEVEL_DB)
    front_end = litert.opened(models / FRONT_END)
    inputs = [front_end(version)["output"] for version in (samples, _degraded(samples, rng))]
    answers = {name: litert.opened(models / name)(samples)["output"] for name in teachers}
    return {"inputs": np.concatenate(inputs), **answers}


def _excerpt(clip: Clip, rng: np.random.Generator) -> FloatArray:
    """One of a song's sounding windows, (samples,)."""
    choices = windows.spread(clip, EXCERPT_SAMPLES, _WINDOWS_PER_SONG)
    return choices[rng.integers(len(choices))].samples


def _other_music(samples: FloatArray, partner: Clip, rng: np.random.Generator) -> FloatArray:
    """(samples,) changed into other music, which the teachers then label afresh."""
    samples = effects.at_speed(samples, 2 ** (rng.uniform(-_MOST_SEMITONES, _MOST_SEMITONES) / 12))
    if rng.random() < _OTHER_TEMPO:
        samples = effects.at_tempo(
            samples, 2 ** rng.uniform(-_MOST_TEMPO_OCTAVES, _MOST_TEMPO_OCTAVES)
        )
    if rng.random() < _MIXTURE:
        # An unreadable partner is reported when its own turn comes.
        with contextlib.suppress(AudioError):
            other = np.resize(_excerpt(partner, rng), len(samples))
            samples = samples + effects.at_level(other, decibels=rng.uniform(-12, 0)) * effects.rms(
                samples
            )
    return effects.equalised(samples, spread_db=rng.uniform(0, 6), rng=rng)


def _degraded(samples: FloatArray, rng: np.random.Generator) -> FloatArray:
    """(samples,) changed in ways that leave the music as it is, so the student's answer should stay."""
    samples = effects.equalised(samples, spread_db=2.5, rng=rng)
    if rng.random() < _NOISE:
        samples = effects.with_noise(samples, snr_db=rng.uniform(25, 50), rng=rng)
    samples = effects.at_level(samples, decibels=rng.uniform(-40, -16))
    return effects.through_codec(samples, rng) if rng.random() < _CODEC else samples
