"""Where notes begin, and the tempo at which they recur."""

import librosa
import numpy as np
from scipy import ndimage

from mer_tf.conventions import SAMPLE_RATE, FloatArray

RATE = 100
"""Frames a second."""
_SLOWEST, _FASTEST = 40, 240
_COMPRESSION = 100
"""Magnitudes count on a log scale down to this fraction of the loudest."""


def frames(samples: FloatArray, size: int) -> FloatArray:
    """(samples,) to (frames, size), centred every 10 ms. That is 220.5 samples, which no hop gives."""
    centres = np.arange(0, len(samples), SAMPLE_RATE / RATE).astype(int)
    return librosa.util.frame(np.pad(samples, size // 2), frame_length=size, hop_length=1, axis=0)[
        centres
    ]


def magnitudes(samples: FloatArray, size: int) -> FloatArray:
    """(samples,) to (frames, size / 2 + 1): the spectrum of each of `frames`."""
    end_to_end = frames(samples, size).ravel()
    found = librosa.stft(
        end_to_end, n_fft=size, hop_length=size, window=np.hanning(size).astype("f4"), center=False
    )
    return np.asarray(np.abs(found).T)


def onset_strength(spectrogram: FloatArray) -> FloatArray:
    """(frames, bins) magnitudes to (frames,): the mean rise of their level, free of their gain."""
    level = np.log1p(_COMPRESSION * spectrogram / (spectrogram.max() + 1e-12))
    rises = librosa.onset.onset_strength(S=level.T, center=False)
    return np.asarray(ndimage.gaussian_filter1d(rises, sigma=1))


def tempo(onsets: FloatArray) -> float:
    """The strongest period of (frames,) onsets in beats a minute, with a listener's leaning towards 120."""
    similarity = librosa.autocorrelate(onsets - onsets.mean(), max_size=60 * RATE // _SLOWEST)
    # librosa takes the logarithm of 1 + 1e6 times this, and 0 is its silence.
    tempogram = np.maximum(0, similarity / (similarity[0] + 1e-30))[:, None]
    return float(librosa.feature.tempo(tg=tempogram, sr=RATE, hop_length=1, max_tempo=_FASTEST)[0])
