"""Naming audio: a stretch of a file, and a key for its content."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

from mer_tf.errors import AudioError
from mer_tf.system import files


@dataclass(frozen=True)
class Clip:
    """A file, or the part of it between two times in seconds."""

    path: Path
    start: float = 0.0
    end: float | None = None


def content_key(clip: Clip) -> str:
    """A key that follows the audio's bytes, wherever the file is and whatever it is called."""
    try:
        key = files.checksum(clip.path)[:16]
    except OSError as error:
        raise AudioError(f"{clip.path}: {error.strerror}; check the path") from error
    if clip == Clip(clip.path):
        return key
    return "@".join(map(str, [key, type(clip).__name__, *dataclasses.astuple(clip)[1:]]))
