"""One streaming decoder: any supported file or array to mono float32 blocks at 22,050 Hz."""

import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np
import soxr
from numpy.typing import ArrayLike

from mer_tf.audio.clips import Clip
from mer_tf.conventions import SAMPLE_RATE, FloatArray
from mer_tf.errors import AudioError

MIN_SAMPLES = SAMPLE_RATE - 110
"""One second, less the few milliseconds that a lossy codec may lose."""
MAX_HOURS = 24
MAX_CHANNELS = 32
MIN_RATE, MAX_RATE = 1_000, 768_000

# Playlists and other containers that name further inputs are not on this list, and the demuxer
# is given an open file and no protocol, so nothing can make it open a URL or a second file.
_CONTAINER_OPTIONS = {
    "format_whitelist": "mp3,wav,w64,flac,ogg,mov,aac,aiff",
    "protocol_whitelist": "none",
}
# Before version 19, PyAV refuses a file whose tags are not UTF-8 unless it is told otherwise.
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__ < "19" else {}
_BLOCK = 65_536
"""Samples handled at a time. It is also more than the largest Ogg page has bytes."""
_MISSING_SECONDS = 0.25
"""A header may be wrong by this much without anything being lost."""
_DAMAGED_SHARE = 0.05
_OGG_HEADER = 27
"""Bytes. The last counts the page's segments, whose lengths follow it."""


def stream(source: Clip | str | os.PathLike[str]) -> Iterator[FloatArray]:
    """Decode a file into blocks of shape (samples,), in memory that does not grow with its length."""
    clip = source if isinstance(source, Clip) else Clip(Path(source))
    try:
        with clip.path.open("rb") as file:
            yield from _checked_length(_between(stream_file(file), clip.start, clip.end))
    except AudioError as error:
        raise AudioError(f"{clip.path}: {error}") from None
    except av.FFmpegError as error:
        cause = "the file is empty" if not clip.path.stat().st_size else error.strerror
        raise AudioError(
            f"{clip.path}: not readable as audio ({cause}); replace it with a whole MP3, WAV, "
            "FLAC, Ogg, Opus, M4A or AIFF file"
        ) from error
    except OSError as error:
        raise AudioError(f"{clip.path}: {error.strerror}; check the path") from error


def load(source: Clip | str | os.PathLike[str]) -> FloatArray:
    """A whole file or clip as one array of shape (samples,)."""
    return np.concatenate(list(stream(source)))


def stream_array(samples: ArrayLike, sample_rate: int) -> Iterator[FloatArray]:
    """Blocks from an array of shape (samples,), (samples, channels) or (channels, samples).

    Floats have full scale at 1; 8-, 16- and 32-bit integers at the limit of their type.
    """
    array = np.asarray(samples)
    if array.ndim not in (1, 2):
        raise AudioError(
            f"samples have shape {array.shape}; pass (samples,) or (samples, channels)"
        )
    if array.dtype.kind != "f" and array.dtype.name not in ("uint8", "int8", "int16", "int32"):
        raise AudioError(f"{array.dtype} samples have no known full scale; pass floats in -1..1")
    if array.ndim == 1:
        array = array[None]
    elif array.shape[0] > array.shape[1]:
        array = array.T
    _check_format(sample_rate, len(array))
    _check_length(array.shape[1] / sample_rate)
    blocks = (array[:, start : start + _BLOCK] for start in range(0, array.shape[1], _BLOCK))
    return _checked_length(_convert(blocks, sample_rate))


def stream_file(file: BinaryIO) -> Iterator[FloatArray]:
    """Blocks of shape (samples,) from an open file. It may change its rate or channels on the way."""
    with av.open(file, "r", options=_CONTAINER_OPTIONS, **_LENIENT_TAGS) as container:
        if not container.streams.audio or container.streams.audio[0].codec_context is None:
            raise AudioError("holds no audio; pass a music file")
        frames = _frames(container, file)
        for (rate, channels, _), run in itertools.groupby(
            frames, lambda frame: (frame.sample_rate, frame.layout.nb_channels, frame.format.name)
        ):
            _check_format(rate, channels)
            yield from _convert(_gather(run, channels), rate)


