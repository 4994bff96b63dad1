"""The MediaEval 2015 organisers' linear baseline, and Xu et al.'s run 4: two support vector regressions."""

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LinearRegression

from mer_tf.backend import Tensor, keras, tf
from mer_tf.cache.sequences import Series, rated_steps
from mer_tf.models.layers import linear
from mer_tf.papers.xu2015.feature_model import FeatureModel
from mer_tf.training.support_vectors import standardiser, support_vectors


def fit_baseline(songs: Sequence[Series], name: str) -> FeatureModel:
    x, y, _ = rated_steps(songs, [song.features[name] for song in songs])
    scale = standardiser(x)
    fit = LinearRegression().fit(scale(x).numpy().astype(float), y)
    model = keras.Model(scale.input, linear(scale.output, fit.coef_.T, fit.intercept_))
    return FeatureModel.of([name], lambda song: tf.clip_by_value(model(song[name]), -1, 1), [model])


def fit_hierarchy(
    songs: Sequence[Series], name: str, *, most_frames: int, seed: int
) -> FeatureModel:
    """One regression for each song's mean, and one for each step's departure from it."""
    x, y, owners = rated_steps(songs, [song.features[name] for song in songs])
    rated = np.unique(owners)
    means = np.array([y[owners == owner].mean(axis=0) for owner in rated])
    some = np.random.default_rng(seed).permutation(len(x))[:most_frames]
    some.sort()
    trend = support_vectors(
        np.concatenate([songs[owner].features["song"] for owner in rated]), means
    )
    fluctuation = support_vectors(x[some], (y - means[np.searchsorted(rated, owners)])[some])

    def graph(song: dict[str, Tensor]) -> Tensor:
        return tf.clip_by_value(trend(song["song"]) + fluctuation(song[name]), -1, 1)

    return FeatureModel.of([name, "song"], graph, [trend, fluctuation])
