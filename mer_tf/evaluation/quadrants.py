"""Scoring answers by their quadrant of the plane."""

from collections.abc import Iterator

import numpy as np

from mer_tf.conventions import FloatArray, IntArray
from mer_tf.evaluation import metrics

NAMES = ("Q1 happy", "Q2 tense", "Q3 sad", "Q4 calm")


def score(reference: FloatArray, estimate: FloatArray) -> metrics.Scores:
    """Of two (songs, 2). A song that is rated on an axis lies in no quadrant, and does not count.

    `confusion` has a row for each rated quadrant, and `f1` is the mean over those rated or answered.
    """
    kept = (np.abs(reference) > 1e-9).all(axis=1)
    rated, answered = _numbers(reference[kept]), _numbers(estimate[kept])
    confusion = np.bincount(4 * rated + answered, minlength=16).reshape(4, 4)
    named = confusion.sum(axis=0) + confusion.sum(axis=1)
    f1 = 2 * confusion.diagonal()[named > 0] / named[named > 0]
    return {
        "accuracy": metrics.number(np.mean(rated == answered)) if kept.any() else None,
        "f1": metrics.number(f1.mean()) if kept.any() else None,
        "confusion": confusion.tolist(),
        "songs": int(kept.sum()),
    }


def table(scores: metrics.Scores) -> Iterator[str]:
    yield f"Quadrants ({scores['songs']} songs): accuracy {scores['accuracy']:.3f}, F1 {scores['f1']:.3f}"
    for name, row in (("answered:", NAMES), *zip(NAMES, scores["confusion"], strict=True)):
        label = name if row is NAMES else f"rated {name}"
        yield f"  {label:<14}" + "".join(f"{cell:>10}" for cell in row)


def _numbers(points: FloatArray) -> IntArray:
    """(songs, 2) to (songs,) indices into `NAMES`."""
    valence, arousal = (points >= 0).T
    return np.asarray(np.where(arousal, 1 - valence, 2 + valence))
