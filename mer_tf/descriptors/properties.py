"""Four musical properties of a clip, to tell in plain terms how two sets of music differ."""

import numpy as np

from mer_tf.audio import Clip, windows
from mer_tf.conventions import FloatArray
from mer_tf.descriptors import spectral
from mer_tf.descriptors.tonality import key_fits

PROPERTIES = {
    "loudness": "dB of full scale",
    "brightness": "Hz, spectral centroid",
    "tempo": "beats a minute",
    "mode": "major less minor key fit",
}


def measure_clip(clip: Clip, length: int) -> FloatArray:
    """The properties of a song's first sounding window."""
    return measure(windows.spread(clip, length, 1)[0].samples)


def measure(samples: FloatArray) -> FloatArray:
    """The values of `PROPERTIES` for audio of shape (samples,)."""
    spectra = spectral.magnitudes(samples, spectral.TONAL_SIZE, 10)
    major, minor = key_fits(spectral.chromagram(spectra).sum(axis=0))
    loudness = 10 * np.log10(np.mean(np.square(samples)))
    brightness = np.average(
        spectral.hertz(spectral.TONAL_SIZE), weights=spectra.sum(axis=0) + 1e-12
    )
    onsets = spectral.onset_strength(spectral.magnitudes(samples, 512, 100))
    return np.array([loudness, brightness, spectral.tempo(onsets, 100), major - minor])
