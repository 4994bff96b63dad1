"""Scoring timelines by MediaEval's rules: each song on its own, then the mean over songs."""

import functools
import warnings
from collections.abc import Sequence

import numpy as np

from mer_tf.conventions import AXES, FloatArray
from mer_tf.datasets import Song, Unreadable, medleys
from mer_tf.errors import AudioError
from mer_tf.evaluation import assessment, metrics
from mer_tf.evaluation.agreement import Panel, agreement
from mer_tf.inference.model import Model
from mer_tf.inference.model_folder import SongId

METRICS = {name: metrics.METRICS[name] for name in ("rmse", "pearson_r", "ccc")}
_CLEAR_CHANGE, _FOLLOWED = 0.2, 0.8
"""A change of the ratings that counts, and the share of its own way that an estimate must go."""


def score_timelines(
    references: Sequence[FloatArray], estimates: Sequence[FloatArray]
) -> metrics.Scores:
    """Each is (steps, 2). Steps that are NaN in either do not count, nor do songs with none left."""
    by_song = []
    for reference, estimate in zip(references, estimates, strict=True):
        if (kept := ~np.isnan(reference + estimate).any(axis=1)).any():
            pair = reference[kept].T.astype(float), estimate[kept].T.astype(float)
            by_song.append([metric(*pair) for metric in METRICS.values()])
    scores: metrics.Scores = {axis: {} for axis in AXES}
    scores |= {"intervals": {axis: {} for axis in AXES}, "songs": len(by_song)}
    mean = functools.partial(np.nanmean, axis=-1)
    table = np.array(by_song or np.full((1, len(METRICS), len(AXES)), np.nan))
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        for row, name in enumerate(METRICS):
            for column, axis in enumerate(AXES):
                values = table[:, row, column]
                scores[axis][name] = metrics.number(mean(values))
                scores["intervals"][axis][name] = [
                    metrics.number(x) for x in metrics.interval(mean, values)
                ]
    return scores


def listeners_agreement(scored: Sequence[medleys.Medley]) -> metrics.Scores:
    """As `agreement`, on the movement within each song or medley, and then the mean over those."""
    found, songs = [], [song for medley in scored for song in medley.songs]
    for medley in scored:
        every = medley.by_listener()
        listener, step = np.nonzero(~np.isnan(every[..., 0]))
        found.append(agreement(Panel.numbered(step, listener, every[listener, step])))
    if not (found := list(filter(None, found))):
        return {}

    def mean(part: str, axis: str, name: str) -> float | None:
        values = [x for one in found if (x := one[part][axis][name]) is not None]
        return metrics.number(np.mean(values)) if values else None

    merged = {
        part: {axis: {name: mean(part, axis, name) for name in names} for axis in AXES}
        for part, names in (("agreement", ("one_listener", "mean")), ("ceiling", METRICS))
    }
    size = {
        "listeners": len({name for song in songs for name in song.timelines}),
        "ratings_per_song": float(np.mean([len(song.timelines) or 1 for song in songs])),
    }
    return merged | {"agreement": size | merged["agreement"]}


def one_value(estimate: FloatArray) -> FloatArray:
    """(steps, 2) held at its own mean: the baseline that a timeline's movement has to beat."""
    gaps = np.isnan(estimate)
    return np.where(gaps, np.nan, np.nansum(estimate, axis=0) / np.maximum(1, (~gaps).sum(axis=0)))


def delay(joined: Sequence[medleys.Medley], estimates: Sequence[FloatArray]) -> float | None:
    """The median seconds after a change of song until the estimate has gone 80% of its way.

    Changes of under 0.2 in the ratings do not count.
    Each estimate has the shape (steps, 2).
    """
    delays = []
    for medley, estimate in zip(joined, estimates, strict=True):
        joins = np.cumsum([end - first for first, end in medley.spans])[:-1]
        rated, found = (np.split(x, joins) for x in (medley.ratings(len(estimate)), estimate))
        for index in range(len(joins)):
            change = np.nanmean(rated[index + 1], axis=0) - np.nanmean(rated[index], axis=0)
            old, new = np.median(found[index], axis=0), np.median(found[index + 1], axis=0)
            reached = (found[index + 1] - old) * (new - old) >= _FOLLOWED * (new - old) ** 2
            delays += ((reached.argmax(axis=0) + 1) / 2)[np.abs(change) >= _CLEAR_CHANGE].tolist()
    return float(np.median(delays)) if delays else None


def assess_timelines(
    model: Model, songs: Sequence[Song]
) -> tuple[metrics.Scores | None, list[str], Unreadable]:
    """A model folder's scores on `songs`, what to tell the user about them, and those that it cannot read."""
    model.require(timeline=True)
    static = (
        assessment.assess(model, songs, every_song=True) if model.card.kind == "static" else None
    )
    songs = [static.songs[index] for index in static.scored] if static else songs
    results, _ = assessment.of_any_sound(model, songs, "timeline")
    references, estimates, ids = [], [], []
    unreadable = dict(static.unreadable) if static else {}
    for song, result in zip(songs, results, strict=True):
        if isinstance(result, AudioError):
            unreadable[song.path] = str(result)
        else:
            references.append(medleys.on_grid(song, len(result.time)))
            estimates.append(result.emotion)
            ids.append((SongId.of(song.path), ()))
    scores = score_timelines(references, estimates) | listeners_agreement(
        list(map(medleys.Medley.of, songs))
    )
    scores["one_value"] = score_timelines(references, list(map(one_value, estimates)))
    scores["overlap"], notes = (
        (static.overlap, static.notes) if static else assessment.overlap(model.card.known, ids)
    )
    return scores if scores["songs"] else None, notes, unreadable
