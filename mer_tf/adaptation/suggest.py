"""Choosing clips to rate: a typical one of each kind of music in the target."""

import warnings
from collections.abc import Collection
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from mer_tf.conventions import FloatArray
from mer_tf.evaluation.assessment import Assessment
from mer_tf.inference.model_folder import SongId


def choose(found: Assessment, rated: Collection[SongId], count: int) -> list[Path]:
    """Up to `count` of the scored songs that are not among those `rated`. No rating is looked at."""
    embedding = np.stack([prediction.embedding for prediction in found.predictions])
    keys = {song.key for song in rated}
    is_rated = np.array([bool(keys) and SongId.of(song.path).key in keys for song in found.songs])
    return [found.songs[index].path for index in spread(embedding, is_rated, count)]


def spread(embedding: FloatArray, is_rated: np.ndarray, count: int) -> list[int]:
    """From (songs, width) and (songs,): the unrated song nearest the centre of each of `count` clusters.

    There is a further cluster for each rated song, and those with a rated song come last.
    """
    clusters = min(count + int(is_rated.sum()), len(embedding))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fitted = KMeans(clusters, n_init=3, random_state=0).fit(embedding)
    sizes, rated = (np.bincount(fitted.labels_, x, clusters) for x in (None, is_rated))
    distances, chosen = fitted.transform(embedding), []
    distances[is_rated] = np.inf
    for cluster in np.lexsort((-sizes, rated))[: min(count, int((~is_rated).sum()))]:
        chosen.append(best := int(distances[:, cluster].argmin()))
        distances[best] = np.inf
    return chosen
