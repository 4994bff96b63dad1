"""Checking an export against the Keras model that it came from."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mer_tf.backend import keras
from mer_tf.conventions import AXES, EMOTIONS, FloatArray
from mer_tf.errors import ModelError
from mer_tf.export.tflite import window_outputs
from mer_tf.inference.model_folder import Card
from mer_tf.inference.pooling import SongMean

TOLERANCE = 1e-3


def keras_song(
    model: keras.Model, samples: FloatArray, card: Card, any_sound: bool = True
) -> SongMean:
    """The song of (samples,) by the Keras model itself: the reference for every export."""
    cuts, song = list(card.cut(card.heard([samples])[1])), SongMean(any_sound)
    outputs = window_outputs(model(np.stack([cut.samples for cut in cuts]), training=False))
    for index, cut in enumerate(cuts):
        song.add({name: x[index].numpy() for name, x in outputs.items()}, card.weight(cut))
    return song


def require_same_song(name: str, found: Mapping[str, Any], expected: SongMean) -> None:
    """Check an export's columns for one song against Keras."""
    mean = {} if expected.reason else expected.outputs()
    columns: dict[str, Any] = {axis: mean.get(axis, np.nan) for axis in AXES} | {
        "music": expected.music
    }
    columns |= dict(zip(EMOTIONS, mean.get("emotions", []), strict=False))
    for column, value in columns.items():
        require_close(name, found.get(column, np.nan), value)


def require_close(name: str, found: ArrayLike, expected: ArrayLike) -> None:
    """Refuse an export whose answers, of any shape, stray from Keras's."""
    if not np.allclose(found, expected, rtol=0, atol=TOLERANCE, equal_nan=True):
        error = np.max(np.abs(np.subtract(found, expected)))
        raise ModelError(
            f"{name}: differs from Keras by {error:.2g}, more than {TOLERANCE}; nothing was saved"
        )
