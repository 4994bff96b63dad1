"""Pitch classes, keys, chords and roughness.

Model folders store values that come from these definitions, so the chromagram stays our own.
"""

import math

import librosa
import numpy as np
from scipy import linalg, ndimage

from mer_tf.conventions import SAMPLE_RATE, FloatArray

KEY_PROFILES = np.array(
    [
        [6.35, 2.23, 3.48, 2.33, 4.38, 4.09, 2.52, 5.19, 2.39, 3.66, 2.29, 2.88],
        [6.33, 2.68, 3.52, 5.38, 2.60, 3.53, 2.54, 4.75, 3.98, 2.69, 3.34, 3.17],
    ]
)
"""How well each pitch class fits a major and a minor key (Krumhansl and Kessler 1982)."""

TRIADS = np.eye(12)[[[0, 4, 7], [0, 3, 7], [0, 3, 6], [0, 4, 8]]].sum(axis=1)
"""Major, minor, diminished and augmented."""

RATE, SIZE = 10, 4096
"""Frames a second, and their length in samples: long enough to part semitones from 100 Hz up."""
_LOWEST_HZ, _HIGHEST_HZ = 100, 2500
_PEAK_WIDTH = 21
"""A peak is what stands above the mean of this many bins."""
_PEAKS = 24


def frequencies() -> FloatArray:
    """(bins,) of `magnitudes`, in Hz."""
    return np.asarray(librosa.fft_frequencies(sr=SAMPLE_RATE, n_fft=SIZE), np.float32)


def magnitudes(samples: FloatArray) -> FloatArray:
    """(samples,) to (frames, bins), with a frame centred on every tenth of a second before the end."""
    hop = SAMPLE_RATE // RATE
    found = librosa.stft(samples, n_fft=SIZE, hop_length=hop, window=np.hanning(SIZE).astype("f4"))
    return np.asarray(np.abs(found[:, : math.ceil(len(samples) / hop)]).T)


def chromagram(spectrogram: FloatArray) -> FloatArray:
    """`magnitudes` to (frames, 12) from C up: the mean height of the peaks of each pitch class."""
    tonal = (frequencies() > _LOWEST_HZ) & (frequencies() < _HIGHEST_HZ)
    level = np.sqrt(spectrogram[:, tonal])
    classes = np.eye(12)[librosa.hz_to_midi(frequencies()[tonal]).round().astype(int) % 12]
    peaks = np.maximum(0, level - ndimage.uniform_filter1d(level, _PEAK_WIDTH))
    return np.asarray(peaks @ (classes / classes.sum(0)))


def dissonance(spectrogram: FloatArray) -> FloatArray:
    """`magnitudes` to (frames,): the roughness of all pairs of the strongest peaks, free of gain."""
    peaks = spectrogram * (spectrogram == ndimage.maximum_filter1d(spectrogram, 3))
    strongest = np.argpartition(peaks, -_PEAKS, axis=1)[:, -_PEAKS:]
    heights, hertz = np.take_along_axis(peaks, strongest, 1), frequencies()[strongest]
    pairs = roughness(hertz[:, :, None], hertz[:, None])
    return np.asarray(
        np.einsum("fi,fij,fj->f", heights, pairs, heights) / (np.square(heights).sum(1) + 1e-12)
    )


def key_fits(chroma: FloatArray) -> FloatArray:
    """(..., 12) to (..., 2): the correlation with the best major and the best minor key."""
    keys = np.stack([linalg.circulant(_unit(profile)) for profile in KEY_PROFILES])
    return np.asarray(np.einsum("...p,mpk->...mk", _unit(chroma), keys).max(axis=-1))


def roughness(first: FloatArray, second: FloatArray) -> FloatArray:
    """How rough two pure tones, in Hz and of any shape, sound together (Plomp and Levelt; Sethares 1993)."""
    distance = 0.24 * np.abs(first - second) / (0.021 * np.minimum(first, second) + 19)
    return np.asarray(np.exp(-3.5 * distance) - np.exp(-5.75 * distance))


def _unit(x: FloatArray) -> FloatArray:
    """(..., 12), centred and of unit length."""
    centred = x - x.mean(axis=-1, keepdims=True)
    return np.asarray(centred / (np.linalg.norm(centred, axis=-1, keepdims=True) + 1e-12))
