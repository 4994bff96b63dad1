"""Fitting the timeline head on the bundled encoder's frames."""

from collections.abc import Sequence

import numpy as np
from scipy import optimize

from mer_tf import graphs
from mer_tf.audio import windows
from mer_tf.backend import Tensor, keras, tf
from mer_tf.cache import sequences
from mer_tf.cache.records import Record
from mer_tf.conventions import AXES, FloatArray, IntArray
from mer_tf.datasets import medleys, splits
from mer_tf.features.base import RepeatUpTo
from mer_tf.models import bundled_encoder, timeline
from mer_tf.models.layers import StepPower, linear
from mer_tf.models.network import Network, weights_key
from mer_tf.settings import TimelineHead
from mer_tf.training.kernel_ridge import KernelPath
from mer_tf.training.loop import Session

_MOST_ROWS = 45_000
"""Of the kernel's design matrix, which bounds time and memory."""


def frames_describer(
    network: Network, layout: windows.Layout = windows.OVERLAPPING
) -> sequences.Describer:
    """The encoder's frames, from the windows in which `timeline` hears a song for users."""
    (branch,) = network.branches
    encoder, repeat = bundled_encoder.with_frames(branch.encoder), RepeatUpTo(branch.minimum)

    def frames(samples: Tensor) -> Tensor:
        moments = encoder(branch.front_end(audio := repeat(samples[None])), training=False)[1]
        return tf.concat([moments, StepPower()(audio)], axis=2)[0]

    encode = graphs.traced(frames, tf.TensorSpec([None]))

    def to_record(music: FloatArray) -> Record:
        runs = layout.joined(
            (x, encode(tf.constant(x.samples)).numpy()) for x in layout.cut([music])
        )
        return {"frames": np.concatenate(list(runs))}

    settings = [
        branch.front_end.revision,
        layout,
        layout.trust.tolist(),
        weights_key(encoder.get_weights()),
    ]
    widths = {"frames": encoder.outputs[1].shape[-1] + 1}
    return sequences.Describer("frames", settings, widths, medleys.load, to_record)


def estimate(network: Network, songs: Sequence[FloatArray]) -> list[FloatArray]:
    """Each song's frames, (steps, width), to the first timeline head's emotion, (steps, 2)."""
    compiled = tf.function(network.timeline, reduce_retracing=True, autograph=False)
    return [compiled(tf.constant(frames))["rated"][:, 0].numpy() for frames in songs]


def fit(
    network: Network, series: Sequence[sequences.Series], settings: TimelineHead, session: Session
) -> keras.Model:
    """A head for `network`, fitted on `series`: the frames of songs, alone and in medleys.

    One kernel regressor reads every span. Their mix is fitted on its answers for held-out songs.
    """
    x, y, groups = _rows(network, series)
    spans = x.shape[1]
    path = KernelPath(
        x.reshape(-1, x.shape[2]),
        np.repeat(y, spans, 0),
        np.repeat(groups, spans),
        width=settings.kernel_width,
        centres=settings.kernel_centres,
    )
    ridge = path.best(session.log, AXES)
    held_out = ridge.held_out.reshape(len(y), spans, len(AXES)) - path.mean
    mix = np.zeros((spans, len(AXES), len(AXES)))
    for axis in range(len(AXES)):
        mix[:, axis, axis] = optimize.nnls(held_out[..., axis], y[:, axis] - path.mean[axis])[0]
    scales = keras.Input(x.shape[1:])
    answers = keras.layers.Flatten()(path.apply(ridge, scales))
    emotion = linear(answers, mix.reshape(-1, len(AXES)), path.mean - path.mean @ mix.sum(axis=0))
    return keras.Model(scales, emotion)


def _rows(
    network: Network, series: Sequence[sequences.Series]
) -> tuple[FloatArray, FloatArray, IntArray]:
    """Some rated, sounding steps: representations (steps, spans, width), ratings (steps, 2), artists."""
    projection = network.branches[0].encoder.get_layer("projection")
    spec = tf.TensorSpec([None, series[0].features["frames"].shape[1]])
    at_all_scales = tf.function(
        lambda x: timeline.at_all_scales(x[:, :-1], projection), [spec], autograph=False
    )
    songs = [one.medley.songs[0] for one in series if not one.medley.spans]
    artists = dict(zip((song.path for song in songs), splits.groups(songs), strict=True))
    # Each rated step comes twice: in its song, and in a medley.
    rated_steps = 2 * sum(len(song.timeline) for song in songs)
    stride = 1 + rated_steps * len(timeline.SPANS) // _MOST_ROWS
    rows = []
    for index, one in enumerate(series):
        frames, ratings = one.features["frames"], one.ratings
        lengths = [end - first for first, end in one.medley.spans] or [len(frames)]
        owners = np.repeat([artists[song.path] for song in one.medley.songs], lengths)
        usable = ~np.isnan(ratings[:, 0]) & (frames[:, 0] > timeline.SOUNDING)
        kept = np.flatnonzero(usable)[index % stride :: stride]
        rows.append((at_all_scales(frames).numpy()[kept], ratings[kept], owners[kept]))
    x, y, groups = map(np.concatenate, zip(*rows, strict=True))
    return x, y, groups
