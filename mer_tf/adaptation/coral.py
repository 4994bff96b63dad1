"""Adaptation without an adversary, by matching two moments."""

import numpy as np
from scipy import linalg
from sklearn.covariance import ledoit_wolf

from mer_tf.backend import keras
from mer_tf.conventions import FloatArray
from mer_tf.models.adapter import build_linear_adapter


def coral(source: FloatArray, target: FloatArray) -> keras.Model:
    """CORAL (Sun et al. 2016): the map that gives (rows, ...) the source's mean and covariance."""
    shape = source.shape[1:]
    source, target = (x.reshape(len(x), -1).astype(float) for x in (source, target))
    # The same ridge on both sides leaves alone the directions that a small target does not fill.
    ridge = source.var(axis=0).mean() * np.eye(source.shape[1])
    whiten, colour = (
        _power(ledoit_wolf(x)[0] + ridge, p) for x, p in ((target, -0.5), (source, 0.5))
    )
    kernel = whiten @ colour
    return build_linear_adapter(shape, kernel, source.mean(axis=0) - target.mean(axis=0) @ kernel)


def _power(covariance: FloatArray, exponent: float) -> FloatArray:
    """Of a symmetric (width, width) matrix."""
    values, vectors = linalg.eigh(covariance)
    return np.asarray(vectors * values**exponent @ vectors.T)
