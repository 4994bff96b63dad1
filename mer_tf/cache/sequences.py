"""Features at 2 Hz of songs and medleys, through the cache, beside their ratings."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mer_tf.audio import Clip, content_key
from mer_tf.cache import records
from mer_tf.cache.filling import fetch
from mer_tf.conventions import FloatArray, IntArray
from mer_tf.datasets import Unreadable
from mer_tf.datasets.medleys import Medley
from mer_tf.errors import AudioError


class Describer(NamedTuple):
    """Works out named (rows, width) arrays from a medley's clips."""

    name: str
    settings: object
    widths: dict[str, int]
    in_worker: Callable[[Sequence[Clip]], Any]
    to_record: Callable[[Any], records.Record] = dict
    """From the worker's result, in this process."""
    key_of: Callable[[Clip], str] = content_key
    """Names all that the result depends on."""


class Series(NamedTuple):
    medley: Medley
    features: records.Record

    @property
    def ratings(self) -> FloatArray:
        """(steps, 2), NaN where nobody rated."""
        return self.medley.ratings(max(map(len, self.features.values())))


class Described(NamedTuple):
    series: list[Series]
    unreadable: Unreadable
    """Whole songs."""
    problems: list[str]
    """Medleys of excerpts that could not be made."""


class RatedSteps(NamedTuple):
    values: FloatArray
    """(steps, ...)."""
    ratings: FloatArray
    """(steps, 2)."""
    owners: IntArray
    """(steps,): each one's series, as an index."""


def describe(medleys: Sequence[Medley], describer: Describer) -> Described:
    """The medleys that can be read, with their features."""
    key_of = functools.cache(describer.key_of)
    found = fetch(
        records.Cache(describer.name, [describer.settings, describer.widths]),
        [medley.clips for medley in medleys],
        lambda clips: "+".join(map(key_of, clips)),
        describer.in_worker,
        lambda result: [describer.to_record(result)],
    )
    readable, locations, unreadable, problems = [], [], {}, []
    for medley, result in zip(medleys, found, strict=True):
        if not isinstance(result, AudioError):
            readable.append(medley)
            locations.append(result[0])
        elif medley.spans:
            problems.append(f"A medley is left out: {result}")
        else:
            unreadable[medley.songs[0].path] = str(result)
    stored = records.read(locations, describer.widths).as_numpy_iterator()
    return Described(list(map(Series, readable, stored, strict=True)), unreadable, problems)


def rated_steps(series: Sequence[Series], values: Sequence[FloatArray]) -> RatedSteps:
    """The steps that somebody rated, end to end, from each series' `values` of shape (steps, ...)."""
    ratings = np.concatenate([one.ratings for one in series])
    owners = np.repeat(np.arange(len(series)), [len(x) for x in values])
    rated = ~np.isnan(ratings[:, 0])
    return RatedSteps(np.concatenate(values)[rated], ratings[rated], owners[rated])
