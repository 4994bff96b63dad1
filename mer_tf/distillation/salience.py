"""Distilling the fast salience network from the published one. No rating is used."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mer_tf.audio import windows
from mer_tf.backend import Tensor, keras, tf
from mer_tf.cache.windows import Examples, Extractor
from mer_tf.conventions import SAMPLE_RATE
from mer_tf.datasets import Song
from mer_tf.features import hcqt
from mer_tf.features.salience import FastSalience, Salience
from mer_tf.training.loop import Session

_CROP = 16
"""Frames in one training example."""
_BATCH, _CROPS_PER_ROUND = 8, 3200
_LEARNING_RATE = 4e-3
_WINDOW = 5 * SAMPLE_RATE


def label_songs(songs: Sequence[Song]) -> Examples:
    """The published network's salience of each song's first window."""
    return Extractor(Salience.published(), _WINDOW, SAMPLE_RATE, 1)(songs)


def distil(taught: Examples, rounds: int, path: Path) -> None:
    """Train the small network on what `label_songs` gave, and write its weights."""
    network = _train(taught, rounds, Session("", 0).stage("salience"))
    with path.open("wb") as file:
        np.savez(file, *network.get_weights())


def _train(taught: Examples, rounds: int, session: Session) -> keras.Model:
    transform = tf.function(hcqt.HarmonicCQT(), input_signature=[tf.TensorSpec([1, None])])
    clips = []
    for song, salience in zip(taught.songs, taught.features().as_numpy_iterator(), strict=True):
        inputs = transform(windows.opening(song.clip, _WINDOW)[None])[0].numpy()
        clips.append(np.dstack([inputs, salience[: len(inputs)]]).astype(np.float16))
    ends = np.cumsum([len(clip) for clip in clips])
    starts = np.concatenate(
        [np.arange(end - len(p), end - _CROP) for end, p in zip(ends, clips, strict=True)]
    )
    frames = tf.constant(np.concatenate(clips))

    network = FastSalience.build_network()
    steps = _CROPS_PER_ROUND // _BATCH
    rate = keras.optimizers.schedules.CosineDecay(_LEARNING_RATE, steps * rounds)
    network.compile(keras.optimizers.Adam(rate), loss="binary_crossentropy", jit_compile=False)
    network.optimizer.build(network.trainable_variables)

    def crops(first: Tensor) -> tuple[Tensor, Tensor]:
        both = tf.cast(
            tf.gather(frames, first[:, None] + tf.range(_CROP, dtype=first.dtype)), tf.float32
        )
        return both[..., :-1], both[..., -1]

    def batches(rng: np.random.Generator) -> tf.data.Dataset:
        return (
            tf.data.Dataset.from_tensor_slices(rng.choice(starts, (steps, _BATCH)))
            .map(crops)
            .prefetch(2)
        )

    session.fit(network, batches, lambda state: None, rounds=rounds)
    return network
