"""The scores of a transfer matrix, and their paired differences.

A score is pooled over the folds, and averaged over the seeds. Its 95% interval is from resampling the scored
set's artists. All conditions share those resamples, which pairs their differences.
"""

import itertools
import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mer_tf.conventions import AXES, FloatArray, IntArray
from mer_tf.evaluation import metrics

CONSTANT = "constant"
"""Stands in an encoder's place, and answers with the training songs' mean rating."""
METRICS = ("r2", "pearson_r", "rmse", "ccc")
_RESAMPLES = 1000


class Condition(NamedTuple):
    trained_on: str
    scored_on: str
    encoder: str
    adapted: bool = False


class Estimate(NamedTuple):
    """Each is (metrics, axes)."""

    value: FloatArray
    low: FloatArray
    high: FloatArray
    seed_deviation: FloatArray

    def at(self, metric: str, axis: str) -> list[float | None]:
        return [metrics.number(x[METRICS.index(metric), AXES.index(axis)]) for x in self]


class Results(NamedTuple):
    scores: dict[Condition, Estimate]
    differences: dict[tuple[Condition, Condition], Estimate]
    """The first less the second."""


def score(ratings: FloatArray, groups: IntArray, answers: dict[Condition, FloatArray]) -> Results:
    """For one set's (songs, 2) ratings and (songs,) groups, from each condition's (seeds, songs, 2)."""
    reference, estimates = ratings.T, np.array(list(answers.values()), float).swapaxes(-1, -2)
    is_constant = np.array([condition.encoder == CONSTANT for condition in answers])

    def scores_on(songs: IntArray) -> FloatArray:
        """(conditions, seeds, metrics, axes)."""
        pair = reference[:, songs], estimates[..., songs]
        found = np.stack([metrics.METRICS[name](*pair) for name in METRICS], axis=-2)
        # A constant varies only from fold to fold, and its correlation would tell of nothing else.
        found[is_constant, :, METRICS.index("pearson_r")] = np.nan
        return found

    _, numbers = np.unique(groups, return_inverse=True)
    count, everyone, rng = numbers.max() + 1, np.arange(len(groups)), np.random.default_rng(0)
    draws = rng.multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    resampled = np.stack([scores_on(everyone.repeat(x[numbers])).mean(axis=1) for x in draws], 1)
    by_seed, drawn = (dict(zip(answers, x, strict=True)) for x in (scores_on(everyone), resampled))
    return Results(
        {one: _estimate(by_seed[one], drawn[one]) for one in answers},
        {
            (one, other): _estimate(by_seed[one] - by_seed[other], drawn[one] - drawn[other])
            for one, other in _pairs(list(answers))
        },
    )


def _estimate(by_seed: FloatArray, drawn: FloatArray) -> Estimate:
    """From (seeds, metrics, axes) and (resamples, metrics, axes)."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        low, high = np.nanpercentile(drawn, [2.5, 97.5], axis=0)
        return Estimate(by_seed.mean(axis=0), low, high, by_seed.std(axis=0, ddof=1))


def _pairs(conditions: list[Condition]) -> Iterator[tuple[Condition, Condition]]:
    """Within a cell: against the constant, adapted against not, and a later encoder against an earlier."""
    for other, one in itertools.combinations(
        sorted(conditions, key=lambda x: x.encoder != CONSTANT), 2
    ):
        is_like = one.encoder == other.encoder or one.adapted == other.adapted
        if one.trained_on == other.trained_on and (is_like or other.encoder == CONSTANT):
            yield one, other
