"""Small layers that the encoders and heads are built from."""

from typing import Any

import numpy as np

from mer_tf.backend import Tensor, keras, serializable, tf
from mer_tf.conventions import SILENCE_RMS, STEP, FloatArray
from mer_tf.features.base import EPSILON


@serializable
class StatisticsPooling(keras.layers.Layer):
    """(batch, time, channels) to (batch, channels, 3): maximum, mean and standard deviation."""

    def call(self, x: Tensor) -> Tensor:
        mean, variance = tf.nn.moments(x, axes=[1])
        return tf.stack([tf.reduce_max(x, axis=1), mean, tf.sqrt(variance + EPSILON)], axis=-1)


@serializable
class Standardise(keras.layers.Layer):
    """(x - mean) * scale on the last axis, with values that training never changes.

    Keras's Normalization keeps using its old values after `set_weights`, so a copy would differ.
    """

    def build(self, shape: tuple[int, ...]) -> None:
        self.mean = self.add_weight(shape[-1:], "zeros", trainable=False, name="mean")
        self.scale = self.add_weight(shape[-1:], "ones", trainable=False, name="scale")

    def call(self, x: Tensor) -> Tensor:
        """(..., width) to the same shape."""
        return (x - self.mean) * self.scale

    def set_moments(self, mean: FloatArray, variance: FloatArray) -> None:
        """Each is (width,). A value that never moved in training must not blow up on other music."""
        least = max(1e-2 * np.median(variance), 1e-4 * variance.mean()) + 1e-12
        self.set_weights([mean, np.maximum(variance, least) ** -0.5])


@serializable
class ClipWeights(keras.constraints.Constraint):
    """Keeps a critic's weights in -limit..limit, and so keeps it Lipschitz (Arjovsky et al. 2017)."""

    def __init__(self, limit: float) -> None:
        self.limit = limit

    def __call__(self, weights: Tensor) -> Tensor:
        """Weights of any shape."""
        return keras.ops.clip(weights, -self.limit, self.limit)

    def get_config(self) -> dict[str, Any]:
        return {"limit": self.limit}


@serializable
class GaussianKernel(keras.layers.Layer):
    """(batch, width) to (batch, count): exp(-gamma |x - centre|²) for each of `count` centres."""

    def __init__(self, count: int, gamma: float, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.count, self.gamma = count, gamma

    def build(self, shape: tuple[int, ...]) -> None:
        self.centres = self.add_weight((shape[-1], self.count), "zeros", trainable=False)

    def call(self, x: Tensor) -> Tensor:
        lengths = tf.reduce_sum(x**2, axis=-1, keepdims=True) + tf.reduce_sum(
            self.centres**2, axis=0
        )
        return tf.exp(self.gamma * (2 * tf.matmul(x, self.centres) - lengths))


@serializable
class Bounded(keras.layers.Layer):
    """Emotion on its scale, -1..1, and NaN where the audio is silent."""

    def call(self, emotion: Tensor, audio: Tensor) -> Tensor:
        """(batch, 2) and (batch, samples) to (batch, 2)."""
        power = tf.reduce_mean(tf.square(audio), axis=1, keepdims=True)
        return tf.clip_by_value(emotion, -1.0, 1.0) + tf.where(power >= SILENCE_RMS**2, 0.0, np.nan)


@serializable
class StepPower(keras.layers.Layer):
    """(batch, samples) to the mean square of each whole half second, (batch, steps, 1)."""

    def call(self, audio: Tensor) -> Tensor:
        steps = tf.shape(audio)[1] // STEP
        by_step = tf.reshape(audio[:, : steps * STEP], [tf.shape(audio)[0], -1, STEP])
        return tf.reduce_mean(tf.square(by_step), axis=2, keepdims=True)

    def compute_output_shape(self, shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return (shape[0], None, 1)


def linear(x: Tensor, kernel: FloatArray, bias: FloatArray | float = 0.0, **options: Any) -> Tensor:
    """(..., inputs) by a fixed (inputs, outputs) kernel, as a dense layer that training leaves alone."""
    layer = keras.layers.Dense(kernel.shape[1], trainable=False, **options)
    output = layer(x)
    layer.set_weights([kernel, np.broadcast_to(bias, kernel.shape[1:])])
    return output
