"""The head that tells music from other sound, window by window: a kernel logistic regression.

It reads a distilled encoder's statistics. The projection keeps how songs differ from each other, and
drops some of how other sounds differ from them. Its weighting and its threshold are chosen on the
sounds given, by holding out artists, speakers and whole kinds of noise.
"""

import collections
import dataclasses
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression

from mer_tf.audio.rerecording import Altered, BesideMusic, OverMusic, Snippet, Varied
from mer_tf.backend import keras
from mer_tf.cache.windows import Extractor
from mer_tf.conventions import SAMPLE_RATE, FloatArray, IntArray
from mer_tf.datasets import Song, Unreadable, read_audio, sample, splits, synthetic_sounds
from mer_tf.inference import pooling
from mer_tf.models import bundled_encoder
from mer_tf.models.layers import linear
from mer_tf.training.kernel_ridge import KernelBasis

SPEECH = "speech"

_MUSIC_REFUSED = 0.003
"""The threshold refuses this share of held-out songs. That is a worse mistake than scoring a noise."""
_VARIED_SONGS = 1600
_COPIES = 4
"""Recordings of other sounds are few, so each is varied this many times. So are a small set's songs."""
_VARIED_WEIGHTS = (0.1, 0.3)
"""What varied music may count for, as some of it is past recognition."""
_RARE_WEIGHTS = (1, 3)
"""What speech and the smallest sets may count for: a few recordings stand for many voices."""
_RARE = 0.04
"""A set's share of the music's windows."""
_BESIDE_MUSIC = 3
"""The weight of a window in which an announcement ends, as it would move a song's score."""
_LINEAR = 0.02
"""The scale of the statistics beside the kernel's features, which say nothing far from all they know."""
_COSTS = (3, 10)
_COMPONENTS, _CENTRES = 128, 512
"""Half a megabyte of weights."""


class Sounds(NamedTuple):
    statistics: FloatArray
    """(windows, width)."""
    songs: list[Song]
    """Each window's."""
    is_music: np.ndarray
    """(windows,)."""
    unreadable: Unreadable

    def only(self, kept: np.ndarray) -> "Sounds":
        """The windows `kept`, (windows,)."""
        songs = list(itertools.compress(self.songs, kept))
        return Sounds(self.statistics[kept], songs, self.is_music[kept], self.unreadable)


