"""Scores of estimates against reference ratings.

Each metric reduces the last axis, so one call scores all bootstrap samples. A score that is
undefined, such as the correlation with a constant, is NaN, and null in JSON.
"""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from mer_tf.conventions import AXES, FloatArray

type Metric = Callable[[FloatArray, FloatArray], Any]
type Scores = dict[str, Any]
"""`{axis: {metric: number}, "intervals": {axis: {metric: [low, high]}}, "songs": n}`."""

COVERAGE = 0.8
"""Of the interval around a song's score."""
_RESAMPLES = 1000
_VALUES_AT_A_TIME = 1_000_000


def r2(reference: FloatArray, estimate: FloatArray) -> Any:
    """The coefficient of determination of two (..., songs): 0 for the reference's mean, less for worse."""
    return 1 - _ratio(rmse(reference, estimate) ** 2, reference.var(axis=-1))


def pearson_r(reference: FloatArray, estimate: FloatArray) -> Any:
    """The correlation of two (..., songs)."""
    return _ratio(_covariance(reference, estimate), reference.std(axis=-1) * estimate.std(axis=-1))


def squared_r(reference: FloatArray, estimate: FloatArray) -> Any:
    """What Chen (2018) calls R², of two (..., songs). It hides a wrong sign, offset or spread."""
    return pearson_r(reference, estimate) ** 2


def rmse(reference: FloatArray, estimate: FloatArray) -> Any:
    """The root-mean-square error of two (..., songs), on the ratings' scale."""
    return np.sqrt(np.mean((reference - estimate) ** 2, axis=-1))


def ccc(reference: FloatArray, estimate: FloatArray) -> Any:
    """Lin's concordance of two (..., songs): 1 only where they are equal."""
    offset = reference.mean(axis=-1) - estimate.mean(axis=-1)
    spread = reference.var(axis=-1) + estimate.var(axis=-1) + offset**2
    return _ratio(2 * _covariance(reference, estimate), spread)


METRICS: dict[str, Metric] = {f.__name__: f for f in (r2, pearson_r, squared_r, rmse, ccc)}


def score(reference: FloatArray, estimate: FloatArray, columns: Sequence[str] = AXES) -> Scores:
    """Every metric on each column of (songs, columns) arrays, with 95% bootstrap intervals."""
    if not len(reference) or not reference.shape == estimate.shape == (
        len(reference),
        len(columns),
    ):
        raise ValueError(
            f"expected two arrays of (songs, {len(columns)}), got {reference.shape}, {estimate.shape}"
        )
    scores: Scores = {axis: {} for axis in columns}
    scores |= {"intervals": {axis: {} for axis in columns}, "songs": len(reference)}
    for axis, *pair in zip(
        columns, reference.T.astype(float), estimate.T.astype(float), strict=True
    ):
        for name, metric in METRICS.items():
            scores[axis][name] = number(metric(*pair))
            scores["intervals"][axis][name] = [number(end) for end in interval(metric, *pair)]
    return scores


def interval(statistic: Callable[..., Any], *series: FloatArray) -> tuple[float, float]:
    """The 95% percentile bootstrap interval of a statistic of paired series, each (..., songs)."""
    from scipy import stats

    songs = series[0].shape[-1]
    if songs < 2:
        return (float(statistic(*series)),) * 2
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        drawn = stats.bootstrap(
            (np.arange(songs),),
            lambda chosen, axis: statistic(*(one[..., chosen.astype(int)] for one in series)),
            n_resamples=_RESAMPLES,
            batch=max(1, _VALUES_AT_A_TIME // songs),
            method="percentile",
            rng=0,
        )
        # SciPy's own interval is NaN if any resample is, as a constant one's correlation is.
        low, high = np.nanpercentile(drawn.bootstrap_distribution, [2.5, 97.5])
    return float(low), float(high)


def are_own_answers(rmse: float) -> bool:
    """Whether ratings are a model's own predictions: no listeners come this close."""
    return rmse < 0.005


def number(value: Any) -> float | None:
    """A score as JSON holds it."""
    return round(float(value), 6) if np.isfinite(value) else None


def table(scores: Scores, title: str, *, intervals: bool = False) -> Iterator[str]:
    """The lines of a plain table of scores."""

    def cell(value: float | None) -> str:
        return "" if value is None else f"{value:z.3f}"

    def line(label: str, cells: Iterable[str]) -> str:
        return f"{label:<{indent}}" + "".join(
            f"{text:>{17 if intervals else 11}}" for text in cells
        )

    columns, ceiling = list(scores["intervals"]), scores.get("ceiling")
    names = list(scores[columns[0]])
    indent = 2 + max(map(len, [*columns, "  ceiling" if ceiling else ""]))
    yield f"{title} ({scores['songs']} songs)"
    yield line("", names)
    for axis in columns:
        yield line(f"  {axis}", map(cell, scores[axis].values()))
        if intervals:
            ends = scores["intervals"][axis].values()
            yield line("    95%", (" to ".join(filter(None, map(cell, pair))) for pair in ends))
        if ceiling:
            yield line("    ceiling", (cell(ceiling[axis][name]) for name in names))
    if found := scores.get("agreement"):
        each = ", ".join(
            f"{axis} {cell(found[axis]['one_listener']) or 'none'}" for axis in columns
        )
        count = f"{found['listeners']} listeners, {found['ratings_per_song']:.1f} to a song"
        yield f"  Agreement (ICC) of {count}: {each}"


def _covariance(first: FloatArray, second: FloatArray) -> Any:
    """Of two (..., songs)."""
    return np.mean(first * second, axis=-1) - first.mean(axis=-1) * second.mean(axis=-1)


def _ratio(numerator: Any, denominator: Any) -> Any:
    return numerator / np.where(denominator > 1e-12, denominator, np.nan)


def margin(reference: FloatArray, held_out: FloatArray, share: float = COVERAGE) -> FloatArray:
    """(axes,): how far to either side of an estimate a new song's rating lies, with chance `share`.

    Both arrays are (songs, axes), and no estimate knew its own rating. This is split conformal
    prediction: of n errors, the one of rank (n + 1) x `share`.
    """
    errors = np.sort(np.abs(reference - np.clip(held_out, -1, 1)), axis=0)
    return np.asarray(errors[min(len(errors), math.ceil((len(errors) + 1) * share)) - 1])
