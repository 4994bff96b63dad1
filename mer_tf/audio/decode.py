"""One streaming decoder: any supported file or array to mono float32 blocks at 22,050 Hz."""

import contextlib
import io
import itertools
import operator
import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, TypeGuard

import av
import numpy as np
from numpy.typing import ArrayLike

from mer_tf.audio import containers
from mer_tf.audio.clips import Clip
from mer_tf.audio.samples import BLOCK, Channels, Converter, by_channel, in_blocks
from mer_tf.conventions import SAMPLE_RATE, FloatArray
from mer_tf.errors import AudioError, TooLongError

MIN_SAMPLES = SAMPLE_RATE - 110
"""One second, less the few milliseconds that a lossy codec may lose."""
MAX_HOURS = 24
MAX_PIPED_GIGABYTES = 4

# Playlists and other containers that name further inputs are not on this list, and the demuxer
# is given an open file and no protocol, so nothing can make it open a URL or a second file.
_CONTAINER_OPTIONS = {
    "format_whitelist": "mp3,wav,w64,flac,ogg,mov,aac,aiff,asf,wv,matroska,caf,ape,tta,tak,mpc,mpc8,"
    "dsf,iff,au,ac3,eac3,dts,truehd,amr,avi,flv,mpeg,mpegts,rm",
    "protocol_whitelist": "none",
}
_SAMPLE_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}
"""NumPy's for FFmpeg's. PyAV's own conversion to an array would copy the samples."""
_LOST_SECONDS, _LOST_SHARE = 0.25, 0.05
"""A file that loses more than both is damaged."""

_Bytes = bytes | bytearray | memoryview
type Source = Clip | str | os.PathLike[str] | _Bytes | BinaryIO


def stream(source: Source) -> Iterator[FloatArray]:
    """Decode a file into blocks of shape (samples,), in memory that does not grow with its length."""
    source = Clip(Path(source)) if isinstance(source, str | os.PathLike) else source
    clip = source if isinstance(source, Clip) else Clip(Path(_name_of(source)))
    with named_errors(clip.path), _opened(source) as file:
        yield from _checked_length(_between(stream_file(file), clip.start, clip.end))


@contextlib.contextmanager
def named_errors(path: object) -> Iterator[None]:
    try:
        yield
    except AudioError as error:
        raise type(error)(f"{path}: {error}") from None
    except av.FFmpegError as error:
        raise AudioError(
            f"{path}: not readable as audio ({error.strerror}); replace it with a whole file, "
            "such as MP3, FLAC or WAV"
        ) from error
    except OSError as error:
        raise AudioError(f"{path}: {error.strerror or error}; check the path") from error


def is_file(source: object) -> TypeGuard[Source]:
    """Whether it is a file in any form, and not samples."""
    return isinstance(source, Clip | str | os.PathLike | _Bytes) or hasattr(source, "read")


def _name_of(source: Source) -> str:
    name = getattr(source, "name", None)
    return name if isinstance(name, str) else "the given audio"


@contextlib.contextmanager
def _opened(source: Any) -> Iterator[BinaryIO]:
    """A file that can seek, which MP4 and the check for a cut need. A pipe is copied to disk first."""
    with contextlib.ExitStack() as stack:
        file = io.BytesIO(source) if isinstance(source, _Bytes) else source
        if isinstance(source, Clip):
            file = stack.enter_context(source.path.open("rb"))
        if isinstance(file, io.TextIOBase) or getattr(file, "closed", False):
            raise AudioError('is closed, or open as text; open it with the mode "rb"')
        if not _can_seek(file):
            pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
            while block := pipe.read(BLOCK):
                if file.tell() >= MAX_PIPED_GIGABYTES << 30:
                    raise AudioError(
                        f"over {MAX_PIPED_GIGABYTES} GB came through; save it as a file"
                    )
                file.write(block)
        yield file


def _can_seek(file: Any) -> bool:
    try:
        return bool(file.seekable())
    except AttributeError:
        return False


def load(source: Source) -> FloatArray:
    """A whole file or clip as one array of shape (samples,)."""
    return np.concatenate(list(stream(source)))


