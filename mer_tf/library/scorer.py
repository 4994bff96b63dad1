"""The model whose scores a library holds."""

import os
import sqlite3
from pathlib import Path
from typing import TYPE_CHECKING

import mer_tf
from mer_tf.errors import ModelError
from mer_tf.system import files

if TYPE_CHECKING:
    from mer_tf.inference.model import Model

BUNDLED = Path("bundled")
"""What `--model` takes to go back to the bundled model."""
STALE = (
    "SELECT id FROM songs WHERE model < (SELECT model FROM scorer) "
    "UNION ALL SELECT id FROM songs WHERE model > (SELECT model FROM scorer)"
)
"""The songs that an earlier model scored. SQLite would not use its index for `<>`."""


def key_of(model: Model) -> str:
    return files.fingerprint(model.key)


def current_key(database: sqlite3.Connection) -> str:
    return str((database.execute("SELECT model FROM scorer").fetchone() or [""])[0])


def named(folder: Path | None) -> Path | None:
    """The folder that `--model` means, or None for the bundled model."""
    return (
        None
        if folder is None or (folder == BUNDLED and not folder.exists())
        else files.real(folder)
    )


def load(
    database: sqlite3.Connection,
    folder: Path | None = None,
    listeners: str | None = None,
    any_sound: bool | None = None,
) -> Model:
    """The library's model, but for what is given. Another folder answers as its own default."""
    own, own_listeners, own_any_sound = database.execute(
        "SELECT folder, listeners, any_sound FROM scorer"
    ).fetchone() or (None, None, False)
    any_sound = bool(own_any_sound) if any_sound is None else any_sound
    if folder is not None:
        given = named(folder)
        is_own = own == (given and os.fsencode(given))
        return mer_tf.load(
            given, listeners=listeners or (own_listeners if is_own else None), any_sound=any_sound
        )
    if own and not os.path.isdir(own):
        raise ModelError(
            f"{os.fsdecode(own)}: scored this library, and is gone; scan with --model and its new "
            f"place, or with --model {BUNDLED}"
        )
    return mer_tf.load(
        own and os.fsdecode(own), listeners=listeners or own_listeners, any_sound=any_sound
    )


def keep(database: sqlite3.Connection, model: Model) -> None:
    from mer_tf.inference import model_folder

    folder = None if model.folder == model_folder.BUNDLED else os.fsencode(model.folder)
    with database:
        database.execute("DELETE FROM scorer")
        row = folder, model.listeners, model.any_sound, key_of(model)
        database.execute("INSERT INTO scorer VALUES (?, ?, ?, ?)", row)
