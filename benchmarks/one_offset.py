"""The shift suite's control: one closed-form offset for the whole target, with no training.

Music moves the mean along the directions in which the source's songs vary, and the source's ratings
say what that means. A recording moves it along the directions in which random channels move them.
What neither explains is foreign: no rating of the source says how the model should answer it. With a
Gaussian prior for each, the three parts have a closed form; their sizes are averaged out by their
evidence.

The less familiar the target's songs are, the less the source's ratings say about their average mood,
so a share of the musical part is undone too.
"""

import itertools

import numpy as np
from scipy import linalg, special

from mer_tf.conventions import FloatArray
from mer_tf.inference.source_memory import Source

# The candidate sizes of each part. Each grid spans what is plausible, in steps of four to seven:
# the evidence changes slowly with a variance, so finer steps would give the same average.
_MUSIC = (0.01, 0.04, 0.15, 0.5)
"""Shares of the covariance between the source's songs: from more of the same to another genre."""
_RECORDING = (0.0, 0.03, 0.12, 0.5, 2.0)
"""Multiples of a random channel's mean square effect: from no change to a worse one than most."""
_FOREIGN = (0.003, 0.02, 0.1, 0.5)
"""Shares of the songs' mean variance, in any direction. The least keeps the covariance invertible."""
_PRODUCTION = 0.01
"""So much of a recording's kind of change comes with any genre, and listeners hear it as music."""
_UNFAMILIAR, _MOST_DOUBT = 0.35, 0.6
"""The share rises from nothing at this mean familiarity to this much at none."""


def one_offset(source: Source, target: FloatArray) -> FloatArray:
    """(width,): what to subtract from `target`, (windows, width)."""
    known = source.representations.reshape(len(source.representations), -1).astype(float)
    shift = target.reshape(len(target), -1).mean(axis=0) - known.mean(axis=0)
    channels, songs = source.channels.astype(float), np.cov(known.T)
    recordings = channels.T @ channels / len(channels)
    anywhere = (songs.diagonal().mean() + 1e-12) * np.eye(len(shift))
    always = songs * (1 / len(target) + 1 / len(known)) + _PRODUCTION * recordings
    evidences, estimates = [], []
    for music, recording, foreign in itertools.product(_MUSIC, _RECORDING, _FOREIGN):
        unwanted = recording * recordings + foreign * anywhere
        factor = linalg.cho_factor(music * songs + always + unwanted, check_finite=False)
        solved = linalg.cho_solve(factor, shift, check_finite=False)
        evidences.append(-0.5 * shift @ solved - np.log(factor[0].diagonal()).sum())
        estimates.append(unwanted @ solved)
    undone = special.softmax(evidences) @ np.array(estimates)
    doubt = _MOST_DOUBT * max(0, 1 - source.familiarity(target).mean() / _UNFAMILIAR)
    return np.asarray(undone + doubt * (shift - undone), np.float32)
