"""Conversion to TFLite, with builtin operators only."""

import tempfile
from collections.abc import Callable

from mer_tf.backend import Tensor, keras, tf
from mer_tf.console import muted


def convert(
    function: Callable[[Tensor], dict[str, Tensor]], spec: tf.TensorSpec, *owners: keras.Layer
) -> bytes:
    """A TFLite model of `function`, whose weights belong to `owners`."""
    module = tf.Module()
    module.weights = variables_of(*owners)
    signature = tf.function(function, autograph=False).get_concrete_function(spec)
    with tempfile.TemporaryDirectory() as folder, muted():
        tf.saved_model.save(module, folder, signatures=signature)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder)
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
        return bytes(converter.convert())


def variables_of(*layers: keras.Layer) -> list[tf.Variable]:
    """Tracking these, and not the layers, keeps Keras's objects out of a SavedModel."""
    return [variable.value for layer in layers for variable in layer.variables]
