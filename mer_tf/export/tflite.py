"""Conversion to TFLite, with builtin operators only."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from mer_tf.backend import Tensor, keras, tf
from mer_tf.conventions import AXES
from mer_tf.system.console import muted


def convert(
    function: Callable[..., dict[str, Tensor]],
    specs: Sequence[tf.TensorSpec],
    *owners: keras.Layer,
) -> bytes:
    """A TFLite model of `function`, for inputs of any shape in `specs`. Its weights belong to `owners`."""
    with tempfile.TemporaryDirectory() as folder:
        save({"serving_default": traced(function, *specs)}, Path(folder), *owners)
        return from_saved_model(Path(folder))


def from_saved_model(path: Path) -> bytes:
    with muted():
        converter = tf.lite.TFLiteConverter.from_saved_model(str(path))
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
        return bytes(converter.convert())


def traced(function: Callable[..., dict[str, Tensor]], *specs: tf.TensorSpec) -> Any:
    """`function` as a graph, for inputs of any shape in `specs`."""
    return tf.function(function, autograph=False).get_concrete_function(*specs)


def save(signatures: dict[str, Any], path: Path, *owners: keras.Layer) -> None:
    """Write a SavedModel. It tracks the bare variables, which keeps Keras's objects out of it."""
    module = tf.Module()
    module.weights = [variable.value for layer in owners for variable in layer.variables]
    tf.saved_model.save(module, str(path), signatures=signatures)


def window_outputs(outputs: dict[str, Tensor]) -> dict[str, Tensor]:
    """The assembled model's outputs, each (batch, ...), under the names that `model.tflite` gives them."""
    named: dict[str, Tensor] = {
        name: outputs[name]
        for name in ("embedding", "frames", "listeners", "emotions")
        if name in outputs
    }
    for name, suffix in (("emotion", ""), ("low", "_low"), ("high", "_high")):
        if name in outputs:
            named |= {axis + suffix: outputs[name][:, index] for index, axis in enumerate(AXES)}
    return named | ({"music": outputs["music"][:, 0]} if "music" in outputs else {})
