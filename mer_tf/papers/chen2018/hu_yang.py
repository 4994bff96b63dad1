"""Clip statistics for Hu and Yang's baseline (2017): dissonance, log-chroma and a cyclic tempogram."""

from collections.abc import Sequence

import numpy as np

from mer_tf.audio import Clip, windows
from mer_tf.conventions import FloatArray, IntArray
from mer_tf.descriptors import tonality

WIDTHS = {"timbre": 2, "pitch": 24}
_TEMPO_CLASSES = 15


def timbre_and_pitch(samples: FloatArray) -> dict[str, FloatArray]:
    """(samples,) to (1, n) statistics of dissonance and of log-chroma."""
    spectrogram = tonality.magnitudes(samples)
    chroma = tonality.chromagram(spectrogram)
    log_chroma = np.log1p(100 * chroma / (chroma.max() + 1e-12))
    return {
        "timbre": _statistics(tonality.dissonance(spectrogram)[:, None]),
        "pitch": _statistics(log_chroma),
    }


def rhythm(tempogram: FloatArray, tempi: IntArray) -> FloatArray:
    """Fold (frames, tempi) into one octave, so that a tempo and its double are the same."""
    classes = np.eye(_TEMPO_CLASSES)[
        np.round(_TEMPO_CLASSES * np.log2(tempi / 60)).astype(int) % _TEMPO_CLASSES
    ]
    octaves = classes / tempi[:, None]
    return _statistics(tempogram @ (octaves / octaves.sum(axis=0)))


def _statistics(frames: FloatArray) -> FloatArray:
    """(frames, n) to (1, 2 x n): means, then standard deviations."""
    return np.concatenate([frames.mean(axis=0), frames.std(axis=0)])[None]


def of_first_window(length: int, clips: Sequence[Clip]) -> dict[str, FloatArray]:
    """`timbre_and_pitch`, (1, n) each, of a song's first `length` samples. For a worker process."""
    return timbre_and_pitch(windows.opening(clips[0], length))
