"""Fitting the timeline head on the bundled encoder's frames."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np
from scipy import optimize

from mer_tf.backend import keras, tf
from mer_tf.cache import sequences
from mer_tf.conventions import AXES, SAMPLE_RATE, FloatArray
from mer_tf.datasets import Dataset, Song, medleys, splits
from mer_tf.datasets.medleys import Piece
from mer_tf.inference.model import Model
from mer_tf.models import timeline
from mer_tf.models.layers import linear
from mer_tf.models.network import Network
from mer_tf.models.trained import Trained
from mer_tf.settings import TimelineHead
from mer_tf.training.kernel_ridge import KernelPath
from mer_tf.training.loop import Session
from mer_tf.training.workers import frames_of_piece

_MOST_ROWS = 45_000


def frames_describer(model: Model) -> sequences.Describer:
    """The encoder's frames, from the same LiteRT path that `timeline` takes for users."""
    # Models with the same encoder share their cache, and the frames of a chirp tell which those are.
    chirp = np.sin(np.arange(SAMPLE_RATE) ** 2 / 20_000) / 2
    probe = np.concatenate(list(model.frames(chirp, SAMPLE_RATE)))
    compute = functools.partial(frames_of_piece, model)
    return sequences.Describer(
        "frames", probe.round(3).tolist(), {"frames": probe.shape[1]}, compute
    )


def estimate(network: Network, songs: Sequence[FloatArray]) -> list[FloatArray]:
    """The timeline of each song's frames."""
    compiled = tf.function(network.timeline, reduce_retracing=True, autograph=False)
    return [compiled(tf.constant(frames)).numpy() for frames in songs]


def with_timeline(
    model: Trained,
    exported: Model,
    dataset: Dataset,
    songs: Sequence[Song],
    settings: TimelineHead,
    session: Session,
) -> Trained:
    """`model` with a head fitted on `songs`, alone and in medleys. `exported` has the same encoder.

    One kernel regressor reads every span. Their mix is fitted on its answers for held-out songs.
    """
    describer = frames_describer(exported)
    alone = sequences.describe(dataset, [Piece((song,)) for song in songs], describer)
    readable = [series.piece.songs[0] for series in alone]
    joined = sequences.describe(dataset, medleys.medleys(readable, session.seed), describer)
    projection = model.network.branches[0].encoder.get_layer("projection")
    spec = tf.TensorSpec([None, describer.widths["frames"]])
    at_all_scales = tf.function(
        lambda x: timeline.at_all_scales(x, projection), [spec], autograph=False
    )

    artists = dict(zip((song.path for song in songs), splits.groups(songs), strict=True))
    rated_steps = 2 * sum(len(song.timeline) for song in songs)
    stride = 1 + rated_steps * len(timeline.SPANS) // _MOST_ROWS
    rows: list[tuple[FloatArray, FloatArray, np.ndarray]] = []
    for index, series in enumerate(alone + joined):
        frames, ratings = series.features["frames"], series.ratings
        lengths = [end - first for first, end in series.piece.spans] or [len(frames)]
        owners = np.repeat([artists[song.path] for song in series.piece.songs], lengths)
        kept = np.flatnonzero(~np.isnan(ratings[:, 0]) & (frames[:, 0] > 0.05))[
            index % stride :: stride
        ]
        rows.append((at_all_scales(frames).numpy()[kept], ratings[kept], owners[kept]))
    x, y, groups = map(np.concatenate, zip(*rows, strict=True))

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
    network = dataclasses.replace(model.network, timeline_head=keras.Model(scales, emotion))
    return dataclasses.replace(model, network=network)
