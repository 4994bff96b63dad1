"""The SavedModel: whole songs in, with the windows of `windows.cut` made inside the graph."""

from pathlib import Path

from mer_tf.backend import Tensor, keras, tf
from mer_tf.conventions import AXES
from mer_tf.export.tflite import variables_of

AUDIO = tf.TensorSpec([None, None], tf.float32, name="audio")


def named_axes(emotion: Tensor) -> dict[str, Tensor]:
    return {axis: emotion[..., index] for index, axis in enumerate(AXES)}


def score_songs(model: keras.Model, audio: Tensor, window: int) -> tuple[Tensor, Tensor]:
    """(emotion, embedding) of each row: the mean over its sounding windows, by the time they add."""
    samples = tf.shape(audio)[1]
    length = tf.minimum(samples, window)
    starts = tf.range(0, samples, window)

    def score_window(start: Tensor) -> Tensor:
        first = tf.minimum(start, samples - length)
        outputs = model(audio[:, first : first + length], training=False)
        return tf.concat([outputs["emotion"], outputs["embedding"]], axis=1)

    # One window of each row at a time, so that a long song needs little more than its own memory.
    scores = tf.map_fn(score_window, starts, fn_output_signature=tf.float32, parallel_iterations=2)
    silent = tf.math.is_nan(scores[..., :1])
    added = tf.cast(tf.minimum(samples - starts, window), tf.float32)[:, None, None]
    weights = tf.where(silent, 0.0, added)
    mean = tf.reduce_sum(weights * tf.where(silent, 0.0, scores), 0) / tf.reduce_sum(weights, 0)
    return mean[:, :2], mean[:, 2:]


def write_saved_model(model: keras.Model, window: int, path: Path) -> None:
    @tf.function(input_signature=[AUDIO], autograph=False)
    def serving_default(audio: Tensor) -> dict[str, Tensor]:
        return named_axes(score_songs(model, audio, window)[0])

    module = tf.Module()
    module.weights = variables_of(model)
    tf.saved_model.save(module, str(path), signatures={"serving_default": serving_default})
