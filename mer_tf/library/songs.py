"""A song's rows in the library: making them from its file, storing them, and reading them back."""

import dataclasses
import json
import math
import os
import sqlite3
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mer_tf.conventions import AXES, EMOTIONS, INTERVALS, FloatArray
from mer_tf.inference.results import Prediction, Timeline

EMBEDDING, TIMELINE = np.dtype("<f4"), np.dtype("<f2")
FURTHER = ("title", "artist", "seconds", "peak_start")
"""The columns that a library has beyond those of `predict`."""
_NUMBERS = (*AXES, "familiarity", *INTERVALS, "music", *EMOTIONS, "seconds", "peak_start")
_ARRAYS = ("embeddings", "timelines")
_PEAK_STEPS = 30
_PLAIN = str.maketrans(
    {"æ": "ae", "œ": "oe"} | dict(zip("łøđ\u0131\u2018\u2019", "lodi''", strict=True))
)
"""What Unicode does not take apart."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Song(Prediction):
    """Its `embedding` is left empty."""

    id: int
    path: str
    title: str
    artist: str
    seconds: float
    peak_start: float


@dataclasses.dataclass(frozen=True)
class Entry:
    """What the library keeps of one file."""

    columns: dict[str, Any]
    embeddings: bytes | None = None
    timelines: bytes | None = None

    @classmethod
    def of(cls, song: Prediction, timeline: Timeline | None) -> Entry:
        columns = {name: getattr(song, name, None) for name in (*_NUMBERS, "reason")}
        if song.reason:
            return cls(columns)
        if timeline is None:
            return cls(columns, song.embedding.astype(EMBEDDING).tobytes())
        columns |= {"seconds": len(timeline.time) / 2, "peak_start": peak_start(timeline.arousal)}
        arrays = song.embedding.astype(EMBEDDING), timeline.emotion.astype(TIMELINE)
        return cls(columns, *(array.tobytes() for array in arrays))


def peak_start(arousal: FloatArray) -> float:
    """In seconds: where the 15 s of the highest mean begin, in (steps,). A gap counts as the lowest."""
    if len(arousal) <= _PEAK_STEPS:
        return 0.0
    return float(
        np.convolve(np.nan_to_num(arousal, nan=-1), np.ones(_PEAK_STEPS), "valid").argmax() / 2
    )


def searchable(text: str) -> str:
    """Text as it is searched: in one case, and without accents."""
    letters = unicodedata.normalize("NFKD", text.casefold()).translate(_PLAIN)
    return "".join(x for x in letters if unicodedata.category(x) not in ("Mn", "Cs"))


def store(database: sqlite3.Connection, path: bytes, entry: Entry) -> None:
    """A song that is there already keeps its id."""
    given: dict[str, Any] = (
        dict.fromkeys((*_NUMBERS, "reason", "error")) | entry.columns | {"path": path}
    )
    given["words"] = searchable(
        f"{given['title']} {given['artist']} {Path(os.fsdecode(path)).stem}"
    )
    names, marks = ", ".join(given), ", ".join(f":{name}" for name in given)
    ((number,),) = database.execute(
        f"INSERT INTO songs ({names}) VALUES ({marks}) "
        f"ON CONFLICT (path) DO UPDATE SET ({names}) = ({marks}) RETURNING id",
        given,
    )
    for table in _ARRAYS:
        database.execute(f"DELETE FROM {table} WHERE id = ?", [number])
        if (data := getattr(entry, table)) is not None:
            database.execute(f"INSERT INTO {table} VALUES (?, ?)", [number, data])


def entry_of(database: sqlite3.Connection, number: int) -> Entry:
    found = database.execute("SELECT * FROM songs WHERE id = ?", [number])
    columns = dict(zip([x[0] for x in found.description], found.fetchone(), strict=True))
    del columns["id"]
    return Entry(columns, *(_data(database, table, number) for table in _ARRAYS))


def read(database: sqlite3.Connection, ids: Iterable[int]) -> Iterator[Song]:
    """In this order, less those that are gone or have no score. A song without a title has its file's."""
    rows = database.execute(
        f"SELECT songs.id, songs.path, title, artist, {', '.join(_NUMBERS)} FROM json_each(?) AS wanted "
        "CROSS JOIN songs ON songs.id = wanted.value WHERE valence IS NOT NULL",
        [json.dumps(list(ids))],
    )
    for number, path, title, artist, *values in rows:
        numbers: Any = {
            k: math.nan if x is None else x for k, x in zip(_NUMBERS, values, strict=True)
        }
        title = title or os.path.splitext(os.path.basename(path))[0].decode(
            errors="backslashreplace"
        )
        yield Song(
            id=number,
            path=os.fsdecode(path),
            title=title,
            artist=artist,
            embedding=np.zeros(0),
            **numbers,
        )


def embedding_of(database: sqlite3.Connection, number: int) -> FloatArray:
    """(width,)."""
    return np.frombuffer(_data(database, "embeddings", number) or b"", EMBEDDING)


def timeline_of(database: sqlite3.Connection, number: int) -> Timeline:
    steps = np.frombuffer(_data(database, "timelines", number) or b"", TIMELINE)
    return Timeline.of(steps.reshape(-1, 2).astype(np.float32))


def _data(database: sqlite3.Connection, table: str, number: int) -> bytes | None:
    row = database.execute(f"SELECT data FROM {table} WHERE id = ?", [number]).fetchone()
    return row[0] if row else None
