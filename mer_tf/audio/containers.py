"""What FFmpeg's demuxers do not tell: where a file's audio lies, and whether it is all there."""

import io
import itertools
import os
import re
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import av

_BLOCK = 1 << 17
"""Bytes searched at a time: more than the largest Ogg page has."""
_OGG_HEADER = 27
"""Bytes. The last counts the page's segments, whose lengths follow it."""
_OGG_FIRST_PAGE = b"OggS\0\2"
_MP3_FRAMES = re.compile(
    rb"\0{9}(?:Xing|Info)\0\0\0[\x01-\x0f](....)|\0{32}VBRI.{10}(....)", re.DOTALL
)
"""The number of frames, in either kind of header."""
_KNOWN_BY_ITS_START = re.compile(rb"OggS|RIFF|RF64|FORM|wvpk|caff|....ftyp", re.DOTALL)
_LARGEST_MP3_FRAME = 2881
_ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_NO_LENGTH = {"aac", "ac3", "eac3", "dts", "truehd", "amr", "mpeg", "mpegts"}
"""Bare streams, whose duration FFmpeg only estimates."""
_MISSING_SECONDS = 0.25
"""A header may be wrong by this much without anything being lost."""


class Section(io.RawIOBase):
    """Some bytes of an open file, as a file of their own."""

    def __init__(self, file: BinaryIO, start: int, end: int) -> None:
        self._file, self._start, self._position, self.size = file, start, 0, end - start
        # FFmpeg takes the name's ending as a hint of the format.
        self.name = str(getattr(file, "name", ""))

    def at(self, position: int, count: int) -> bytes:
        position = max(0, position)
        self._file.seek(self._start + position)
        return self._file.read(max(0, min(count, self.size - position)))

    def part(self, start: int, end: int) -> Section:
        return Section(self._file, self._start + start, self._start + end)

    def number(self, position: int, count: int, order: Any = "little") -> int:
        return int.from_bytes(self.at(position, count), order, signed=count == 8)

    def read(self, size: int = -1) -> bytes:
        data = self.at(self._position, self.size if size < 0 else size)
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = min(self.size, max(0, offset + (0, self._position, self.size)[whence]))
        return self._position

    def seekable(self) -> bool:
        return True

    def readable(self) -> bool:
        return True


def sections(file: BinaryIO) -> list[Section]:
    """The file without the tags around its audio: one section, or one for each link of an Ogg chain.

    FFmpeg decodes a later link with the first one's codebooks, which gives noise.
    """
    whole = _untagged(Section(file, 0, file.seek(0, os.SEEK_END)))
    if whole.at(0, 4) != b"OggS":
        return [whole]
    ends = itertools.pairwise([0, *_later_links(whole), whole.size])
    links = [_untagged(whole.part(*span)) for span in ends]
    # A link of headers alone ends at the position 0.
    return [link for link in links if link.number(_last_page(link) + 6, 8)] or links


def _untagged(file: Section) -> Section:
    while 0 < (length := _first_tag(file)) < file.size:
        file = file.part(length, file.size)
    while 0 < (length := _last_tag(file)) < file.size:
        file = file.part(0, file.size - length)
    return file


def _first_tag(file: Section) -> int:
    """The bytes of a tag that begins it and would hide its format, or 0."""
    if file.at(0, 8) == b"APETAGEX":
        return 32 + file.number(12, 4)
    if file.at(0, 3) == b"ID3":
        length = 10 + _seven_bits(file.at(6, 4)) + 10 * (file.number(5, 1) >> 4 & 1)
        return length if _KNOWN_BY_ITS_START.match(file.at(length, 8)) else 0
    return 0


def _seven_bits(data: bytes) -> int:
    return sum(byte << 7 * place for place, byte in enumerate(reversed(data)))


def _last_tag(file: Section) -> int:
    """The bytes of the APE, ID3 or Lyrics3 tag that ends it, or 0."""
    end = file.size
    if file.at(end - 32, 8) == b"APETAGEX":
        has_header = file.number(end - 12, 4) >> 31
        return file.number(end - 20, 4) + 32 * has_header
    if file.at(end - 10, 4) == b"3DI\4":
        return 20 + _seven_bits(file.at(end - 4, 4))
    if lyrics := re.fullmatch(rb"(\d{6})LYRICS200", file.at(end - 15, 15)):
        return int(lyrics[1]) + 15
    return 128 if file.at(end - 128, 3) == b"TAG" else 0