def stream_array(samples: ArrayLike, sample_rate: int) -> Iterator[FloatArray]:
    """Blocks from an array of shape (samples,), (samples, channels) or (channels, samples).

    Floats have full scale at 1; 8-, 16- and 32-bit integers at the limit of their type.
    """
    array, converter = by_channel(samples), Converter(sample_rate)
    _check_length(array.shape[1] / sample_rate)
    return _checked_length(converter.all_of(in_blocks(array)))


def stream_file(file: BinaryIO) -> Iterator[FloatArray]:
    """Blocks of shape (samples,) from an open file. It may change its rate or channels on the way."""
    sections = containers.sections(file)
    if not sections[0].size:
        raise AudioError("the file is empty; replace it with the whole file")
    frames = (frame for one in sections for frame in _frames(one, is_last=one is sections[-1]))
    yield from converted(frames)


def opened_container(
    file: Any, options: dict[str, str] | None = None, kind: str | None = None
) -> Any:
    """A demuxer that can read nothing but this open file."""
    return av.open(file, "r", kind, options=_CONTAINER_OPTIONS | (options or {}))


def default_track(container: Any) -> Any:
    is_default = av.stream.Disposition.default
    track = max(container.streams.audio, key=lambda x: is_default in x.disposition, default=None)
    if track is None or track.codec_context is None:
        raise AudioError("holds no audio; pass a music file")
    return track


def converted(frames: Iterable[av.AudioFrame], seconds: float = 0) -> Iterator[FloatArray]:
    """Blocks of shape (samples,): of the usual size, or of about so many `seconds`."""
    kind = operator.attrgetter("sample_rate", "layout.nb_channels", "format.name")
    for (rate, channels, _), run in itertools.groupby(frames, kind):
        yield from Converter(rate).all_of(_gather(run, channels, seconds * rate or BLOCK))


def _frames(file: containers.Section, is_last: bool) -> Iterator[av.AudioFrame]:
    """Those of the default track. A recorded stream may break off wherever its next link begins."""
    with opened_container(file) as container:
        track = default_track(container)
        promised = float((track.duration or 0) * track.time_base)
        # An MP3's header may be wrong by any amount, but no MP3 has under a kilobyte a second.
        _check_length(
            min(promised, file.size / 1000) if container.format.name == "mp3" else promised
        )
        seconds = lost = 0.0
        first = failed = None
        latest: dict[int, Any] = {}
        index = track.index
        for packet in container.demux():
            if packet.size:
                latest[packet.stream_index] = packet
            if packet.stream.index != index:
                continue
            first = packet if first is None else first
            try:
                frames = packet.decode()
            except av.InvalidDataError:
                # Tags in the middle of joined MP3 files arrive as packets that hold no audio.
                failed, lost = packet, lost + float((packet.duration or 0) * track.time_base)
                continue
            for frame in frames:
                seconds += frame.samples / frame.sample_rate
                yield frame
        reached = [((x.pts or 0) + (x.duration or 0)) * x.time_base for x in latest.values()]
        if seconds and is_last:
            last = latest[index]
            decoded = containers.Decoded(seconds, float(max(reached)), first, last, failed is last)
            if containers.is_cut_off(file, container, track, decoded):
                raise AudioError(f"cut off after {seconds:.1f} s; replace it with the whole file")
        if not seconds or lost > max(_LOST_SECONDS, _LOST_SHARE * seconds):
            raise AudioError("damaged, or not audio; replace it with a whole file")


def _gather(frames: Iterable[av.AudioFrame], channels: int, size: float) -> Iterator[Channels]:
    """Join a codec's small frames into blocks: the cost in Python is per call."""
    queue = av.AudioFifo()

    def drain() -> Channels:
        block: Any = queue.read()
        kind = _SAMPLE_TYPES[block.format.packed.name]
        if block.format.is_planar:
            return [np.frombuffer(plane, kind, block.samples) for plane in block.planes]
        samples = np.frombuffer(block.planes[0], kind, block.samples * channels)
        return samples.reshape(-1, channels).T

    for frame in frames:
        frame.pts = None
        queue.write(frame)
        if queue.samples >= size:
            yield drain()
    if queue.samples:
        yield drain()


def _check_length(seconds: float) -> None:
    if seconds > MAX_HOURS * 3600:
        raise TooLongError(f"longer than {MAX_HOURS} hours; split it")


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
