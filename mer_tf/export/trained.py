"""Writing a trained static model as a model folder."""

import dataclasses
import io
import zipfile
from pathlib import Path

import numpy as np

from mer_tf.backend import keras, tf
from mer_tf.conventions import SAMPLE_RATE, FloatArray
from mer_tf.export import saved_model, serving_graph, tflite
from mer_tf.export.agreement import keras_song, require_close, require_same_song
from mer_tf.inference import model_folder
from mer_tf.inference.model import Model
from mer_tf.models.network import weights_key
from mer_tf.models.trained import Trained

# docs/api.md tells users to take `Trained` from here.
__all__ = ["Trained", "write_folder"]


def write_folder(trained: Trained, path: Path, music: FloatArray, *, serving: bool = True) -> None:
    """Fill a new folder, and check each export against Keras on `music`, of shape (samples,).

    Callers write to a draft, so a failed check leaves nothing behind.
    """
    network, model = trained.network, trained.network.assemble()
    card = dataclasses.replace(
        trained.card,
        format=model_folder.FORMAT,
        id=weights_key(model.get_weights()),
        **network.describe(),
    )
    path.mkdir(parents=True, exist_ok=True)
    _save_deflated(model, path / model_folder.KERAS)
    trained.memory.save(path / model_folder.SOURCE)
    if trained.ratings:
        trained.ratings.save(path / model_folder.RATINGS)
    (path / model_folder.TFLITE).write_bytes(tflite.window_tflite(model))
    if network.has_frames:
        (path / model_folder.TIMELINE).write_bytes(tflite.timeline_tflite(network, model))
    card.write(path)
    lite = Model(path, any_sound=True)
    for length in (SAMPLE_RATE, card.window_samples * 3 // 2):
        samples = np.resize(music, length)
        expected = keras_song(model, samples, card)
        require_same_song(model_folder.TFLITE, vars(lite.predict(samples, SAMPLE_RATE)), expected)
    for name, emotion in zip(card.listeners, expected.outputs().get("listeners", []), strict=False):
        found = lite.answering_as(name, any_sound=True).predict(samples, SAMPLE_RATE)
        require_close(model_folder.TFLITE, [found.valence, found.arousal], emotion)
    if network.has_frames:
        moving = serving_graph.timeline_of(
            network, model, tf.constant(samples), card, any_sound=True
        )
        require_close(model_folder.TIMELINE, lite.timeline(samples, SAMPLE_RATE).emotion, moving)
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
