"""Summing up the training music, so that a model can tell what is familiar and can be adapted."""

import dataclasses
import functools

import numpy as np

from mer_tf.audio.rerecording import Rerecorded
from mer_tf.conventions import FloatArray, IntArray
from mer_tf.datasets import Song
from mer_tf.descriptors.properties import PROPERTIES, measure_clip
from mer_tf.errors import AudioError
from mer_tf.inference.source_memory import MAX_ROWS, SourceMemory
from mer_tf.models.network import Network
from mer_tf.system import parallel
from mer_tf.training.inputs import Inputs, extract

_SONGS_MEASURED = 400
"""Enough to fit a probe for each property."""
_CHANNELS, _SONGS_IN_A_CHANNEL = 128, 2


def summarise(network: Network, inputs: Inputs, embedding: FloatArray) -> SourceMemory:
    """`embedding` is the network's for each window of `inputs`, (windows, width)."""
    windows, properties = inputs.windows, measure_properties(inputs, _SONGS_MEASURED)
    rows = np.flatnonzero(~np.isnan(properties[:, 0]))
    # Every song's first window comes before any song's second, so that each song can be known again.
    for candidates in (windows.firsts, np.arange(len(embedding))):
        others = np.setdiff1d(candidates, rows)
        rows = np.union1d(rows, others[_spaced(len(others), MAX_ROWS - len(rows))])
    return SourceMemory.remember(
        embedding[rows],
        windows.ratings[rows],
        windows.owners[rows],
        properties[rows],
        windows.artists[rows],
        channels=_channel_effects(network, inputs, embedding),
    )


def measure_properties(inputs: Inputs, most: int) -> FloatArray:
    """(windows, properties): NaN but for the first windows of at `most` so many songs."""
    songs = _spaced(len(inputs.songs), most)
    measure = functools.partial(measure_clip, length=inputs.window_samples)
    measured = parallel.map_files(measure, [inputs.songs[song].clip for song in songs])
    properties = np.full((len(inputs.windows.owners), len(PROPERTIES)), np.nan)
    for row, values in zip(inputs.windows.firsts[songs], measured, strict=True):
        if not isinstance(values, AudioError):
            properties[row] = values
    return properties


def _channel_effects(network: Network, inputs: Inputs, embedding: FloatArray) -> FloatArray:
    """(channels, width): the mean change that each random channel makes to two songs' embeddings."""
    channels = min(_CHANNELS, len(inputs.songs) // _SONGS_IN_A_CHANNEL)
    chosen = np.random.default_rng(0).integers(
        len(inputs.songs), size=channels * _SONGS_IN_A_CHANNEL
    )
    copies = [
        Song(Rerecorded(inputs.songs[song].path, seed=number // _SONGS_IN_A_CHANNEL))
        for number, song in enumerate(chosen)
    ]
    first_window = [dataclasses.replace(extractor, most=1) for extractor in inputs.extractors]
    heard = extract(inputs.origin, copies, first_window).by_branch
    moved = np.hstack(
        [
            examples.apply(branch.encoder).reshape(len(copies), -1)
            for branch, examples in zip(network.branches, heard, strict=True)
        ]
    )
    changes = moved - embedding[inputs.windows.firsts[chosen]]
    return np.asarray(changes.reshape(channels, _SONGS_IN_A_CHANNEL, -1).mean(axis=1))


def _spaced(count: int, most: int) -> IntArray:
    """Up to `most` evenly spaced indices below `count`, (n,)."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)
