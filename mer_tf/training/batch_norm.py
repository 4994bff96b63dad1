"""Measuring an encoder's batch-norm statistics afresh, after a short epoch or on other music."""

from mer_tf.backend import keras, tf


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


def _batch_norms(layer: keras.Layer) -> list[keras.layers.BatchNormalization]:
    if isinstance(layer, keras.layers.BatchNormalization):
        return [layer]
    return [norm for inner in getattr(layer, "layers", []) for norm in _batch_norms(inner)]
