"""Four musical properties of a clip, to tell in plain terms how two sets of music differ."""

import numpy as np
from scipy import fft, ndimage

from mer_tf import windows
from mer_tf.audio import Clip
from mer_tf.conventions import SAMPLE_RATE, FloatArray
from mer_tf.descriptors.tonality import key_fits

PROPERTIES = {
    "loudness": "dB of full scale",
    "brightness": "Hz, spectral centroid",
    "tempo": "beats a minute",
    "mode": "major less minor key fit",
}
_ONSET_HOP = 256


def measure_clip(clip: Clip, length: int) -> FloatArray:
    """The properties of a song's first sounding window."""
    return measure(windows.spread(clip, length, 1)[0].samples)


def measure(samples: FloatArray) -> FloatArray:
    """The values of `PROPERTIES` for audio of shape (samples,)."""
    spectra = _magnitudes(samples, 4096, 2048)
    hertz = fft.rfftfreq(4096, 1 / SAMPLE_RATE)
    tonal = (hertz > 100) & (hertz < 2500)
    peaks = np.sqrt(spectra[:, tonal])
    peaks = np.maximum(0, peaks - ndimage.uniform_filter1d(peaks, 21)).sum(axis=0)
    pitch_classes = np.round(12 * np.log2(hertz[tonal] / 440)).astype(int) % 12
    major, minor = key_fits(np.bincount(pitch_classes, peaks) / np.bincount(pitch_classes))
    loudness = 10 * np.log10(np.mean(np.square(samples)))
    brightness = np.average(hertz, weights=spectra.sum(axis=0) + 1e-12)
    return np.array([loudness, brightness, _tempo(samples), major - minor])


def _tempo(samples: FloatArray) -> float:
    """The strongest period of the onsets, with a listener's leaning towards 120 beats a minute."""
    spectra = _magnitudes(samples, 2 * _ONSET_HOP, _ONSET_HOP)
    onsets = np.maximum(0, np.diff(np.log1p(100 * spectra / (spectra.max() + 1e-12)), axis=0)).sum(
        axis=1
    )
    onsets = ndimage.gaussian_filter1d(onsets - onsets.mean(), 1)
    similarity = np.correlate(onsets, onsets, "full")[len(onsets) :]
    tempi = 60 * SAMPLE_RATE / _ONSET_HOP / np.arange(1, len(onsets))
    leaning = np.exp(-0.5 * np.log2(tempi / 120) ** 2) * (tempi > 40) * (tempi < 240)
    return float(tempi[np.argmax(similarity * leaning)])


def _magnitudes(samples: FloatArray, size: int, hop: int) -> FloatArray:
    frames = np.lib.stride_tricks.sliding_window_view(samples, size)[::hop]
    return np.asarray(np.abs(fft.rfft(frames * np.hanning(size).astype(np.float32))))
