"""The rating kit's two tables, and how each is known again: the blank one, and those that its page saves."""

import os
import re
import secrets
from collections.abc import Sequence
from pathlib import Path

from mer_tf.conventions import AXES
from mer_tf.datasets.tables import SUFFIXES, Row, read_table
from mer_tf.errors import DatasetError
from mer_tf.system.names import table_name

PAGE = "rate.html"
BLANK_COLUMNS = ["file", *AXES, "start", "end"]
SAVED_COLUMNS = [*BLANK_COLUMNS, "listener", "kit"]

_ID = re.compile(r"kit-[0-9a-f]{8}", re.IGNORECASE)
_SAVED_NAME = re.compile(r"ratings-.*-(\d{8}-\d{6}).*", re.IGNORECASE)
_END_OF_MUSIC = "/./"
"""Changes nothing in a path, and shows where the music folder's part of it ends."""


def new_id() -> str:
    return f"kit-{secrets.token_hex(4)}"


def blank_name(song: Path, music: Path, kit: Path) -> str:
    """A path from the kit to the song, from which `name_in_music` can still tell its name."""
    folder = os.path.relpath(music.resolve(), kit.resolve())
    return table_name(folder + _END_OF_MUSIC + song.relative_to(music).as_posix())


def name_in_music(name: str) -> str:
    """What to look for in the music folder, wherever that is now."""
    return name.rpartition(_END_OF_MUSIC)[2]


def has_id(row: Row) -> bool:
    """Such a row was saved by the page, and its `file` is relative to the music folder."""
    return bool(_ID.fullmatch(row.text("kit")))


def is_saved(table: Sequence[Row]) -> bool:
    """Whether the page wrote it. Pages without an id wrote absolute paths."""
    return any(map(has_id, table)) or (
        list(table[0].columns) == BLANK_COLUMNS
        and all(os.path.isabs(x.text("file")) for x in table)
    )


def was_blank(table: Sequence[Row]) -> bool:
    """Whether it is the blank table, filled in."""
    return any(_END_OF_MUSIC in row.text("file") for row in table) or (
        set(BLANK_COLUMNS) <= set(table[0].columns) and table[0].path.with_name(PAGE).exists()
    )


def newest_saves(folder: Path) -> list[Path]:
    """Each listener's last table in a folder of downloads, for the kit that was last saved."""
    saves = sorted(
        (match[1], path.stat().st_mtime, path)
        for path in folder.iterdir()
        if path.suffix.lower() in SUFFIXES and (match := _SAVED_NAME.fullmatch(path.stem))
    )
    newest: dict[str, dict[str, Path]] = {}
    for *_, path in reversed(saves):
        if row := next(filter(has_id, read_table(path, ["file"])), None):
            kit = newest.setdefault(row.text("kit").lower(), {})
            kit.setdefault(row.text("listener").casefold(), path)
    if not newest:
        raise DatasetError(
            f"{folder}: holds no table that the rating page saved; press Save there, and name the "
            "table or the folder that your browser put it in"
        )
    return sorted(next(iter(newest.values())).values())
