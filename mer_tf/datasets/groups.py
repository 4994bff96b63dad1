"""Dividing rated songs by a column of their table, which describes either the songs or the listeners."""

import collections
import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mer_tf.datasets.songs import Response, Song, mean_of, one_for_each_listener
from mer_tf.datasets.tables import BLANKS, folded, normalised
from mer_tf.errors import UsageError

NO_VALUE = "(blank)"
_OF_EVERY_LAYOUT = ("genre", "artist", "split")


class Groups(NamedTuple):
    songs: dict[str, list[Song]]
    """By the column's value, the largest first. Each song has only that group's ratings."""
    are_listeners: bool
    """Whether several groups rated one song."""


def divide(songs: Sequence[Song], column: str, of: str = "the ratings") -> Groups:
    """Values that differ only in letter case are one, under their commonest spelling."""
    name = normalised(column)
    tables = {id(one.row.columns): one.row for song in songs for one in song.responses if one.row}
    known = {other for row in tables.values() for other in row.columns}
    known |= {other for other in _OF_EVERY_LAYOUT if any(getattr(song, other) for song in songs)}
    if not name or name not in known:
        there = ", ".join(sorted(filter(None, known))) or "none"
        raise UsageError(f"--by {column}: {of} have no such column; they have {there}")

    spellings: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    found: dict[str, list[Song]] = {}
    for song, labelled in zip(songs, _labelled(songs, name), strict=True):
        parts: dict[str, list[Response]] = {}
        for response, value in labelled:
            spellings[key := folded(value).rstrip(".")][value] += 1
            parts.setdefault(key, []).append(response)
        for key, responses in parts.items():
            found.setdefault(key, []).append(_rated_by(song, responses) if len(parts) > 1 else song)
    order = sorted(found, key=lambda key: (-spellings[key].total(), key))
    return Groups(
        {spellings[key].most_common(1)[0][0]: found[key] for key in order},
        sum(map(len, found.values())) > len(songs),
    )


def _labelled(songs: Sequence[Song], column: str) -> list[list[tuple[Response, str]]]:
    """Each song's rows with their values. A value may stand in a listener's first row alone, or a song's."""
    found = []
    by_listener: dict[str, set[str]] = collections.defaultdict(set)
    for song in songs:
        # Two groups may both number their listeners from 1.
        every = song.every_response or [Response("", song.rating or ())]
        found.append([(one, _value(song, one, column)) for one in every])
        for one, value in found[-1]:
            by_listener[one.listener] |= {value} - {""}
    values = [set(map(folded, own)) for own in by_listener.values()]
    is_of_listeners = max(map(len, values), default=0) == 1 < len(set().union(*values))
    for labelled in found:
        of_song = {value for _, value in labelled} - {""}
        for index, (one, value) in enumerate(labelled):
            others = by_listener[one.listener] if is_of_listeners else of_song
            is_plain = len(set(map(folded, others))) == 1
            labelled[index] = one, value or (min(others) if is_plain else NO_VALUE)
    return found


def _value(song: Song, response: Response, column: str) -> str:
    text = response.row.text(column) if response.row else ""
    if column in _OF_EVERY_LAYOUT:
        text = getattr(song, column) or text
    return "" if text.lower() in BLANKS - {"none"} else " ".join(text.split())


def _rated_by(song: Song, responses: list[Response]) -> Song:
    if song.emotions:
        shares = tuple(np.mean([one.values for one in responses], axis=0))
        return dataclasses.replace(song, responses=responses, emotions=shares)
    responses = one_for_each_listener(responses)
    return dataclasses.replace(
        song, responses=responses, rating=mean_of(x.values for x in responses)
    )
