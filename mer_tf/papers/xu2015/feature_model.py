"""The papers' models that take features instead of audio, and their model folders."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mer_tf import graphs
from mer_tf.backend import Tensor, keras, tf
from mer_tf.cache.records import Record
from mer_tf.conventions import AXES, FloatArray
from mer_tf.export.agreement import require_close
from mer_tf.export.serving_graph import named_axes
from mer_tf.inference import model_folder
from mer_tf.inference.litert import LiteFunction
from mer_tf.models.network import weights_key
from mer_tf.papers.xu2015.feature_sets import WIDTHS

type Graph = Callable[[dict[str, Tensor]], Tensor]
"""From one song's named features, each (steps, width), to its emotion, (steps, 2)."""


@dataclass(frozen=True)
class FeatureModel:
    features: list[str]
    estimate: Callable[[Sequence[Record]], list[FloatArray]]
    """The timelines of many songs."""
    graph: Callable[[], tuple[Graph, list[keras.Model]]]
    """The same for one song, in operators that convert, and the models that hold its weights."""

    @classmethod
    def of(cls, features: list[str], graph: Graph, parts: list[keras.Model]) -> FeatureModel:
        specs = {name: tf.TensorSpec([None, WIDTHS[name]]) for name in features}
        compiled = tf.function(graph, [specs], autograph=False)

        def estimate(songs: Sequence[Record]) -> list[FloatArray]:
            return [compiled({name: song[name] for name in features}).numpy() for song in songs]

        return cls(features, estimate, lambda: (graph, parts))

    def write(self, path: Path, card: model_folder.Card, example: Record) -> None:
        """Fill a new folder, and check both exports against Keras on one song's features."""
        graph, parts = self.graph()
        names = sorted(self.features)
        specs = [tf.TensorSpec([1, None, WIDTHS[name]], name=name) for name in names]

        def score_song(*inputs: Tensor) -> dict[str, Tensor]:
            return named_axes(
                graph({name: x[0] for name, x in zip(names, inputs, strict=True)})[None]
            )

        path.mkdir(parents=True, exist_ok=True)
        weights = {
            f"{index}/{number}/{weight.name}": weight.numpy()
            for index, part in enumerate(parts)
            for number, weight in enumerate(part.weights)
        }
        np.savez(path / model_folder.WEIGHTS, **weights)
        version = path / model_folder.SAVED_MODEL / "1"
        graphs.save({"serving_default": graphs.traced(score_song, *specs)}, version, *parts)
        (path / model_folder.TFLITE).write_bytes(content := graphs.tflite_of(version))
        card.id = weights_key(weights.values())
        card.features = names
        card.write(path)

        served = tf.saved_model.load(str(version)).signatures["serving_default"]
        answers = {
            model_folder.TFLITE: LiteFunction(content)(*(example[name] for name in names)),
            model_folder.SAVED_MODEL: served(
                **{name: tf.constant(example[name][None]) for name in names}
            ),
        }
        for name, outputs in answers.items():
            found = np.stack([np.ravel(outputs[axis]) for axis in AXES], axis=1)
            require_close(name, found, self.estimate([example])[0])
