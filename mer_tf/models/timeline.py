"""The timeline: the bundled encoder's statistics over three spans of time, at every half second."""

import numpy as np

from mer_tf.audio.windows import CONTEXT_STEPS
from mer_tf.backend import Tensor, keras, tf
from mer_tf.models.bundled_encoder import Statistics

SPANS = (2.0, 5.0, 14.0)
"""The standard deviations, in half seconds, of the three Gaussian weightings."""
LIKENESS = 2.0
"""The squared distance between two moments at which one counts 1/e as much for the other."""

SOUNDING = 0.05
"""A step is silent unless more than this share of it holds sound."""

_REACH = CONTEXT_STEPS - 1


def at_all_scales(frames: Tensor, projection: keras.layers.Dense) -> Tensor:
    """A song's `Moments`, (steps, width), to its representation at each step and span.

    A step's neighbours count by how near they are and by how alike they sound. So the long spans
    are as steady as a whole clip's value within a section, yet do not blur a change of section.
    """

    def around(x: Tensor, reach: int) -> Tensor:
        return tf.signal.frame(tf.pad(x, [[reach, reach], [0, 0]]), 2 * reach + 1, 1, axis=0)

    statistics = Statistics()
    local = projection(statistics(tf.reduce_mean(around(frames, 1), axis=1)))
    distances = tf.reduce_sum(tf.square(around(local, _REACH) - local[:, None]), axis=2)
    nearness = np.exp(-0.5 * (np.arange(-_REACH, _REACH + 1) / np.array(SPANS)[:, None]) ** 2)
    weights = tf.exp(-distances / LIKENESS)[:, None] * nearness.astype("f4")
    return projection(statistics(tf.matmul(weights, around(frames, _REACH))))
