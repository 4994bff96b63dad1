"""The MediaEval 2015 organisers' linear baseline, and Xu et al.'s run 4: two support vector regressions."""

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LinearRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.svm import SVR

from mer_tf.backend import Tensor, keras, tf
from mer_tf.cache.sequences import Series
from mer_tf.conventions import FloatArray
from mer_tf.models.layers import GaussianKernel, Standardise, linear
from mer_tf.papers.xu2015.feature_model import FeatureModel

_OUTLIER = 5.0


def standardiser(rows: FloatArray) -> keras.Model:
    """To zero mean and unit variance, with openSMILE's occasional wild values cut off."""
    features = keras.Input(rows.shape[1:])
    mean, spread = rows.mean(axis=0, dtype=float), rows.std(axis=0, dtype=float)
    scaling = Standardise()
    scaled = scaling(features)
    scaling.set_weights([mean, 1 / np.where(spread > 1e-6 * np.abs(mean), spread, np.inf)])
    return keras.Model(features, keras.ops.clip(scaled, -_OUTLIER, _OUTLIER))


def then_standardised(model: keras.Model, rows: FloatArray) -> keras.Model:
    return keras.Model(model.input, standardiser(model(rows).numpy())(model.output))


def rated_rows(songs: Sequence[Series], name: str) -> tuple[FloatArray, FloatArray, np.ndarray]:
    """The features and ratings of every rated step, and each one's song as an index."""
    ratings = [song.ratings for song in songs]
    owners = np.repeat(np.arange(len(songs)), [len(rows) for rows in ratings])
    y = np.concatenate(ratings)
    rated = ~np.isnan(y[:, 0])
    return np.concatenate([song.features[name] for song in songs])[rated], y[rated], owners[rated]


def fit_baseline(songs: Sequence[Series], name: str) -> FeatureModel:
    x, y, _ = rated_rows(songs, name)
    scale = standardiser(x)
    fit = LinearRegression().fit(scale(x).numpy().astype(float), y)
    model = keras.Model(scale.input, linear(scale.output, fit.coef_.T, fit.intercept_))
    return FeatureModel.of([name], lambda song: tf.clip_by_value(model(song[name]), -1, 1), [model])


def fit_hierarchy(
    songs: Sequence[Series], name: str, *, most_frames: int, seed: int
) -> FeatureModel:
    """One regression for each song's mean, and one for each step's departure from it."""
    x, y, owners = rated_rows(songs, name)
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


def support_vectors(x: FloatArray, y: FloatArray) -> keras.Model:
    """An RBF support vector regression for each column of `y`, as arrays in Keras layers.

    The cost is chosen by three-fold cross-validation over runs of adjacent rows.
    """
    scale = standardiser(x)
    scaled, gamma = scale(x).numpy(), 1 / x.shape[1]
    similarity = rbf_kernel(scaled.astype(float), gamma=gamma)
    centre, spread = y.mean(axis=0), y.std(axis=0) + 1e-9
    coefficients, intercepts = np.zeros(y.shape), np.zeros(y.shape[1])
    for column, values in enumerate(((y - centre) / spread).T):
        search = GridSearchCV(
            SVR(kernel="precomputed"),
            {"C": [0.1, 0.5, 2]},
            scoring="neg_mean_squared_error",
            cv=KFold(3),
        )
        best = search.fit(similarity, values).best_estimator_
        coefficients[best.support_, column], intercepts[column] = (
            best.dual_coef_[0],
            best.intercept_[0],
        )
    kernel = GaussianKernel(len(x), gamma)
    output = linear(kernel(scale.output), coefficients * spread, intercepts * spread + centre)
    kernel.set_weights([scaled.T])
    return keras.Model(scale.input, output)
