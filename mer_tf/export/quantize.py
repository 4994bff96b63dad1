"""Smaller TFLite files, whose learnt weights are stored as float16 or as int8.

The converter's own quantisation would also round the front end's Fourier matrices and put 8-bit
noise on its spectra. So the finished file is edited instead: each large weight after the front end
is stored in the narrow type, behind a DEQUANTIZE operator that LiteRT folds away when it loads.
"""

import itertools
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from mer_tf.audio import windows
from mer_tf.conventions import AXES, SAMPLE_RATE, FloatArray
from mer_tf.datasets import Dataset, Unreadable, sample, synthetic
from mer_tf.errors import AudioError, ModelError
from mer_tf.export.tflite import window_tflite
from mer_tf.inference.litert import LiteFunction
from mer_tf.inference.model_folder import Card
from mer_tf.models.trained import Trained

type Precision = Literal["float32", "float16", "int8"]

MOST_ERROR = 0.03
_SONGS = 60
_SMALLEST = 2048
"""Narrowing a constant of fewer values saves next to nothing."""
_DEQUANTIZE_VERSION = {"float16": 3, "int8": 5}
"""The operator's first versions that take float16, and a scale for each channel."""
_COEFFICIENTS = r"(regressor|panel|emotions_head|music_head)[^;]*/dense"
"""A kernel regression's are large and cancel each other, so rounding them spoils it."""
_WITH_WEIGHTS = (schema.BuiltinOperator.CONV_2D, schema.BuiltinOperator.FULLY_CONNECTED)


class Measured(NamedTuple):
    """A device's file, and how it did on some music."""

    content: bytes
    errors: FloatArray
    """(songs, 2): its distance from Keras."""
    times_real_time: float
    unreadable: Unreadable


def measure_variant(trained: Trained, precision: Precision, music: Dataset | None) -> Measured:
    """A file for windows of one length. Without `music`, it is measured on synthetic songs."""
    reference, length = trained.network.assemble(), trained.card.window_samples
    content = window_tflite(reference, length)
    if precision != "float32":
        content = narrowed(content, precision, trained.card)
    unreadable: Unreadable = {}
    variant, errors, seconds = LiteFunction(content), [], 0.0
    for window in _real_windows(music, length, unreadable) if music else _synthetic_windows(length):
        samples, start = np.pad(window, (0, length - len(window))), time.perf_counter()
        found = variant(samples)
        seconds += time.perf_counter() - start
        expected = reference(samples[None], training=False)["emotion"][0]
        errors.append(np.abs([found[axis] for axis in AXES] - expected))
    if music and not errors:
        raise AudioError(f"{music.folder}: holds no readable audio; give --music another folder")
    return Measured(
        content, np.array(errors), len(errors) * length / SAMPLE_RATE / seconds, unreadable
    )


def _real_windows(music: Dataset, length: int, unreadable: Unreadable) -> Iterator[FloatArray]:
    """One of up to (length,) from each of some songs."""
    for song in sample(music.songs, _SONGS, 0):
        try:
            yield windows.spread(song.clip, length, 2)[-1].samples
        except AudioError as error:
            unreadable[song.path] = str(error)


def _synthetic_windows(length: int) -> Iterator[FloatArray]:
    """Each (length,)."""
    rng = np.random.default_rng(0)
    for tempo, is_major in itertools.product((-1, 0, 1), (False, True)):
        yield synthetic.play("keys", tempo, is_major, tempo, length / SAMPLE_RATE, rng)[:length]


def describe_variant(variant: Measured, path: Path, *, is_synthetic: bool) -> str:
    """Its size, speed and error, or a refusal if it strays from Keras."""
    valence, arousal = mean = variant.errors.mean(axis=0)
    songs = f"{len(variant.errors)}{' synthetic' * is_synthetic} songs"
    error = f"{valence:.4f} in valence and {arousal:.4f} in arousal, on average over {songs}"
    if not mean.max() <= MOST_ERROR:
        raise ModelError(
            f"{path}: strays from Keras by {error}, more than {MOST_ERROR}; take float32"
        )
    return (
        f"{path}: {len(variant.content) / 1e6:.2f} MB, {variant.times_real_time:.0f} times real time on one "
        f"core. It differs from Keras by {error}."
    )


def narrowed(content: bytes, precision: Precision, card: Card) -> bytes:
    """The constants of the front ends, the fixed musical layers and the heads stay exact."""
    spared = ["{feature}_{minimum}".format(**branch) for branch in card.branches]
    spared += ["/texture", "/rhythm", "/harmony", _COEFFICIENTS]
    model = schema.ModelT.InitFromPackedBuf(content, 0)
    dequantize = schema.OperatorCodeT()
    dequantize.builtinCode = dequantize.deprecatedBuiltinCode = schema.BuiltinOperator.DEQUANTIZE
    dequantize.version = _DEQUANTIZE_VERSION[precision]
    model.operatorCodes.append(dequantize)
    for graph in model.subgraphs:
        added = []
        for operator in graph.operators:
            name = graph.tensors[operator.outputs[0]].name.decode() if len(operator.outputs) else ""
            kind = model.operatorCodes[operator.opcodeIndex].builtinCode
            if kind not in _WITH_WEIGHTS or any(re.search(layer, name) for layer in spared):
                continue
            # The embedding's projection mixes values of very different sizes: too much for one 8-bit scale.
            if precision == "int8" and "/projection" in name:
                continue
            weights = graph.tensors[operator.inputs[1]]
            data = model.buffers[weights.buffer].data
            if data is not None and len(data) >= 4 * _SMALLEST:
                graph.tensors.append(_stored(model, weights, precision))
                added.append(step := schema.OperatorT())
                step.opcodeIndex = len(model.operatorCodes) - 1
                step.inputs, step.outputs = [len(graph.tensors) - 1], [operator.inputs[1]]
        graph.operators = added + graph.operators
    used = {tensor.buffer for graph in model.subgraphs for tensor in graph.tensors}
    used |= {entry.buffer for entry in model.metadata or []}
    model.buffers = [
        x if index in used else schema.BufferT() for index, x in enumerate(model.buffers)
    ]
    builder = flatbuffers.Builder(len(content))
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def _stored(model: Any, weights: Any, precision: Precision) -> Any:
    """A narrow copy of a constant, which itself becomes a tensor to compute."""
    values = np.frombuffer(model.buffers[weights.buffer].data, np.float32).reshape(
        weights.shape[0], -1
    )
    # The schema's classes pack NumPy arrays too, though their annotations name only lists.
    narrow: Any = schema.TensorT()
    buffer: Any = schema.BufferT()
    narrow.name, narrow.shape, narrow.buffer = (
        weights.name + b"_stored",
        weights.shape,
        len(model.buffers),
    )
    if precision == "float16":
        narrow.type, rounded = schema.TensorType.FLOAT16, values.astype(np.float16).view(np.uint8)
    else:
        scales = np.abs(values).max(axis=1) / 127 + 1e-12
        narrow.type, narrow.quantization = schema.TensorType.INT8, schema.QuantizationParametersT()
        narrow.quantization.scale, narrow.quantization.zeroPoint = (
            scales,
            np.zeros(len(scales), np.int64),
        )
        rounded = np.round(values / scales[:, None]).astype(np.int8).view(np.uint8)
    buffer.data, weights.buffer = rounded.ravel(), 0
    model.buffers.append(buffer)
    return narrow
