"""A trained static model in memory, and its way to and from a model folder."""

import dataclasses
import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mer_tf import folder, windows
from mer_tf.backend import Tensor, keras, tf
from mer_tf.conventions import AXES, SAMPLE_RATE, FloatArray
from mer_tf.errors import ModelError
from mer_tf.export import saved_model, tflite
from mer_tf.features import FEATURES  # noqa: F401 (registers the layers that a model may hold)
from mer_tf.inference import Model
from mer_tf.memory import SourceMemory
from mer_tf.models import student  # noqa: F401
from mer_tf.models.network import Network

TOLERANCE = 1e-3


@dataclass(frozen=True)
class Trained:
    network: Network
    memory: SourceMemory
    card: folder.Card

    @classmethod
    def load(cls, path: Path | None = None) -> "Trained":
        """Open a model folder, or the bundled model, for further training."""
        opened = Model(path)
        opened.card.content(opened.folder, folder.KERAS)
        model = keras.saving.load_model(opened.folder / folder.KERAS, compile=False, safe_mode=True)
        return cls(Network.take_apart(model, opened.card.branches), opened.memory, opened.card)

    def write(self, path: Path, music: FloatArray, *, serving: bool = True) -> None:
        """Fill a new folder, and check each export against Keras on `music`, of shape (samples,).

        Callers write to a draft from `files.atomic`, so a failed check leaves nothing behind.
        """
        model = self.network.assemble()
        weights = hashlib.sha256(b"".join(weight.tobytes() for weight in model.get_weights()))
        card = dataclasses.replace(
            self.card,
            id=weights.hexdigest()[:16],
            features=list(dict.fromkeys(branch.feature for branch in self.network.branches)),
            branches=self.network.describe(),
        )
        path.mkdir(exist_ok=True)
        model.save(path / folder.KERAS)
        self.memory.save(path / folder.SOURCE)
        (path / folder.TFLITE).write_bytes(window_tflite(model))
        card.write(path)
        lite = Model(path)
        exports = {folder.TFLITE: lambda x: dataclasses.astuple(lite.predict(x, SAMPLE_RATE))[:2]}
        if serving:
            version = path / folder.SAVED_MODEL / "1"
            saved_model.write_saved_model(model, card.window_samples, version)
            served = tf.saved_model.load(str(version))
            exports[folder.SAVED_MODEL] = lambda x: _emotion(served, x)
        for length in (SAMPLE_RATE, card.window_samples * 3 // 2):
            samples = np.resize(music, length)
            expected = keras_score(model, samples, card.window_samples)
            for name, run in exports.items():
                if not np.allclose(got := run(samples), expected, 0, TOLERANCE, equal_nan=True):
                    raise ModelError(f"{name}: gives {got} where Keras gives {expected}; not saved")


def window_tflite(model: keras.Model) -> bytes:
    def score_window(audio: Tensor) -> dict[str, Tensor]:
        outputs = dict(model(audio, training=False))
        return saved_model.named_axes(outputs.pop("emotion")) | outputs

    return tflite.convert(score_window, tf.TensorSpec([1, None], name="audio"), model)


def keras_score(model: keras.Model, samples: FloatArray, window: int) -> FloatArray:
    """A song's emotion from the Keras model itself: the reference for every export."""
    cuts = [cut for cut in windows.cut([samples], window) if not cut.is_silent]
    if not cuts:
        return np.full(len(AXES), np.nan)
    emotion = model(np.stack([cut.samples for cut in cuts]), training=False)["emotion"]
    return np.asarray(np.average(emotion, axis=0, weights=[cut.added for cut in cuts]))


def _emotion(served: Tensor, samples: FloatArray) -> tuple[float, ...]:
    outputs = served.signatures["serving_default"](audio=tf.constant(samples[None]))
    return tuple(float(outputs[axis][0]) for axis in AXES)
