"""Runs 1 to 3 of Xu et al. (2015): selected BLSTMs, fused by their mean or by extreme learning machines."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GroupKFold

from mer_tf.backend import Tensor, keras, tf
from mer_tf.cache.records import Record
from mer_tf.cache.sequences import Series
from mer_tf.conventions import AXES, FloatArray
from mer_tf.datasets import hold_out
from mer_tf.models.layers import linear
from mer_tf.papers.xu2015 import blstm, multiscale
from mer_tf.papers.xu2015.blstm import Member, Trainer
from mer_tf.papers.xu2015.feature_model import FeatureModel, Graph
from mer_tf.settings import Blstm
from mer_tf.training.loop import Session

_PRETRAINING_SCALE = 20
_WEIGHTS_IN_A_LAYER = 6

Fusion = Callable[[list[Tensor]], Tensor]
"""From each member's (steps, outputs) answers to the emotion, (steps, 2)."""


@dataclass(frozen=True)
class Ensemble:
    feature: str
    prepare: keras.Model
    """From the features to the networks' inputs."""
    trainer: Trainer
    members: list[Member]
    groups: list[list[list[tuple[int, int]]]]
    """For each axis and each of the two criteria, the (member, output) of every scale."""

    def answers(self, songs: Sequence[Record]) -> list[list[FloatArray]]:
        """Each song's answers from each member."""
        prepare = tf.function(
            self.prepare, [tf.TensorSpec(self.prepare.input_shape)], autograph=False
        )
        inputs = [prepare(song[self.feature]) for song in songs]
        return [
            list(x)
            for x in zip(*(self.trainer.predict(m, inputs) for m in self.members), strict=True)
        ]

    def by_mean(self) -> FeatureModel:
        """Each distinct selected network counts once."""

        def fuse(answers: list[Tensor]) -> Tensor:
            chosen = [
                sorted({place for group in groups for place in group}) for groups in self.groups
            ]
            return tf.stack([tf.reduce_mean(_columns(answers, places), 1) for places in chosen], 1)

        return self._model(fuse, [])

    def by_machines(self, songs: Sequence[Series], units: int, seed: int) -> FeatureModel:
        """A machine for each criterion's networks, fitted on `songs`, which no network trained on."""
        answers, ratings = (
            self.answers([song.features for song in songs]),
            [song.ratings for song in songs],
        )
        owners = np.repeat(np.arange(len(songs)), [len(rows) for rows in ratings])
        y = np.concatenate(ratings)
        rated, rng = ~np.isnan(y[:, 0]), np.random.default_rng(seed)
        inputs = tf.function(
            multiscale.fusion_inputs, [tf.TensorSpec([None, None])], autograph=False
        )
        machines = []
        for axis, groups in enumerate(self.groups):
            rows = [
                np.concatenate([inputs(_columns(song, group)) for song in answers])[rated]
                for group in groups
            ]
            machines.append(
                [fit_machine(x, y[rated, axis], owners[rated], units, rng) for x in rows]
            )

        def fuse(answers: list[Tensor]) -> Tensor:
            by_axis = [
                [
                    m(multiscale.fusion_inputs(_columns(answers, g)))
                    for m, g in zip(own, groups, strict=True)
                ]
                for own, groups in zip(machines, self.groups, strict=True)
            ]
            return tf.concat([tf.add_n(outputs) / len(outputs) for outputs in by_axis], 1)

        return self._model(fuse, [machine for own in machines for machine in own])

    def _model(self, fuse: Fusion, parts: list[keras.Model]) -> FeatureModel:
        specs = [[tf.TensorSpec([None, len(m.weights[-1])]) for m in self.members]]
        bounded = tf.function(
            lambda answers: tf.clip_by_value(fuse(answers), -1, 1), specs, autograph=False
        )

        def graph() -> tuple[Graph, list[keras.Model]]:
            networks = [self.trainer.build() for _ in self.members]
            for network, member in zip(networks, self.members, strict=True):
                network.set_weights(member.weights)

            def of_song(song: dict[str, Tensor]) -> Tensor:
                x, pairs = (
                    self.prepare(song[self.feature]),
                    zip(networks, self.members, strict=True),
                )
                return bounded(
                    [multiscale.in_windows(n, x, m.scale, singly=True) for n, m in pairs]
                )

            return of_song, [self.prepare, *networks, *parts]

        return FeatureModel(
            [self.feature], lambda songs: [bounded(x).numpy() for x in self.answers(songs)], graph
        )


