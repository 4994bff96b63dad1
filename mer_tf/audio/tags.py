"""A file's title and artist."""

from pathlib import Path

import av

from mer_tf.audio import decode
from mer_tf.errors import AudioError

_LONGEST = 300


def title_and_artist(path: Path) -> tuple[str, str]:
    """Each is empty if no tag gives it."""
    try:
        with path.open("rb") as file, decode.opened_container(file) as container:
            tags = container.metadata
            if container.format.name == "ogg":
                tags = decode.default_track(container).metadata
    except av.FFmpegError, AudioError:
        # The decoder reads some files that FFmpeg alone does not, and says what is wrong with the others.
        return "", ""
    named = {name.lower(): text.encode(errors="replace").decode() for name, text in tags.items()}
    title, artist = named.get("title", ""), named.get("artist") or named.get("album_artist", "")
    return title.strip()[:_LONGEST], artist.strip()[:_LONGEST]
