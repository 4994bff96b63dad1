"""A user's own vectors for songs, in the form that `predict --embeddings` writes."""

import zipfile
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

import numpy as np

from mer_tf.conventions import FloatArray
from mer_tf.datasets.file_names import Finder
from mer_tf.datasets.songs import Dataset, Song
from mer_tf.errors import DatasetError
from mer_tf.system.console import Problems

_CURE = "save it by np.savez(path, files=names, embeddings=vectors), with one vector for each name, a str"


def read_embeddings(
    path: Path, songs: Sequence[Song], problems: Problems
) -> dict[Path, FloatArray]:
    """The (width,) vector of each of the songs that has one, by the song's path.

    A name is a path from the file's folder or from the working one, or else ends as only one song's does.
    """
    names, vectors = _arrays(path)
    by_file = {song.path: song for song in songs}
    finder = Finder(Dataset(path, "embeddings", list(by_file.values())))
    found: dict[Path, FloatArray] = {}
    guessed: dict[Path, list[tuple[str, FloatArray]]] = {}
    for name, vector in zip(names, vectors, strict=True):
        song = finder.named(name, path.parent) or finder.named(name, Path())
        is_sure, song = bool(song), song or finder.by_last_parts(name, path)
        if not (song and song.path in by_file and np.isfinite(vector).all()):
            continue
        if not is_sure and PureWindowsPath(name).parent.name not in (
            "",
            song.path.absolute().parent.name,
        ):
            guessed.setdefault(song.path, []).append((name, vector))
        elif not np.array_equal(found.setdefault(song.path, vector), vector):
            raise DatasetError(f"{path}: has two vectors for {song.path}; give their mean")
    if only := {
        song: own[0] for song, own in guessed.items() if song not in found and len(own) == 1
    }:
        found |= {song: vector for song, (_, vector) in only.items()}
        example, (name, _) = next(iter(only.items()))
        problems.add(
            f"{path}: {len(only)} vectors are matched by file name alone, such as {name} to {example}; "
            "check that they are of this music"
        )
    if not found:
        raise DatasetError(
            f"{path}: names none of the rated songs; write paths such as {songs[0].path} in files"
        )
    return found


def _arrays(path: Path) -> tuple[list[str], FloatArray]:
    """Names, and their (names, width) vectors. Pickled objects could run code, so they are refused."""
    try:
        with np.load(path, allow_pickle=False) as arrays:
            names, vectors = arrays["files"].astype(str), arrays["embeddings"].astype(np.float32)
    except (KeyError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise DatasetError(
            f"{path}: has no arrays files, of text, and embeddings, of numbers; {_CURE}"
        ) from error
    if names.ndim != 1 or vectors.ndim < 2 or len(names) != len(vectors) or not vectors.size:
        raise DatasetError(
            f"{path}: has {names.shape} files and {vectors.shape} embeddings; {_CURE}"
        )
    return names.tolist(), vectors.reshape(len(names), -1)
