"""Telling a folder's layout, and reading it: generic tables, a published set's own, or named folders."""

from pathlib import Path

from mer_tf.audio import Clip, folders
from mer_tf.datasets import generic, published, quadrants
from mer_tf.datasets.scales import Scale
from mer_tf.datasets.songs import Dataset, Song
from mer_tf.datasets.tables import SUFFIXES
from mer_tf.errors import DatasetError, UsageError


def read_audio(folder: Path) -> Dataset:
    """The songs of a folder, without a look at its tables."""
    if not folder.is_dir():
        raise UsageError(f"{folder}: is not a folder; name the folder that holds the audio")
    found = folders.search(folder)
    songs = [Song(Clip(path)) for path in found.audio]
    return Dataset(folder, "generic", songs, unreadable=found.unreadable)


def read_dataset(folder: Path, scale: Scale | None = None, *, timelines: bool = False) -> Dataset:
    """Find the songs and their ratings, on -1..1, and report what does not match up."""
    dataset = read_audio(folder)
    scale = scale or Scale()
    if has_generic_tables(folder):
        generic.read_generic(dataset, scale, timelines)
    elif layouts := published.identify(files := _tables_below(folder)):
        (name, tables), *others = layouts.items()
        if others:
            raise DatasetError(
                f"{folder}: holds both {name} and {others[0][0]}; name one set's folder"
            )
        dataset.layout = name
        published.LAYOUTS[name][1](published.Context(dataset, tables, files, scale, timelines))
    else:
        quadrants.read_folders(dataset, generic.SPLITS)
    dataset.require_audio()
    if dataset.rated:
        for song in dataset.songs:
            if song.rating is None:
                dataset.problems.add(f"{song.path}: has audio but no rating")
    return dataset


def has_generic_tables(folder: Path) -> bool:
    return any(generic.find_table(folder, stem) for stem in ("labels", "timeline"))


def is_rated_set(folder: Path) -> bool:
    """Whether a folder holds both ratings and audio."""
    if has_generic_tables(folder):
        return True
    dataset = read_audio(folder)
    quadrants.read_folders(dataset, generic.SPLITS)
    return bool(dataset.rated or (dataset.songs and published.identify(_tables_below(folder))))


def _tables_below(folder: Path) -> list[Path]:
    suffixes = (*SUFFIXES, ".mat")
    return [path for path in folders.search(folder).others if path.suffix.lower() in suffixes]