def gather(
    encoder: keras.Model, extractor: Extractor, music: Sequence[Song], other: Sequence[Song]
) -> Sounds:
    """The given sounds and synthetic ones, each also at other lengths and through other channels.

    Both sides are varied alike, so that neither a length nor a codec tells them apart.
    """
    bare, plain = (
        [song for sound in sounds for song in read_audio(synthetic_sounds.folder_of(sound)).songs]
        for sounds in (synthetic_sounds.BARE_MUSIC, synthetic_sounds.NOT_MUSIC)
    )
    sets = splits.by_listeners(music).values()
    beds = [song for own in sets for song in sample(own * _COPIES, _VARIED_SONGS // len(sets), 0)]
    speech = [song for song in other if kind_of(song) == SPEECH] * _COPIES
    announcements = [
        Song(kind(song.path, seed=seed, music=beds[seed * len(beds) // len(speech)].path))
        for seed, song in enumerate(speech)
        for kind in (OverMusic, BesideMusic)
    ]
    first_window = dataclasses.replace(extractor, most=1)
    musical = [
        extractor([*music, *bare]),
        first_window(_varied([*beds, *bare]) + _varied([*beds, *bare], Snippet)),
    ]
    others = [
        extractor([*other, *plain]),
        first_window(_varied([*other] * _COPIES + plain) + announcements),
    ]
    parts, describer = musical + others, bundled_encoder.describer_of(encoder)
    songs = [part.songs[owner] for part in parts for owner in part.owners]
    return Sounds(
        np.vstack([part.apply(describer) for part in parts]),
        songs,
        np.arange(len(songs)) < sum(len(part.owners) for part in musical),
        musical[0].unreadable | others[0].unreadable,
    )


def fit(sounds: Sounds) -> keras.Model:
    """A head from (batch, statistics) to each window's chance of being music, (batch, 1)."""
    x, is_music = sounds.statistics, sounds.is_music
    scale = 1 / (x.std(axis=0) + 1e-3)
    pca = PCA(min(_COMPONENTS, x.shape[1]), random_state=0).fit(x * scale)
    components = pca.transform(x * scale)
    # A kind with four times the windows counts twice as much, so that rare ones are heard too.
    sizes = collections.Counter(kinds := list(map(kind_of, sounds.songs)))
    by_kind = np.array([sizes[kind] ** -0.5 for kind in kinds])
    is_song = np.array([bool(song.listeners) for song in sounds.songs])
    is_varied = is_song & [isinstance(song.clip, Altered) for song in sounds.songs]
    is_small = np.array([sizes[kind] < _RARE * is_song.sum() for kind in kinds])
    is_rare = (is_song & is_small) | np.equal(kinds, SPEECH)
    basis = KernelBasis(components, width=1, centres=_CENTRES, weights=by_kind)
    linear_part = _LINEAR * (x * scale - pca.mean_)
    features = np.hstack([basis.features(components), linear_part], dtype=np.float32)
    is_beside = [isinstance(song.clip, BesideMusic) for song in sounds.songs]
    by_kind = by_kind * np.where(is_beside, _BESIDE_MUSIC, 1)

    def fitted(
        varied: float, rare: float, cost: float, kept: IntArray | slice
    ) -> LogisticRegression:
        weights = by_kind * np.where(is_varied, varied, 1) * np.where(is_rare, rare, 1)
        return LogisticRegression(C=cost / weights.mean(), max_iter=1000).fit(
            features[kept], is_music[kept], weights[kept]
        )

    trials, folds = [], splits.grouped_folds(held_together(sounds))
    for setting in itertools.product(_VARIED_WEIGHTS, _RARE_WEIGHTS, _COSTS):
        logits = np.zeros(len(x))
        for kept, held in folds:
            logits[held] = fitted(*setting, kept).decision_function(features[held])
        trials.append((*_refusals(sounds, logits), setting))
    _, threshold, setting = max(trials)

    best, statistics = fitted(*setting, slice(None)), keras.Input(x.shape[1:])
    reduced = linear(statistics, scale[:, None] * pca.components_.T, -pca.components_ @ pca.mean_)
    of_kernel, of_linear = np.split(best.coef_.T, [-x.shape[1]])
    logit = basis.apply(reduced, of_kernel, best.intercept_ - threshold) + linear(
        statistics, _LINEAR * scale[:, None] * of_linear, -_LINEAR * pca.mean_ @ of_linear
    )
    return keras.Model(statistics, keras.ops.sigmoid(logit))


def kind_of(song: Song) -> str:
    """A song's set, or another sound's folder. Speech may have a folder for each speaker."""
    is_speech = any(folder.name.casefold() == SPEECH for folder in song.path.parents[:2])
    return song.listeners or (SPEECH if is_speech else song.path.parent.name)


def held_together(sounds: Sounds) -> IntArray:
    """(windows,): a number for each artist, each speaker and each kind of noise."""
    named = [
        song
        if is_music or song.path.parent.name.casefold() == SPEECH
        else dataclasses.replace(song, artist=str(song.path.parent))
        for song, is_music in zip(sounds.songs, sounds.is_music, strict=True)
    ]
    return splits.artists(named)


def by_file(sounds: Sounds, values: FloatArray) -> dict[int, float]:
    """For each unaltered file's first window: the highest threshold on (windows,) that `predict` passes."""
    windows = collections.defaultdict(list)
    for index, song in enumerate(sounds.songs):
        if not isinstance(song.clip, Altered):
            windows[song.path].append(index)
    found = {}
    for own in windows.values():
        heard = 10 * SAMPLE_RATE * np.arange(1, len(own) + 1)
        found[own[0]] = np.sort(values[own])[::-1][pooling.has_enough_music(heard, heard[-1])][0]
    return found


def _refusals(sounds: Sounds, logits: FloatArray) -> tuple[float, float]:
    """From (windows,) logits: the lower of the shares of speech and of noises refused, and the threshold."""
    songs, others = [], collections.defaultdict(list)
    for index, logit in by_file(sounds, logits).items():
        if sounds.songs[index].listeners:
            songs.append(logit)
        elif not sounds.is_music[index]:
            others[kind_of(sounds.songs[index]) == SPEECH].append(logit)
    # Among a few hundred songs even the least musical may lie far inside music.
    threshold = min(0.0, float(np.quantile(songs, _MUSIC_REFUSED)))
    return min(float(np.mean(np.less(own, threshold))) for own in others.values()), threshold


def _varied(songs: list[Song], kind: type[Altered] = Varied) -> list[Song]:
    return [
        dataclasses.replace(song, clip=kind(song.path, seed=seed))
        for seed, song in enumerate(songs)
    ]
