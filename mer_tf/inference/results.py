"""What scoring a song gives."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mer_tf.conventions import FloatArray

NEUTRAL = 0.1
"""Within this distance of the plane's centre, a song's quadrant says nothing."""

MOODS = {"neutral": (0, 0), "happy": (1, 1), "tense": (-1, 1), "sad": (-1, -1), "calm": (1, -1)}
"""Where in the plane each is at its purest."""


def in_mood(mood: str, valence: Any, arousal: Any) -> Any:
    """Of two numbers, or of two (songs,)."""
    distance = valence**2 + arousal**2
    if mood == "neutral":
        return distance < NEUTRAL**2
    is_positive, is_excited = (x > 0 for x in MOODS[mood])
    return (
        (distance >= NEUTRAL**2) & ((valence >= 0) == is_positive) & ((arousal >= 0) == is_excited)
    )


def _optional() -> Any:
    """NaN unless the model has the part. NaN equals nothing, so comparisons pass over it."""
    return field(default=math.nan, compare=False, repr=False)


@dataclass(frozen=True)
class Prediction:
    """A song's emotion. For silence and what is not music, the numbers are NaN and `reason` says why."""

    valence: float
    arousal: float
    familiarity: float
    """How like the training music the song is: about 0.5 is typical, and near 0 is foreign."""
    embedding: FloatArray = field(repr=False, compare=False)
    """(width,)."""
    nearest: tuple[int, ...] = field(default=(), repr=False)
    """The training songs that its windows are nearest to, as indices into `songs.trained`."""
    reason: str | None = None
    music: float = _optional()
    """From 0 to 1: how much of its sound is music."""

    # The 80% interval for the listeners' mean rating.
    valence_low: float = _optional()
    valence_high: float = _optional()
    arousal_low: float = _optional()
    arousal_high: float = _optional()

    # The share of listeners expected to feel each.
    amazement: float = _optional()
    solemnity: float = _optional()
    tenderness: float = _optional()
    nostalgia: float = _optional()
    calmness: float = _optional()
    power: float = _optional()
    joyful_activation: float = _optional()
    tension: float = _optional()
    sadness: float = _optional()

    @property
    def mood(self) -> str:
        """The quadrant of the plane in a word, or neutral near its centre; empty without a score."""
        return next((x for x in MOODS if in_mood(x, self.valence, self.arousal)), "")


@dataclass(frozen=True)
class Timeline:
    """Emotion at 0.5 s, 1.0 s and so on up to the duration: each (steps,), NaN where there is no music."""

    time: FloatArray
    valence: FloatArray
    arousal: FloatArray
    reason: str | None = None

    @classmethod
    def of(cls, emotion: FloatArray, reason: str | None = None, *, after: int = 0) -> Timeline:
        """From (steps, 2) values that come `after` some steps. None stands if there is a `reason`."""
        valence, arousal = np.full_like(emotion, np.nan).T if reason else emotion.T
        return cls((after + np.arange(1, len(emotion) + 1)) / 2, valence, arousal, reason)

    @property
    def emotion(self) -> FloatArray:
        """(steps, 2)."""
        return np.stack([self.valence, self.arousal], axis=1)
