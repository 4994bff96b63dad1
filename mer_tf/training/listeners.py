"""One head from several rated sets: an answer for each set's listeners, and a default for any music.

A set's listeners answer with the common part plus their own. The default is the common part, which
carries best to new music, plus a share of the own parts of the sets that a song sounds like.
The penalties and the share are chosen on the songs given: by folds of artists, and by leaving out sets.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special
from sklearn.linear_model import LogisticRegression

from mer_tf.backend import keras
from mer_tf.conventions import FloatArray, IntArray
from mer_tf.datasets import Song, splits
from mer_tf.evaluation import metrics
from mer_tf.models.layers import linear
from mer_tf.training.kernel_ridge import KernelBasis
from mer_tf.training.shared_ridge import Parts, Penalties, SharedRidge

_CANDIDATES = [
    Penalties(common, own)
    for own in (0.125, 0.25, 0.5, 1, 2)
    for common in (0.125, 0.25, 0.5, 1, 2)
]
"""For rows that weigh 1 on average."""
_SHARES = np.linspace(0.1, 0.9, 9)
"""From near the common part alone, to near the listeners whose music a song is like."""
_ENOUGH_SONGS = 50
"""A smaller set's scores are too noisy to choose the share or to widen the default's interval."""
_GATE_COST = 3
"""The inverse penalty of the classifier that tells the sets apart, on an embedding of variance 2."""


class ListenersHead(NamedTuple):
    names: list[str]
    default: keras.Model
    """(batch, ...) to (batch, axes)."""
    panel: keras.Model
    """(batch, ...) to (batch, sets, axes)."""
    ratings: FloatArray
    """(songs, axes), as are the two estimates."""
    own: FloatArray
    """By each song's own listeners, without its artist."""
    left_out: FloatArray
    """By the default, without its whole set."""
    merit: float
    """What the penalties were chosen by, summed over the axes."""


class _Rated(NamedTuple):
    """A row for each song."""

    embedding: FloatArray
    features: FloatArray
    ratings: FloatArray
    sets: IntArray
    weights: FloatArray

    @property
    def masks(self) -> list[np.ndarray]:
        """(songs,) for each set."""
        return [self.sets == number for number in range(self.sets.max() + 1)]

    def ridge(self, kept: IntArray) -> SharedRidge:
        """On the songs `kept`, (n,)."""
        root = np.sqrt(self.weights)[:, None]
        by_set = [kept[mask[kept]] for mask in self.masks]
        return SharedRidge(
            [(root[i] * self.features[i], root[i] * self.ratings[i]) for i in by_set]
        )

    def by_set(self, metric: metrics.Metric, estimate: FloatArray) -> FloatArray:
        """(songs, axes) to (sets, axes), with 0 where the score is undefined."""
        return np.nan_to_num([metric(self.ratings[own].T, estimate[own].T) for own in self.masks])

    def overall(self, by_set: FloatArray) -> FloatArray:
        """(sets, axes) to (axes,), with each set's whole weight."""
        return np.asarray(np.average(by_set, axis=0, weights=np.bincount(self.sets, self.weights)))


class _Trial(NamedTuple):
    """Songs to estimate, and the fit that has not seen them."""

    kept: IntArray
    held: IntArray
    ridge: SharedRidge
    without: int | None = None


def fit(
    representation: FloatArray,
    pool: Callable[[FloatArray], FloatArray],
    songs: Sequence[Song],
    columns: list[int],
    *,
    width: float,
    centres: int,
) -> ListenersHead:
    """Fit the ratings' `columns` from (windows, ...), which `pool` averages to a row for each song."""
    names = list(splits.by_listeners(songs))
    sets = np.array([names.index(song.listeners) for song in songs])
    # A set of four times the songs counts twice as much, so that the largest cannot outvote the rest.
    weights = np.bincount(sets)[sets] ** -0.5
    embedding = pool(representation.reshape(len(representation), -1))
    basis = KernelBasis(embedding, width=width, centres=centres, weights=weights)
    features = np.column_stack([pool(basis.features(representation)), np.ones(len(songs))])
    ratings = np.array([song.rating for song in songs])[:, columns]
    rated = _Rated(embedding, features, ratings, sets, weights / weights.mean())

    everything = np.arange(len(songs))
    whole = rated.ridge(everything)
    folds = [
        _Trial(kept, held, rated.ridge(kept))
        for kept, held in splits.grouped_folds(splits.groups(songs))
    ]
    left_out = [
        _Trial(everything[~own], everything[own], whole, number)
        for number, own in enumerate(rated.masks)
    ]
    penalties, merit = _choose_penalties(rated, folds, left_out)
    common, own, mixed = _estimates(rated, folds, penalties)
    new_common, _, new_mixed = _estimates(rated, left_out, penalties)
    share = _choose_share(rated, [(common, mixed), (new_common, new_mixed)])

    parts = _solve(whole, penalties)
    shape = representation.shape[1:]
    return ListenersHead(
        names,
        _model(shape, basis, parts.common + share * parts.own, _gate(rated, everything)),
        _model(shape, basis, parts.common + parts.own),
        ratings,
        common + own,
        new_common + share * new_mixed,
        merit,
    )


