"""Spectra, pitch classes, roughness and tempo in NumPy, for descriptors that no export needs."""

import numpy as np
from scipy import fft, ndimage

from mer_tf.conventions import SAMPLE_RATE, FloatArray
from mer_tf.descriptors.tonality import roughness

TONAL_SIZE = 4096
"""The frame length that `chromagram` and `dissonance` expect."""
_PEAKS = 24


def frames(samples: np.ndarray, size: int, rate: float) -> np.ndarray:
    """(frames, size), centred every 1 / `rate` seconds from the start."""
    centres = np.arange(0, len(samples), SAMPLE_RATE / rate).astype(int)
    return np.lib.stride_tricks.sliding_window_view(np.pad(samples, size // 2), size)[centres]


def magnitudes(samples: FloatArray, size: int, rate: float) -> FloatArray:
    return np.asarray(np.abs(fft.rfft(frames(samples, size, rate) * np.hanning(size).astype("f4"))))


def hertz(size: int) -> FloatArray:
    return np.asarray(fft.rfftfreq(size, 1 / SAMPLE_RATE), np.float32)


def chromagram(spectra: FloatArray) -> FloatArray:
    """(frames, 12) from C up: the mean height of the spectral peaks of each pitch class."""
    frequencies = hertz(TONAL_SIZE)
    tonal = (frequencies > 100) & (frequencies < 2500)
    level = np.sqrt(spectra[:, tonal])
    classes = np.eye(12)[np.round(12 * np.log2(frequencies[tonal] / 440) + 9).astype(int) % 12]
    return np.asarray(
        np.maximum(0, level - ndimage.uniform_filter1d(level, 21)) @ (classes / classes.sum(0))
    )


def dissonance(spectra: FloatArray) -> FloatArray:
    """Each frame's roughness, summed over all pairs of its strongest peaks and free of its gain."""
    peaks = spectra * (spectra == ndimage.maximum_filter1d(spectra, 3))
    strongest = np.argpartition(peaks, -_PEAKS, axis=1)[:, -_PEAKS:]
    heights, frequencies = np.take_along_axis(peaks, strongest, 1), hertz(TONAL_SIZE)[strongest]
    pairs = roughness(frequencies[:, :, None], frequencies[:, None])
    return np.asarray(
        np.einsum("fi,fij,fj->f", heights, pairs, heights) / (np.square(heights).sum(1) + 1e-12)
    )


def onset_strength(spectra: FloatArray) -> FloatArray:
    level = np.log1p(100 * spectra / (spectra.max() + 1e-12))
    return np.asarray(
        ndimage.gaussian_filter1d(
            np.maximum(0, np.diff(level, axis=0, prepend=level[:1])).mean(1), 1
        )
    )


def tempo(onsets: FloatArray, rate: float) -> float:
    """The onsets' strongest period in beats a minute, with a listener's leaning towards 120."""
    centred = onsets - onsets.mean()
    similarity = np.correlate(centred, centred, "full")[len(onsets) :]
    tempi = 60 * rate / np.arange(1, len(onsets))
    leaning = np.exp(-0.5 * np.log2(tempi / 120) ** 2)
    return float(
        tempi[np.argmax(np.where((tempi > 40) & (tempi < 240), similarity * leaning, -np.inf))]
    )
