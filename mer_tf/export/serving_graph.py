"""The SavedModel's signatures: whole songs in, with the windows of `audio.windows` cut in the graph."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mer_tf.audio import MIN_SAMPLES, gaps, windows
from mer_tf.backend import Tensor, keras, tf
from mer_tf.conventions import AXES, DEFAULT, EMOTIONS, SAMPLE_RATE, SILENCE_RMS, STEP
from mer_tf.export.wav_graph import decoded, unless
from mer_tf.graphs import traced
from mer_tf.inference import pooling
from mer_tf.inference.model_folder import Card
from mer_tf.models.network import Network

AUDIO = tf.TensorSpec([None, None], tf.float32, name="audio")
LENGTHS = tf.TensorSpec([None], tf.int32, name="lengths")
WAV = tf.TensorSpec([None], tf.string, name="wav")


def signatures(network: Network, model: keras.Model, card: Card, any_sound: bool) -> dict[str, Any]:
    """docs/deploying.md lists them. `model` is the assembled `network`."""
    # Traced once and called by every signature, so that the graph holds the model only once.
    once = traced(lambda audio: model(audio, training=False), AUDIO)
    song = traced(
        lambda samples: _score_song(once, _checked(samples), card, any_sound), tf.TensorSpec([None])
    )

    def songs(clip: Any, rows: Tensor) -> dict[str, Tensor]:
        types = dict.fromkeys(song.structured_outputs, tf.float32)
        return dict(
            tf.map_fn(
                lambda row: song(clip(row)), rows, fn_output_signature=types, parallel_iterations=2
            )
        )

    def serving_default(audio: Tensor) -> dict[str, Tensor]:
        return _columns(network, songs(tf.identity, audio))

    def padded(audio: Tensor, lengths: Tensor) -> dict[str, Tensor]:
        fits = tf.reduce_all((lengths >= 0) & (lengths <= tf.shape(audio)[1]))
        audio = unless(audio, fits, "each of lengths must lie between 0 and the length of a row")
        return _columns(network, songs(lambda row: row[0][: row[1]], (audio, lengths)))

    def from_wav(wav: Tensor) -> dict[str, Tensor]:
        return _columns(network, songs(decoded, wav))

    def embedding(audio: Tensor) -> dict[str, Tensor]:
        return {"embedding": songs(tf.identity, audio)["embedding"]}

    def timeline(audio: Tensor) -> dict[str, Tensor]:
        emotion = tf.map_fn(
            lambda row: timeline_of(network, once, _checked(row), card, any_sound),
            audio,
            parallel_iterations=2,
        )
        time = tf.cumsum(tf.fill(tf.shape(emotion)[:2], STEP / SAMPLE_RATE), axis=1)
        return named_axes(emotion) | {"time": time}

    return {
        "serving_default": traced(serving_default, AUDIO),
        "padded": traced(padded, AUDIO, LENGTHS),
        "wav": traced(from_wav, WAV),
        "embedding": traced(embedding, AUDIO),
    } | ({"timeline": traced(timeline, AUDIO)} if network.has_frames else {})


def named_axes(emotion: Tensor) -> dict[str, Tensor]:
    """(..., 2) to one tensor for each axis."""
    return {axis: emotion[..., index] for index, axis in enumerate(AXES)}


def timeline_of(
    network: Network, model: Any, samples: Tensor, card: Card, any_sound: bool
) -> Tensor:
    """(samples,) to (steps, 2): what `inference.Model.timeline` streams."""
    skipped, samples = _heard(samples, card)
    steps, has_head = tf.size(samples) // STEP, DEFAULT in network.timeline_heads
    layout = card.layout(has_head)
    length = tf.minimum(steps, layout.length)
    last = steps - length
    starts = tf.minimum(tf.range(0, last + layout.hop, layout.hop), last)
    outputs = _of_windows(
        model, samples, starts * STEP, length * STEP, ("emotion", "music", "frames")
    )
    counted, song = _song_mean(
        outputs, _weights(samples, (starts + length) * STEP, card), any_sound
    )

    trust = tf.gather(layout.trust, tf.minimum(tf.range(length), tf.range(length)[::-1]))
    # A shorter window is the only one, so its weights cancel.
    weights = (
        tf.ones_like(starts, tf.float32)[:, None]
        * tf.constant(windows.fade(layout.length))[:length]
    )
    frames = (
        tf.where(counted[:, None], outputs["frames"][:, :length], 0.0)
        * (weights * trust)[..., None]
    )
    places = starts[:, None] + tf.range(length)
    sums, totals = (tf.math.unsorted_segment_sum(x, places, steps) for x in (frames, weights))
    found, value = network.timeline(sums / totals[:, None]), song["emotion"]
    if has_head:
        rated = found["rated"][:, list(network.timeline_heads).index(DEFAULT)]
        emotion = tf.where(tf.math.is_nan(value), value, rated)
    else:
        emotion = pooling.around_song(keras.ops, found["curves"][:, 0], found["level"][:, 0], value)
    return tf.pad(emotion, [[skipped, 0], [0, 0]], constant_values=np.nan)


def _score_song(model: Any, samples: Tensor, card: Card, any_sound: bool) -> dict[str, Tensor]:
    """(samples,) to the song's mean outputs, each (n,)."""
    _, samples = _heard(samples, card)
    total, window = tf.size(samples), card.window_samples
    length = tf.minimum(total, window)
    starts = tf.minimum(tf.range(0, total - windows.LEAST_TAIL + 1, window), total - length)
    outputs = _of_windows(
        model, samples, starts, length, ("emotion", "music", "emotions", "embedding")
    )
    return _song_mean(outputs, _weights(samples, starts + length, card), any_sound)[1]


