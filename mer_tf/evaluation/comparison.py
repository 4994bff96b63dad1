"""Comparing two models' answers for the same songs. Every array is (songs, 2)."""

import warnings
from typing import Literal, NamedTuple

import numpy as np
from scipy import stats

from mer_tf.conventions import AXES, FloatArray
from mer_tf.evaluation import metrics

type Outcome = Literal["better", "worse", "no clear difference", "unchanged"]

BOTH = "both"
LEAST_SONGS = 5
"""Fewer give no interval to rely on."""
_SAME = 0.002
"""Two exports of one model may differ by this much."""
_VISIBLE = 0.0005
"""An interval's end that is nearer to 0 is printed as 0."""


class Answers(NamedTuple):
    """Ratings, beside the answers of the model that adaptation started from and of the adapted one."""

    ratings: FloatArray
    before: FloatArray
    after: FloatArray


class Change(NamedTuple):
    """Of the RMSE, so less than 0 is a gain. `low` and `high` end its 95% interval."""

    before: float
    after: float
    change: float
    low: float
    high: float
    outcome: Outcome


def compare(answers: Answers) -> dict[str, Change]:
    """The change in error on `BOTH` axes together, and on each, for `LEAST_SONGS` or more."""
    columns = {BOTH: [0, 1]} | {axis: [index] for index, axis in enumerate(AXES)}
    return {
        name: _change(*(x[:, kept].astype(float) for x in answers))
        for name, kept in columns.items()
    }


def are_same(before: FloatArray, after: FloatArray) -> bool:
    return bool(np.abs(after - before).max() <= _SAME)


def movement(before: FloatArray, after: FloatArray) -> dict[str, dict[str, float | None]]:
    """For each axis, how far an answer moved on average, and Spearman's correlation of the two."""
    with warnings.catch_warnings(action="ignore", category=stats.ConstantInputWarning):
        return {
            axis: {
                "mean_move": metrics.number(np.abs(new - old).mean()),
                "rank_correlation": metrics.number(stats.spearmanr(old, new).statistic),
            }
            for axis, old, new in zip(AXES, before.T, after.T, strict=True)
        }


def _change(ratings: FloatArray, before: FloatArray, after: FloatArray) -> Change:
    """Student's paired interval on the songs' squared errors. A bootstrap of a few is too narrow."""
    old, new = (((x - ratings) ** 2).mean(axis=1) for x in (before, after))
    was, now = float(np.sqrt(old.mean())), float(np.sqrt(new.mean()))
    standard_error = (new - old).std(ddof=1) / np.sqrt(len(old))
    # A difference of squares, over the sum of their roots, is the difference of the roots.
    reach = float(stats.t.ppf(0.975, len(old) - 1) * standard_error / (was + now + 1e-12))
    low, high = now - was - reach, now - was + reach
    outcome: Outcome = "no clear difference"
    if are_same(before, after):
        outcome = "unchanged"
    elif high < -_VISIBLE:
        outcome = "better"
    elif low > _VISIBLE:
        outcome = "worse"
    return Change(was, now, now - was, low, high, outcome)
