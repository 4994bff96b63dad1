"""The rhythm feature: a novelty curve and its autocorrelation tempogram (Grosche, Müller, Kurth 2010)."""

import math

import numpy as np

from mer_tf.backend import Tensor, keras, serializable, tf
from mer_tf.conventions import SAMPLE_RATE, FloatArray
from mer_tf.features.base import FrontEnd
from mer_tf.features.stft import FilterBank

NOVELTY_RATE = 200
TEMPI = np.arange(30, 601)
"""Beats a minute of each tempogram bin."""

_FRAME_RATE = SAMPLE_RATE / 512
_BAND_EDGES = (500, 1250, 3125, 7812.5)
_STEP, _WINDOW, _LONGEST_LAG = 41, 6 * NOVELTY_RATE, 2 * NOVELTY_RATE


@serializable
class Novelty(keras.layers.Layer):
    """(batch, samples) to (batch, 200 values a second), with peaks where notes begin."""

    def __init__(self, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.stft = FilterBank(np.eye(513), n_fft=1024, hop_length=512, rows=16, magnitude=True)
        bands = np.searchsorted(_BAND_EDGES, np.fft.rfftfreq(1024, 1 / SAMPLE_RATE))
        self.bands = np.eye(len(_BAND_EDGES) + 1, dtype="f4")[bands]

    def call(self, audio: Tensor) -> Tensor:
        magnitude = self.stft(audio)
        magnitude /= tf.reduce_max(magnitude, axis=[1, 2], keepdims=True) + 1e-12
        compressed = tf.math.log(1 + 1000 * tf.maximum(magnitude, 10 ** (-74 / 20))) / math.log(
            1001
        )
        taper = _hann(0.3 * _FRAME_RATE)
        rises = tf.nn.relu(
            _along_time(compressed, taper * np.sign(np.arange(len(taper)) - len(taper) // 2))
        )
        level = _along_time(tf.matmul(compressed, self.bands), _hann(5 * _FRAME_RATE))
        curve = tf.reduce_mean(tf.matmul(rises, self.bands) / (level + 1e-9), axis=2)

        count = tf.shape(audio)[1] * 4 // 441
        position = tf.cast(tf.range(count), tf.float32) * (_FRAME_RATE / NOVELTY_RATE)
        left = tf.cast(position, tf.int32)
        right = tf.minimum(left + 1, tf.shape(curve)[1] - 1)
        share = position - tf.cast(left, tf.float32)
        curve = (1 - share) * tf.gather(curve, left, axis=1) + share * tf.gather(
            curve, right, axis=1
        )
        return tf.nn.relu(curve - _along_time(curve[..., None], _hann(1.5 * NOVELTY_RATE))[..., 0])


@serializable
class Tempogram(FrontEnd):
    """How strongly the novelty repeats at 30 to 600 beats a minute, in 6 s, every 0.205 s.

    The autocorrelation is unbiased, and each frame has unit length.
    """

    bins = len(TEMPI)
    hop_length = _STEP * SAMPLE_RATE / NOVELTY_RATE

    def __init__(self, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.novelty = Novelty()
        # An autocorrelation is a cosine transform of the power spectrum, so it is a filter bank.
        # The padding keeps lags from wrapping round, and lags between samples are interpolated.
        size = _WINDOW + _LONGEST_LAG
        self.lags = 60 * NOVELTY_RATE / TEMPI
        below, share = np.divmod(self.lags[:, None], 1)
        angles = 2 * np.pi * np.arange(size // 2 + 1) / size
        bank = (1 - share) * np.cos(below * angles) + share * np.cos((below + 1) * angles)
        bank[:, 1:-1] *= 2
        window = np.pad(np.ones(_WINDOW), _LONGEST_LAG // 2)
        self.correlation = FilterBank(
            bank / size, n_fft=size, hop_length=_STEP, rows=40, window=window
        )

    def call(self, audio: Tensor) -> Tensor:
        """(batch, samples) to (batch, frames, 571)."""
        novelty = self.novelty(audio)
        sums = self.correlation(novelty)
        centres = tf.range(tf.shape(sums)[1]) * _STEP
        ends = tf.minimum(centres + _WINDOW // 2, tf.shape(novelty)[1])
        inside = tf.cast(ends - tf.maximum(centres - _WINDOW // 2, 0), tf.float32)
        means = sums / tf.maximum(inside[:, None] - self.lags.astype("f4"), float(_STEP))
        return means * tf.math.rsqrt(tf.reduce_sum(means**2, axis=2, keepdims=True) + 1e-20)


def _hann(length: float) -> FloatArray:
    """(taps,): an odd number of weights, about `length`, that sum to 1."""
    window = np.hanning(2 * round(length / 2) + 3)[1:-1]
    return np.asarray(window / window.sum())


def _along_time(x: Tensor, weights: FloatArray) -> Tensor:
    """Correlate each channel of (batch, time, channels) with `weights`, repeating the end frames."""
    reach = len(weights) // 2
    padded = tf.gather(
        x, tf.clip_by_value(tf.range(-reach, tf.shape(x)[1] + reach), 0, tf.shape(x)[1] - 1), axis=1
    )
    kernel = np.tile(weights.astype("f4")[None, :, None, None], (1, 1, x.shape[-1], 1))
    return tf.nn.depthwise_conv2d(padded[:, None], kernel, [1, 1, 1, 1], "VALID")[:, 0]
