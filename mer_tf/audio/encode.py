"""Writing audio files, in memory."""

import io
from typing import Any

import av
import numpy as np

from mer_tf.conventions import FloatArray


def encode(samples: FloatArray, rate: int, container: str, codec: str, bit_rate: int = 0) -> bytes:
    """A file's bytes, from (samples,) or (samples, channels)."""
    frame = as_frame(samples, rate)
    file = io.BytesIO()
    with av.open(file, "w", format=container) as output:
        # At these rates, what LAME holds back for its bit reservoir overflows FFmpeg's buffer at the end.
        overflows = container == "mp3" and rate >= 44_100 and not 0 < bit_rate < 128_000
        options = {"reservoir": "0"} if overflows else {}
        track: Any = output.add_stream(codec, rate=rate, layout=frame.layout, options=options)
        if bit_rate:
            track.codec_context.bit_rate = bit_rate
        packets = [*track.encode(frame), *track.encode(None)]
        if container == "mp3":
            _declare_whole_delay(packets[0])
        output.mux(packets)
    return file.getvalue()


def as_frame(samples: FloatArray, rate: int) -> av.AudioFrame:
    """(samples,) or (samples, channels) at `rate` Hz, for FFmpeg."""
    layout = "mono" if samples.ndim == 1 else f"{samples.shape[1]}c"
    packed = np.ascontiguousarray(samples, np.float32).reshape(1, -1)
    frame = av.AudioFrame.from_ndarray(packed, format="flt", layout=layout)
    frame.sample_rate, frame.pts = rate, 0
    return frame


def _declare_whole_delay(first: Any) -> None:
    """Make an MP3's first packet say how many samples come before the music.

    The muxer writes the header's delay from that packet alone, but the encoder of PyAV 19.2 spreads
    the 1,105 samples over two. Every player would then start 529 samples late.
    """
    if first.has_sidedata("skip_samples"):
        skip = first.get_sidedata("skip_samples")
        skip.update((-first.pts).to_bytes(4, "little") + bytes(skip)[4:])
        first.set_sidedata(skip)
