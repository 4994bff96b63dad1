"""Checking an export against the Keras model that it came from."""

import numpy as np
from numpy.typing import ArrayLike

from mer_tf.audio import windows
from mer_tf.backend import keras
from mer_tf.conventions import AXES, FloatArray
from mer_tf.errors import ModelError

TOLERANCE = 1e-3


def keras_score(model: keras.Model, samples: FloatArray, window: int) -> FloatArray:
    """(samples,) to the song's emotion, (2,), by the Keras model: the reference for every export."""
    cuts = [cut for cut in windows.cut([samples], window) if not cut.is_silent]
    if not cuts:
        return np.full(len(AXES), np.nan)
    emotion = model(np.stack([cut.samples for cut in cuts]), training=False)["emotion"]
    return np.asarray(np.average(emotion, axis=0, weights=[cut.added for cut in cuts]))


def require_close(name: str, found: ArrayLike, expected: ArrayLike) -> None:
    """Refuse an export whose answers, of any shape, stray from Keras's."""
    if not np.allclose(found, expected, rtol=0, atol=TOLERANCE, equal_nan=True):
        error = np.max(np.abs(np.subtract(found, expected)))
        raise ModelError(
            f"{name}: differs from Keras by {error:.2g}, more than {TOLERANCE}; nothing was saved"
        )
