"""Facts about keys, chords and roughness that several descriptors use."""

import numpy as np
from scipy import linalg

from mer_tf.conventions import FloatArray

KEY_PROFILES = np.array(
    [
        [6.35, 2.23, 3.48, 2.33, 4.38, 4.09, 2.52, 5.19, 2.39, 3.66, 2.29, 2.88],
        [6.33, 2.68, 3.52, 5.38, 2.60, 3.53, 2.54, 4.75, 3.98, 2.69, 3.34, 3.17],
    ]
)
"""How well each pitch class fits a major and a minor key (Krumhansl and Kessler 1982)."""

TRIADS = np.eye(12)[[[0, 4, 7], [0, 3, 7], [0, 3, 6], [0, 4, 8]]].sum(axis=1)
"""Major, minor, diminished and augmented."""


def key_fits(chroma: FloatArray) -> FloatArray:
    """(..., 12) to (..., 2): the correlation with the best major and the best minor key."""
    keys = np.stack([linalg.circulant(_unit(profile)) for profile in KEY_PROFILES])
    return np.asarray(np.einsum("...p,mpk->...mk", _unit(chroma), keys).max(axis=-1))


def roughness(first: FloatArray, second: FloatArray) -> FloatArray:
    """How rough two pure tones sound together: Plomp and Levelt's curve in Sethares's form (1993)."""
    distance = 0.24 * np.abs(first - second) / (0.021 * np.minimum(first, second) + 19)
    return np.asarray(np.exp(-3.5 * distance) - np.exp(-5.75 * distance))


def _unit(x: FloatArray) -> FloatArray:
    centred = x - x.mean(axis=-1, keepdims=True)
    return np.asarray(centred / (np.linalg.norm(centred, axis=-1, keepdims=True) + 1e-12))
