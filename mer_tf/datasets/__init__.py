"""Datasets: a folder of audio, with ratings in the generic layout or a published set's own."""

from mer_tf.datasets.layouts import read_audio, read_dataset
from mer_tf.datasets.ratings import MIN_RATINGS, read_ratings, require_ratings
from mer_tf.datasets.scales import Scale
from mer_tf.datasets.songs import Dataset, Song, Unreadable
from mer_tf.datasets.splits import cross_validation, hold_out, sample, split_source

__all__ = [
    "MIN_RATINGS",
    "Dataset",
    "Scale",
    "Song",
    "Unreadable",
    "cross_validation",
    "hold_out",
    "read_audio",
    "read_dataset",
    "read_ratings",
    "require_ratings",
    "sample",
    "split_source",
]
