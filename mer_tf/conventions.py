"""The units and array types that the whole package shares."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

type FloatArray = NDArray[np.floating[Any]]
type IntArray = NDArray[np.integer[Any]]
type Axis = Literal["valence", "arousal"]

AXES: tuple[Axis, Axis] = ("valence", "arousal")
SAMPLE_RATE = 22_050
STEP = SAMPLE_RATE // 2
"""Samples from one value of a timeline to the next."""
SILENCE_RMS = 1e-4
"""A window below this level, -80 dB of full scale, is silent. 16-bit dither stays under it."""
SAME_SOUND, SAME_SONG = 0.04, 0.5
"""Squared distances of embeddings, in shares of the songs' variance. Two encodings lie within the first, and
two excerpts of a song within the second. Two songs lie at about 2."""


EMOTIONS = (
    "amazement",
    "solemnity",
    "tenderness",
    "nostalgia",
    "calmness",
    "power",
    "joyful_activation",
    "tension",
    "sadness",
)
"""The Geneva Emotional Music Scale (Zentner, Grandjean and Scherer 2008), as Emotify words it."""
INTERVALS = ("valence_low", "valence_high", "arousal_low", "arousal_high")
DEFAULT = "default"
"""The name of the answer that is no one set's listeners'."""
