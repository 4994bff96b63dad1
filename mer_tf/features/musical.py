"""Texture, rhythm and harmony for each row of `Spectra`, computed in the graph with no weights.

Each layer takes the rows and their `Sounding` weights, and gives (batch, rows, descriptors).
"""

import itertools
import math

import numpy as np
from scipy import linalg

from mer_tf.backend import Tensor, keras, serializable, tf
from mer_tf.conventions import FloatArray
from mer_tf.descriptors.tonality import KEY_PROFILES, TRIADS, roughness
from mer_tf.features.base import EPSILON
from mer_tf.features.mel_pitch import (
    MEL_BANDS,
    MEL_STEPS,
    PITCH_BINS,
    PITCH_BINS_PER_OCTAVE,
    PITCHES,
)

_MEL_COLUMNS = MEL_STEPS * MEL_BANDS


def mel_frames(rows: Tensor) -> Tensor:
    """(batch, 50 frames a second, bands)."""
    return tf.reshape(rows[..., :_MEL_COLUMNS], [tf.shape(rows)[0], -1, MEL_BANDS])


@serializable
class Sounding(keras.layers.Layer):
    """(batch, rows, 1): 1 where a row holds music, falling to 0 from 50 to 60 dB below the clip."""

    def call(self, rows: Tensor) -> Tensor:
        level = tf.reduce_max(rows[..., :_MEL_COLUMNS], axis=2, keepdims=True)
        return tf.clip_by_value((level + 60) / 10, 0.0, 1.0)


@serializable
class Texture(keras.layers.Layer):
    """Level and onset strength in 16 bands, spectral contrast in 5, and the loudest band's level."""

    def call(self, rows: Tensor, sounding: Tensor) -> Tensor:
        """(batch, rows, 580) to (batch, rows, 38), in tens of dB."""
        mel = mel_frames(rows)
        contrast = tf.abs(tf.matmul(mel, np.diff(np.eye(MEL_BANDS, dtype="f4"), append=0)[:, :-1]))
        parts = [
            tf.matmul(mel, _band_means(MEL_BANDS, 16)),
            tf.matmul(_onsets(mel), _band_means(MEL_BANDS, 16)),
            tf.matmul(contrast, _band_means(MEL_BANDS - 1, 5)),
            tf.reduce_max(mel, axis=2, keepdims=True),
        ]
        return tf.nn.avg_pool1d(tf.concat(parts, axis=2), MEL_STEPS, MEL_STEPS, "VALID") / 10


@serializable
class Rhythm(keras.layers.Layer):
    """How strongly onsets recur at 0.8 to 16 Hz, in low, middle and high bands, over 3 s."""

    def call(self, rows: Tensor, sounding: Tensor) -> Tensor:
        """(batch, rows, 580) to (batch, rows, 42)."""
        time = np.arange(-75, 76)[:, None] / 50
        rates = np.geomspace(0.8, 16, 48)
        taper = np.exp(-0.5 * (time / np.minimum(0.7, 5 / rates)) ** 2)
        waves = taper / taper.sum(axis=0) * np.exp(2j * np.pi * time * rates)
        waves -= waves.sum(axis=0) * taper / taper.sum(axis=0)
        kernel = np.hstack([waves.real, waves.imag]).astype("f4")[:, None, :]
        edges = np.searchsorted([6, 40], np.arange(MEL_BANDS), side="right")
        bands = np.eye(3, dtype="f4")[edges] / np.bincount(edges).astype("f4")
        onsets = tf.matmul(_onsets(mel_frames(rows)), bands)
        parts = []
        for band in range(3):
            squares = tf.square(
                tf.nn.conv1d(onsets[..., band : band + 1], kernel, MEL_STEPS, "SAME")
            )
            strength = tf.sqrt(squares[..., :48] + squares[..., 48:] + EPSILON)
            mean = tf.reduce_mean(strength, axis=2, keepdims=True) + 0.01
            parts.append(tf.matmul(strength, _band_means(48, 12)) / mean)
            parts += [tf.reduce_max(strength, axis=2, keepdims=True) / mean, tf.math.log(mean)]
        return tf.concat(parts, axis=2)


