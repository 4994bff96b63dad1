"""The cached features that a model's branches take, for the same windows of the same songs."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mer_tf.audio import Clip
from mer_tf.cache.windows import Examples, Extractor, window_length
from mer_tf.conventions import FloatArray
from mer_tf.datasets import Dataset, Song, Unreadable
from mer_tf.errors import AudioError, DatasetError
from mer_tf.features import FEATURES
from mer_tf.models import encoders
from mer_tf.models.trained import Trained
from mer_tf.settings import Settings

_SAME_SOUND = 0.01
"""The share of a feature's variance by which another encoding of a song may differ."""


@dataclass(frozen=True)
class Inputs:
    origin: str
    """Where the songs are from, for messages."""
    extractors: list[Extractor]
    by_branch: list[Examples]
    unreadable: Unreadable

    @property
    def windows(self) -> Examples:
        """Any branch's examples, to ask which windows there are."""
        return self.by_branch[0]

    @property
    def songs(self) -> list[Song]:
        return self.windows.songs

    @property
    def window_samples(self) -> int:
        return self.extractors[0].window

    def require_distinct(self, least: int, purpose: str) -> None:
        """Refuse songs that are mostly copies: whatever is fitted to their spread would blow up."""
        distinct: list[FloatArray] = []
        for features in self.windows.features(self.windows.firsts).as_numpy_iterator():
            if not any(_is_copy(features, other) for other in distinct):
                distinct.append(features)
            if len(distinct) == least:
                return
        raise DatasetError(
            f"{self.origin}: its {len(self.songs)} songs are copies of only {len(distinct)}, too few "
            f"{purpose}; give at least {least} different songs"
        )

    def only(self, songs: Sequence[Song]) -> Inputs:
        return replace(self, by_branch=[examples.only(songs) for examples in self.by_branch])


def _is_copy(first: FloatArray, second: FloatArray) -> bool:
    """Of two windows' (frames, bins)."""
    first, second = first[: len(second)], second[: len(first)]
    return bool(np.var(first - second) <= _SAME_SOUND * np.var(first))


def extract(origin: object, songs: Sequence[Song], extractors: list[Extractor]) -> Inputs:
    """Each extractor's examples of the songs that all of them can read."""
    found = {extractor: extractor(songs) for extractor in dict.fromkeys(extractors)}
    unreadable = {path: cause for one in found.values() for path, cause in one.unreadable.items()}
    inputs = Inputs(str(origin), extractors, [found[one] for one in extractors], unreadable)
    return inputs.only([song for song in songs if song.path not in unreadable])


def for_training(dataset: Dataset, songs: Sequence[Song], settings: Settings) -> Inputs:
    """What the settings' model trains on. The whole dataset decides the window's length."""
    window = window_length(dataset.songs, settings.data)
    return extract(dataset.folder, songs, extractors_of(settings, window))


def for_model(model: Trained, dataset: Dataset, songs: Sequence[Song], most: int) -> Inputs:
    """What a trained model takes, for up to `most` windows of each song."""
    window = model.card.window_samples
    extractors = [Extractor(b.front_end, window, b.minimum, most) for b in model.network.branches]
    return extract(dataset.folder, songs, extractors)


def cache_files(settings: str, window: int, paths: Sequence[Path]) -> Iterator[AudioError | None]:
    """One batch of `mer-tf features` on a cluster. `settings` are in JSON."""
    songs = [Song(Clip(path)) for path in paths]
    unreadable = extract("", songs, _kept_extractors(settings, window)).unreadable
    return (AudioError(unreadable[path]) if path in unreadable else None for path in paths)


def extractors_of(settings: Settings, window: int) -> list[Extractor]:
    plan = settings.model.branches()
    front_ends = {feature: FEATURES[feature]() for _, feature, _ in plan}
    most = settings.data.windows_per_song
    return [
        Extractor(front_ends[f], window, encoders.minimum_samples(name, front_ends[f]), most)
        for name, f, _ in plan
    ]


@functools.cache
def _kept_extractors(settings: str, window: int) -> list[Extractor]:
    return extractors_of(Settings.model_validate_json(settings), window)
