"""Group D of Xu et al. (2015): three descriptors after Kumar et al. (2014), and twenty musical ones.

The paper takes the twenty from MIRtoolbox. These follow their usual definitions, not that code.
"""

import zlib

import numpy as np
from scipy import ndimage, signal, special

from mer_tf.conventions import SAMPLE_RATE, FloatArray
from mer_tf.descriptors import spectral
from mer_tf.descriptors.tonality import key_fits

RATE = 100
_SLOW_RATE = 10
_SIZE = 550


def group_d(samples: FloatArray) -> dict[str, FloatArray]:
    """23 descriptors, 100 values a second. Those that need long frames are interpolated."""
    waves = spectral.frames(samples, _SIZE, RATE)
    spectra = spectral.magnitudes(samples, _SIZE, RATE) + np.float32(1e-9)
    hertz, power = spectral.hertz(_SIZE), spectra**2
    shares = spectra / spectra.sum(axis=1, keepdims=True)
    centroid = shares @ hertz
    deviations = hertz - centroid[:, None]
    squares = shares * deviations * deviations
    spread = np.sqrt(squares.sum(axis=1)) + 1e-6
    below = np.cumsum(shares, axis=1)
    onsets = spectral.onset_strength(spectra)
    events = np.zeros(len(onsets))
    events[signal.find_peaks(onsets, prominence=0.5 * onsets.std() + 1e-9)[0]] = RATE
    octaves = np.add.reduceat(power, [0, 4, 8, 16, 32, 64, 128], axis=1)
    found = {
        "centre_of_mass": power @ hertz / power.sum(axis=1),
        "median_band_energy": np.log10(np.median(octaves, axis=1)),
        "rms": np.sqrt(np.square(waves).mean(axis=1)),
        "event_density": ndimage.uniform_filter1d(events, RATE),
        "centroid": centroid,
        "flatness": np.exp(np.log(spectra).mean(axis=1)) / spectra.mean(axis=1),
        "irregularity": np.square(np.diff(spectra, axis=1)).sum(axis=1) / power.sum(axis=1),
        "skewness": (squares * deviations).sum(axis=1) / spread**3,
        "kurtosis": (squares * deviations * deviations).sum(axis=1) / spread**4,
        "rolloff_85": hertz[(below >= 0.85).argmax(axis=1)],
        "rolloff_95": hertz[(below >= 0.95).argmax(axis=1)],
        "spread": spread,
        "brightness": shares[:, hertz > 1500].sum(axis=1),
        "entropy": special.entr(shares).sum(axis=1) / np.log(len(hertz)),
        "flux": np.linalg.norm(np.diff(spectra, axis=0, prepend=spectra[:1]), axis=1),
        "zero_crossing_rate": np.diff(np.signbit(waves), axis=1).mean(axis=1) * SAMPLE_RATE,
    }
    times = np.arange(len(spectra)) * _SLOW_RATE / RATE
    slow = _slow_descriptors(samples, onsets)
    return found | {name: np.interp(times, np.arange(len(x)), x) for name, x in slow.items()}


def _slow_descriptors(samples: FloatArray, onsets: FloatArray) -> dict[str, FloatArray]:
    spectra = spectral.magnitudes(samples, spectral.TONAL_SIZE, _SLOW_RATE)
    chroma = spectral.chromagram(spectra) + 1e-9
    chroma /= chroma.sum(axis=1, keepdims=True)
    major, minor = key_fits(ndimage.uniform_filter1d(chroma, _SLOW_RATE, axis=0)).T
    # Harte, Sandler and Gasser's tonal centroid: the circles of fifths, minor and major thirds.
    circles = np.exp(1j * np.pi * np.outer(np.arange(12), [7 / 6, 3 / 2, 2 / 3])) * [1, 1, 0.5]
    pcm = np.diff(np.clip(samples, -1, 1) * 127, prepend=0).round().astype(np.int16).astype(np.int8)
    blocks = spectral.frames(pcm, SAMPLE_RATE // _SLOW_RATE - 1, _SLOW_RATE)
    centres = np.arange(len(spectra)) * RATE // _SLOW_RATE
    return {
        "compressibility": np.array([len(zlib.compress(x.tobytes(), 1)) / len(x) for x in blocks]),
        "tempo": np.array(
            [spectral.tempo(onsets[max(0, c - 2 * RATE) : c + 2 * RATE], RATE) for c in centres]
        ),
        "roughness": spectral.dissonance(spectra),
        "harmonic_change": np.linalg.norm(np.gradient(chroma @ circles, axis=0), axis=1),
        "mode": major - minor,
        "key_clarity": np.maximum(major, minor),
        "chroma_centroid": chroma @ np.arange(12),
    }