@serializable
class Harmony(keras.layers.Layer):
    """Mode, key clarity and consonance over 0.1, 0.5, 2 and 8 s, in any key and any tuning.

    The chromagram has three bins to a semitone. For each span: its best match to major and minor
    keys and to four triads, major less minor for both, its entropy, and the magnitudes of its
    Fourier transform, which measure interval content. Then tonalness, pitch height, roughness
    and how fast the harmony changes.
    """

    def call(self, rows: Tensor, sounding: Tensor) -> Tensor:
        """(batch, rows, 580) and (batch, rows, 1) to (batch, rows, 70)."""
        bins = PITCH_BINS_PER_OCTAVE
        # The square root of the amplitude, less its local mean, leaves the peaks of quiet notes too.
        level = tf.exp(rows[..., _MEL_COLUMNS:] * (math.log(10) / 40))
        nearby = linalg.toeplitz(np.arange(PITCH_BINS) <= bins // 4).astype("f4")
        peaks = tf.nn.relu(
            tf.matmul(level, np.eye(PITCH_BINS, dtype="f4") - nearby / nearby.sum(0))
        )
        total = tf.reduce_sum(peaks, axis=2, keepdims=True) + 1e-3
        shares = peaks / total
        folding = np.tile(np.eye(bins, dtype="f4"), (PITCH_BINS // bins, 1))
        chroma = tf.matmul(peaks / tf.sqrt(total), folding) * sounding

        parts, directions = [], []
        for span in (1, 5, 21, 81):
            smooth = tf.nn.avg_pool1d(chroma, span, 1, "SAME") if span > 1 else chroma
            smooth = (smooth + 1e-7) / tf.reduce_sum(smooth + 1e-7, axis=2, keepdims=True)
            centred = smooth - 1 / bins
            unit = centred * tf.math.rsqrt(tf.reduce_sum(centred**2, 2, keepdims=True) + EPSILON)
            fits = tf.reshape(tf.matmul(unit, _templates()), [tf.shape(rows)[0], -1, 6, bins])
            fits = tf.reduce_max(fits, axis=3)
            angles = 2 * np.pi * np.outer(np.arange(bins), [1, 2, 3, 4, 5, 6, 12]) / bins
            squares = (
                tf.matmul(smooth, np.hstack([np.cos(angles), np.sin(angles)]).astype("f4")) ** 2
            )
            parts += [
                fits,
                fits[..., 0:1] - fits[..., 1:2],
                fits[..., 2:3] - fits[..., 3:4],
                -tf.reduce_sum(smooth * tf.math.log(smooth), axis=2, keepdims=True),
                tf.sqrt(squares[..., :7] + squares[..., 7:] + EPSILON),
            ]
            directions.append(unit)
        rough = tf.matmul(shares, roughness(PITCHES[:, None], PITCHES).astype("f4")) * shares
        parts += [
            total / tf.reduce_sum(level, axis=2, keepdims=True),
            tf.matmul(shares, np.linspace(0, 1, PITCH_BINS, dtype="f4")[:, None]),
            tf.reduce_sum(rough, axis=2, keepdims=True),
        ]
        parts += [
            tf.reduce_sum(first * second, axis=2, keepdims=True)
            for first, second in itertools.pairwise(directions)
        ]
        return tf.concat(parts, axis=2)


def _onsets(mel: Tensor) -> Tensor:
    """(batch, frames, bands): the rise in dB. The cap keeps the end of a silence from counting for much."""
    rise = tf.pad(mel[:, 1:] - mel[:, :-1], [[0, 0], [1, 0], [0, 0]])
    return tf.clip_by_value(rise, 0.0, 15.0)


def _band_means(bins: int, bands: int) -> FloatArray:
    """(bins, bands): the matrix that averages adjacent bins."""
    members = np.eye(bands, dtype="f4")[np.arange(bins) * bands // bins]
    return np.asarray(members / members.sum(axis=0))


def _templates() -> FloatArray:
    """(36, 6 x 36): every rotation of the two keys and the four triads, centred and of unit length."""
    columns = []
    for profile in (*KEY_PROFILES, *TRIADS):
        comb = np.kron(profile - profile.mean(), [1, 0, 0])
        template = comb + 0.5 * (np.roll(comb, 1) + np.roll(comb, -1))
        columns.append(linalg.circulant(template / np.linalg.norm(template)))
    return np.hstack(columns).astype("f4")
