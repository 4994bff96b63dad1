"""Random changes to audio of shape (samples,) at 22,050 Hz. Each draws from the generator given."""

import io
from dataclasses import dataclass
from typing import Any

import av
import numpy as np
import soxr
from av.filter import Graph
from scipy import fft

from mer_tf import audio
from mer_tf.conventions import SAMPLE_RATE, FloatArray


def rms(samples: FloatArray) -> float:
    return float(np.sqrt(np.mean(np.square(samples))))


def at_level(samples: FloatArray, decibels: float) -> FloatArray:
    """The audio at a root-mean-square level in dB of full scale."""
    return (samples * (10 ** (decibels / 20) / max(rms(samples), 1e-9))).astype(np.float32)


def filtered(samples: FloatArray, hertz: list[float], decibels: Any) -> FloatArray:
    """Apply the frequency response that joins the given points on a log-frequency axis."""
    size = fft.next_fast_len(len(samples), real=True)
    frequencies = np.maximum(fft.rfftfreq(size, 1 / SAMPLE_RATE), 1)
    gains = 10 ** (np.interp(np.log(frequencies), np.log(hertz), decibels) / 20)
    spectrum = fft.rfft(samples, size) * gains.astype(np.float32)
    return np.asarray(fft.irfft(spectrum, size)[: len(samples)], np.float32)


def equalised(samples: FloatArray, spread_db: float, rng: np.random.Generator) -> FloatArray:
    return filtered(samples, [50, 150, 450, 1300, 4000, 10_000], rng.normal(0, spread_db, 6))


def with_noise(samples: FloatArray, snr_db: float, rng: np.random.Generator) -> FloatArray:
    """Add noise whose colour lies between white and brown."""
    white = rng.standard_normal(len(samples), np.float32)
    noise = filtered(white, [40, 10_240], [0, -8 * rng.uniform(0, 6)])
    return samples + at_level(noise, -snr_db) * rms(samples)


def at_speed(samples: FloatArray, factor: float) -> FloatArray:
    """Faster and higher together, as a tape would be."""
    return np.asarray(soxr.resample(samples, SAMPLE_RATE * factor, SAMPLE_RATE))


def at_tempo(samples: FloatArray, factor: float) -> FloatArray:
    """Faster at the same pitch."""
    graph = Graph()
    source = graph.add_abuffer(sample_rate=SAMPLE_RATE, format="flt", layout="mono")
    graph.link_nodes(source, graph.add("atempo", str(factor)), graph.add("abuffersink")).configure()
    graph.push(_frame(samples, SAMPLE_RATE))
    graph.push(None)
    blocks = []
    while True:
        try:
            blocks.append(graph.pull().to_ndarray()[0])
        except av.EOFError:
            return np.concatenate(blocks)


def encode(samples: FloatArray, rate: int, container: str, codec: str, bit_rate: int = 0) -> bytes:
    """A file's bytes, from (samples,) or (samples, channels)."""
    frame = _frame(samples, rate)
    file = io.BytesIO()
    with av.open(file, "w", format=container) as output:
        track: Any = output.add_stream(codec, rate=rate, layout=frame.layout)
        if bit_rate:
            track.bit_rate = bit_rate
        packets = [*track.encode(frame), *track.encode(None)]
        if container == "mp3":
            _declare_whole_delay(packets[0])
        output.mux(packets)
    return file.getvalue()


def _declare_whole_delay(first: Any) -> None:
    """Make an MP3's first packet say how many samples come before the music.

    The muxer writes the header's delay from that packet alone, but the encoder of PyAV 19.2 spreads
    the 1,105 samples over two. Every player would then start 529 samples late.
    """
    if first.has_sidedata("skip_samples"):
        skip = first.get_sidedata("skip_samples")
        skip.update((-first.pts).to_bytes(4, "little") + bytes(skip)[4:])
        first.set_sidedata(skip)


def through_codec(samples: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Encode at 32 to 64 kbit/s as MP3 or AAC, and decode again."""
    container, codec = ("mp3", "libmp3lame") if rng.random() < 0.8 else ("mp4", "aac")
    data = encode(samples, SAMPLE_RATE, container, codec, int(rng.choice([32, 48, 64])) * 1000)
    return np.resize(np.concatenate(list(audio.stream_file(io.BytesIO(data)))), len(samples))


@dataclass(frozen=True)
class Rerecorded(audio.Clip):
    """A clip as it sounds through the random channel with this seed."""

    channel: int = 0


def through_random_channel(samples: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Some mix of what a microphone, a room or a medium does to music."""
    samples = equalised(samples, rng.uniform(0, 5), rng)
    if rng.random() < 0.35:
        time = np.arange(round(rng.uniform(0.2, 2) * SAMPLE_RATE))
        tail = rng.standard_normal(len(time)) * 10 ** (-3 * time / len(time))
        response = tail * (2 ** rng.uniform(-2, 1.5) / np.linalg.norm(tail)) + (time == 0)
        size = fft.next_fast_len(len(samples) + len(time), real=True)
        samples = fft.irfft(fft.rfft(samples, size) * fft.rfft(response, size), size)[
            : len(samples)
        ]
    if rng.random() < 0.15:
        samples = np.tanh(at_level(samples, rng.uniform(-12, 6)))
    for corner, outward in ((2 ** rng.uniform(6, 9.5), 1 / 4), (2 ** rng.uniform(10, 12.8), 4)):
        if rng.random() < 0.5:
            ends = sorted([(corner, 0.0), (corner * outward, -(2 ** rng.uniform(4, 7)))])
            samples = filtered(samples, [hertz for hertz, _ in ends], [level for _, level in ends])
    if rng.random() < 0.5:
        samples = with_noise(samples, rng.uniform(8, 35), rng)
    return samples.astype(np.float32)


def _frame(samples: FloatArray, rate: int) -> av.AudioFrame:
    layout = "mono" if samples.ndim == 1 else f"{samples.shape[1]}c"
    packed = np.ascontiguousarray(samples, np.float32).reshape(1, -1)
    frame = av.AudioFrame.from_ndarray(packed, format="flt", layout=layout)
    frame.sample_rate, frame.pts = rate, 0
    return frame
