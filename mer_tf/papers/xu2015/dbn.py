"""Run 3's features: a deep belief network for each group, fused by a sparse autoencoder."""

import math

import numpy as np
from scipy import special

from mer_tf.backend import Tensor, keras, tf
from mer_tf.conventions import FloatArray
from mer_tf.models.layers import linear
from mer_tf.papers.xu2015.feature_sets import GROUPS
from mer_tf.settings import Belief
from mer_tf.training.loop import Session
from mer_tf.training.support_vectors import standardiser


class RBM(keras.Model):
    """A restricted Boltzmann machine, trained by one step of contrastive divergence (Hinton 2002).

    Hidden units are binary. Visible ones are binary too, or Gaussian with unit variance.
    """

    def __init__(self, visible: int, hidden: int, *, gaussian: bool, seed: int) -> None:
        super().__init__()
        self.gaussian = gaussian
        self.kernel = self.add_weight(
            (visible, hidden), keras.initializers.RandomNormal(stddev=0.01)
        )
        self.visible_bias = self.add_weight((visible,), "zeros")
        self.hidden_bias = self.add_weight((hidden,), "zeros")
        self.seeds = keras.random.SeedGenerator(seed)
        self.built = True

    def call(self, visible: Tensor) -> Tensor:
        """(batch, visible) to the hidden units' probabilities, (batch, hidden)."""
        return tf.sigmoid(tf.matmul(visible, self.kernel) + self.hidden_bias)

    def train_step(self, visible: Tensor) -> dict[str, Tensor]:
        """One update on (batch, visible). Gives the scalar error of reconstruction."""
        hidden = self(visible)
        on = tf.cast(keras.random.uniform(tf.shape(hidden), seed=self.seeds) < hidden, tf.float32)
        dreamt = tf.matmul(on, self.kernel, transpose_b=True) + self.visible_bias
        dreamt = dreamt if self.gaussian else tf.sigmoid(dreamt)
        again = self(dreamt)
        pairs = tf.matmul(dreamt, again, transpose_a=True) - tf.matmul(
            visible, hidden, transpose_a=True
        )
        gradients = [
            pairs / tf.cast(tf.shape(visible)[0], tf.float32),
            tf.reduce_mean(dreamt - visible, axis=0),
            tf.reduce_mean(again - hidden, axis=0),
        ]
        self.optimizer.apply(gradients, self.trainable_variables)
        (tracker,) = self.metrics
        tracker.update_state(tf.square(dreamt - visible))
        return {"loss": tracker.result()}


class Sparsity(keras.regularizers.Regularizer):
    """The divergence of each unit's mean activity in a batch from `share`."""

    def __init__(self, share: float, weight: float) -> None:
        self.share, self.weight = share, weight

    def __call__(self, activity: Tensor) -> Tensor:
        """(batch, units) to a scalar."""
        mean, share = tf.clip_by_value(tf.reduce_mean(activity, axis=0), 1e-6, 1 - 1e-6), self.share
        divergence = share * tf.math.log(share / mean) + (1 - share) * tf.math.log(
            (1 - share) / (1 - mean)
        )
        # Keras divides an activity loss by the size of the batch.
        return self.weight * tf.reduce_mean(divergence) * tf.cast(tf.shape(activity)[0], tf.float32)


def learn_features(rows: FloatArray, settings: Belief, session: Session) -> keras.Model:
    """From groups A to D side by side, (616,), to the fused code. No rating is used."""
    scale = standardiser(rows)
    scaled, ends = scale(rows).numpy(), np.cumsum(list(GROUPS.values()))
    codes, tensors = [], []
    for (name, size), end in zip(GROUPS.items(), ends.tolist(), strict=True):
        x, tensor = scaled[:, end - size : end], scale.output[:, end - size : end]
        for depth, units in enumerate(settings.units):
            stage = session.stage(f"{name}{depth + 1}")
            machine = RBM(x.shape[1], units, gaussian=not depth, seed=stage.seed_for("samples"))
            _fit(machine, None, (x,), settings, stage)
            x = machine(x).numpy()
            tensor = linear(
                tensor, machine.kernel.numpy(), machine.hidden_bias.numpy(), activation="sigmoid"
            )
        codes.append(x)
        tensors.append(tensor)

    # Each group's error is divided by its entropy, so that no group outweighs the others.
    entropies = [
        np.mean(special.entr(x.mean(0)) + special.entr(1 - x.mean(0))) + 1e-3 for x in codes
    ]
    weights = np.repeat(np.reciprocal(entropies), settings.units[-1]).astype(np.float32)

    def weighted_error(code: Tensor, logits: Tensor) -> Tensor:
        return tf.reduce_mean(
            weights * tf.nn.sigmoid_cross_entropy_with_logits(code, logits), axis=1
        )

    joined, stage = np.hstack(codes), session.stage("autoencoder")
    sparsity = Sparsity(settings.sparsity, settings.sparsity_weight)
    encode = keras.layers.Dense(settings.code, "sigmoid", activity_regularizer=sparsity)
    autoencoder = keras.Sequential(
        [keras.Input(joined.shape[1:]), encode, keras.layers.Dense(joined.shape[1])]
    )
    _fit(autoencoder, weighted_error, (joined, joined), settings, stage)
    fused = linear(keras.layers.Concatenate()(tensors), *encode.get_weights(), activation="sigmoid")
    return keras.Model(scale.input, fused)


def _fit(
    model: keras.Model,
    loss: object,
    arrays: tuple[FloatArray, ...],
    settings: Belief,
    session: Session,
) -> None:
    """Train on the inputs, and the targets if there is a loss: each (rows, n)."""
    steps = math.ceil(len(arrays[0]) / settings.batch_size)
    model.compile(
        keras.optimizers.Adam(settings.learning_rate),
        loss,
        jit_compile=False,
        steps_per_execution=steps,
    )
    model.optimizer.build(model.trainable_variables)

    def epoch(rng: np.random.Generator) -> tf.data.Dataset:
        order = rng.permutation(len(arrays[0]))
        shuffled = tuple(array[order] for array in arrays)
        return tf.data.Dataset.from_tensor_slices(shuffled if loss else shuffled[0]).batch(
            settings.batch_size
        )

    session.fit(model, epoch, lambda state: None, rounds=settings.epochs)
