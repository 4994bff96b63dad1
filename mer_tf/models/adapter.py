"""A small residual adapter on a representation, and a critic that judges representations."""

import numpy as np

from mer_tf.backend import Tensor, keras, serializable, tf
from mer_tf.conventions import FloatArray
from mer_tf.models.layers import linear
from mer_tf.models.thesis import clipped

layers = keras.layers


@serializable
class Residual(keras.layers.Layer):
    """x plus an offset and a small network of x. It starts as the identity.

    It works on `(x - centre) / spread`, so one learning rate suits any representation.
    """

    def __init__(self, hidden: int, spread: float, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.hidden, self.spread = hidden, spread

    def build(self, shape: tuple[int, ...]) -> None:
        self.centre = self.add_weight(shape[-1:], "zeros", trainable=False, name="centre")
        self.offset = self.add_weight(shape[-1:], "zeros", name="offset")
        self.down = self.add_weight((shape[-1], self.hidden), "lecun_normal", name="down")
        self.up = self.add_weight((self.hidden, shape[-1]), "zeros", name="up")

    def call(self, x: Tensor) -> Tensor:
        """(batch, width) to the same shape."""
        hidden = tf.tanh(tf.matmul((x - self.centre) / self.spread, self.down))
        return x + self.spread * (self.offset + tf.matmul(hidden, self.up) / self.hidden)


def build_adapter(target: FloatArray, *, hidden: int = 32) -> keras.Model:
    """An adapter for representations like those of `target`, (windows, ...)."""
    representation = keras.Input(target.shape[1:])
    residual = Residual(hidden, _spread(target))
    output = layers.Reshape(target.shape[1:])(residual(layers.Flatten()(representation)))
    residual.centre.assign(target.mean(axis=0).ravel())
    return keras.Model(representation, output, name="adapter")


def build_linear_adapter(
    shape: tuple[int, ...], kernel: FloatArray, bias: FloatArray
) -> keras.Model:
    """A fixed adapter from a (width, width) kernel and a (width,) bias on the flattened `shape`."""
    representation = keras.Input(shape)
    output = layers.Reshape(shape)(linear(layers.Flatten()(representation), kernel, bias))
    return keras.Model(representation, output, name="adapter")


def build_gated_adapter(
    shape: tuple[int, ...], kernel: FloatArray, bias: FloatArray, offsets: FloatArray
) -> keras.Model:
    """A fixed adapter that subtracts (groups, width) offsets, mixed by the softmax of a linear map."""
    representation = keras.Input(shape)
    flat = layers.Flatten()(representation)
    # Keras warns of a softmax over one value.
    shares = (
        linear(flat, kernel, bias, activation="softmax")
        if len(offsets) > 1
        else linear(flat, 0 * kernel, 1)
    )
    offset = linear(shares, offsets)
    return keras.Model(representation, layers.Reshape(shape)(flat - offset), name="adapter")


def build_dense_critic(source: FloatArray, *, clip: float | None, hidden: int = 64) -> keras.Model:
    """A critic of representations like the rows of `source`.

    Fixed factors undo the smallness of clipped weights, so that its slope is near 1 at any clip
    and the adversarial loss can be weighed against others.
    `source` has the shape (rows, ...).
    """
    representation = keras.Input(source.shape[1:], name="representation")
    width, limit = source[0].size, clip or 0.1
    x = layers.Flatten()(representation)
    x = layers.Normalization(
        mean=source.mean(axis=0).ravel().tolist(), variance=[_spread(source) ** 2] * width
    )(x)
    x = layers.Dense(hidden, **clipped(clip))(x)
    x = layers.ELU()(layers.Rescaling(1 / (limit * width))(x))
    score = layers.Rescaling(1 / (limit * hidden))(layers.Dense(1, **clipped(clip))(x))
    return keras.Model(representation, score, name="critic")


def chained(first: keras.Model | None, second: keras.Model) -> keras.Model:
    if first is None:
        return second
    first.name, second.name = "first", "second"
    inputs = keras.Input(first.input.shape[1:])
    return keras.Model(inputs, second(first(inputs)))


def _spread(rows: FloatArray) -> float:
    """The typical standard deviation of one value of (rows, ...)."""
    return float(np.sqrt(rows.var(axis=0).mean()) + 1e-9)
