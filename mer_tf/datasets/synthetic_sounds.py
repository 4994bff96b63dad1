"""Synthetic sounds on both sides of the border of music, for the head that tells the two apart.

Recordings of noises seldom include the plainest ones, and recordings of music seldom the barest.
Each function takes the time of each sample, (samples,) in seconds, and gives audio of that shape.
"""

import contextlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy import signal

from mer_tf.audio import effects
from mer_tf.audio.encode import encode
from mer_tf.conventions import SAMPLE_RATE, FloatArray
from mer_tf.datasets import synthetic
from mer_tf.datasets.synthetic_voices import calls, cries, drift, log_uniform, singing
from mer_tf.system import files

type Sound = Callable[[FloatArray, Generator], FloatArray]

_REVISION = 2
"""Part of the folder's name in the cache: raise it when a sound changes."""
_SECONDS, _OF_EACH_KIND, _OF_EACH_VOICE = 10, 40, 120
_SCALES = ((0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 10))


def _tone(hertz: FloatArray, partials: int, fall: float) -> FloatArray:
    """(samples,) that follow a pitch of that shape, with partial n at 1 / n ** `fall`."""
    phase = 2 * np.pi * np.cumsum(hertz) / SAMPLE_RATE
    audible = (n for n in range(1, partials + 1) if n == 1 or n * hertz.max() < SAMPLE_RATE / 2)
    return np.asarray(sum(np.sin(n * phase) / n**fall for n in audible))


def noise(time: FloatArray, rng: Generator) -> FloatArray:
    """(samples,) of hiss, rumble, wind or a fan: any colour, steady or in gusts."""
    white = rng.standard_normal(len(time), np.float32)
    coloured = effects.filtered(
        white, [40, 10_240], [0, -8 * rng.choice([0, 3, 6, rng.uniform(-3, 7)])]
    )
    shaped = effects.equalised(coloured, float(rng.choice([0, 8])), rng)
    return np.asarray(shaped * np.exp(rng.choice([0, 0, 0.5]) * drift(time, 1.5, rng)))


def hum(time: FloatArray, rng: Generator) -> FloatArray:
    """(samples,) of the mains and its harmonics."""
    hertz = np.full(len(time), float(rng.choice([50, 60, 100, 120])))
    return _tone(hertz, max(1, int(log_uniform(0.3, 40, rng))), rng.uniform(0, 2))


def whine(time: FloatArray, rng: Generator) -> FloatArray:
    """(samples,) of one test tone or one sweep."""
    first = log_uniform(30, 5000, rng)
    last = first if rng.random() < 0.7 else log_uniform(40, 9000, rng)
    return _tone(np.geomspace(first, last, len(time)), int(rng.choice([1, 1, 8])), 1)


def siren(time: FloatArray, rng: Generator) -> FloatArray:
    """(samples,) that wail, yelp, or swap two pitches."""
    shape = rng.choice(np.array([np.sin, np.sin, signal.sawtooth, signal.square]))
    octaves = rng.uniform(0.15, 0.7) * shape(2 * np.pi * log_uniform(0.15, 5, rng) * time)
    return _tone(log_uniform(450, 1400, rng) * 2**octaves, int(rng.choice([1, 1, 3, 8])), 1.5)


def alarm(time: FloatArray, rng: Generator) -> FloatArray:
    """(samples,) of one pitch, on and off."""
    on = (time * log_uniform(0.5, 6, rng)) % 1 < rng.uniform(0.15, 0.6)
    return on * _tone(np.full(len(time), log_uniform(400, 3500, rng)), int(rng.choice([1, 5])), 1)


def engine(time: FloatArray, rng: Generator) -> FloatArray:
    """(samples,) of a rough, low pitch that drifts, over noise."""
    hertz = log_uniform(20, 200, rng) * 2 ** (rng.uniform(0, 0.2) * drift(time, 2, rng))
    hiss = effects.at_level(noise(time, rng), rng.uniform(-12, 6))
    return effects.at_level(_tone(hertz, 30, rng.uniform(0.3, 1.2)), 0) + hiss


