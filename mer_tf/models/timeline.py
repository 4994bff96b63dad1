"""The timeline: the bundled encoder's statistics over three spans of time, at every half second."""

import math

import numpy as np

from mer_tf.audio.windows import CONTEXT_STEPS
from mer_tf.backend import Tensor, keras, tf
from mer_tf.conventions import SILENCE_RMS
from mer_tf.features.base import EPSILON
from mer_tf.models.bundled_encoder import Statistics

SPANS = (2.0, 5.0, 14.0)
"""The standard deviations, in half seconds, of the three Gaussian weightings."""
LIKENESS = 2.0
"""The squared distance between two moments at which one counts 1/e as much for the other."""

SOUNDING = 0.05
"""A step is silent unless more than this share of it holds sound."""

_DELAY = 10.0
"""In half seconds: the time constant with which listeners' ratings follow the music."""
_NEW_SECTION = 0.5
"""A change of emotion beyond about this is heard at once, without that delay."""
_REACH = CONTEXT_STEPS // 2 - 1
"""Of both smoothings, which follow each other."""


def at_all_scales(frames: Tensor, projection: keras.layers.Dense) -> Tensor:
    """A song's `Moments`, (steps, width), to its representation at each step and span.

    A step's neighbours count by how near they are and by how alike they sound. So the long spans
    are as steady as a whole clip's value within a section, yet do not blur a change of section.
    """
    statistics = Statistics()
    local = projection(statistics(tf.reduce_mean(_around(frames, 1, 1), axis=1)))
    distances = tf.reduce_sum(tf.square(_around(local, _REACH, _REACH) - local[:, None]), axis=2)
    nearness = np.exp(-0.5 * (np.arange(-_REACH, _REACH + 1) / np.array(SPANS)[:, None]) ** 2)
    weights = tf.exp(-distances / LIKENESS)[:, None] * nearness.astype("f4")
    return projection(statistics(tf.matmul(weights, _around(frames, _REACH, _REACH))))


def as_listeners_follow(
    answers: Tensor,
    power: Tensor,
    sounding: Tensor,
    *,
    delay: float = _DELAY,
    new_section: float = _NEW_SECTION,
) -> tuple[Tensor, Tensor]:
    """(steps, answers, 2) with the listeners' delay, and the level in bels, (steps, answers, 1), likewise.

    `power` is each step's mean square, and `sounding` the share of it that holds sound: (steps, 1).
    """
    reach = round(2 * SPANS[0])
    near = np.exp(-0.5 * (np.arange(-reach, reach + 1) / SPANS[0]) ** 2).astype("f4")[:, None]
    energy, time = (
        tf.reduce_sum(near * _around(x, reach, reach), axis=1) for x in (power, sounding)
    )
    level = tf.math.log(energy / (time + EPSILON) + SILENCE_RMS**2) / math.log(10)

    past = _around(answers, _REACH, 0)
    change = tf.reduce_sum(tf.square(past - tf.expand_dims(answers, 1)), axis=3, keepdims=True)
    recent = np.exp(np.arange(-_REACH, 1) / delay).astype("f4")[:, None] * _around(
        sounding, _REACH, 0
    )
    weights = tf.expand_dims(recent, 2) * tf.exp(-tf.square(change / new_section**2))
    weights /= tf.reduce_sum(weights, axis=1, keepdims=True) + EPSILON
    past_level = tf.expand_dims(_around(level, _REACH, 0), 2)
    return tf.reduce_sum(weights * past, axis=1), tf.reduce_sum(weights * past_level, axis=1)


def _around(x: Tensor, before: int, after: int) -> Tensor:
    """(steps, ...) to each step's neighbours, (steps, before + 1 + after, ...), zero beyond the ends."""
    padded = tf.pad(x, [[before, after]] + [[0, 0]] * (len(x.shape) - 1))
    return tf.gather(padded, tf.range(tf.shape(x)[0])[:, None] + tf.range(before + 1 + after))
