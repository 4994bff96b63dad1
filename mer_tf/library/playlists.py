"""Playlists in M3U8."""

import math
from pathlib import Path

from mer_tf.library.songs import Song
from mer_tf.system.console import printable

HEADER = "#EXTM3U\n"


def entry(song: Song) -> str:
    """Its two lines. A path that would not stay one line of UTF-8 is written as a `file:` address."""
    seconds = -1 if math.isnan(song.seconds) else round(song.seconds)
    name = " ".join(" - ".join(filter(None, [song.artist, song.title])).split())
    is_plain = printable(song.path) == song.path and len(song.path.splitlines()) == 1
    return f"#EXTINF:{seconds},{printable(name)}\n{song.path if is_plain else Path(song.path).as_uri()}\n"
