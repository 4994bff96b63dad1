"""Four musical properties of a clip, to tell in plain terms how two sets of music differ."""

import numpy as np

from mer_tf.audio import Clip, windows
from mer_tf.conventions import FloatArray
from mer_tf.descriptors import onsets, tonality

PROPERTIES = {
    "loudness": "dB of full scale",
    "brightness": "Hz, spectral centroid",
    "tempo": "beats a minute",
    "mode": "major less minor key fit",
}


def measure_clip(clip: Clip, length: int) -> FloatArray:
    """The properties, (4,), of a song's first sounding window of `length` samples."""
    return measure(windows.opening(clip, length))


def measure(samples: FloatArray) -> FloatArray:
    """(samples,) to the four values of `PROPERTIES`, in their units."""
    spectrogram = tonality.magnitudes(samples)
    major, minor = tonality.key_fits(tonality.chromagram(spectrogram).sum(axis=0))
    loudness = 10 * np.log10(np.mean(np.square(samples)))
    brightness = np.average(tonality.frequencies(), weights=spectrogram.sum(axis=0) + 1e-12)
    tempo = onsets.tempo(onsets.onset_strength(onsets.magnitudes(samples, size=512)))
    return np.array([loudness, brightness, tempo, major - minor])
