"""Adaptation without an adversary: batch-norm re-estimation and CORAL."""

import numpy as np
from scipy import linalg
from sklearn.covariance import ledoit_wolf

from mer_tf.backend import keras, tf
from mer_tf.conventions import FloatArray
from mer_tf.models.adapter import build_linear_adapter


def reestimate_statistics(encoder: keras.Model, batches: tf.data.Dataset) -> None:
    """Set every batch-norm layer's statistics to their mean over `batches` (Li et al. 2016)."""
    encoder.trainable = True
    norms = _batch_norms(encoder)
    momenta = [layer.momentum for layer in norms]
    seen = 0
    for batch in batches:
        for layer in norms:
            layer.momentum = seen / (seen + len(batch))
        encoder(batch, training=True)
        seen += len(batch)
    for layer, momentum in zip(norms, momenta, strict=True):
        layer.momentum = momentum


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


def _batch_norms(layer: keras.Layer) -> list[keras.layers.BatchNormalization]:
    if isinstance(layer, keras.layers.BatchNormalization):
        return [layer]
    return [norm for inner in getattr(layer, "layers", []) for norm in _batch_norms(inner)]
