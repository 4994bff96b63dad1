"""Which files are there now, and which of the library's are gone or only out of reach.

The listing goes into the temporary table `seen`, so that memory does not grow with it.
"""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from mer_tf.audio import folders
from mer_tf.system import files


def known(database: sqlite3.Connection, *, given: bool = False) -> list[Path]:
    rows = database.execute("SELECT path FROM places WHERE is_given >= ? ORDER BY path", [given])
    return [Path(os.fsdecode(path)) for (path,) in rows]


def name_of(database: sqlite3.Connection, folder: Path) -> Path:
    """Its real path, unless the library already knows it through a link."""
    real = files.real(folder)
    for place in known(database):
        if real.is_relative_to(target := files.real(place)):
            return place / real.relative_to(target)
    return real


def below(folder: Path | bytes) -> tuple[bytes, bytes]:
    """The least and the greatest path in a folder."""
    start = os.path.join(os.fsencode(folder), b"")
    return start, start + b"\xff" * 256


def look(database: sqlite3.Connection, roots: Sequence[Path]) -> folders.Found:
    """Fill `seen`, and note the places that hold audio. The result's `unreadable` has files too."""
    found, drives = folders.Found(), list[str]()

    named = {*roots, *known(database, given=True)}

    def enters(folder: str) -> bool:
        # A link into a folder that is scanned under its own name would give each song twice.
        is_link = os.path.islink(folder) and Path(folder) not in named
        if is_link and any(map(files.real(Path(folder)).is_relative_to, named)):
            database.execute("DELETE FROM places WHERE path = ?", [os.fsencode(folder)])
            return False
        if is_link or os.path.ismount(folder):
            drives.append(folder)
        return True

    def listing(root: Path) -> Iterator[tuple[bytes, int, int]]:
        for entry in folders.walk(root, found, enters):
            if folders.is_audio(entry.name):
                try:
                    yield os.fsencode(entry), (status := entry.stat()).st_size, status.st_mtime_ns
                except OSError as error:
                    found.unreadable[Path(entry)] = (
                        f"{entry.path}: {error.strerror}; check the path"
                    )

    with database:
        database.execute(
            "CREATE TEMP TABLE seen (path BLOB PRIMARY KEY, size, modified) WITHOUT ROWID"
        )
        for root in filter(os.path.exists, roots):
            database.executemany("INSERT OR IGNORE INTO seen VALUES (?, ?, ?)", listing(root))
        for place in (*roots, *map(Path, drives)):
            if holds_audio(database, place):
                row = os.fsencode(place), place in roots
                database.execute(
                    "INSERT INTO places VALUES (?, ?) ON CONFLICT DO UPDATE "
                    "SET is_given = is_given OR excluded.is_given",
                    row,
                )
    return found


def holds_audio(database: sqlite3.Connection, folder: Path | bytes) -> bool:
    query = "SELECT 1 FROM seen WHERE path BETWEEN ? AND ?"
    return database.execute(query, below(folder)).fetchone() is not None


def count_songs(database: sqlite3.Connection, folder: Path | bytes) -> int:
    query = "SELECT count(*) FROM songs WHERE path BETWEEN ? AND ?"
    return int(database.execute(query, below(folder)).fetchone()[0])


def is_away(place: Path) -> bool:
    """Whether it is now missing or without any audio, as an unplugged drive's mount point is."""
    return not any(folders.is_audio(entry.name) for entry in folders.walk(place, folders.Found()))


def unplugged(database: sqlite3.Connection, roots: Sequence[Path]) -> list[Path]:
    """The outermost places that had songs, and were away when `look` came by. They may be back by now."""
    near = {place for place in known(database) if any(map(place.is_relative_to, roots))}
    # A folder that is named may lie on a drive that was scanned as a whole.
    near |= {root for root in roots if not root.exists()}
    away = [x for x in sorted(near) if not holds_audio(database, x) and count_songs(database, x)]
    return [place for place in away if not any(parent in away for parent in place.parents)]


def drop_gone(database: sqlite3.Connection, roots: Sequence[Path], spared: Iterable[Path]) -> int:
    """Remove the songs below `roots` that were not seen, unless they are or lie in one of `spared`."""
    with database:
        database.execute("CREATE TEMP TABLE spared (path BLOB PRIMARY KEY) WITHOUT ROWID")
        database.executemany(
            "INSERT OR IGNORE INTO spared SELECT path FROM songs WHERE path = ? OR path BETWEEN ? AND ?",
            ((os.fsencode(path), *below(path)) for path in spared),
        )
        return database.executemany(
            "DELETE FROM songs WHERE path BETWEEN ? AND ? AND path NOT IN (SELECT path FROM seen) "
            "AND path NOT IN spared",
            map(below, roots),
        ).rowcount


def forget(database: sqlite3.Connection, folder: Path) -> int:
    """Remove a folder and its songs."""
    with database:
        span = os.fsencode(folder), *below(folder)
        database.execute("DELETE FROM places WHERE path = ? OR path BETWEEN ? AND ?", span)
        return database.execute(
            "DELETE FROM songs WHERE path = ? OR path BETWEEN ? AND ?", span
        ).rowcount
