"""A function as a graph, as a SavedModel, and as TFLite with builtin operators only."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from mer_tf.backend import Tensor, keras, tf
from mer_tf.system.console import muted


def to_tflite(
    function: Callable[..., dict[str, Tensor]],
    specs: Sequence[tf.TensorSpec],
    *owners: keras.Layer,
) -> bytes:
    """A TFLite model of `function`, for inputs of any shape in `specs`. Its weights belong to `owners`."""
    with tempfile.TemporaryDirectory() as folder:
        save({"serving_default": traced(function, *specs)}, Path(folder), *owners)
        return tflite_of(Path(folder))


def tflite_of(saved_model: Path) -> bytes:
    with muted():
        converter = tf.lite.TFLiteConverter.from_saved_model(str(saved_model))
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
        return bytes(converter.convert())


def traced(function: Callable[..., Tensor], *specs: tf.TensorSpec) -> Any:
    """`function` as a graph, for inputs of any shape in `specs`."""
    return tf.function(function, autograph=False).get_concrete_function(*specs)


def save(signatures: dict[str, Any], path: Path, *owners: keras.Layer) -> None:
    """Write a SavedModel. It tracks the bare variables, which keeps Keras's objects out of it."""
    module = tf.Module()
    module.weights = [variable.value for layer in owners for variable in layer.variables]
    tf.saved_model.save(module, str(path), signatures=signatures)
