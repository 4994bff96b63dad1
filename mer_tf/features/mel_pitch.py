"""The bundled encoder's front end: a mel and a pitch spectrogram, free of the recording's gain."""

import numpy as np
from librosa.filters import mel as mel_bank

from mer_tf.backend import Tensor, serializable, tf
from mer_tf.conventions import SAMPLE_RATE, FloatArray
from mer_tf.features.base import FrontEnd
from mer_tf.features.stft import FilterBank, decibels, resample

MEL_BANDS = 80
MEL_STEPS = 5
"""Mel frames in one row, so 50 a second."""
PITCH_BINS_PER_OCTAVE = 36
PITCH_BINS = 5 * PITCH_BINS_PER_OCTAVE
FLOOR_DB = -70.0
PITCHES = 82.407 * 2 ** (np.arange(PITCH_BINS) / PITCH_BINS_PER_OCTAVE)
_PITCH_RATE = SAMPLE_RATE // 3


@serializable
class Spectra(FrontEnd):
    """Ten rows a second: five frames of 80 mel bands up to 8 kHz, then 180 pitch bins from E2 to E7.

    Row k is centred on (k + 0.5) / 10 s. Values are dB against the clip's power-weighted mean
    power, which neither gain nor added silence moves.
    """

    bins = MEL_STEPS * MEL_BANDS + PITCH_BINS
    hop_length = 2205

    def __init__(self, **kwargs: object) -> None:
        super().__init__(**kwargs)
        mel = mel_bank(sr=SAMPLE_RATE, n_fft=882, n_mels=MEL_BANDS, fmin=20, fmax=8000, norm=None)
        self.mel = FilterBank(mel, n_fft=882, hop_length=441, rows=42)
        # Pitches end far below a third of the rate. Five times the window has 25 times the power in a
        # steady tone, and a third of its samples a ninth.
        self.pitch = FilterBank(_pitch_bank(1470) * 9 / 25, n_fft=1470, hop_length=735, rows=30)

    def frames(self, samples: int) -> int:
        return samples // 2205

    def call(self, audio: Tensor) -> Tensor:
        """(batch, samples) to (batch, rows, 580), in dB."""
        batch, rows = tf.shape(audio)[0], tf.shape(audio)[1] // 2205
        mel = self.mel(audio[:, 220:])[:, : rows * MEL_STEPS]
        # A row of zeros on either side keeps the resampler's ringing, which is part of a sudden start.
        slow = resample(tf.pad(audio[:, 1102:], [[0, 0], [2205, 2205]]), _PITCH_RATE, zeros=14)
        pitch = self.pitch(slow)[:, 1 : rows + 1]
        power = tf.reduce_sum(mel, axis=2, keepdims=True) + 1e-12
        shares = power / tf.reduce_sum(power, axis=1, keepdims=True)
        reference = tf.reduce_sum(shares * power, axis=1, keepdims=True)
        both = tf.concat([tf.reshape(mel, [batch, -1, MEL_STEPS * MEL_BANDS]), pitch], axis=2)
        return decibels(both / reference + 10 ** (FLOOR_DB / 10))


def _pitch_bank(n_fft: int) -> FloatArray:
    """(180, bins): triangles a third of a semitone apart, and never narrower than a bin."""
    centres = PITCHES[:, None]
    widths = np.maximum(centres * (2 ** (1 / PITCH_BINS_PER_OCTAVE) - 1), _PITCH_RATE / n_fft)
    distances = np.abs(np.fft.rfftfreq(n_fft, 1 / _PITCH_RATE) - centres)
    return np.asarray(np.maximum(0, 1 - distances / widths))
