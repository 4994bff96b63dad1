"""Distilling the fast salience network from the published one. No rating is used."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mer_tf.audio import windows
from mer_tf.backend import Tensor, keras, tf
from mer_tf.cache.windows import Examples, Extractor
from mer_tf.conventions import SAMPLE_RATE
from mer_tf.datasets import Dataset, Song
from mer_tf.features import hcqt
from mer_tf.features.salience import FastSalience, Salience
from mer_tf.system import files
from mer_tf.training.loop import Session

_CROP, _BATCH, _CROPS_PER_ROUND = 16, 8, 3200
_WINDOW = 5 * SAMPLE_RATE


def distil(dataset: Dataset, songs: Sequence[Song], rounds: int, path: Path) -> None:
    taught = Extractor(Salience.published(), _WINDOW, SAMPLE_RATE, 1)(dataset, songs)
    network = _train(taught, rounds, Session("", 0).stage("salience"))
    with files.atomic(path) as draft, draft.open("wb") as file:
        np.savez(file, *network.get_weights())


def _train(taught: Examples, rounds: int, session: Session) -> keras.Model:
    """`taught` holds the published network's salience of each song's first window."""
    transform = tf.function(hcqt.HarmonicCQT(), input_signature=[tf.TensorSpec([1, None])])
    pieces = []
    for song, salience in zip(taught.songs, taught.features().as_numpy_iterator(), strict=True):
        inputs = transform(windows.spread(song.clip, _WINDOW, 1)[0].samples[None])[0].numpy()
        pieces.append(np.dstack([inputs, salience[: len(inputs)]]).astype(np.float16))
    ends = np.cumsum([len(piece) for piece in pieces])
    starts = np.concatenate(
        [np.arange(end - len(p), end - _CROP) for end, p in zip(ends, pieces, strict=True)]
    )
    frames = tf.constant(np.concatenate(pieces))

    network = FastSalience.build_network()
    steps = _CROPS_PER_ROUND // _BATCH
    rate = keras.optimizers.schedules.CosineDecay(4e-3, steps * rounds)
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
