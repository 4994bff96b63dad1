"""The rated sets to train on, as `--source` names them, joined into one dataset."""

import collections
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mer_tf.conventions import DEFAULT
from mer_tf.datasets import layouts, quadrants
from mer_tf.datasets.generic import SPLITS
from mer_tf.datasets.scales import Scale
from mer_tf.datasets.songs import Dataset, Song
from mer_tf.datasets.tables import normalised
from mer_tf.errors import DatasetError, UsageError
from mer_tf.system.console import say

_OPTION = "--source-scale"
_PLACES = np.array(
    [
        (0.5, 0.5),
        (0, -0.1),
        (0.5, -0.6),
        (-0.1, -0.5),
        (0.5, -0.9),
        (0.1, 0.9),
        (1, 0.8),
        (-0.9, 0.7),
        (-1, -0.5),
    ]
)
"""Where each of `EMOTIONS` lies in the plane. These are our own reading of the words, not ratings."""


def read_sources(
    arguments: Sequence[str], scales: Sequence[str] = (), *, timelines: bool = False
) -> Dataset:
    """Each argument is a set, `NAME=` a set, or a folder of sets. A song's `listeners` is its set's name.

    A scale is `NAME=LOW:HIGH`, or plain if there is one for each argument.
    """
    found = [_sets_of(argument) for argument in arguments]
    folders = _named([one for sets in found for one in sets])
    declared = _declared(scales, found, folders)
    sets = {}
    for name, folder in folders.items():
        option = f"{_OPTION} {name}=" if len(folders) > 1 else f"{_OPTION} "
        scale = Scale.parse(declared.get(folder), option)
        sets[name] = layouts.read_dataset(folder, scale, timelines=timelines)
    joined = Dataset(Path(", ".join(map(str, folders.values()))), "sources", [])
    for name, dataset in sets.items():
        rates_songs = bool(dataset.rated)
        for song in dataset.songs:
            song.listeners = name
            if not rates_songs:
                song.rating = _implied(song) or song.timeline_mean
        dataset.require_ratings()
        dataset.require_variety()
        joined.songs += dataset.songs
        joined.unreadable |= dataset.unreadable
        joined.problems.take_over(dataset.problems)
    return joined


def _implied(song: Song) -> tuple[float, float] | None:
    """The centre of the emotions that its listeners felt: something to train on, and never to score."""
    if song.emotions is None or not any(song.emotions):
        return None
    valence, arousal = np.average(_PLACES, axis=0, weights=song.emotions).tolist()
    return valence, arousal


def _sets_of(argument: str) -> list[tuple[str, Path]]:
    """(name, folder) of each set. The name is empty unless the user gave it."""
    name, _, rest = argument.partition("=")
    if not rest or os.path.exists(argument):
        return [("", path) for path in _sets_in(Path(argument))]
    first, *others = _sets_in(Path(rest).expanduser())
    if others:
        raise UsageError(
            f"--source {argument}: holds several sets, and a name is for one; leave out {name}="
        )
    return [(name.strip(), first)]


def _sets_in(folder: Path) -> list[Path]:
    """The folder itself, unless it is a folder of sets."""
    if not folder.is_dir() or layouts.has_generic_tables(folder):
        return [folder]
    inside = sorted(path for path in folder.glob("[!.]*") if path.is_dir())
    rated = [path for path in inside if layouts.is_rated_set(path)]
    with_tables = any(map(layouts.has_generic_tables, rated))
    if not with_tables and (
        len(rated) < 2 or all(normalised(path.name) in SPLITS for path in rated)
    ):
        return [folder]
    if moods := [path for path in inside if path not in rated and quadrants.of_folder(path.name)]:
        raise DatasetError(
            f"{folder}: holds both mood folders and sets; put {moods[0].name} into a set's folder"
        )
    say(f"{folder}: holds the sets {', '.join(path.name for path in rated)}")
    for path in inside:
        if path not in rated:
            say(f"{path}: is no rated set, so it is passed over")
    return rated


def _named(sets: list[tuple[str, Path]]) -> dict[str, Path]:
    """By the user's name, else by the folder's, else by that and its parent's."""
    seen = set()
    for _, folder in sets:
        if folder.resolve() in seen:
            raise UsageError(f"{folder}: is among the sources twice; give it once")
        seen.add(folder.resolve())
    places = [Path(os.path.abspath(folder)) for _, folder in sets]
    plain = [name or place.name for (name, _), place in zip(sets, places, strict=True)]
    taken = collections.Counter(name.casefold() for name in [*plain, DEFAULT])
    named: dict[str, Path] = {}
    for (given, folder), place, name in zip(sets, places, plain, strict=True):
        if not given and taken[name.casefold()] > 1:
            name = f"{place.parent.name}-{name}"
        if name.casefold() in {DEFAULT, *map(str.casefold, named)}:
            raise UsageError(
                f"{folder}: the name {name} is taken; give another, as in NAME={folder}"
            )
        named[name] = folder
    return named


def _declared(
    scales: Sequence[str], found: list[list[tuple[str, Path]]], folders: dict[str, Path]
) -> dict[Path, str]:
    """`found` holds the sets of each argument."""
    declared: dict[Path, str] = {}
    if plain := [text for text in scales if "=" not in text]:
        generic = [
            path for path in folders.values() if path.is_dir() and layouts.has_generic_tables(path)
        ]
        if len(plain) == len(found):
            for text, sets in zip(plain, found, strict=True):
                # In a folder of sets, the published ones keep their own scales.
                own = [path for _, path in sets if len(sets) == 1 or path in generic]
                declared |= dict.fromkeys(own, text)
        elif len(plain) == len(generic) == 1:
            declared[generic[0]] = plain[0]
        else:
            raise UsageError(
                f"{_OPTION}: {len(plain)} given for {len(found)} sources; give one for each in order, or "
                f"name the set, as in {_OPTION} NAME={plain[0]}, with one of {', '.join(folders)}"
            )
    by_name = {name.casefold(): folder for name, folder in folders.items()}
    for name, _, text in (text.rpartition("=") for text in scales if "=" in text):
        if name.strip().casefold() not in by_name:
            raise UsageError(
                f"{_OPTION} {name}={text}: no set has that name; use one of {', '.join(folders)}"
            )
        if (folder := by_name[name.strip().casefold()]) in declared:
            raise UsageError(f"{_OPTION} {name}={text}: that set has a scale already; give it one")
        declared[folder] = text
    return declared
