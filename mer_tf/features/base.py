"""What every front end is: a Keras layer from (batch, samples) to (batch, frames, bins)."""

from mer_tf.backend import Tensor, keras, serializable, tf

EPSILON = 1e-6
"""Keeps square roots and divisions finite, with their gradients."""


class FrontEnd(keras.layers.Layer):
    """A feature. The same layer fills the cache and sits in the exports."""

    bins: int
    hop_length: float
    """Samples at 22,050 Hz from one frame to the next."""
    revision: int | str = 1
    """Part of the cache's key: raise it when the layer's output changes."""

    def compute_output_shape(self, shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return (shape[0], None if shape[1] is None else self.frames(shape[1]), self.bins)

    def frames(self, samples: int) -> int:
        return 1 + int(samples / self.hop_length)


@serializable
class RepeatUpTo(keras.layers.Layer):
    """Repeat (batch, samples) audio that is shorter than `samples` up to that length."""

    def __init__(self, samples: int, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.samples = samples

    def call(self, audio: Tensor) -> Tensor:
        length = tf.maximum(tf.shape(audio)[1], 1)
        copies = (self.samples + length - 1) // length
        return tf.tile(audio, [1, copies])[:, : tf.maximum(length, self.samples)]

    def compute_output_shape(self, shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return (shape[0], None if shape[1] is None else max(shape[1], self.samples))
