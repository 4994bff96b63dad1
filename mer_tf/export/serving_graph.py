"""The SavedModel's signatures: whole songs in, with the windows of `audio.windows` cut in the graph."""

from typing import Any

from mer_tf.audio import MIN_SAMPLES, windows
from mer_tf.backend import Tensor, keras, tf
from mer_tf.conventions import AXES, SAMPLE_RATE, STEP
from mer_tf.export.tflite import traced
from mer_tf.models.network import Network

AUDIO = tf.TensorSpec([None, None], tf.float32, name="audio")
LENGTHS = tf.TensorSpec([None], tf.int32, name="lengths")
WAV = tf.TensorSpec([None], tf.string, name="wav")


def signatures(network: Network, model: keras.Model, window: int) -> dict[str, Any]:
    """docs/deploying.md lists them. `model` is the assembled `network`."""
    # Traced once and called by every signature, so that the graph holds the model only once.
    once = traced(lambda audio: model(audio, training=False), AUDIO)
    songs = traced(lambda audio: _score_songs(once, _checked(audio), window), AUDIO)

    def one_by_one(clip: Any, rows: Tensor) -> dict[str, Tensor]:
        emotion = tf.map_fn(
            lambda row: songs(clip(row)[None])["emotion"][0], rows, fn_output_signature=tf.float32
        )
        return named_axes(emotion)

    def serving_default(audio: Tensor) -> dict[str, Tensor]:
        return named_axes(songs(audio)["emotion"])

    def padded(audio: Tensor, lengths: Tensor) -> dict[str, Tensor]:
        fits = tf.reduce_all((lengths >= 0) & (lengths <= tf.shape(audio)[1]))
        audio = _unless(audio, fits, "each of lengths must lie between 0 and the length of a row")
        return one_by_one(lambda row: row[0][: row[1]], (audio, lengths))

    def from_wav(wav: Tensor) -> dict[str, Tensor]:
        return one_by_one(_decoded, wav)

    def embedding(audio: Tensor) -> dict[str, Tensor]:
        return {"embedding": songs(audio)["embedding"]}

    def timeline(audio: Tensor) -> dict[str, Tensor]:
        emotion = tf.map_fn(network.timeline, frames_of(once, _checked(audio)))
        time = tf.cumsum(tf.fill(tf.shape(emotion)[:2], STEP / SAMPLE_RATE), axis=1)
        return named_axes(emotion) | {"time": time}

    return {
        "serving_default": traced(serving_default, AUDIO),
        "padded": traced(padded, AUDIO, LENGTHS),
        "wav": traced(from_wav, WAV),
        "embedding": traced(embedding, AUDIO),
    } | ({} if network.timeline_head is None else {"timeline": traced(timeline, AUDIO)})


def named_axes(emotion: Tensor) -> dict[str, Tensor]:
    """(..., 2) to one tensor for each axis."""
    return {axis: emotion[..., index] for index, axis in enumerate(AXES)}


def frames_of(model: Any, audio: Tensor) -> Tensor:
    """(batch, steps, width): what `inference.Model.frames` streams."""
    steps = tf.shape(audio)[1] // STEP
    length = tf.minimum(steps, windows.WINDOW_STEPS)
    last = steps - length
    starts = tf.minimum(tf.range(0, last + windows.HOP_STEPS, windows.HOP_STEPS), last)

    def of_window(start: Tensor) -> Tensor:
        outputs = model(audio[:, start * STEP : (start + length) * STEP])
        return tf.where(
            tf.math.is_nan(outputs["emotion"][:, :1, None]), 0.0, outputs["frames"][:, :length]
        )

    frames = tf.map_fn(of_window, starts, fn_output_signature=tf.float32, parallel_iterations=2)
    # A shorter window is the only one, so its weights cancel.
    weights = (
        tf.zeros_like(starts[:, None], tf.float32)
        + tf.constant(windows.fade(windows.WINDOW_STEPS))[:length]
    )
    places = starts[:, None] + tf.range(length)
    sums = tf.math.unsorted_segment_sum(
        tf.transpose(frames, [0, 2, 1, 3]) * weights[..., None, None], places, steps
    )
    return tf.transpose(
        sums / tf.math.unsorted_segment_sum(weights, places, steps)[:, None, None], [1, 0, 2]
    )


def _score_songs(model: Any, audio: Tensor, window: int) -> dict[str, Tensor]:
    """(batch, samples) to each row's mean over its sounding windows, weighted by the time they add."""
    samples = tf.shape(audio)[1]
    length = tf.minimum(samples, window)
    starts = tf.range(0, samples, window)

    def score_window(start: Tensor) -> Tensor:
        first = tf.minimum(start, samples - length)
        outputs = model(audio[:, first : first + length])
        return tf.concat([outputs["emotion"], outputs["embedding"]], axis=1)

    # One window of each row at a time, so that a long song needs little more than its own memory.
    scores = tf.map_fn(score_window, starts, fn_output_signature=tf.float32, parallel_iterations=2)
    silent = tf.math.is_nan(scores[..., :1])
    added = tf.cast(tf.minimum(samples - starts, window), tf.float32)[:, None, None]
    weights = tf.where(silent, 0.0, added)
    mean = tf.reduce_sum(weights * tf.where(silent, 0.0, scores), 0) / tf.reduce_sum(weights, 0)
    return {"emotion": mean[:, :2], "embedding": mean[:, 2:]}


def _decoded(wav: Tensor) -> Tensor:
    """A scalar string of WAV bytes to (samples,)."""
    samples, rate = tf.audio.decode_wav(wav)
    cure = f"the WAV file's sample rate must be {SAMPLE_RATE} Hz; resample it"
    return _unless(tf.reduce_mean(samples, axis=1), tf.equal(rate, SAMPLE_RATE), cure)


def _checked(audio: Tensor) -> Tensor:
    """(batch, samples), or an error for the client."""
    audio = _unless(
        audio, tf.shape(audio)[1] >= MIN_SAMPLES, f"audio must be at least 1 s at {SAMPLE_RATE} Hz"
    )
    return _unless(
        audio, tf.math.is_finite(tf.reduce_sum(audio)), "audio holds NaN or infinite samples"
    )


def _unless(value: Tensor, condition: Tensor, message: str) -> Tensor:
    """`value`, of any shape, or an error for the client if the scalar `condition` is false."""
    with tf.control_dependencies([tf.raw_ops.Assert(condition=condition, data=[message])]):
        return tf.identity(value)
