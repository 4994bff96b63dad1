"""Datasets: a folder of audio, with ratings in the generic layout or a published set's own."""

from pathlib import Path

from mer_tf.audio import Clip, find_audio
from mer_tf.datasets import generic, published
from mer_tf.datasets.generic import MIN_RATINGS, read_ratings, require_ratings, table_name
from mer_tf.datasets.songs import Dataset, Scale, Song, Unreadable
from mer_tf.datasets.splits import cross_validation, hold_out, sample, split_source
from mer_tf.datasets.tables import SUFFIXES
from mer_tf.errors import DatasetError, UsageError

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
    "table_name",
]


def read_audio(folder: Path) -> Dataset:
    """The songs of a folder, without a look at its tables."""
    if not folder.is_dir():
        raise UsageError(f"{folder}: is not a folder; name the folder that holds the audio")
    return Dataset(folder, "generic", [Song(Clip(path)) for path in find_audio(folder)])


def read_dataset(folder: Path, scale: Scale | None = None, *, timelines: bool = False) -> Dataset:
    """Find the songs and their ratings, on -1..1, and report what does not match up."""
    dataset = read_audio(folder)
    scale = scale or Scale()
    if any(generic.find_table(folder, stem) for stem in ("labels", "timeline")):
        generic.read_generic(dataset, scale, timelines)
    else:
        _read_published(dataset, scale, timelines)
    dataset.require_audio()
    if dataset.rated:
        for song in dataset.songs:
            if song.rating is None:
                dataset.problems.add(f"{song.path}: has audio but no rating")
    return dataset


def _read_published(dataset: Dataset, scale: Scale, timelines: bool) -> None:
    suffixes = (*SUFFIXES, ".mat")
    files = sorted(
        path for path in dataset.folder.rglob("[!.]*") if path.suffix.lower() in suffixes
    )
    for name, (pattern, read) in published.LAYOUTS.items():
        if tables := published.matching(files, pattern):
            if dataset.layout != "generic":
                raise DatasetError(
                    f"{dataset.folder}: holds both {dataset.layout} and {name}; name one set's folder"
                )
            dataset.layout = name
            context, reader = published.Context(dataset, tables, files, scale, timelines), read
    if dataset.layout != "generic":
        reader(context)
