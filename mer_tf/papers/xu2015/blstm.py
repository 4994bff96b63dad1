"""Training one BLSTM after another, on sequences cut to a scale."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mer_tf.backend import Tensor, keras, tf
from mer_tf.conventions import FloatArray
from mer_tf.papers.xu2015 import multiscale
from mer_tf.settings import Blstm
from mer_tf.training.loop import Session, State

type Sequences = Sequence[tuple[FloatArray, FloatArray]]
"""Each song's (steps, width) inputs and its (steps, outputs) targets, NaN where it has none."""


class Member(NamedTuple):
    """One trained network."""

    name: str
    scale: int
    """The length of its sequences, in steps."""
    error: float
    """Its RMSE on its partition's validation songs."""
    weights: list[FloatArray]


class Trainer:
    """One compiled network that takes each member's weights in turn: tracing takes longer than training."""

    def __init__(self, width: int, outputs: int, depth: int, settings: Blstm) -> None:
        self._settings = settings
        self.build = functools.partial(
            multiscale.build_blstm,
            width,
            outputs,
            depth=depth,
            units=settings.units,
            noise=settings.noise,
        )
        self._network = network = self.build()
        if settings.optimizer == "sgd":
            # CURRENNT, which the paper's rate is for, sums the error over a batch.
            optimizer = keras.optimizers.SGD(settings.learning_rate, momentum=0.9)
            loss = keras.losses.MeanSquaredError(reduction="sum")
        else:
            optimizer, loss = (
                keras.optimizers.Adam(settings.learning_rate),
                keras.losses.MeanSquaredError(),
            )
        network.compile(optimizer, loss, jit_compile=False)
        optimizer.build(network.trainable_variables)
        self._fresh = [variable.numpy() for variable in optimizer.variables]
        specs = [tf.TensorSpec([None, width]), tf.TensorSpec([], tf.int32)]
        self._in_windows = tf.function(
            functools.partial(multiscale.in_windows, network), specs, autograph=False
        )
        self._spec = (
            (tf.TensorSpec([None, None, width]), tf.TensorSpec([None, None], tf.bool)),
            tf.TensorSpec([None, None, outputs]),
            tf.TensorSpec([None, None]),
        )

    def fit(
        self,
        training: Sequences,
        validation: Sequences,
        scale: int,
        start: list[FloatArray],
        epochs: int,
        session: Session,
    ) -> tuple[float, list[FloatArray]]:
        """The best epoch's validation RMSE and weights. `start` fills the first layers, of any shape."""
        network, settings = self._network, self._settings
        for variable, value in zip(
            [*network.variables, *network.optimizer.variables],
            [*self.build().variables, *self._fresh],
            strict=True,
        ):
            variable.assign(value)
        network.set_weights(start + network.get_weights()[len(start) :])
        held_out = cut(validation, scale, None)
        joined = settings.medleys and np.median([len(x) for x, _ in training]) < scale

        def epoch(rng: np.random.Generator) -> tf.data.Dataset:
            songs = [training[index] for index in rng.permutation(len(training))]
            medley = [
                (np.concatenate([x for x, _ in songs]), np.concatenate([y for _, y in songs]))
            ]
            arrays = cut(medley if joined else songs, scale, rng)
            batches = tf.data.Dataset.from_tensor_slices(arrays).batch(settings.batch_size)
            return batches.map(lambda *batch: tf.nest.map_structure(_any_length, batch, self._spec))

        def review(state: State) -> None:
            inputs, targets, rated = held_out
            squares = np.square(network.predict_on_batch(inputs) - targets).mean(axis=2)
            state.history[-1]["validation_loss"] = float(np.average(squares, weights=rated))
            state.keep_best(network, settings.patience)

        state = session.fit(network, epoch, review, rounds=epochs)
        return state.lowest_loss**0.5, state.best

    def predict(self, member: Member, songs: Sequence[FloatArray]) -> list[FloatArray]:
        """Each song's (steps, width) inputs to its (steps, outputs)."""
        self._network.set_weights(member.weights)
        return [self._in_windows(features, member.scale).numpy() for features in songs]


def cut(
    songs: Sequences, scale: int, rng: np.random.Generator | None
) -> tuple[Tensor, FloatArray, FloatArray]:
    """((inputs, mask), targets, weights) in sequences of `scale` steps, shuffled if `rng` is given.

    Padding is masked, and neither it nor an unrated step has any weight.
    """
    inputs, targets = [], []
    for x, y in songs:
        for start in range(0, len(x), scale):
            start = max(0, min(start, len(x) - scale))
            if not np.isnan(y[start : start + scale]).all():
                inputs.append(x[start : start + scale])
                targets.append(y[start : start + scale])
    order = rng.permutation(len(inputs)) if rng else range(len(inputs))
    padded = [
        np.full((len(inputs), scale, parts[0].shape[1]), np.nan, np.float32)
        for parts in (inputs, targets)
    ]
    for row, index in enumerate(order):
        padded[0][row, : len(inputs[index])], padded[1][row, : len(inputs[index])] = (
            inputs[index],
            targets[index],
        )
    present, rated = (~np.isnan(array[..., 0]) for array in padded)
    return (np.nan_to_num(padded[0]), present), np.nan_to_num(padded[1]), rated.astype(np.float32)


def _any_length(tensor: Tensor, spec: tf.TensorSpec) -> Tensor:
    """Forget the scale of (batch, steps, ...), or Keras would trace its step again for each."""
    return tf.raw_ops.PlaceholderWithDefault(input=tensor, shape=spec.shape)
