"""Finding songs in a library. The search is exact, in NumPy."""

import dataclasses
import itertools
import re
import sqlite3
from collections.abc import Sequence

import numpy as np

from mer_tf.conventions import EMOTIONS, FloatArray, IntArray
from mer_tf.errors import UsageError
from mer_tf.inference.results import MOODS, in_mood
from mer_tf.library import scorer, songs

type Point = tuple[float, float]

LONGEST_JOURNEY = 1000
_ROWS_AT_A_TIME = 512
_CHOICE = 5
"""With another wish, a journey keeps to the fifth of the songs that suit it best, or five for each stop."""


@dataclasses.dataclass
class Query:
    """`mood` and `text` narrow the search. The other wishes rank it, by the sum of a song's ranks."""

    count: int
    mood: str | None = None
    text: str = ""
    near: Point | None = None
    emotion: str | None = None
    like: FloatArray | None = None
    """An embedding, (width,)."""
    path: Sequence[Point] = ()
    """Of a journey."""

    def __post_init__(self) -> None:
        for kind, known in (("mood", MOODS), ("emotion", EMOTIONS)):
            if (typed := getattr(self, kind)) is not None:
                setattr(self, kind, name := re.sub("[- ]+", "_", typed.strip().casefold()))
                if name not in known:
                    raise UsageError(f"{typed!r} is no {kind}; choose from {', '.join(known)}")
        if self.path and self.count > LONGEST_JOURNEY:
            raise UsageError(f"--count {self.count}: a journey has up to {LONGEST_JOURNEY} songs")


def find(database: sqlite3.Connection, query: Query) -> list[int]:
    """The ids of the best matches, in order. Without any wish, they are in the order of their paths."""
    if query.like is not None:
        alike, distances = _distances(database, query.like)
        if not (query.mood or query.text or query.near or query.emotion or query.path):
            return list(alike[np.argsort(distances, stable=True)[: query.count]].tolist())
    ids, plane, share = points(database, query.text, query.emotion)
    kept = in_mood(query.mood, *plane.T) if query.mood else np.ones(len(ids), bool)
    costs = [-share] if query.emotion else []
    if query.near:
        costs.append(np.square(plane - query.near).sum(axis=1))
    if query.like is not None:
        kept &= np.isin(ids, alike)
        costs.append(np.append(distances, np.nan)[np.searchsorted(alike, ids)])
    if query.mood and not costs and not query.path:
        costs.append(np.square(plane - MOODS[query.mood]).sum(axis=1))
    ids, plane, costs = ids[kept], plane[kept], [cost[kept] for cost in costs]
    if not costs and not query.path:
        wanted = set(ids.tolist())
        by_path = (
            x for (x,) in database.execute("SELECT id FROM songs ORDER BY path") if x in wanted
        )
        return list(itertools.islice(by_path, min(query.count, len(ids))))
    order = np.arange(len(ids))
    if costs:
        cost = sum(x.argsort(stable=True).argsort() for x in costs) if costs[1:] else costs[0]
        order = np.argsort(cost, stable=True)
    if not query.path:
        return list(ids[order[: query.count]].tolist())
    order = order[: max(len(order) // _CHOICE, _CHOICE * query.count)] if costs else order
    return _journey(database, ids[order], plane[order], np.array(query.path), query.count)


def points(
    database: sqlite3.Connection, text: str = "", emotion: str | None = None
) -> tuple[IntArray, FloatArray, FloatArray]:
    """The scored songs with all these words: sorted ids (songs,), emotion (songs, 2), and shares (songs,)."""
    words, column = songs.searchable(text).split()[:20], emotion or "valence"
    rows = database.execute(
        f"SELECT id, valence, arousal, {column} FROM songs WHERE {column} NOT NULL "
        f"{'AND instr(words, ?) ' * len(words)} ORDER BY id",
        words,
    )
    table = np.fromiter(itertools.chain.from_iterable(rows), float).reshape(-1, 4)
    return table[:, 0].astype(int), table[:, 1:3], table[:, 3]


def _distances(database: sqlite3.Connection, embedding: FloatArray) -> tuple[IntArray, FloatArray]:
    """From (width,): sorted ids and their squared distances, each (songs,).

    The song itself and its copies are left out, and so are songs that an earlier model scored.
    """
    rows = database.execute(
        f"SELECT id, data FROM embeddings WHERE id NOT IN ({scorer.STALE}) ORDER BY id"
    )
    ids, found = list[int](), [np.zeros(0)]
    while some := rows.fetchmany(_ROWS_AT_A_TIME):
        numbers, data = zip(*some, strict=True)
        apart = np.frombuffer(b"".join(data), songs.EMBEDDING).reshape(len(some), -1) - embedding
        ids += numbers
        found.append(np.vecdot(apart, apart))
    distances = np.concatenate(found)
    is_other = distances > 1e-6 * np.square(embedding).sum()
    return np.array(ids, int)[is_other], distances[is_other]


def _journey(
    database: sqlite3.Connection, ids: IntArray, plane: FloatArray, path: FloatArray, count: int
) -> list[int]:
    """Among (songs,) at (songs, 2), one for each of `count` even stops along (points, 2)."""
    (valence, arousal), heard = plane.T.astype(np.float32), set[object]()

    def take_nearest(point: FloatArray) -> int | None:
        x, y = point.tolist()
        distances = np.square(valence - x) + np.square(arousal - y)
        while len(ids) and np.isfinite(distances[index := int(distances.argmin())]):
            valence[index] = distances[index] = np.inf
            checksum, title, artist = database.execute(
                "SELECT checksum, title, artist FROM songs WHERE id = ?", [int(ids[index])]
            ).fetchone()
            names = {
                checksum,
                songs.searchable(f"{title}\n{artist}") if title and artist else checksum,
            }
            if heard.isdisjoint(names):
                heard.update(names)
                return index
        return None

    ends = [x for x in map(take_nearest, path[[0, -1]][:count]) if x is not None]
    if len(ends) < 2:
        return list(ids[ends].tolist())
    # An end may lie beyond all the music. Stops out there would crowd the songs at its edge.
    path = np.vstack([plane[ends[0]], path[1:-1], plane[ends[1]]])
    way = np.cumulative_sum(np.linalg.norm(np.diff(path, axis=0), axis=1), include_initial=True)
    stops = np.transpose([np.interp(np.linspace(0, way[-1], count)[1:-1], way, x) for x in path.T])
    between = [x for x in map(take_nearest, stops) if x is not None]
    if len(path) == 2:
        between.sort(key=lambda index: plane[index] @ (path[1] - path[0]))
    return list(ids[[ends[0], *between, ends[1]]].tolist())
