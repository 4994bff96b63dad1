"""Scoring with the model folder of one of the paper's runs. Nothing here imports TensorFlow."""

import os
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from mer_tf.audio import Source
from mer_tf.audio.windows import SILENT
from mer_tf.inference.model import Model, blocks_of, both_axes
from mer_tf.inference.results import Timeline
from mer_tf.papers.xu2015 import feature_sets


class SavedRun(Model):
    """A model of the kind `features`, whose TFLite file takes descriptors instead of audio."""

    def timeline(self, source: Source | ArrayLike, sample_rate: int | None = None) -> Timeline:
        """Emotion every half second of a file, or of (samples,) or (samples, channels)."""
        path = (
            Path(source) if isinstance(source, str | os.PathLike) else getattr(source, "path", None)
        )
        samples = np.concatenate(list(blocks_of(source, sample_rate)))
        found = feature_sets.describe(samples, self.card.features, path)
        emotion = both_axes(self._main(*(found[name] for name in self._main.inputs)))
        silent = feature_sets.silent_steps(samples)
        return Timeline.of(
            np.where(silent[:, None], np.nan, emotion), SILENT if silent.all() else None
        )
