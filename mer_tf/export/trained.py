"""Writing a trained static model as a model folder."""

import dataclasses
import io
import zipfile
from pathlib import Path

import numpy as np

from mer_tf.backend import Tensor, keras, tf
from mer_tf.conventions import SAMPLE_RATE, FloatArray
from mer_tf.export import saved_model, serving_graph, tflite
from mer_tf.export.agreement import keras_score, require_close
from mer_tf.inference import model_folder
from mer_tf.inference.model import Model
from mer_tf.models.network import Network, weights_key
from mer_tf.models.trained import Trained

__all__ = ["Trained", "write_folder"]


def write_folder(trained: Trained, path: Path, music: FloatArray, *, serving: bool = True) -> None:
    """Fill a new folder, and check each export against Keras on `music`, of shape (samples,).

    Callers write to a draft from `files.atomic`, so a failed check leaves nothing behind.
    """
    network, model = trained.network, trained.network.assemble()
    card = dataclasses.replace(
        trained.card,
        id=weights_key(model.get_weights()),
        features=list(dict.fromkeys(branch.feature for branch in network.branches)),
        branches=network.describe(),
    )
    path.mkdir(exist_ok=True)
    _save_deflated(model, path / model_folder.KERAS)
    trained.memory.save(path / model_folder.SOURCE)
    (path / model_folder.TFLITE).write_bytes(_window_tflite(model))
    if network.timeline_head is not None:
        (path / model_folder.TIMELINE).write_bytes(_timeline_tflite(network, model))
    card.write(path)
    lite = Model(path)
    for length in (SAMPLE_RATE, card.window_samples * 3 // 2):
        samples = np.resize(music, length)
        found = lite.predict(samples, SAMPLE_RATE)
        expected = keras_score(model, samples, card.window_samples)
        require_close(model_folder.TFLITE, [found.valence, found.arousal], expected)
    if network.timeline_head is not None:
        moving = lite.timeline(samples, SAMPLE_RATE)
        expected = network.timeline(serving_graph.frames_of(model, tf.constant(samples[None]))[0])
        require_close(model_folder.TIMELINE, moving.emotion, expected)
    if serving:
        saved_model.write_version(trained, path / model_folder.SAVED_MODEL / "1", samples, model)


def _save_deflated(model: keras.Model, path: Path) -> None:
    """Keras stores its archive uncompressed, and much of this one is zeros and JSON."""
    model.save(path)
    with (
        zipfile.ZipFile(io.BytesIO(path.read_bytes())) as plain,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as packed,
    ):
        for name in plain.namelist():
            packed.writestr(name, plain.read(name))


def _window_tflite(model: keras.Model) -> bytes:
    def score_window(audio: Tensor) -> dict[str, Tensor]:
        outputs = model(audio, training=False)
        rest = {name: outputs[name] for name in ("embedding", "frames") if name in outputs}
        return serving_graph.named_axes(outputs["emotion"]) | rest

    return tflite.convert(score_window, [tf.TensorSpec([1, None], name="audio")], model)


def _timeline_tflite(network: Network, model: keras.Model) -> bytes:
    def score_steps(frames: Tensor) -> dict[str, Tensor]:
        return serving_graph.named_axes(network.timeline(frames[0])[None])

    spec = tf.TensorSpec([1, None, model.output["frames"].shape[-1]], name="frames")
    return tflite.convert(score_steps, [spec], model)
