"""Telling a change of recording from a change of music.

A target's mean representation may differ from the source's because it was recorded differently,
which the model should see through. It may also differ because it is other music, calmer say, which
the model is right to answer differently. Aligning the domains outright erases both.

Music moves the mean along the directions in which the source's songs vary. A recording moves it
along the directions in which random channels move them. With a Gaussian prior for each, the part
that is due to recording has a closed form; the two sizes are averaged out by their evidence.
"""

import itertools

import numpy as np
from scipy import linalg, special

from mer_tf.conventions import FloatArray
from mer_tf.memory import Source

_MUSIC = (0.01, 0.04, 0.15, 0.5, 1.5)
_RECORDING = (0.0, 0.03, 0.12, 0.5, 2.0)
_PRODUCTION = 0.03
"""So much of a recording's kind of change comes with any genre, and listeners hear it as music."""
_NOVELTY = 0.003
"""Other music also differs a little in directions in which the source does not vary."""


def split_shift(source: Source, target: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The target's mean less the source's, as (the part due to music, the part due to recording)."""
    known = source.representations.reshape(len(source.representations), -1).astype(float)
    shift = target.reshape(len(target), -1).mean(axis=0) - known.mean(axis=0)
    channels, songs = source.channels.astype(float), np.cov(known.T)
    recordings = channels.T @ channels / len(channels)
    rest = songs * (1 / len(target) + 1 / len(known)) + _PRODUCTION * recordings
    rest += (_NOVELTY * songs.diagonal().mean() + 1e-12) * np.eye(len(shift))
    evidences, estimates = [], []
    for music, recording in itertools.product(_MUSIC, _RECORDING):
        factor = linalg.cho_factor(music * songs + recording * recordings + rest)
        solved = linalg.cho_solve(factor, shift)
        evidences.append(-0.5 * shift @ solved - np.log(factor[0].diagonal()).sum())
        estimates.append(recording * recordings @ solved)
    recorded = special.softmax(evidences) @ np.array(estimates)
    return (shift - recorded).reshape(target.shape[1:]), recorded.reshape(target.shape[1:])
