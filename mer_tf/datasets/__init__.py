"""Datasets: a folder of audio, with ratings in the generic layout or a published set's own."""

from mer_tf.datasets.generic import MIN_RATINGS, as_text, read_ratings, require_ratings, table_name
from mer_tf.datasets.layouts import read_audio, read_dataset
from mer_tf.datasets.scales import Scale
from mer_tf.datasets.songs import Dataset, Song, Unreadable
from mer_tf.datasets.splits import cross_validation, hold_out, sample, split_source

__all__ = [
    "MIN_RATINGS",
    "Dataset",
    "Scale",
    "Song",
    "Unreadable",
    "as_text",
    "cross_validation",
    "hold_out",
    "read_audio",
    "read_dataset",
    "read_ratings",
    "require_ratings",
    "sample",
    "split_source",
    "table_name",
]
