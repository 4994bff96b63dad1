"""The bundled encoder: a small network distilled from teachers, beside musical descriptors."""

import numpy as np

from mer_tf.backend import Tensor, keras, serializable, tf
from mer_tf.conventions import FloatArray
from mer_tf.features.base import EPSILON
from mer_tf.features.mel_pitch import MEL_BANDS, MEL_STEPS, Spectra
from mer_tf.features.musical import Harmony, Rhythm, Sounding, Texture
from mer_tf.models.layers import linear

layers = keras.layers

BLOCKS = ("learnt", "texture", "rhythm", "harmony")
"""The parts of the representation, in order."""
ROWS_PER_STEP = 5
"""Rows of `Spectra` in half a second."""


def build_student(outputs: int, *, width: int = 192) -> keras.Model:
    """Rows of `Spectra` to what the teachers would hear around each: (batch, rows, outputs)."""
    rows = keras.Input((None, Spectra.bins), name="rows")
    sounding = Sounding()(rows)
    scaled = layers.Rescaling(1 / 20, 2)(rows)
    mel, pitch = scaled[..., : MEL_STEPS * MEL_BANDS], scaled[..., MEL_STEPS * MEL_BANDS :]

    # Filters that slide along frequency learn from every register at once, which a few hours of
    # music need. Those that span all bands then place what they found.
    x = layers.Reshape((-1, MEL_BANDS, 1))(mel)
    x = _activated(layers.Conv2D(40, (7, 8), (MEL_STEPS, 2), "same", use_bias=False)(x))
    x = _activated(layers.Conv2D(64, (3, 4), (1, 4), "same", use_bias=False)(x))
    tones = layers.Reshape((-1, pitch.shape[-1], 1))(pitch)
    tones = layers.Conv2D(32, (3, 36), (1, 6), use_bias=False)(layers.ZeroPadding2D((1, 0))(tones))
    parts = [
        layers.Reshape((-1, x.shape[2] * x.shape[3]))(x),
        _activated(keras.ops.max(tones, axis=2)),
        keras.ops.mean(layers.Reshape((-1, MEL_STEPS, MEL_BANDS))(mel), axis=2),
    ]
    x = _activated(layers.Dense(width, use_bias=False)(layers.Concatenate()(parts)))
    for dilation in (1, 3, 9):
        # Silence then looks like the padding beyond a window's ends.
        x = x * sounding
        convolution = layers.Conv1D(
            width, 3, padding="same", dilation_rate=dilation, use_bias=False
        )
        x = x + _activated(convolution(x))
    return keras.Model(rows, layers.Dense(outputs)(x), name="student")


def _activated(x: Tensor) -> Tensor:
    """Batch norm and ReLU, on any shape."""
    return layers.ReLU()(layers.BatchNormalization(momentum=0.95)(x))


@serializable
class Moments(keras.layers.Layer):
    """(values, weights) to the weight and the weighted first and second powers, side by side.

    Any average of these over time gives that stretch's statistics, through `Statistics`.
    """

    def call(self, values: Tensor, weights: Tensor) -> Tensor:
        weighted = weights * values
        return tf.concat([weights, weighted, weighted * values], axis=-1)


@serializable
class Statistics(keras.layers.Layer):
    """Averaged `Moments` to each value's mean and then each value's standard deviation."""

    def call(self, moments: Tensor) -> Tensor:
        """(..., 1 + 2 x values) to (..., 2 x values)."""
        powers = moments[..., 1:] / (moments[..., :1] + EPSILON)
        mean, square = tf.split(powers, 2, axis=-1)
        return tf.concat([mean, tf.sqrt(tf.nn.relu(square - mean**2) + 100 * EPSILON)], axis=-1)


def build_describer(student: keras.Model) -> tuple[keras.Model, dict[str, np.ndarray]]:
    """(batch, rows, 580) to (batch, statistics) over the window, and each block's columns among those."""
    rows = keras.Input((None, Spectra.bins), name="features")
    sounding = Sounding()(rows)
    parts = [student(rows), *(layer()(rows, sounding) for layer in (Texture, Rhythm, Harmony))]
    moments = Moments(name="moments")(layers.Concatenate()(parts), sounding)
    statistics = Statistics()(layers.GlobalAveragePooling1D()(moments))
    owners = np.tile(np.repeat(BLOCKS, [part.shape[-1] for part in parts]), 2)
    return keras.Model(rows, statistics), {name: np.flatnonzero(owners == name) for name in BLOCKS}


def build_encoder(describer: keras.Model, kernel: FloatArray, bias: FloatArray) -> keras.Model:
    """The describer, and a fixed projection of its statistics by a (statistics, width) kernel."""
    representation = linear(describer.output, kernel, bias, name="projection")
    return keras.Model(describer.input, representation, name="encoder")


def describer_of(encoder: keras.Model) -> keras.Model:
    """The encoder without its projection."""
    return keras.Model(encoder.input, encoder.get_layer("projection").input)


def with_frames(encoder: keras.Model) -> keras.Model:
    """The encoder with two more outputs: its `Moments` for each half second, and its statistics."""
    frames = layers.AveragePooling1D(ROWS_PER_STEP)(encoder.get_layer("moments").output)
    outputs = [encoder.output, frames, encoder.get_layer("projection").input]
    return keras.Model(encoder.input, outputs, name=encoder.name)
