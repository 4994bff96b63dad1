"""The head for the nine named emotions."""

from collections.abc import Callable, Sequence

import numpy as np

from mer_tf.backend import keras
from mer_tf.conventions import EMOTIONS, FloatArray
from mer_tf.datasets import Song, splits
from mer_tf.settings import Pretraining
from mer_tf.training.kernel_ridge import KernelPath
from mer_tf.training.loop import Session


def fit(
    embedding: FloatArray,
    pool: Callable[[FloatArray], FloatArray],
    songs: Sequence[Song],
    settings: Pretraining,
    session: Session,
) -> keras.Model:
    """From the songs' (windows, width), which `pool` averages by song, to shares of listeners, (batch, 9)."""
    shares = np.array([song.emotions for song in songs])
    path = KernelPath(
        embedding,
        shares,
        splits.groups(songs),
        width=settings.kernel_width,
        centres=settings.kernel_centres // 2,
        pool=pool,
    )
    inputs = keras.Input(embedding.shape[1:])
    return keras.Model(
        inputs, keras.ops.clip(path.apply(path.best(session.log, EMOTIONS), inputs), 0, 1)
    )
