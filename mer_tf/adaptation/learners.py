"""Training on some songs and answering for others, with and without adaptation, for any encoder.

Songs are indices into one list. Only the ratings of those that train are read.
"""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import RidgeCV

from mer_tf.adaptation.methods import Task, adapt_branch
from mer_tf.adaptation.pipeline import tasks
from mer_tf.adaptation.rated import by_song
from mer_tf.backend import keras
from mer_tf.conventions import AXES, FloatArray, IntArray
from mer_tf.datasets import Song, splits
from mer_tf.inference.source_memory import MAX_ROWS, SourceMemory
from mer_tf.models.network import Branch
from mer_tf.settings import Settings
from mer_tf.training import listeners
from mer_tf.training.inputs import Inputs
from mer_tf.training.kernel_ridge import KernelPath
from mer_tf.training.loop import Session
from mer_tf.training.pretraining import fit_network, pretrain

_WIDEST = 512
"""Adaptation's cost grows with the cube of the width, so wider vectors are cut to principal components."""


class Learner(Protocol):
    def answers(
        self, train: IntArray, held: IntArray, target: IntArray | None, seed: int
    ) -> FloatArray:
        """(1, held, 2), or (2, held, 2) with the answers after adapting to the audio of `target` too."""


class OnVectors:
    """A kernel regressor on a fixed (songs, width) vector for each song.

    `channels`, (channels, width), is how random recordings move those vectors.
    """

    def __init__(
        self, songs: Sequence[Song], vectors: FloatArray, channels: FloatArray, settings: Settings
    ) -> None:
        self._songs, self._vectors, self._channels = songs, vectors, channels
        self._settings = settings
        # These fits draw nothing at random, so seeds and scored sets can share one.
        self._regressor = functools.lru_cache(maxsize=1)(self._fit)

    def with_other(self, vectors: FloatArray) -> OnVectors:
        """For another encoder's (songs, width), which cannot be played any channel.

        A linear map from these vectors to those, fitted on the songs, carries the channels over.
        """
        if vectors.shape[1] > _WIDEST:
            vectors = PCA(min(_WIDEST, len(vectors)), random_state=0).fit_transform(vectors)
        # The source's memory is in half precision.
        vectors = vectors - vectors.mean(axis=0)
        vectors = vectors / (np.sqrt(vectors.var(axis=0).sum()) + 1e-12)
        ridge = RidgeCV(np.geomspace(1e-3, 100, 11)).fit(self._vectors, vectors)
        return OnVectors(
            self._songs, vectors, self._channels @ np.atleast_2d(ridge.coef_).T, self._settings
        )

    def answers(
        self, train: IntArray, held: IntArray, target: IntArray | None, seed: int
    ) -> FloatArray:
        regressor, x = self._regressor(tuple(train)), self._vectors[held]
        if target is None:
            return np.array([regressor(x)])
        rows = np.sort(np.random.default_rng(seed).permutation(train)[:MAX_ROWS])
        songs, shape = [self._songs[index] for index in rows], x.shape[1:]
        memory = SourceMemory.remember(
            self._vectors[rows],
            np.array([song.rating for song in songs]),
            rows,
            np.zeros((len(rows), 0)),
            splits.groups(songs),
            channels=self._channels,
        )
        unchanged = keras.Model(given := keras.Input(shape), keras.layers.Identity()(given))
        # An adapter's training reads neither a front end nor examples.
        no_audio: Any = None
        branch = Branch("vectors", "", AXES, 0, no_audio, unchanged, regressor)
        task = Task(branch, memory.source(slice(None), shape), self._vectors[target], no_audio)
        session = Session("", seed).stage("adaptation")
        adapted = adapt_branch(task, self._settings.adaptation, session)[0]
        return np.array([regressor(x), regressor(adapted.adapted(x))])

    def _fit(self, train: tuple[int, ...]) -> keras.Model:
        songs, x = [self._songs[index] for index in train], self._vectors[list(train)]
        options = self._settings.pretraining
        kernel: dict[str, Any] = {"width": options.kernel_width, "centres": options.kernel_centres}
        if len(splits.by_listeners(songs)) > 1:
            return listeners.fit(x, np.asarray, songs, list(range(len(AXES))), **kernel).default
        path = KernelPath(
            x, np.array([song.rating for song in songs]), splits.groups(songs), **kernel
        )
        given = keras.Input(x.shape[1:])
        return keras.Model(given, path.apply(path.best(lambda _: None, AXES), given))


@dataclasses.dataclass(frozen=True)
class OnAudio:
    """The settings' model, trained and adapted as the recipe does it."""

    inputs: Inputs
    settings: Settings

    def answers(
        self, train: IntArray, held: IntArray, target: IntArray | None, seed: int
    ) -> FloatArray:
        session = Session("", seed)
        if target is None:
            networks = [fit_network(self._only(train), self.settings, session).network]
        else:
            model, stage = (
                pretrain(self._only(train), self.settings, session),
                session.stage("adaptation"),
            )
            work = tasks(model, self._only(target))
            branches = tuple(
                adapt_branch(task, self.settings.adaptation, stage)[0] for task in work
            )
            networks = [model.network, dataclasses.replace(model.network, branches=branches)]
        return np.array([by_song(network, self._only(held))[1] for network in networks])

    def _only(self, songs: IntArray) -> Inputs:
        return dataclasses.replace(
            self.inputs, by_branch=[x.take(songs.tolist()) for x in self.inputs.by_branch]
        )
