"""Support vector regression on standardised descriptors, as both papers' baselines use it."""

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.svm import SVR

from mer_tf.backend import keras
from mer_tf.conventions import FloatArray
from mer_tf.models.layers import GaussianKernel, Standardise, linear

_OUTLIER = 5.0
"""In standard deviations."""
_COSTS = [0.1, 0.5, 2]
"""Around 1, the usual cost for targets of unit variance."""


def standardiser(rows: FloatArray) -> keras.Model:
    """To the zero mean and unit variance of (rows, n), with openSMILE's occasional wild values cut off."""
    features = keras.Input(rows.shape[1:])
    mean, spread = rows.mean(axis=0, dtype=float), rows.std(axis=0, dtype=float)
    scaling = Standardise()
    scaled = scaling(features)
    scaling.set_weights([mean, 1 / np.where(spread > 1e-6 * np.abs(mean), spread, np.inf)])
    return keras.Model(features, keras.ops.clip(scaled, -_OUTLIER, _OUTLIER))


def support_vectors(x: FloatArray, y: FloatArray) -> keras.Model:
    """An RBF support vector regression from (rows, n) to each column of (rows, outputs), in Keras layers.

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
            {"C": _COSTS},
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
