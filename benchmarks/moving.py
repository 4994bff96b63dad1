"""The default timeline of pieces whose ratings move, with its constants chosen on other pieces."""

import collections
import functools
import itertools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mer_tf.audio.windows import Layout
from mer_tf.backend import keras, tf
from mer_tf.cache import sequences
from mer_tf.conventions import FloatArray
from mer_tf.datasets import Song
from mer_tf.datasets.medleys import Medley
from mer_tf.evaluation import metrics
from mer_tf.inference import pooling
from mer_tf.models import timeline
from mer_tf.models.trained import Trained
from mer_tf.training import timeline_head


class Constants(NamedTuple):
    span: int
    delay: float
    new_section: float
    loudness: float


CANDIDATES = list(
    itertools.starmap(
        Constants, itertools.product((1, 2), (4, 10, 25), (0.25, 0.5, 1), (0, 0.15, 0.3, 0.6))
    )
)


class Pieces:
    def __init__(self, model: Trained, songs: Mapping[int, Song]) -> None:
        layout = Layout.of_song_value(model.card.window_samples)
        describer = timeline_head.frames_describer(model.network, layout)
        series = sequences.describe([Medley.of(song) for song in songs.values()], describer).series
        self.ratings = {i: one.ratings for i, one in zip(songs, series, strict=True)}
        self.chosen = collections.Counter()
        self._frames = {i: one.features["frames"] for i, one in zip(songs, series, strict=True)}
        projection = model.network.branches[0].encoder.get_layer("projection")
        self._scales = {
            i: timeline.at_all_scales(x[:, :-1], projection) for i, x in self._frames.items()
        }

    def timelines(
        self, regressor: keras.Model, values: FloatArray, held: np.ndarray
    ) -> dict[int, FloatArray]:
        """Each (steps, 2), for the pieces `held`, (songs,). `values`, (songs, 2), are the songs' own."""
        answers = {
            i: [regressor(x)[:, None] for x in tf.unstack(scales, axis=1)]
            for i, scales in self._scales.items()
        }

        @functools.cache
        def parts(piece: int, span: int, delay: float, new_section: float) -> list[FloatArray]:
            frames = self._frames[piece]
            gaps = np.where(frames[:, :1] > timeline.SOUNDING, 0, np.nan)
            found = _following(delay, new_section)(
                answers[piece][span], frames[:, -1:], frames[:, :1]
            )
            return [x.numpy()[:, 0] + gaps for x in found]

        def curve(piece: int, constants: Constants) -> FloatArray:
            return pooling.around_song(
                np, *parts(piece, *constants[:3]), values[piece], constants.loudness
            )

        def merit(constants: Constants) -> float:
            pairs = [(self.ratings[i], curve(i, constants)) for i in answers if not held[i]]
            rated = [np.array(pair)[:, ~np.isnan(sum(pair)).any(axis=1)] for pair in pairs]
            return np.nanmean([metrics.pearson_r(y.T, x.T) for y, x in rated])

        best = max(CANDIDATES, key=merit)
        self.chosen[best] += 1
        return {i: curve(i, best) for i in answers if held[i]}


@functools.cache
def _following(delay: float, new_section: float) -> tf.types.experimental.PolymorphicFunction:
    follow = functools.partial(timeline.as_listeners_follow, delay=delay, new_section=new_section)
    shapes = [tf.TensorSpec(shape) for shape in ([None, 1, 2], [None, 1], [None, 1])]
    return tf.function(lambda *parts: follow(*parts), shapes, autograph=False)
