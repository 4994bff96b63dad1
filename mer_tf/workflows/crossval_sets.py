"""What `mer-tf crossval` compares, read and checked before TensorFlow is imported."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from mer_tf.conventions import FloatArray
from mer_tf.datasets import Dataset, Song, splits
from mer_tf.datasets.embeddings import read_embeddings
from mer_tf.datasets.groups import NO_VALUE, divide
from mer_tf.errors import DatasetError, UsageError
from mer_tf.evaluation.crossval import OTHERS
from mer_tf.evaluation.transfer_scores import CONSTANT
from mer_tf.settings import Settings

_LEAST_SONGS, _MOST_SETS = 10, 12

type Vectors = dict[str, dict[Path, FloatArray]]
"""By encoder, and then by song."""


def choose_songs(music: Dataset, by: str | None, folds: int) -> list[Song]:
    """The songs to score. Their `listeners` is their set, or their group within it."""
    sets = {}
    for name, own in (given := splits.by_listeners(music.rated)).items():
        if not (rated := [song for song in own if song.is_rated_by_listeners]):
            music.problems.add(f"{name}: has no ratings of valence and arousal, so it is left out")
        elif by is None:
            sets[name] = rated
        else:
            for value, group in divide(rated, by, f"the ratings of {name}").songs.items():
                label = f"{name} {value}" if len(given) > 1 else value
                if value == NO_VALUE or len(group) < _least(folds):
                    music.problems.add(f"The group {label}, of {len(group)} songs, is left out")
                else:
                    sets[label] = group
    if not 0 < len(sets) <= _MOST_SETS:
        raise DatasetError(
            f"{music.folder}: gives {len(sets)} sets of {_least(folds)} rated songs or more; crossval takes "
            f"1 to {_MOST_SETS}"
        )
    if OTHERS in sets:
        raise UsageError(f"{music.folder}: the name {OTHERS} is taken; give that set another")
    songs = [dataclasses.replace(x, listeners=name) for name, own in sets.items() for x in own]
    return usable(songs, {song.path for song in songs}, folds, "rated songs")


def usable(songs: Sequence[Song], paths: set[Path], folds: int, what: str) -> list[Song]:
    """Those with these paths, if that leaves enough of each set."""
    for name, own in splits.by_listeners(songs).items():
        if (count := sum(song.path in paths for song in own)) < _least(folds):
            raise DatasetError(
                f"{name}: has {count} {what}, too few for {folds} folds; give at least {_least(folds)}"
            )
    return [song for song in songs if song.path in paths]


def read_vectors(
    paths: Sequence[Path], music: Dataset, songs: list[Song], folds: int, settings: Settings
) -> tuple[Vectors, list[Song]]:
    """Each file's vectors, and the songs that all of them have."""
    if paths and not adapts_vectors(settings):
        raise UsageError(
            "--embeddings can only be adapted by an adapter, with the dense critic; take out the other "
            "choices under [adaptation]"
        )
    vectors: Vectors = {}
    for path in paths:
        if (name := path.stem) in (*vectors, CONSTANT, own_encoder(settings)):
            name = str(path)
        vectors[name] = found = read_embeddings(path, songs, music.problems)
        if lacking := [song.path for song in songs if song.path not in found]:
            music.problems.add(
                f"{path}: has no vector for {len(lacking)} songs, such as {lacking[0]}; they are left out "
                "for every encoder"
            )
        songs = usable(songs, set(found), folds, f"songs with a vector in {path}")
    return vectors, songs


def own_encoder(settings: Settings) -> str:
    return "+".join(dict.fromkeys(name for name, _, _ in settings.model.branches()))


def adapts_vectors(settings: Settings) -> bool:
    """Whether adaptation needs no more than a vector for each song."""
    options = settings.adaptation
    is_simple = options.train == "adapter" and options.critic == "dense"
    return options.method in ("none", "coral") or (options.method != "batch_norm" and is_simple)


def _least(folds: int) -> int:
    return max(_LEAST_SONGS, 2 * folds)