def train_ensemble(
    songs: Sequence[Series],
    unrated: Sequence[Series],
    feature: str,
    prepare: keras.Model,
    settings: Blstm,
    session: Session,
) -> Ensemble:
    """`unrated` are the songs to be scored: their genres guide the partitions, and their audio joins
    the pre-training if the settings say so."""
    inputs = [prepare(song.features[feature]).numpy() for song in songs]
    width, ratings = inputs[0].shape[1], [song.ratings for song in songs]
    start = []
    if settings.pretraining_epochs:
        heard = inputs + [
            prepare(song.features[feature]).numpy() for song in unrated if settings.pretrain_on_test
        ]
        depth = min(multiscale.PRETRAINED_LAYERS, settings.depth)
        copies, stage = [(x, x) for x in heard], session.stage("pretraining")
        weights = _trainer(width, width, depth, settings).fit(
            copies, copies[::10], _PRETRAINING_SCALE, [], settings.pretraining_epochs, stage
        )[1]
        start = weights[: _WEIGHTS_IN_A_LAYER * depth]

    genres, wanted = ([song.piece.songs[0].genre for song in some] for some in (songs, unrated))
    rng, count = (
        np.random.default_rng(session.seed),
        min(settings.validation_songs, max(1, len(songs) // 5)),
    )
    partitions = [blstm.partition(genres, wanted, count, rng) for _ in range(settings.partitions)]
    outputs = (
        [[axis] for axis in range(len(AXES))] if settings.per_axis else [list(range(len(AXES)))]
    )
    trainer = _trainer(width, len(outputs[0]), settings.depth, settings)

    def best_trial(columns: list[int], scale: int, number: int) -> Member:
        pairs = [(x, y[:, columns]) for x, y in zip(inputs, ratings, strict=True)]
        training, validation = (
            [p for i, p in enumerate(pairs) if (i in partitions[number]) == held]
            for held in (False, True)
        )
        name = "_".join(AXES[column] for column in columns)
        trials = (
            trainer.fit(
                training,
                validation,
                scale,
                start,
                settings.epochs,
                session.stage(f"{name}_{scale}_{number}_{trial}"),
            )
            for trial in range(settings.trials)
        )
        return Member(scale, number, *min(trials, key=lambda result: result[0]))

    members: list[Member] = []
    groups = []
    for columns in outputs:
        grid = [
            [best_trial(columns, scale, n) for n in range(settings.partitions)]
            for scale in settings.scales
        ]
        criteria = blstm.select(np.array([[member.error for member in row] for row in grid]))
        distinct = sorted({place for criterion in criteria for place in enumerate(criterion)})
        numbers = [
            [len(members) + distinct.index(place) for place in enumerate(c)] for c in criteria
        ]
        members += [grid[row][number] for row, number in distinct]
        groups += [
            [[(n, output) for n in group] for group in numbers] for output in range(len(columns))
        ]
    return Ensemble(feature, prepare, trainer, members, groups)


def split_for_fusion(
    songs: Sequence[Series], fraction: float, seed: int
) -> tuple[list[Series], list[Series]]:
    """(songs for the networks, songs for the machines)."""
    held = {
        song.path
        for song in hold_out([series.piece.songs[0] for series in songs], fraction, seed)[1]
    }
    networks, machines = (
        [s for s in songs if (s.piece.songs[0].path in held) == side] for side in (False, True)
    )
    return networks, machines


def fit_machine(
    x: FloatArray, y: FloatArray, songs: np.ndarray, units: int, rng: np.random.Generator
) -> keras.Model:
    """An extreme learning machine (Huang et al. 2006): a random hidden layer, and ridge regression on it."""
    kernel = (
        rng.normal(size=(x.shape[1], units)) / np.sqrt(x.shape[1]) / (x.std(axis=0)[:, None] + 0.05)
    )
    features = keras.Input(x.shape[1:])
    hidden = linear(
        features, kernel, rng.normal(size=units) - x.mean(axis=0) @ kernel, activation="sigmoid"
    )
    count = len(np.unique(songs))
    folds = list(GroupKFold(min(5, count)).split(x, groups=songs)) if count > 1 else None
    ridge = RidgeCV(np.geomspace(0.1, 1e4, 6), cv=folds, scoring="neg_mean_squared_error")
    ridge.fit(keras.Model(features, hidden)(x).numpy().astype(float), y)
    return keras.Model(features, linear(hidden, ridge.coef_[:, None], ridge.intercept_))


_trainer = functools.lru_cache(maxsize=4)(Trainer)


def _columns(answers: Sequence[Tensor], places: Sequence[tuple[int, int]]) -> Tensor:
    return tf.stack([answers[member][:, output] for member, output in places], axis=1)