def _frames(container: Any, file: BinaryIO) -> Iterator[av.AudioFrame]:
    track = container.streams.audio[0]
    promised = float((track.duration or 0) * track.time_base)
    # An MP3's header may be wrong by any amount, but no MP3 has under a kilobyte a second.
    _check_length(
        min(promised, container.size / 1000) if container.format.name == "mp3" else promised
    )
    seconds = lost = 0.0
    last = None
    for packet in container.demux(track):
        last = packet if packet.size else last
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            # Tags in the middle of joined MP3 files arrive as packets that hold no audio.
            lost += float((packet.duration or 0) * track.time_base)
            continue
        for frame in frames:
            seconds += frame.samples / frame.sample_rate
            yield frame
    if not seconds or lost > max(_MISSING_SECONDS, _DAMAGED_SHARE * seconds):
        raise AudioError("damaged, or not audio; replace it with a whole file")
    if _is_cut_off(container.format.name, promised - seconds, last, file):
        raise AudioError(f"cut off after {seconds:.1f} s; replace it with the whole file")


def _is_cut_off(container: str, missing_seconds: float, last: Any, file: BinaryIO) -> bool:
    """Whether the audio ends before the file says that it should."""
    size = file.seek(0, os.SEEK_END)
    if container == "mp3":
        # An MP3 header often gives a wrong length, so the last frame must be incomplete too.
        parser = av.CodecContext.create("mp3", "r")
        return missing_seconds > _MISSING_SECONDS and not parser.parse(bytes(last))
    if container == "ogg":
        # Ogg states no total length, but each page states its own.
        file.seek(max(0, size - _BLOCK))
        tail = file.read()
        page = tail[tail.rfind(b"OggS") :]
        if len(page) < _OGG_HEADER:
            return True
        segments = page[_OGG_HEADER - 1]
        return len(page) < _OGG_HEADER + segments + sum(page[_OGG_HEADER:][:segments])
    if container == "wav":
        # FFmpeg takes a WAV's length from the file's size. Piped files state a huge one, or none.
        file.seek(4)
        return size * 1.01 < int.from_bytes(file.read(4), "little") < 0x7FFF_0000
    return container != "aac" and missing_seconds > _MISSING_SECONDS


def _gather(frames: Iterable[av.AudioFrame], channels: int) -> Iterator[Any]:
    """Join a codec's small frames into (channels, samples) blocks: the cost in Python is per call."""
    queue = av.AudioFifo()

    def drain() -> Any:
        block: Any = queue.read()
        array = block.to_ndarray()
        return array if block.format.is_planar else array.reshape(-1, channels).T

    for frame in frames:
        frame.pts = None
        queue.write(frame)
        if queue.samples >= _BLOCK:
            yield drain()
    if queue.samples:
        yield drain()


def _convert(blocks: Iterable[Any], rate: int) -> Iterator[FloatArray]:
    """Scale, downmix and resample (channels, samples) blocks."""
    resampler = soxr.ResampleStream(rate, SAMPLE_RATE, 1) if rate != SAMPLE_RATE else None
    for block in blocks:
        mono = np.ascontiguousarray(block, dtype=np.float32).mean(axis=0)
        if block.dtype.kind != "f":
            full_scale = 2.0 ** (8 * block.dtype.itemsize - 1)
            mono = mono / full_scale - (block.dtype.kind == "u")
        elif not np.isfinite(mono).all():
            raise AudioError("holds NaN or infinite samples; mend the audio")
        yield resampler.resample_chunk(mono) if resampler else mono
    if resampler:
        yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def _check_format(rate: int, channels: int) -> None:
    if not MIN_RATE <= rate <= MAX_RATE:
        raise AudioError(f"a sample rate of {rate} Hz is outside {MIN_RATE}..{MAX_RATE}; resample")
    if channels > MAX_CHANNELS:
        raise AudioError(f"{channels} channels are more than {MAX_CHANNELS}; mix them down")


def _check_length(seconds: float) -> None:
    if seconds > MAX_HOURS * 3600:
        raise AudioError(f"longer than {MAX_HOURS} hours; split it")


def _between(blocks: Iterable[FloatArray], start: float, end: float | None) -> Iterator[FloatArray]:
    """The part of the (samples,) blocks between two times in seconds."""
    first = round(start * SAMPLE_RATE)
    stop = None if end is None else round(end * SAMPLE_RATE)
    position = 0
    for block in blocks:
        yield block[max(0, first - position) : None if stop is None else stop - position]
        position += len(block)
        if stop is not None and position >= stop:
            return


def _checked_length(blocks: Iterable[FloatArray]) -> Iterator[FloatArray]:
    """The same (samples,) blocks, and an error if they add up to too little or too much."""
    total = 0
    for block in blocks:
        total += len(block)
        _check_length(total / SAMPLE_RATE)
        yield block
    if total < MIN_SAMPLES:
        raise AudioError(f"{total / SAMPLE_RATE:.2f} s is too short; give at least 1 s")
