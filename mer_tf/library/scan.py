"""Bringing a library up to date: follow what moved, drop what is gone, and score the rest."""

import collections
import contextlib
import functools
import os
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mer_tf.audio import folders, tags
from mer_tf.errors import AudioError
from mer_tf.inference.model import Model
from mer_tf.library import places, scorer, songs
from mer_tf.system import files, parallel
from mer_tf.system.console import progress, say

if TYPE_CHECKING:
    from mer_tf.inference.beam import Cluster

OUTCOMES = ("scored", "moved", "copied", "unchanged", "dropped", "out of reach", "failed")
type Tally = collections.Counter[str]
"""How many songs had each of `OUTCOMES`."""


def scan(
    database: sqlite3.Connection,
    roots: Sequence[Path],
    model: Model,
    cluster: Cluster | None = None,
) -> Tally:
    """`roots` are as `places.name_of` gives them.

    Each song is committed on its own, so a kill loses only those in flight.
    """
    key, tally = scorer.key_of(model), collections.Counter[str]()
    new_roots = set(roots) - set(places.known(database))
    found = places.look(database, roots)
    scorer.keep(database, model)
    database.execute(
        "CREATE TEMP TABLE waiting (path BLOB PRIMARY KEY, size, modified) WITHOUT ROWID"
    )
    with database:
        database.execute(
            "INSERT INTO waiting SELECT seen.* FROM seen LEFT JOIN songs USING (path) "
            "WHERE (songs.size, songs.modified, model) IS NOT (seen.size, seen.modified, ?)",
            [key],
        )
    tally.update(_recognise(database, key, new_roots))
    away = places.unplugged(database, roots)
    tally["dropped"] = places.drop_gone(database, roots, [*away, *found.unreadable])
    for place in away:
        tally["out of reach"] += (count := places.count_songs(database, place))
        say(
            f"{place}: is missing or empty, as an unplugged drive is, so its songs ({count}) stay; "
            "if they are gone for good, scan it with --forget"
        )
    problems = list(found.unreadable.values())
    problems += [
        f"{root}: holds no audio; name a folder with music in it"
        for root in roots
        if not places.holds_audio(database, root)
        and not places.count_songs(database, root)
        and not tally["moved"] + tally["dropped"]
        and root not in found.unreadable
    ]
    for problem in problems:
        say(problem)

    failed = 0
    for path, error in database.execute(
        "SELECT path, error FROM songs JOIN seen USING (path) WHERE error NOT NULL "
        "AND path NOT IN (SELECT path FROM waiting)"
    ):
        say(f"{os.fsdecode(path)}: {error}")
        failed += 1
    seen, waiting = (_count(database, table) for table in ("seen", "waiting"))
    tally["scored"] = _score(database, model, waiting, cluster)
    tally["unchanged"] = max(0, seen - waiting - failed - tally["moved"] - tally["copied"])
    tally["failed"] = len(problems) + failed + waiting - tally["scored"]
    if found.passed_over and waiting:
        say(folders.summary(found.passed_over))
    return tally


def _count(database: sqlite3.Connection, table: str) -> int:
    return int(database.execute(f"SELECT count(*) FROM {table}").fetchone()[0])


def _waiting(database: sqlite3.Connection, which: str = "TRUE") -> Iterator[Any]:
    """Each (path, size, modified) in order. No statement stays open, or the log could not be emptied."""
    query, last = f"SELECT * FROM waiting WHERE path > ? AND {which} ORDER BY path LIMIT 100", b""
    while rows := database.execute(query, [last]).fetchall():
        yield from rows
        last = rows[-1][0]


def _recognise(database: sqlite3.Connection, key: str, new_roots: set[Path]) -> Tally:
    """Take from `waiting` the files whose content is known: moved, copied or only touched."""
    tally, away = collections.Counter[str](), list(filter(places.is_away, places.known(database)))

    def has_moved(old: bytes, new: bytes) -> bool:
        """A song of an unplugged drive stays, unless its folder may have got a new name."""
        is_away = any(map(Path(os.fsdecode(old)).is_relative_to, away))
        is_renamed = any(map(Path(os.fsdecode(new)).is_relative_to, new_roots))
        return not os.path.exists(old) and (is_renamed or not is_away)

    # Only a file of a known size is read. One that merely awaits a new model is not.
    suspects = (
        "EXISTS (SELECT 1 FROM songs WHERE songs.size = waiting.size "
        "AND (songs.path, songs.modified) <> (waiting.path, waiting.modified)) "
        "AND NOT EXISTS (SELECT 1 FROM songs WHERE (songs.path, songs.size, songs.modified) = "
        "(waiting.path, waiting.size, waiting.modified))"
    )
    (count,) = database.execute(f"SELECT count(*) FROM waiting WHERE {suspects}").fetchone()
    for path, size, modified in progress(_waiting(database, suspects), "Recognising", count):
        with contextlib.suppress(OSError), database:
            same = database.execute(
                "SELECT id, path, model FROM songs WHERE size = ? AND checksum = ? "
                "ORDER BY path = ? DESC, model = ? DESC",
                [size, _checksum(Path(os.fsdecode(path))), path, key],
            ).fetchall()
            if not same:
                continue
            is_own = same[0][1] == path
            gone = None if is_own else next((x for x in same if has_moved(x[1], path)), None)
            number, _, model = gone or same[0]
            entry = songs.entry_of(database, number)
            if gone:
                database.execute(
                    "UPDATE OR REPLACE songs SET path = ? WHERE id = ?", [path, number]
                )
            entry.columns["modified"] = modified
            songs.store(database, path, entry)
            if model == key:
                database.execute("DELETE FROM waiting WHERE path = ?", [path])
                tally["moved" if gone else "copied"] += not is_own
    return tally


def _score(database: sqlite3.Connection, model: Model, count: int, cluster: Cluster | None) -> int:
    """Returns how many of `waiting` could be read."""
    paths, done = (Path(os.fsdecode(row[0])) for row in _waiting(database)), 0
    work: Any = functools.partial(parallel.map_files, functools.partial(_examine, model))
    entries = cluster.map_files(work, songs.Entry, list(paths)) if cluster else work(paths)
    for entry in progress(entries, "Scoring", count):
        if isinstance(entry, AudioError):
            say(str(entry))
            continue
        path = entry.columns["path"]
        with database:
            songs.store(database, path, entry)
        if problem := entry.columns.get("error") or entry.columns.get("reason"):
            say(f"{os.fsdecode(path)}: {problem}")
        done += "error" not in entry.columns
    return done


def _examine(model: Model, file: Path) -> songs.Entry:
    """For a worker process. What is wrong with the content is kept, and a fault of the disk is raised."""
    try:
        # A file that changes from here on has a later time than this one, so the next scan takes it again.
        status, checksum = file.stat(), _checksum(file)
        title, artist = tags.title_and_artist(file)
        try:
            entry = songs.Entry.of(*model.analyse(file))
        except AudioError as error:
            if _checksum(file) != checksum:
                raise
            entry = songs.Entry({"error": str(error).removeprefix(f"{file}: ")})
    except OSError as error:
        raise AudioError(f"{file}: {error.strerror}; check the path") from error
    entry.columns.update(
        path=os.fsencode(file),
        size=status.st_size,
        modified=status.st_mtime_ns,
        checksum=checksum,
        model=scorer.key_of(model),
        title=title,
        artist=artist,
    )
    return entry


def _checksum(file: Path) -> bytes:
    return bytes.fromhex(files.checksum(file))[:16]
