"""A trained static model in memory, and its way to and from a model folder."""

import dataclasses
import hashlib
import io
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from mer_tf.audio import windows
from mer_tf.backend import Tensor, keras, tf
from mer_tf.conventions import AXES, SAMPLE_RATE, FloatArray
from mer_tf.errors import ModelError
from mer_tf.export import serving_graph, tflite, warmup
from mer_tf.features import FEATURES  # noqa: F401 (registers the layers that a model may hold)
from mer_tf.inference import model_folder
from mer_tf.inference.model import Model
from mer_tf.inference.source_memory import SourceMemory
from mer_tf.models import adapter  # noqa: F401 (as for FEATURES)
from mer_tf.models.network import Network

TOLERANCE = 1e-3


@dataclass(frozen=True)
class Trained:
    network: Network
    memory: SourceMemory
    card: model_folder.Card

    @classmethod
    def load(cls, path: Path | None = None) -> "Trained":
        """Open a model folder, or the bundled model, for further training."""
        opened = Model(path)
        opened.require(timeline=False)
        opened.card.content(opened.folder, model_folder.KERAS)
        model = keras.saving.load_model(
            opened.folder / model_folder.KERAS, compile=False, safe_mode=True
        )
        return cls(Network.take_apart(model, opened.card.branches), opened.memory, opened.card)

    def write(self, path: Path, music: FloatArray, *, serving: bool = True) -> None:
        """Fill a new folder, and check each export against Keras on `music`, of shape (samples,).

        Callers write to a draft from `files.atomic`, so a failed check leaves nothing behind.
        """
        network, model = self.network, self.network.assemble()
        weights = hashlib.sha256(b"".join(weight.tobytes() for weight in model.get_weights()))
        card = dataclasses.replace(
            self.card,
            id=weights.hexdigest()[:16],
            features=list(dict.fromkeys(branch.feature for branch in network.branches)),
            branches=network.describe(),
        )
        path.mkdir(exist_ok=True)
        _save_deflated(model, path / model_folder.KERAS)
        self.memory.save(path / model_folder.SOURCE)
        (path / model_folder.TFLITE).write_bytes(window_tflite(model))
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
            expected = network.timeline(
                serving_graph.frames_of(model, tf.constant(samples[None]))[0]
            )
            require_close(model_folder.TIMELINE, moving.emotion, expected)
        if serving:
            self.write_version(path / model_folder.SAVED_MODEL / "1", samples, model)

    def write_version(
        self, path: Path, samples: FloatArray, model: keras.Model | None = None
    ) -> None:
        """Write one version for TF Serving, and check it against Keras on `samples`."""
        model = model or self.network.assemble()
        window = self.card.window_samples
        signatures = serving_graph.signatures(self.network, model, window)
        tflite.save(signatures, path, model)
        warmup.write_warmup(path, list(signatures), window)
        served = tf.saved_model.load(str(path)).signatures["serving_default"]
        for some in (samples[:SAMPLE_RATE], samples):
            found = served(audio=tf.constant(some[None]))
            require_close(
                model_folder.SAVED_MODEL,
                [found[axis][0] for axis in AXES],
                keras_score(model, some, window),
            )


def _save_deflated(model: keras.Model, path: Path) -> None:
    """Keras stores its archive uncompressed, and much of this one is zeros and JSON."""
    model.save(path)
    with (
        zipfile.ZipFile(io.BytesIO(path.read_bytes())) as plain,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as packed,
    ):
        for name in plain.namelist():
            packed.writestr(name, plain.read(name))


def require_close(name: str, found: ArrayLike, expected: ArrayLike) -> None:
    if not np.allclose(found, expected, rtol=0, atol=TOLERANCE, equal_nan=True):
        error = np.max(np.abs(np.subtract(found, expected)))
        raise ModelError(
            f"{name}: differs from Keras by {error:.2g}, more than {TOLERANCE}; nothing was saved"
        )


def window_tflite(model: keras.Model) -> bytes:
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


def keras_score(model: keras.Model, samples: FloatArray, window: int) -> FloatArray:
    """A song's emotion from the Keras model itself: the reference for every export."""
    cuts = [cut for cut in windows.cut([samples], window) if not cut.is_silent]
    if not cuts:
        return np.full(len(AXES), np.nan)
    emotion = model(np.stack([cut.samples for cut in cuts]), training=False)["emotion"]
    return np.asarray(np.average(emotion, axis=0, weights=[cut.added for cut in cuts]))
