"""Naming audio: a stretch of a file, the files of a folder, and a key for their content."""

import dataclasses
import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from mer_tf.errors import AudioError

EXTENSIONS = frozenset(
    {".mp3", ".wav", ".flac", ".ogg", ".oga", ".opus", ".m4a", ".aac", ".aif", ".aiff", ".aifc"}
)


@dataclass(frozen=True)
class Clip:
    """A file, or the part of it between two times in seconds."""

    path: Path
    start: float = 0.0
    end: float | None = None


def find_audio(folder: Path) -> list[Path]:
    """The audio files below a folder, sorted. Hidden files and folders are passed over."""
    found = []
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        seen.add(os.path.realpath(parent))
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith(".") and os.path.realpath(Path(parent, name)) not in seen
        )
        found += [
            Path(parent, name)
            for name in names
            if not name.startswith(".") and Path(name).suffix.lower() in EXTENSIONS
        ]
    return sorted(found)


def content_key(clip: Clip) -> str:
    """A key that follows the audio's bytes, wherever the file is and whatever it is called."""
    try:
        with clip.path.open("rb") as file:
            key = hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except OSError as error:
        raise AudioError(f"{clip.path}: {error.strerror}; check the path") from error
    if clip == Clip(clip.path):
        return key
    return "@".join(map(str, [key, type(clip).__name__, *dataclasses.astuple(clip)[1:]]))
