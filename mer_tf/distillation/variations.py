"""Making one lesson for the student: a view of a song, and what the teachers hear in it.

This runs in worker processes, with the teachers in LiteRT, and so imports no TensorFlow.
"""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mer_tf.audio import Clip, effects, windows
from mer_tf.conventions import SAMPLE_RATE, FloatArray
from mer_tf.errors import AudioError
from mer_tf.inference.litert import LiteFunction

LESSON_SAMPLES = 10 * SAMPLE_RATE
SEGMENTS = 4
"""The teachers describe each quarter of a lesson."""
_TEACHING_LEVEL_DB = -18
_WINDOWS_PER_SONG = 8


class View(NamedTuple):
    clip: Clip
    partner: Clip
    """Another song, for mixtures."""
    number: int
    """0 is the song as it is."""
    seed: int
    front_end: Path
    teachers: dict[str, Path]


def make_lesson(view: View) -> dict[str, FloatArray]:
    """The student's input, clean and then degraded, and each teacher's answer to the clean one."""
    rng = np.random.default_rng(view.seed)
    samples = _excerpt(view.clip, rng)
    if view.number:
        samples = _other_music(samples, view, rng)
    # The student cannot hear gain, so the teachers must not either.
    samples = effects.at_level(np.resize(samples, LESSON_SAMPLES), _TEACHING_LEVEL_DB)
    front_end = _loaded(view.front_end)
    inputs = [front_end(version)["output"] for version in (samples, _degraded(samples, rng))]
    answers = {name: _loaded(path)(samples)["output"] for name, path in view.teachers.items()}
    return {"inputs": np.concatenate(inputs), **answers}


@functools.cache
def _loaded(path: Path) -> LiteFunction:
    return LiteFunction(path.read_bytes())


def _excerpt(clip: Clip, rng: np.random.Generator) -> FloatArray:
    choices = windows.spread(clip, LESSON_SAMPLES, _WINDOWS_PER_SONG)
    return choices[rng.integers(len(choices))].samples


def _other_music(samples: FloatArray, view: View, rng: np.random.Generator) -> FloatArray:
    """Changes that make other music, which the teachers then label afresh."""
    samples = effects.at_speed(samples, 2 ** (rng.uniform(-5, 5) / 12))
    if rng.random() < 0.5:
        samples = effects.at_tempo(samples, 2 ** rng.uniform(-0.4, 0.4))
    if rng.random() < 0.25:
        try:
            other = np.resize(_excerpt(view.partner, rng), len(samples))
            samples = samples + effects.at_level(other, rng.uniform(-12, 0)) * effects.rms(samples)
        except AudioError:
            pass  # The partner is reported when its own turn comes.
    return effects.equalised(samples, rng.uniform(0, 6), rng)


def _degraded(samples: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Changes that leave the music as it is, so the student should give the same answer."""
    samples = effects.equalised(samples, 2.5, rng)
    if rng.random() < 0.5:
        samples = effects.with_noise(samples, rng.uniform(25, 50), rng)
    samples = effects.at_level(samples, rng.uniform(-40, -16))
    return effects.through_codec(samples, rng) if rng.random() < 0.7 else samples