def _later_links(file: Section) -> Iterator[int]:
    """Where each begins. A link's streams, such as a video's, have their first pages side by side."""
    previous_end = 0
    for offset in range(0, file.size, _BLOCK):
        block = file.at(offset, _BLOCK + len(_OGG_FIRST_PAGE) - 1)
        for match in re.finditer(_OGG_FIRST_PAGE, block):
            if (start := offset + match.start()) != previous_end:
                yield start
            previous_end = _end_of_page(file, start)


def _last_page(file: Section) -> int:
    start = max(0, file.size - _BLOCK)
    return start + file.at(start, _BLOCK).rfind(b"OggS")


def _end_of_page(file: Section, start: int) -> int:
    segments = file.number(start + _OGG_HEADER - 1, 1)
    return start + _OGG_HEADER + segments + sum(file.at(start + _OGG_HEADER, segments))


class Decoded(NamedTuple):
    """What reading a whole track showed."""

    seconds: float
    reached: float
    """The latest time of any of the file's streams, in seconds."""
    first: Any
    last: Any
    last_failed: bool


def is_cut_off(file: Section, container: Any, track: Any, decoded: Decoded) -> bool:
    """Whether the audio ends before the file says that it should."""
    kind, last = container.format.name.partition(",")[0], decoded.last
    is_short = float((track.duration or 0) * track.time_base) - decoded.seconds > _MISSING_SECONDS
    if kind == "mp3":
        # The header often gives a wrong length, so the last frame must be incomplete too.
        opening = file.at(decoded.first.pos - _LARGEST_MP3_FRAME, _LARGEST_MP3_FRAME + 64)
        is_whole = av.CodecContext.create("mp3", "r").parse(bytes(last))
        header = _MP3_FRAMES.search(opening)
        seconds = (
            int.from_bytes(header[1] or header[2]) * last.duration * last.time_base if header else 0
        )
        return bool(seconds - decoded.seconds > _MISSING_SECONDS) and not is_whole
    if kind == "flac":
        # A part that was split off without re-encoding keeps the whole recording's length.
        return is_short and (decoded.last_failed or last.pos + last.size < file.size)
    if kind == "ogg":
        # Ogg states no total length, but each page states its own.
        return _end_of_page(file, _last_page(file)) > file.size
    if kind in ("matroska", "flv"):
        # Only the whole file has a duration, which a video's last picture or subtitle may fill.
        leeway = _MISSING_SECONDS * (1 if len(container.streams) == 1 else 20)
        return bool((container.duration or 0) / av.time_base - decoded.reached > leeway)
    if (stated := _stated_size(file, kind)) is not None:
        return file.size * 1.01 < stated
    # A fragmented MP4 states no total length, but each fragment states its own.
    return (is_short and kind not in _NO_LENGTH) or (kind == "mov" and last.is_corrupt)


def stated_length(size: int) -> int:
    """A RIFF header's size, or 0 if it is one of those that writers to a pipe give."""
    return 0 if 0x7FFF_0000 <= size <= 0x8001_0000 or size >= 0xFFFF_0000 else size


def _stated_size(file: Section, kind: str) -> int | None:
    """In bytes, for the formats whose duration FFmpeg takes from the file's size.

    What was written to a pipe states none, or a huge one, which counts as 0.
    """
    if kind in ("wav", "avi"):
        if file.at(12, 4) == b"ds64":
            return file.number(20, 8)
        size = file.number(4, 4, "big" if file.at(0, 4) == b"RIFX" else "little")
        return stated_length(size)
    if kind == "w64":
        return size if (size := file.number(16, 8)) < 1 << 62 else 0
    if kind == "asf":
        found = file.at(0, _BLOCK).find(_ASF_PROPERTIES)
        return 0 if found < 0 else file.number(found + 40, 8)
    if kind == "caf":
        position = 8
        while position < file.size and (size := file.number(position + 4, 8, "big")) >= 0:
            name, position = file.at(position, 4), position + 12 + size
            if name == b"data":
                break
        return position
    return None
