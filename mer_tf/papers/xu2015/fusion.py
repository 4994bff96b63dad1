"""Fusing the selected BLSTMs: by their mean (runs 1 and 3), or by extreme learning machines (run 2)."""

from collections.abc import Callable, Sequence

import numpy as np
from sklearn.linear_model import RidgeCV

from mer_tf.backend import Tensor, keras, tf
from mer_tf.cache.records import Record
from mer_tf.cache.sequences import Series, rated_steps
from mer_tf.conventions import AXES, Axis, FloatArray, IntArray
from mer_tf.datasets import splits
from mer_tf.models.layers import linear
from mer_tf.papers.xu2015 import multiscale
from mer_tf.papers.xu2015.ensemble import Answers, Committee, Ensemble
from mer_tf.papers.xu2015.feature_model import FeatureModel, Graph

_PENALTIES = np.geomspace(0.1, 1e4, 6)
_LEAST_SPREAD = 0.05
"""Added to each input's deviation, so that a network whose answers hardly move is not blown up."""

type Fusion = Callable[[Answers, Axis], Tensor]
"""To one axis's timeline, (steps,)."""


def by_mean(ensemble: Ensemble) -> FeatureModel:
    """A network that both criteria chose counts once."""

    def fuse(answers: Answers, axis: Axis) -> Tensor:
        first, second = ensemble.committees_of(axis)
        either = first._replace(members=sorted({*first.members, *second.members}))
        return tf.reduce_mean(either.votes(answers), axis=1)

    return _model(ensemble, fuse, [])


def by_extreme_learning_machines(
    ensemble: Ensemble, songs: Sequence[Series], units: int, seed: int
) -> FeatureModel:
    """The mean of a machine for each committee, fitted on `songs`, which no network trained on."""
    answers, rng = ensemble.answers([song.features for song in songs]), np.random.default_rng(seed)
    inputs = tf.function(multiscale.fusion_inputs, [tf.TensorSpec([None, None])], autograph=False)

    def fitted(committee: Committee) -> keras.Model:
        x, y, owners = rated_steps(songs, [inputs(committee.votes(song)) for song in answers])
        return fit_extreme_learning_machine(x, y[:, AXES.index(committee.axis)], owners, units, rng)

    machines = {axis: list(map(fitted, ensemble.committees_of(axis))) for axis in AXES}

    def fuse(answers: Answers, axis: Axis) -> Tensor:
        pairs = zip(machines[axis], ensemble.committees_of(axis), strict=True)
        outputs = [machine(multiscale.fusion_inputs(own.votes(answers))) for machine, own in pairs]
        return tf.reduce_mean(tf.concat(outputs, axis=1), axis=1)

    return _model(ensemble, fuse, [machine for axis in AXES for machine in machines[axis]])


def split_for_fusion(
    songs: Sequence[Series], fraction: float, seed: int
) -> tuple[list[Series], list[Series]]:
    """(songs for the networks, songs for the machines)."""
    by_path = {series.medley.songs[0].path: series for series in songs}
    kept, held = splits.hold_out([series.medley.songs[0] for series in songs], fraction, seed)
    return [by_path[song.path] for song in kept], [by_path[song.path] for song in held]


def fit_extreme_learning_machine(
    x: FloatArray, y: FloatArray, songs: IntArray, units: int, rng: np.random.Generator
) -> keras.Model:
    """A random hidden layer, and ridge regression on it (Huang et al. 2006), from (rows, n) to (rows, 1).

    `y` and `songs` have the shape (rows,). The penalty is chosen with whole songs held out.
    """
    width, spread = x.shape[1], x.std(axis=0)[:, None] + _LEAST_SPREAD
    kernel = rng.normal(size=(width, units)) / np.sqrt(width) / spread
    features = keras.Input((width,))
    hidden = linear(
        features, kernel, rng.normal(size=units) - x.mean(axis=0) @ kernel, activation="sigmoid"
    )
    folds = splits.grouped_folds(songs) if len(np.unique(songs)) > 1 else None
    ridge = RidgeCV(_PENALTIES, cv=folds, scoring="neg_mean_squared_error")
    ridge.fit(keras.Model(features, hidden)(x).numpy().astype(float), y)
    return keras.Model(features, linear(hidden, ridge.coef_[:, None], ridge.intercept_))


def _model(ensemble: Ensemble, fuse: Fusion, machines: list[keras.Model]) -> FeatureModel:
    members = ensemble.members
    specs = {
        name: tf.TensorSpec([None, len(member.weights[-1])]) for name, member in members.items()
    }

    @tf.function(input_signature=[specs], autograph=False)
    def emotion(answers: Answers) -> Tensor:
        return tf.clip_by_value(tf.stack([fuse(answers, axis) for axis in AXES], axis=1), -1, 1)

    def estimate(songs: Sequence[Record]) -> list[FloatArray]:
        return [emotion(answers).numpy() for answers in ensemble.answers(songs)]

    def graph() -> tuple[Graph, list[keras.Model]]:
        networks = {name: ensemble.trainer.build() for name in members}
        for name, network in networks.items():
            network.set_weights(members[name].weights)

        def of_song(song: dict[str, Tensor]) -> Tensor:
            x = ensemble.prepare(song[ensemble.feature])
            return emotion(
                {
                    name: multiscale.in_windows(network, x, members[name].scale, singly=True)
                    for name, network in networks.items()
                }
            )

        return of_song, [ensemble.prepare, *networks.values(), *machines]

    return FeatureModel([ensemble.feature], estimate, graph)
