"""A model's two TFLite files: one for a window of audio, and one for a timeline."""

from mer_tf import graphs
from mer_tf.backend import Tensor, keras, tf
from mer_tf.conventions import AXES
from mer_tf.models.network import Network


def window_tflite(model: keras.Model, samples: int | None = None) -> bytes:
    def score_window(audio: Tensor) -> dict[str, Tensor]:
        return window_outputs(model(audio, training=False))

    return graphs.to_tflite(score_window, [tf.TensorSpec([1, samples], name="audio")], model)


def timeline_tflite(network: Network, model: keras.Model, steps: int | None = None) -> bytes:
    def score_steps(frames: Tensor) -> dict[str, Tensor]:
        return {name: x[None] for name, x in network.timeline(frames[0]).items()}

    spec = tf.TensorSpec([1, steps, model.output["frames"].shape[-1]], name="frames")
    return graphs.to_tflite(score_steps, [spec], model)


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