def clicks(time: FloatArray, rng: Generator) -> FloatArray:
    """(samples,) of a clock's ticks, or of drops and crackle at random."""
    if rng.random() < 0.4:
        pulses = (np.arange(len(time)) % round(SAMPLE_RATE / log_uniform(1, 5, rng)) == 0) * 1.0
    else:
        pulses = (rng.random(len(time)) < log_uniform(2, 400, rng) / SAMPLE_RATE) * rng.normal(
            size=len(time)
        )
    ring = rng.normal(size=2000) * np.exp(-np.arange(2000) / log_uniform(10, 300, rng))
    return effects.equalised(signal.fftconvolve(pulses, ring)[: len(time)].astype("f4"), 10, rng)


def _voices(
    time: FloatArray, seconds: float, degrees: tuple[int, ...], rng: Generator
) -> FloatArray:
    """(samples,) of these degrees above a root that moves in a scale every `seconds`."""
    notes = (time // seconds).astype(int)
    roots = np.cumsum(rng.choice([-3, -2, -1, 1, 2, 3], notes[-1] + 1)) % 10
    scale, tonic = np.array(_SCALES[rng.integers(2)]), log_uniform(100, 450, rng)
    partials, decay = int(rng.choice([1, 1, 3, 8])), rng.choice([0, 2, 5]) / max(1, seconds**2)
    steps = [roots[notes] + degree for degree in degrees]
    tones = [
        _tone(tonic * 2 ** (step // 7 + scale[step % 7] / 12), partials, 1.5) for step in steps
    ]
    return np.asarray(np.sum(tones, axis=0) * np.exp(-decay * (time % seconds)))


def melody(time: FloatArray, rng: Generator) -> FloatArray:
    """(samples,) of one bare voice."""
    return _voices(time, log_uniform(0.15, 0.7, rng), (0,), rng)


def chords(time: FloatArray, rng: Generator) -> FloatArray:
    """(samples,) of triads, from quick ones to a pad that hardly moves."""
    return _voices(time, log_uniform(0.3, 12, rng), (0, 2, 4, 7)[: rng.integers(3, 5)], rng)


def band(time: FloatArray, rng: Generator) -> FloatArray:
    """(samples,) of the demonstration corpus's kind."""
    style: synthetic.Style = "keys" if rng.random() < 0.5 else "strings"
    tempo, loudness = rng.uniform(-1, 1, 2)
    return synthetic.play(style, tempo, rng.random() < 0.5, loudness, _SECONDS, rng)


NOT_MUSIC: tuple[Sound, ...] = (noise, hum, whine, siren, alarm, engine, clicks, cries, calls)
BARE_MUSIC: tuple[Sound, ...] = (melody, chords, band, singing)


def make(sound: Sound, seed: int) -> FloatArray:
    """Ten seconds, (samples,), of which half have some noise behind them."""
    rng = np.random.default_rng([seed, *sound.__name__.encode()])
    samples = sound(np.arange(_SECONDS * SAMPLE_RATE) / SAMPLE_RATE, rng).astype(np.float32)
    if rng.random() < 0.5:
        samples = effects.with_noise(samples, snr_db=rng.uniform(10, 50), rng=rng)
    return samples * np.float32(0.5 / np.abs(samples).max())


def folder_of(sound: Sound) -> Path:
    """A folder of such sounds, kept in the cache."""
    folder = files.cache_folder() / "synthetic" / f"sounds-{_REVISION}" / sound.__name__
    if not folder.is_dir():
        with contextlib.suppress(FileExistsError), files.atomic(folder) as draft:
            draft.mkdir()
            for seed in range(
                _OF_EACH_VOICE if sound in (singing, cries, calls) else _OF_EACH_KIND
            ):
                # As floats, because a tone with no noise floor at all is a case of its own.
                content = encode(make(sound, seed), SAMPLE_RATE, "wav", "pcm_f32le")
                (draft / f"{seed}.wav").write_bytes(content)
    return folder
