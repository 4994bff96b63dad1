"""Recording shifts: the same music through another channel."""

import dataclasses
import inspect
import io
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from scipy import signal

from mer_tf import audio
from mer_tf.audio import Clip, effects
from mer_tf.audio.encode import encode
from mer_tf.conventions import SAMPLE_RATE, FloatArray
from mer_tf.datasets import Song
from mer_tf.system import files, parallel

Random = np.random.Generator


def _band(x: FloatArray, low: float, high: float, order: int) -> FloatArray:
    sections = signal.butter(order, [low, high], "bandpass", fs=SAMPLE_RATE, output="sos")
    return signal.sosfilt(sections, x).astype(np.float32)


def telephone(x: FloatArray, rng: Random) -> FloatArray:
    return _band(x, 300, 3400, 6)


def room(x: FloatArray, rng: Random) -> FloatArray:
    """A reverberation time of 1.2 s, 3 dB stronger than the direct sound, and noise 15 dB down."""
    time = np.arange(int(1.2 * SAMPLE_RATE)) / SAMPLE_RATE
    response = rng.standard_normal(len(time)) * 10 ** (-3 * time / 1.2)
    response *= np.sqrt(2) / np.linalg.norm(response)
    response[0] = 1
    return effects.with_noise(signal.fftconvolve(x, response)[: len(x)].astype(np.float32), 15, rng)


def old_record(x: FloatArray, rng: Random) -> FloatArray:
    """150 to 4,500 Hz, wow at 78 turns a minute, hiss and crackle."""
    time = np.arange(len(x))
    wobbling = np.interp(time + 12 * np.sin(2 * np.pi * 1.3 * time / SAMPLE_RATE), time, x)
    x = effects.at_level(_band(wobbling, 150, 4500, 3), -20)
    crackle = rng.standard_normal(len(x)) * (rng.random(len(x)) < 30 / SAMPLE_RATE) * 0.3
    return x + _band(rng.normal(0, 0.01, len(x)) + crackle, 300, 8000, 2)


def muffled(x: FloatArray, rng: Random) -> FloatArray:
    return _band(x, 30, 1200, 2)


def small_speaker(x: FloatArray, rng: Random) -> FloatArray:
    return np.tanh(effects.at_level(_band(x, 700, 9000, 2), -6))


def overdriven(x: FloatArray, rng: Random) -> FloatArray:
    return np.clip(effects.at_level(x, 3), -1, 1)


def hum_and_hiss(x: FloatArray, rng: Random) -> FloatArray:
    hum = signal.sawtooth(2 * np.pi * 50 * np.arange(len(x)) / SAMPLE_RATE)
    return effects.at_level(x, -20) + effects.at_level(hum, -32) + rng.normal(0, 0.025, len(x))


def low_bit_rate(x: FloatArray, rng: Random) -> FloatArray:
    data = encode(x, SAMPLE_RATE, "mp3", "libmp3lame", 8000)
    return np.concatenate(list(audio.stream_file(io.BytesIO(data))))


def echo(x: FloatArray, rng: Random) -> FloatArray:
    return sum(0.8**n * np.roll(x, int(n * 0.137 * SAMPLE_RATE)) for n in range(6))


def clean(x: FloatArray, rng: Random) -> FloatArray:
    return x


Channel = Callable[[FloatArray, Random], FloatArray]


def through(channels: Sequence[Channel], songs: list[Song]) -> list[Song]:
    """Copies of the songs, kept in the cache, which go through the channels in turn."""
    key = files.fingerprint([[inspect.getsource(x) for x in channels], [x.clip for x in songs]])
    folder = files.cache_folder() / "shifted" / key
    if not folder.exists():
        with files.atomic(folder) as draft:
            draft.mkdir()
            jobs = [(channels[n % len(channels)], x.path, draft, n) for n, x in enumerate(songs)]
            list(parallel.map_files(_write, jobs))
    return [dataclasses.replace(x, clip=Clip(folder / f"{n}.wav")) for n, x in enumerate(songs)]


def _write(job: tuple[Channel, Path, Path, int]) -> None:
    channel, source, folder, number = job
    shifted = channel(audio.load(source), np.random.default_rng(number))
    content = encode(effects.at_level(shifted, -26), SAMPLE_RATE, "wav", "pcm_s16le")
    (folder / f"{number}.wav").write_bytes(content)
