"""Random changes to audio of shape (samples,) at 22,050 Hz. Each draws from the generator given."""

import io
from typing import Any

import av
import numpy as np
import soxr
from av.filter import Graph
from scipy import fft

from mer_tf import audio
from mer_tf.audio.encode import as_frame, encode
from mer_tf.conventions import SAMPLE_RATE, FloatArray

_OPUS_RATE = 48_000


def rms(samples: FloatArray) -> float:
    """The root mean square of (samples,), where full scale is 1."""
    return float(np.sqrt(np.mean(np.square(samples))))


def at_level(samples: FloatArray, decibels: float) -> FloatArray:
    """(samples,) at a root-mean-square level in dB of full scale."""
    return (samples * (10 ** (decibels / 20) / max(rms(samples), 1e-9))).astype(np.float32)


def filtered(samples: FloatArray, hertz: list[float], decibels: Any) -> FloatArray:
    """(samples,) through the response that joins the given points on a log-frequency axis."""
    size = fft.next_fast_len(len(samples), real=True)
    frequencies = np.maximum(fft.rfftfreq(size, 1 / SAMPLE_RATE), 1)
    gains = 10 ** (np.interp(np.log(frequencies), np.log(hertz), decibels) / 20)
    shaped = fft.rfft(samples, size) * gains.astype(np.float32)
    return np.asarray(fft.irfft(shaped, size)[: len(samples)], np.float32)


def equalised(samples: FloatArray, spread_db: float, rng: np.random.Generator) -> FloatArray:
    """(samples,) with six bands at random levels, whose standard deviation is `spread_db`."""
    return filtered(samples, [50, 150, 450, 1300, 4000, 10_000], rng.normal(0, spread_db, 6))


def with_noise(samples: FloatArray, snr_db: float, rng: np.random.Generator) -> FloatArray:
    """(samples,) with noise that falls by 0 to 6 dB an octave: between white and brown."""
    white = rng.standard_normal(len(samples), np.float32)
    noise = filtered(white, [40, 10_240], [0, -8 * rng.uniform(0, 6)])
    return samples + at_level(noise, -snr_db) * rms(samples)


def at_speed(samples: FloatArray, factor: float) -> FloatArray:
    """(samples,) faster and higher together, as a tape would be."""
    return np.asarray(soxr.resample(samples, SAMPLE_RATE * factor, SAMPLE_RATE))


def at_tempo(samples: FloatArray, factor: float) -> FloatArray:
    """(samples,) faster at the same pitch."""
    graph = Graph()
    source = graph.add_abuffer(sample_rate=SAMPLE_RATE, format="flt", layout="mono")
    graph.link_nodes(source, graph.add("atempo", str(factor)), graph.add("abuffersink")).configure()
    graph.push(as_frame(samples, SAMPLE_RATE))
    graph.push(None)
    blocks = []
    while True:
        try:
            blocks.append(graph.pull().to_ndarray()[0])
        except av.EOFError:
            return np.concatenate(blocks)


def through_codec(samples: FloatArray, rng: np.random.Generator) -> FloatArray:
    """(samples,) encoded at 32 to 64 kbit/s, as MP3 or one time in five as AAC, and decoded again."""
    container, codec = ("mp3", "libmp3lame") if rng.random() < 0.8 else ("mp4", "aac")
    data = encode(samples, SAMPLE_RATE, container, codec, int(rng.choice([32, 48, 64])) * 1000)
    return _decoded(data, len(samples))


def through_low_rate_codec(samples: FloatArray, rng: np.random.Generator) -> FloatArray:
    """(samples,) as Opus at 24 kbit/s or, one time in three, MP3 at 48: the marks of a small file."""
    samples = samples / max(1, np.abs(samples).max())
    if rng.random() < 1 / 3:
        return _decoded(encode(samples, SAMPLE_RATE, "mp3", "libmp3lame", 48_000), len(samples))
    faster = soxr.resample(samples, SAMPLE_RATE, _OPUS_RATE)
    return _decoded(encode(faster, _OPUS_RATE, "ogg", "libopus", 24_000), len(samples))


def _decoded(data: bytes, length: int) -> FloatArray:
    """A file's bytes to (length,)."""
    return np.resize(np.concatenate(list(audio.stream_file(io.BytesIO(data)))), length)
