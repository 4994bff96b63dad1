"""The pitch feature: deep salience (Bittner et al. 2017), and a small network distilled from it."""

from pathlib import Path
from typing import Self

import numpy as np

from mer_tf.audio import Clip, content_key
from mer_tf.backend import Tensor, keras, serializable, tf
from mer_tf.conventions import FloatArray
from mer_tf.errors import ModelError
from mer_tf.features import hcqt
from mer_tf.features.base import FrontEnd
from mer_tf.inference import model_folder
from mer_tf.system import weights

layers = keras.layers

URL = "https://raw.githubusercontent.com/rabitt/ismir2017-deepsalience/master/predict/weights/pitch.h5"
SHA256 = "7f1ef1dc450de951079b98952addb94d30945563b313232d2900f83a3ea4ce81"
FAST_WEIGHTS = model_folder.BUNDLED / "fast_salience.npz"

_CONTEXT = 7
"""Frames to either side that an output depends on."""
_FOLD = 8
"""Bins that the tall convolution computes at each step."""
_TALL_LAYER = slice(28, 30)
"""Its kernel and bias: after five batch norms of four arrays, and four convolutions of two."""
_PER_SEMITONE = hcqt.BINS_PER_OCTAVE // 12


class _Salience(FrontEnd):
    """360 pitch bins from 32.7 Hz, 60 to an octave: how strongly each is heard as a note, 0 to 1."""

    bins = hcqt.BINS
    hop_length = hcqt.HOP_LENGTH
    chunk: int
    """The network sees this many frames at a time, plus context, which bounds its memory."""

    def __init__(self, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.transform = hcqt.HarmonicCQT()
        self.network = self.build_network()
        self.network.trainable = False
        self.built = True

    @staticmethod
    def build_network() -> keras.Model:
        raise NotImplementedError

    def call(self, audio: Tensor) -> Tensor:
        """(batch, samples) to (batch, frames, 360)."""
        transform = self.transform(audio)

        def append_chunk(start: Tensor, done: Tensor) -> tuple[Tensor, Tensor]:
            first = tf.maximum(start - _CONTEXT, 0)
            found = self.network(
                transform[:, first : start + self.chunk + _CONTEXT], training=False
            )
            return start + self.chunk, tf.concat(
                [done, found[:, start - first :][:, : self.chunk]], 1
            )

        return tf.while_loop(
            lambda start, _: start < tf.shape(transform)[1],
            append_chunk,
            (0, tf.zeros([tf.shape(audio)[0], 0, self.bins])),
            shape_invariants=(tf.TensorShape([]), tf.TensorShape([None, None, self.bins])),
            parallel_iterations=1,
        )[1]


@serializable
class Salience(_Salience):
    """Bittner's network. It starts with random weights; `published` fills it."""

    chunk = 220

    @staticmethod
    def build_network() -> keras.Model:
        x = transform = keras.Input((None, hcqt.BINS, len(hcqt.HARMONICS)))
        for filters, size in ((128, 5), (64, 5), (64, 3), (64, 3)):
            x = layers.Conv2D(filters, size, padding="same", activation="relu")(
                layers.BatchNormalization()(x)
            )
        # Eight filters alone use a processor poorly, so each step computes eight bins of each.
        x = layers.ZeroPadding2D((1, (34, 35)))(layers.BatchNormalization()(x))
        x = layers.Conv2D(8 * _FOLD, (3, 69 + _FOLD), (1, _FOLD), activation="relu")(x)
        x = layers.BatchNormalization()(layers.Reshape((-1, hcqt.BINS, 8))(x))
        return keras.Model(transform, layers.Conv2D(1, 1, activation="sigmoid")(x)[..., 0])

    @classmethod
    def published(cls) -> Self:
        import h5py

        path, layer = find_weights(), cls()
        try:
            with h5py.File(path) as file:
                groups = [file[name] for name in file.attrs["layer_names"]]
                arrays = [
                    group[name][()] for group in groups for name in group.attrs["weight_names"]
                ]
            # The file has frequency first, and this network time.
            arrays = [w.transpose(1, 0, 2, 3) if w.ndim == 4 else w for w in arrays]
            arrays[_TALL_LAYER] = _folded(*arrays[_TALL_LAYER])
            layer.network.set_weights(arrays)
        except (OSError, KeyError, ValueError, TypeError) as error:
            raise ModelError(
                f"{path}: is not deep salience's pitch.h5; fetch it from {URL}"
            ) from error
        layer.revision = f"{layer.revision}-{content_key(Clip(path))}"
        return layer


@serializable
class FastSalience(_Salience):
    """A small network that imitates `Salience`. It works on semitones, with their bins as channels."""

    chunk = 1300

    @staticmethod
    def build_network() -> keras.Model:
        transform = keras.Input((None, hcqt.BINS, len(hcqt.HARMONICS)))
        semitones = layers.Reshape(
            (-1, hcqt.BINS // _PER_SEMITONE, _PER_SEMITONE * len(hcqt.HARMONICS))
        )
        x = layers.Conv2D(48, 3, padding="same", activation="relu")(
            layers.Rescaling(4, -2)(semitones(transform))
        )
        x = x + layers.Conv2D(48, (3, 1), padding="same", dilation_rate=(2, 1), activation="relu")(
            x
        )
        around = layers.Conv2D(8, 1)(x)
        x = layers.Concatenate()(
            [x, layers.Conv2D(24, (1, 15), padding="same", activation="relu")(around)]
        )
        x = layers.Conv2D(_PER_SEMITONE, 1, bias_initializer=keras.initializers.Constant(-3))(
            layers.Conv2D(48, 1, activation="relu")(x)
        )
        return keras.Model(transform, keras.ops.sigmoid(layers.Reshape((-1, hcqt.BINS))(x)))

    @classmethod
    def bundled(cls) -> Self:
        layer = cls()
        with np.load(FAST_WEIGHTS) as stored:
            layer.network.set_weights(list(stored.values()))
        layer.revision = f"{layer.revision}-{content_key(Clip(FAST_WEIGHTS))}"
        return layer


def find_weights() -> Path:
    """`pitch.h5` in `MER_TF_WEIGHTS`, else the published file, downloaded once and checked."""
    return weights.find(
        ["pitch.h5", "deep-salience/pitch.h5"], lambda: weights.download(URL, SHA256)
    )


def _folded(kernel: FloatArray, bias: FloatArray) -> list[FloatArray]:
    """A (time, bins, inputs, filters) kernel and its bias, remade to compute `_FOLD` bins at once."""
    shifted = [np.pad(kernel, [(0, 0), (n, _FOLD - 1 - n), (0, 0), (0, 0)]) for n in range(_FOLD)]
    return [np.concatenate(shifted, axis=-1), np.tile(bias, _FOLD)]
