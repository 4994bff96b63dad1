"""Decoding a pipe as it comes, and for as long as it lasts.

Left to itself, FFmpeg reads 64 kB of a WAV stream before it gives a sample, and twice that of a broadcast
that is joined within a frame. So it is told what those are.
"""

import contextlib
import io
import struct
from collections.abc import Iterator
from typing import Any

import av

from mer_tf.audio import containers, decode
from mer_tf.conventions import FloatArray
from mer_tf.system import interrupts

_AT_ONCE = {"probesize": "8192", "analyzeduration": "1", "max_probe_packets": "1"}
_BLOCK_SECONDS = 0.05
_PCM = {
    (1, 8): "u8",
    (1, 16): "s16le",
    (1, 24): "s24le",
    (1, 32): "s32le",
    (3, 32): "f32le",
    (3, 64): "f64le",
}
"""FFmpeg's names, by a WAV header's format and bits."""
_EXTENSIBLE, _LONGEST_HEADER = 0xFFFE, 1 << 20


class _Pipe:
    """A buffered binary pipe that can be looked into, and whose `read` waits for no more than has come."""

    def __init__(self, pipe: Any) -> None:
        self._pipe, self._ahead = pipe, b""
        self.left = float("inf")

    def peek(self, start: int, count: int) -> bytes:
        self._ahead += self._pipe.read(max(0, start + count - len(self._ahead)))
        return self._ahead[start : start + count]

    def read(self, count: int) -> bytes:
        if not (count := int(min(count, self.left))):
            return b""
        data, self._ahead = self._ahead[:count], self._ahead[count:]
        # FFmpeg would drop the interrupt and read on. It is raised again once the stream has ended.
        with contextlib.suppress(KeyboardInterrupt):
            interrupts.check()
            data = data or self._pipe.read1(count)
        self.left -= len(data)
        return data


def stream_live(source: Any, name: str) -> Iterator[FloatArray]:
    """Short (samples,) blocks from a buffered binary pipe."""
    pipe = _Pipe(source)
    with decode.named_errors(name):
        kind, options = _bare_samples(pipe) or (_bare_frames(pipe), {})
        with decode.opened_container(pipe, _AT_ONCE | options, kind) as container:
            packets = container.demux(decode.default_track(container))
            yield from decode.converted(
                (x for one in packets for x in _frames(one)), _BLOCK_SECONDS
            )
    interrupts.check()


def _frames(packet: Any) -> list[av.AudioFrame]:
    """A broadcast goes on after a damaged packet."""
    with contextlib.suppress(av.InvalidDataError):
        return list(packet.decode())
    return []


def _bare_samples(pipe: _Pipe) -> tuple[str, dict[str, str]] | None:
    """If it is a plain WAV stream, take its header, and give the demuxer and options for the rest."""
    if pipe.peek(0, 4) + pipe.peek(8, 4) != b"RIFFWAVE":
        return None
    place, layout = 12, bytes(26)
    while place < _LONGEST_HEADER and len(head := pipe.peek(place, 8)) == 8:
        (name, size), place = struct.unpack("<4sI", head), place + 8
        if name == b"fmt ":
            layout = pipe.peek(place, min(size, 26)).ljust(26, b"\0")
        tag, channels, rate, bits, inner_tag = struct.unpack("<HHI6xH8xH", layout)
        if name == b"data":
            if not (kind := _PCM.get((inner_tag if tag == _EXTENSIBLE else tag, bits))):
                break
            pipe.read(place)
            pipe.left = containers.stated_length(size) or pipe.left
            return kind, {
                "format_whitelist": kind,
                "sample_rate": str(rate),
                "ch_layout": f"{channels}C",
            }
        place += size + size % 2
    return None


def _bare_frames(pipe: _Pipe) -> str | None:
    """The demuxer, if it is MP3 or AAC. Of a short file, FFmpeg takes a guess that it doubts of a pipe."""
    for size in (2048, 4096, 8192):
        with (
            contextlib.suppress(av.FFmpegError),
            decode.opened_container(io.BytesIO(pipe.peek(0, size))) as start,
        ):
            return name if (name := start.format.name) in ("mp3", "aac") else None
    return None
