"""What worker processes compute. They import this module, so it has no TensorFlow."""

from collections.abc import Sequence

import numpy as np

from mer_tf.audio import Clip, windows
from mer_tf.conventions import SAMPLE_RATE, FloatArray
from mer_tf.datasets import medleys
from mer_tf.inference.model import Model


def frames_of_piece(model: Model, clips: Sequence[Clip]) -> dict[str, FloatArray]:
    runs = (
        model.frames(clips[0])
        if len(clips) == 1
        else model.frames(medleys.load(clips), SAMPLE_RATE)
    )
    return {"frames": np.concatenate(list(runs))}


def descriptors_of_piece(names: Sequence[str], clips: Sequence[Clip]) -> dict[str, FloatArray]:
    from mer_tf.papers.xu2015 import feature_sets

    return feature_sets.describe(medleys.load(clips), names, clips[0].path)


def baseline_of_piece(window: int, clips: Sequence[Clip]) -> dict[str, FloatArray]:
    from mer_tf.papers.chen2018 import hu_yang

    return hu_yang.timbre_and_pitch(windows.spread(clips[0], window, 1)[0].samples)
