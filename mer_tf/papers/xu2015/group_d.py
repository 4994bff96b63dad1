"""Group D of Xu et al. (2015): three descriptors after Kumar et al. (2014), and twenty musical ones.

The paper takes the twenty from MIRtoolbox. These follow their usual definitions, not that code.
"""

import zlib
from typing import Any

import librosa
import numpy as np
from scipy import ndimage, signal, special

from mer_tf.conventions import SAMPLE_RATE, FloatArray
from mer_tf.descriptors import onsets, tonality
from mer_tf.descriptors.onsets import RATE

_SIZE = 550
"""25 ms."""
_OCTAVE_EDGES = [0, 4, 8, 16, 32, 64, 128]
"""In bins of 40 Hz."""
_BRIGHT_HZ = 1500
_TEMPO_REACH = 2 * RATE


def describe(samples: FloatArray) -> dict[str, FloatArray]:
    """(samples,) to 23 descriptors, each (100 frames a second,). Slower ones are interpolated."""
    waves = onsets.frames(samples, _SIZE)
    spectrogram = onsets.magnitudes(samples, _SIZE) + np.float32(1e-9)
    hertz = librosa.fft_frequencies(sr=SAMPLE_RATE, n_fft=_SIZE).astype(np.float32)
    given: dict[str, Any] = {"S": spectrogram.T, "freq": hertz}
    power = spectrogram**2
    shares = spectrogram / spectrogram.sum(axis=1, keepdims=True)
    centroid = librosa.feature.spectral_centroid(**given)[0]
    spread = librosa.feature.spectral_bandwidth(**given)[0] + 1e-6
    scores = (hertz - centroid[:, None]) / spread[:, None]
    strength = onsets.onset_strength(spectrogram)
    events = np.zeros(len(strength))
    events[signal.find_peaks(strength, prominence=0.5 * strength.std() + 1e-9)[0]] = RATE
    found = {
        "centre_of_mass": librosa.feature.spectral_centroid(S=power.T, freq=hertz)[0],
        "median_band_energy": np.log10(np.median(np.add.reduceat(power, _OCTAVE_EDGES, 1), axis=1)),
        "rms": np.sqrt(np.square(waves).mean(axis=1)),
        "event_density": ndimage.uniform_filter1d(events, RATE),
        "centroid": centroid,
        "flatness": librosa.feature.spectral_flatness(S=spectrogram.T, power=1)[0],
        "irregularity": np.square(np.diff(spectrogram, axis=1)).sum(axis=1) / power.sum(axis=1),
        "skewness": (shares * np.square(scores) * scores).sum(axis=1),
        "kurtosis": (shares * np.square(np.square(scores))).sum(axis=1),
        "rolloff_85": librosa.feature.spectral_rolloff(**given, roll_percent=0.85)[0],
        "rolloff_95": librosa.feature.spectral_rolloff(**given, roll_percent=0.95)[0],
        "spread": spread,
        "brightness": shares[:, hertz > _BRIGHT_HZ].sum(axis=1),
        "entropy": special.entr(shares).sum(axis=1) / np.log(len(hertz)),
        "flux": np.linalg.norm(np.diff(spectrogram, axis=0, prepend=spectrogram[:1]), axis=1),
        "zero_crossing_rate": np.diff(np.signbit(waves), axis=1).mean(axis=1) * SAMPLE_RATE,
    }
    times = np.arange(len(spectrogram)) * tonality.RATE / RATE
    slow = _slow_descriptors(samples, strength)
    return found | {name: np.interp(times, np.arange(len(x)), x) for name, x in slow.items()}


def _slow_descriptors(samples: FloatArray, strength: FloatArray) -> dict[str, FloatArray]:
    """Each (10 frames a second,), from (samples,) and their onset strength at 100 a second."""
    spectrogram, step = tonality.magnitudes(samples), RATE // tonality.RATE
    chroma = tonality.chromagram(spectrogram) + 1e-9
    chroma /= chroma.sum(axis=1, keepdims=True)
    major, minor = tonality.key_fits(ndimage.uniform_filter1d(chroma, tonality.RATE, axis=0)).T
    tonal_centroid = librosa.feature.tonnetz(chroma=chroma.T).T
    pcm = np.diff(np.clip(samples, -1, 1) * 127, prepend=0).round().astype(np.int16).astype(np.int8)
    hop = SAMPLE_RATE // tonality.RATE
    blocks = librosa.util.frame(np.pad(pcm, hop // 2), frame_length=hop - 1, hop_length=hop, axis=0)
    stretches = (
        strength[max(0, centre - _TEMPO_REACH) : centre + _TEMPO_REACH]
        for centre in step * np.arange(len(spectrogram))
    )
    return {
        "compressibility": np.array(
            [len(zlib.compress(x.tobytes(), 1)) / len(x) for x in blocks[: len(spectrogram)]]
        ),
        "tempo": np.array([onsets.tempo(stretch) for stretch in stretches]),
        "roughness": tonality.dissonance(spectrogram),
        "harmonic_change": np.linalg.norm(np.gradient(tonal_centroid, axis=0), axis=1),
        "mode": major - minor,
        "key_clarity": np.maximum(major, minor),
        "chroma_centroid": chroma @ np.arange(12),
    }
