"""The harmonic constant-Q transform of Bittner et al. (2017), as one bank of filters at nine rates."""

import librosa
import numpy as np
from scipy import signal

from mer_tf.backend import Tensor, keras, serializable, tf
from mer_tf.conventions import SAMPLE_RATE, FloatArray
from mer_tf.features.stft import decibels

HARMONICS = (0.5, 1, 2, 3, 4, 5)
BINS, BINS_PER_OCTAVE, LOWEST = 360, 60, 32.7
HOP_LENGTH = 512

_TAPS = 513
_HIGHEST_SHARE = 0.34
"""A filter runs at the lowest rate of which its frequency is at most this share."""


@serializable
class HarmonicCQT(keras.layers.Layer):
    """(batch, samples) to (batch, frames, 360, 6), from 0 at 80 dB below the clip's maximum to 1.

    Harmonics that lie octaves apart share their filters, so 1,260 serve for the 2,160 bins.
    """

    def __init__(self, **kwargs: object) -> None:
        super().__init__(**kwargs)
        grid = librosa.cqt_frequencies(BINS, fmin=LOWEST, bins_per_octave=BINS_PER_OCTAVE)
        wanted = np.outer(grid, HARMONICS).ravel()
        _, first, self.order = np.unique(
            np.log(wanted).round(8), return_index=True, return_inverse=True
        )
        hertz = wanted[first]
        halvings = np.maximum(0, np.floor(np.log2(_HIGHEST_SHARE * SAMPLE_RATE / hertz)))
        self.kernels = [_kernel(hertz[halvings == n], 2**n) for n in range(int(halvings.max()) + 1)]
        self.low_pass = signal.firwin(41, 0.5, window=("kaiser", 10)).astype("f4")[:, None, None]

    def call(self, audio: Tensor) -> Tensor:
        frames = 1 + tf.shape(audio)[1] // HOP_LENGTH
        x = tf.pad(audio, [[0, 0], [0, HOP_LENGTH]])
        powers = []
        for halvings, kernel in enumerate(self.kernels):
            if halvings:
                x = tf.nn.conv1d(
                    tf.pad(x, [[0, 0], [20, 20]])[..., None], self.low_pass, 2, "VALID"
                )[..., 0]
            padded = tf.pad(x, [[0, 0], [_TAPS // 2, _TAPS // 2]])[..., None]
            squares = tf.square(
                tf.nn.conv1d(padded, kernel, HOP_LENGTH >> halvings, "VALID")[:, :frames]
            )
            powers.append(tf.add(*tf.split(squares, 2, axis=2)))
        level = decibels(tf.maximum(tf.concat(powers[::-1], axis=2), 1e-10))
        level = tf.nn.relu((level - tf.reduce_max(level, axis=[1, 2], keepdims=True)) / 80 + 1)
        ordered = tf.gather(level, self.order.astype(np.int32), axis=2)
        return tf.reshape(ordered, [tf.shape(audio)[0], -1, BINS, len(HARMONICS)])


def _kernel(hertz: FloatArray, step: int) -> FloatArray:
    """(taps, 1, cosines then sines) for audio thinned by `step`, scaled as `librosa.cqt` scales."""
    ratio = 2 ** (2 / BINS_PER_OCTAVE)
    lengths = (ratio + 1) / (ratio - 1) * SAMPLE_RATE / hertz
    time = step * (np.arange(_TAPS)[:, None] - _TAPS // 2)
    window = np.cos(np.pi * time / lengths) ** 2 * (np.abs(time) < lengths / 2)
    waves = (
        window
        / window.sum(axis=0)
        * np.sqrt(lengths)
        * np.exp(2j * np.pi * time * hertz / SAMPLE_RATE)
    )
    return np.hstack([waves.real, waves.imag]).astype("f4")[:, None, :]
