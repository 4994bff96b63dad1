"""Pre-training an encoder and a regressor by gradient descent, with early stopping."""

import math
from collections.abc import Sequence

import numpy as np

from mer_tf.backend import keras, tf
from mer_tf.cache.windows import Examples
from mer_tf.conventions import FloatArray
from mer_tf.datasets import hold_out
from mer_tf.evaluation import metrics
from mer_tf.models.network import Branch, copy_of
from mer_tf.settings import Pretraining
from mer_tf.training import augmentation
from mer_tf.training.batch_norm import reestimate_statistics
from mer_tf.training.loop import Session, State

_STEPS_TO_SETTLE = 20
"""After an epoch of fewer steps, batch norm's running statistics still lag behind the weights."""


def fit_by_gradient(
    branch: Branch, examples: Examples, settings: Pretraining, session: Session
) -> float:
    """Train the branch in place, leave it at its best epoch, and give that epoch's validation loss.

    The songs that stop the training are drawn from `examples`, so those that are scored later have
    no say in it.
    """
    training, stopping = map(
        examples.only, hold_out(examples.songs, settings.stopping_fraction, session.seed)
    )
    mean, variance = feature_moments(training)
    for layer in branch.encoder.layers:
        if layer.name == "standardise":
            layer.set_moments(mean, variance)
    features = keras.Input((None, examples.bins))
    model = keras.Model(features, branch.regressor(branch.encoder(features)))
    steps = math.ceil(len(training.locations) / settings.batch_size)
    rate = settings.learning_rate
    if settings.cosine_decay:
        rate = keras.optimizers.schedules.CosineDecay(rate, steps * settings.epochs)
    with session.strategy.scope():
        mirrored = copy_of(model)
        optimizer = keras.optimizers.Adam(rate, weight_decay=settings.weight_decay or None)
        mirrored.compile(
            optimizer, loss="mse", jit_compile=False, steps_per_execution=session.at_once(steps)
        )
        optimizer.build(mirrored.trainable_variables)
    ratings = training.ratings[:, branch.columns]
    reference = stopping.song_means(stopping.ratings)[:, branch.columns]

    def epoch(rng: np.random.Generator) -> tf.data.Dataset:
        order = rng.permutation(len(ratings))
        windows = augmentation.equally_long(
            training, order, rng, shift=settings.shift, stretch=settings.stretch
        )
        labels = tf.data.Dataset.from_tensor_slices(ratings[order])
        pairs = tf.data.Dataset.zip(
            augmentation.masked(windows, mean, settings, int(rng.integers(2**31))), labels
        )
        batches = augmentation.mixed_up(
            pairs.batch(settings.batch_size), settings.mixup, steps, rng
        )
        return batches.apply(tf.data.experimental.assert_cardinality(steps)).prefetch(2)

    def review(state: State) -> None:
        model.set_weights(mirrored.get_weights())
        if steps < _STEPS_TO_SETTLE and branch.encoder.trainable:
            clean = augmentation.equally_long(
                training, np.arange(len(ratings)), np.random.default_rng(0)
            )
            reestimate_statistics(branch.encoder, clean.batch(64))
        estimate = stopping.song_means(stopping.apply(model))
        state.history[-1] |= validation_logs(branch.axes, reference, estimate)
        state.keep_best(model, settings.patience)

    state = session.fit(mirrored, epoch, review, rounds=settings.epochs)
    model.set_weights(state.best)
    return state.lowest_loss


def validation_logs(
    axes: Sequence[str], reference: FloatArray, estimate: FloatArray
) -> dict[str, float]:
    """The loss and each axis's R², from two (songs, axes)."""
    scores = zip(axes, metrics.r2(reference.T, estimate.T), strict=True)
    logs = {f"validation_r2_{axis}": float(value) for axis, value in scores if np.isfinite(value)}
    return logs | {"validation_loss": float(np.mean((reference - estimate) ** 2))}


def feature_moments(examples: Examples, most: int = 512) -> tuple[FloatArray, FloatArray]:
    """Each bin's mean and variance, (bins,), over up to `most` windows."""
    order = np.unique(np.linspace(0, len(examples.locations) - 1, most).astype(int))
    moments = [(x.mean(0), x.var(0)) for x in examples.features(order).as_numpy_iterator()]
    means, variances = np.array(moments).transpose(1, 0, 2)
    return means.mean(axis=0), variances.mean(axis=0) + means.var(axis=0)
