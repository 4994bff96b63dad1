"""The networks of Xu et al. (2015): BLSTMs at several scales, and what their fusion reads."""

import warnings
from collections.abc import Callable

import numpy as np
from scipy import signal

from mer_tf.backend import Tensor, keras, tf

layers = keras.layers

# Keras's recurrent layers use a mask but do not pass it on, and say so. Each is given its own here.
warnings.filterwarnings(
    "ignore", "Layer .* \\(of type (LSTM|Bidirectional)\\) was passed an input with a mask"
)

PRETRAINED_LAYERS = 2
_SMOOTHING = 50


def build_blstm(width: int, outputs: int, *, depth: int, units: int, noise: float) -> keras.Model:
    """[(steps, width) features, (steps,) mask] to (steps, outputs). Masked steps are skipped."""
    features, mask = keras.Input((None, width)), keras.Input((None,), dtype="bool")
    x = layers.GaussianNoise(noise)(features)
    for index in range(depth):
        x = layers.Bidirectional(layers.LSTM(units, return_sequences=True), name=f"blstm_{index}")(
            x, mask=mask
        )
    return keras.Model([features, mask], layers.Dense(outputs)(x))


def in_windows(
    network: Callable[..., Tensor], features: Tensor, scale: Tensor, *, singly: bool = False
) -> Tensor:
    """A network's mean answer for each step of (steps, width), over half-overlapping windows.

    `singly` runs one window at a time, because TFLite converts a BLSTM only at a fixed shape.
    """
    steps, hop = tf.shape(features)[0], (scale + 1) // 2
    last = tf.maximum(steps - scale, 0)
    places = tf.minimum(tf.range(0, last + hop, hop), last)[:, None] + tf.range(scale)
    inside, places = places < steps, tf.minimum(places, steps - 1)
    if singly:

        def window(index: Tensor) -> Tensor:
            x = tf.reshape(tf.gather(features, places[index]), [1, scale, features.shape[1]])
            return network([x, tf.reshape(inside[index], [1, scale])], training=False)

        first = window(0)
        answers = tf.while_loop(
            lambda index, _: index < tf.shape(places)[0],
            lambda index, done: (index + 1, tf.concat([done, window(index)], 0)),
            (1, first),
            shape_invariants=(tf.TensorShape([]), tf.TensorShape([None, *first.shape[1:]])),
        )[1]
    else:
        answers = network([tf.gather(features, places), inside], training=False)
    weights = tf.reshape(tf.cast(inside, tf.float32), [-1, 1])
    weighted = tf.concat([weights, weights * tf.reshape(answers, [-1, answers.shape[-1]])], 1)
    sums = tf.math.unsorted_segment_sum(weighted, tf.reshape(places, [-1]), steps)
    return sums[:, 1:] / sums[:, :1]


def fusion_inputs(answers: Tensor) -> Tensor:
    """(steps, networks) to those, their deltas, and their triangular smoothing over 50 steps."""
    padded = tf.concat([answers[:1], answers, answers[-1:]], 0)
    counted = tf.transpose(tf.concat([tf.ones_like(answers[:, :1]), answers], 1))[..., None]
    triangle = signal.windows.triang(_SMOOTHING).astype(np.float32)[:, None, None]
    sums = tf.transpose(tf.nn.conv1d(counted, triangle, 1, "SAME")[..., 0])
    return tf.concat([answers, (padded[2:] - padded[:-2]) / 2, sums[:, 1:] / sums[:, :1]], 1)
