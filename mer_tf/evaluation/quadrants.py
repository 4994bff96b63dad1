"""Scoring answers by their quadrant of the plane."""

from collections.abc import Iterator, Sequence

import numpy as np

from mer_tf.conventions import AXES, FloatArray, IntArray
from mer_tf.datasets import Song
from mer_tf.evaluation import metrics
from mer_tf.evaluation.agreement import Panel, agreement

NAMES = ("Q1 happy", "Q2 tense", "Q3 sad", "Q4 calm")
_CORNERS = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]])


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


def score_songs(songs: Sequence[Song], estimate: FloatArray) -> metrics.Scores:
    """For (songs, 2). Of listeners who chose quadrants, the commonest choice counts, unless two are tied."""
    means = np.array([song.rating for song in songs])
    if not are_labelled(songs):
        return score(means, estimate) | _ceiling(songs, means, (np.abs(means) > 1e-9).all(axis=1))
    votes = np.array([np.bincount(_numbers(_given(song)), minlength=4) for song in songs])
    *_, second, first = np.sort(votes).T
    scores = score(_CORNERS[votes.argmax(axis=1)] * (first > second)[:, None], estimate)
    scores |= {"tied": int(np.sum(first == second))} | _ceiling(songs, means, first > second)
    if (counts := votes.sum(axis=1)).max() > 1:
        alike = (votes * (votes - 1)).sum() / (counts * (counts - 1)).sum()
        scores["two_listeners_agree"] = metrics.number(alike)
    return scores


def _ceiling(songs: Sequence[Song], means: FloatArray, counted: np.ndarray) -> metrics.Scores:
    """The accuracy of a model that knew each song's true value, from (songs, 2) and a (songs,) mask.

    Given its listeners' mean, a true value is Gaussian, and lies nearer the middle by their agreement.
    """
    if not (found := agreement(Panel.of(songs)).get("ceiling")) or not counted.any():
        return {}
    from scipy import special

    shared, error = np.array([[found[axis][x] or 0 for axis in AXES] for x in ("r2", "rmse")])
    true = means.mean(axis=0) + shared * (means - means.mean(axis=0))
    same_side = special.ndtr(np.sign(means) * true / (np.sqrt(shared) * error + 1e-12))
    return {"ceiling": metrics.number(same_side[counted].prod(axis=1).mean())}


def are_labelled(songs: Sequence[Song]) -> bool:
    """Whether all their ratings are quadrants."""
    return all((np.abs(_given(song)) == 0.5).all() for song in songs)


def _given(song: Song) -> FloatArray:
    """(ratings, 2)."""
    rows = [one.values for one in song.every_response]
    return np.array(rows or [song.rating or ()])


def table(scores: metrics.Scores) -> Iterator[str]:
    if scores["tied"]:
        yield f"The listeners of {scores['tied']} songs are tied between quadrants, so those do not count."
    if not scores["songs"]:
        return
    yield f"Quadrants ({scores['songs']} songs): accuracy {scores['accuracy']:.3f}, F1 {scores['f1']:.3f}"
    if "two_listeners_agree" in scores:
        yield f"  Two listeners choose the same quadrant {scores['two_listeners_agree']:.0%} of the time."
    if "ceiling" in scores:
        yield f"  The ceiling of the accuracy is about {scores['ceiling']:.2f}."
    for name, row in (("answered:", NAMES), *zip(NAMES, scores["confusion"], strict=True)):
        label = name if row is NAMES else f"rated {name}"
        yield f"  {label:<14}" + "".join(f"{cell:>10}" for cell in row)


def _numbers(points: FloatArray) -> IntArray:
    """(songs, 2) to (songs,) indices into `NAMES`."""
    valence, arousal = (points >= 0).T
    return np.asarray(np.where(arousal, 1 - valence, 2 + valence))