def _heard(samples: Tensor, card: Card) -> tuple[Tensor, Tensor]:
    """`Card.heard` for (samples,)."""
    if not card.skips_silence:
        return 0, samples
    whole = tf.size(samples) // gaps.FRAME * gaps.FRAME
    frames = tf.reshape(tf.concat([samples[:whole], samples[-gaps.FRAME :]], 0), [-1, gaps.FRAME])
    frames, repeated = gaps.cleaned(keras.ops, frames), gaps.FRAME + whole - tf.size(samples)
    samples = tf.concat([tf.reshape(frames[:-1], [-1]), frames[-1, repeated:]], axis=0)
    loud = tf.concat([tf.abs(samples) > SILENCE_RMS, [True]], axis=0)
    first = tf.argmax(loud, output_type=tf.int32)
    steps = tf.maximum(
        0, tf.minimum(first + windows.PRE_ECHO, tf.size(samples) - SAMPLE_RATE) // STEP
    )
    return steps, samples[steps * STEP :]


def _weights(samples: Tensor, ends: Tensor, card: Card) -> Tensor:
    """(windows, 1): `Card.weight` of the windows of (samples,) that end at `ends`."""

    def of_window(span: tuple[Tensor, Tensor]) -> Tensor:
        end, added = span
        by_step = tf.reshape(samples[end - added // STEP * STEP : end], [-1, STEP])
        silent = tf.reduce_max(tf.abs(by_step), axis=1) <= SILENCE_RMS
        return added - STEP * tf.reduce_sum(tf.cast(silent, tf.int32))

    added = ends - tf.pad(ends[:-1], [[1, 0]])
    if card.skips_silence:
        added = tf.map_fn(of_window, (ends, added), fn_output_signature=tf.int32)
    return tf.cast(added, tf.float32)[:, None]


def _of_windows(
    model: Any, samples: Tensor, starts: Tensor, length: Tensor, wanted: Sequence[str]
) -> dict[str, Tensor]:
    """The `wanted` outputs that the model has, each (windows, ...)."""
    every = model.output if isinstance(model, keras.Model) else model.structured_outputs
    types = {name: tf.float32 for name in wanted if name in every}

    def of_window(start: Tensor) -> dict[str, Tensor]:
        outputs = model(samples[None, start : start + length])
        return {name: outputs[name][0] for name in types}

    # Two windows at a time, so that a long song needs little more than its own memory.
    return dict(tf.map_fn(of_window, starts, fn_output_signature=types, parallel_iterations=2))


def _song_mean(
    outputs: dict[str, Tensor], added: Tensor, any_sound: bool
) -> tuple[Tensor, dict[str, Tensor]]:
    """`pooling.SongMean` for windows of these (windows, 1) weights: which count, and the means."""
    counted = sounding = ~tf.math.is_nan(outputs["emotion"][:, :1])
    if "music" in outputs and not any_sound:
        counted = sounding & (outputs["music"] >= pooling.MUSIC)

    def total(x: Tensor, kept: Tensor) -> Tensor:
        return tf.reduce_sum(tf.where(kept, added * x, 0.0), axis=0)

    music, sound = total(1.0, counted), total(1.0, sounding)
    weight = tf.where(pooling.has_enough_music(music, sound), music, np.nan)
    means = {name: total(x, counted) / weight for name, x in outputs.items() if name != "frames"}
    if "music" in outputs:
        means["music"] = total(outputs["music"], sounding) / sound
    return counted, means


def _columns(network: Network, song: dict[str, Tensor]) -> dict[str, Tensor]:
    """The numbers of `predict`'s columns that the model has, each (batch,)."""
    columns = named_axes(song["emotion"])
    columns |= pooling.intervals(keras.ops, song["emotion"], list(network.margins.get(DEFAULT, [])))
    if "music" in song:
        columns["music"] = song["music"][:, 0]
    if "emotions" in song:
        columns |= {name: song["emotions"][:, index] for index, name in enumerate(EMOTIONS)}
    return columns


def _checked(audio: Tensor) -> Tensor:
    """(samples,), or an error for the client."""
    audio = unless(
        audio, tf.size(audio) >= MIN_SAMPLES, f"audio must be at least 1 s at {SAMPLE_RATE} Hz"
    )
    return unless(
        audio, tf.math.is_finite(tf.reduce_sum(audio)), "audio holds NaN or infinite samples"
    )