def default_margin(songs: Sequence[Song], ratings: FloatArray, left_out: FloatArray) -> FloatArray:
    """(axes,): wide enough for all left-out sets together, and for the hardest of them alone."""
    names = np.array([song.listeners for song in songs])
    margins = [metrics.margin(ratings, left_out)]
    for name, own in splits.by_listeners(songs).items():
        if len(own) >= _ENOUGH_SONGS:
            margins.append(metrics.margin(ratings[names == name], left_out[names == name]))
    return np.asarray(np.max(margins, axis=0))


def _choose_penalties(
    rated: _Rated, folds: list[_Trial], left_out: list[_Trial]
) -> tuple[list[Penalties], float]:
    """For each axis, those that best serve the sets' own listeners and new music together, and how well."""
    own, new = np.zeros((2, len(_CANDIDATES), *rated.ratings.shape))
    for trial, (index, penalties) in itertools.product(folds + left_out, enumerate(_CANDIDATES)):
        common, own_part = _answers(rated, trial.held, trial.ridge.solve(penalties, trial.without))
        estimates = own if trial.without is None else new
        estimates[index, trial.held] = (
            common + own_part[np.arange(len(common)), rated.sets[trial.held]]
        )
    scores = [
        rated.overall(rated.by_set(metrics.r2, first) + rated.by_set(metrics.pearson_r, second))
        for first, second in zip(own, new, strict=True)
    ]
    return [_CANDIDATES[best] for best in np.argmax(scores, axis=0)], np.max(scores, axis=0).sum()


def _choose_share(rated: _Rated, trials: list[tuple[FloatArray, FloatArray]]) -> FloatArray:
    """(axes,): the share with which the worst-served set, known or new, loses least against its best.

    Each trial is the common part and the own parts by sound, both (songs, axes).
    """
    sizes = np.bincount(rated.sets)
    heard = sizes >= min(_ENOUGH_SONGS, np.median(sizes))
    scores = np.array(
        [
            [rated.by_set(metrics.pearson_r, common + share * own)[heard] for common, own in trials]
            for share in _SHARES
        ]
    )
    return np.asarray(_SHARES[(scores.max(axis=0) - scores).max(axis=(1, 2)).argmin(axis=0)])


def _estimates(rated: _Rated, trials: list[_Trial], penalties: list[Penalties]) -> FloatArray:
    """(3, songs, axes): each song's common part, its set's own part, and the own parts by its sound."""
    found = np.zeros((3, *rated.ratings.shape))
    for kept, held, ridge, without in trials:
        common, own = _answers(rated, held, _solve(ridge, penalties, without))
        kernel, bias = _gate(rated, kept)
        likeness = special.softmax(rated.embedding[held] @ kernel + bias, axis=1)
        found[:, held] = (
            common,
            own[np.arange(len(held)), rated.sets[held]],
            np.einsum("sk,ska->sa", likeness, own),
        )
    return found


def _answers(rated: _Rated, songs: IntArray, parts: Parts) -> tuple[FloatArray, FloatArray]:
    """The common part, (songs, axes), and every set's own, (songs, sets, axes)."""
    x = rated.features[songs]
    return x @ parts.common, (x @ parts.own).transpose(1, 0, 2)


def _solve(ridge: SharedRidge, penalties: list[Penalties], without: int | None = None) -> Parts:
    """Each axis with its own penalties."""
    fits = [ridge.solve(own, without) for own in penalties]
    return Parts(
        *(
            np.stack([x[..., axis] for axis, x in enumerate(part)], -1)
            for part in zip(*fits, strict=True)
        )
    )


def _gate(rated: _Rated, kept: IntArray) -> tuple[FloatArray, FloatArray]:
    """(width, sets) and (sets,): the logits of the set that a song sounds like, among those `kept`."""
    x, sets = rated.embedding[kept], rated.sets[kept]
    count = len(rated.masks)
    kernel, bias = np.zeros((x.shape[1], count)), np.where(np.isin(range(count), sets), 0, -np.inf)
    if len(np.unique(sets)) > 1:
        cost = _GATE_COST * 2 / x.var(axis=0).sum()
        fitted = LogisticRegression(alpha=1 / cost, max_iter=500).fit(x, sets, rated.weights[kept])
        # Between two classes, scikit-learn gives the second's logit alone.
        classes = fitted.classes_[-len(fitted.coef_) :]
        kernel[:, classes], bias[classes] = fitted.coef_.T, fitted.intercept_
    return kernel, bias


def _model(
    shape: tuple[int, ...],
    basis: KernelBasis,
    weights: FloatArray,
    gate: tuple[FloatArray, FloatArray] | None = None,
) -> keras.Model:
    """The answers of (sets, features + 1, axes) weights: all of them, or their mix by `gate`."""
    sets, _, axes = weights.shape
    side_by_side = np.concatenate(weights, axis=1)
    representation = keras.Input(shape, name="representation")
    x = keras.layers.Flatten()(representation)
    answers = keras.layers.Reshape((sets, axes))(
        basis.apply(x, side_by_side[:-1], side_by_side[-1])
    )
    if gate is not None:
        answers = keras.layers.Dot(axes=1)([linear(x, *gate, activation="softmax"), answers])
    return keras.Model(representation, answers)
