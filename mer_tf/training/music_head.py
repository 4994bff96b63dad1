"""The head that tells music from other sound, window by window: a logistic regression.

It reads a distilled encoder's statistics. The projection keeps how songs differ from each other, and
drops some of how other sounds differ from them.
"""

import collections
import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from mer_tf.audio.rerecording import Altered, BesideMusic, OverMusic, Snippet, Varied
from mer_tf.backend import keras
from mer_tf.cache.windows import Extractor
from mer_tf.conventions import FloatArray
from mer_tf.datasets import Song, Unreadable, read_audio, sample, synthetic_sounds
from mer_tf.models import bundled_encoder
from mer_tf.models.layers import linear

_VARIED_SONGS = 1500
_COPIES = 4
"""Recordings of other sounds are few, so each is varied this many times."""
# The weights of windows, beside 1 for music. Some varied music is past recognition, so it counts little.
_VARIED_MUSIC, _RARE_MUSIC, _PART_SPEECH, _NOISE = 0.1, 4, 1, 2
_ONE_SPEAKER = 8
"""For a clip that lies in `speech` itself. The many in a speaker's own folder count as noises do."""
_RARE = 0.03
"""A set with less than this share of the songs stands for a kind of music that is seldom heard."""
_COST = 0.012
"""The inverse penalty, on statistics of unit variance."""
_BENEFIT_OF_THE_DOUBT = 0.65
"""Added to the logit. Refusing a song is a worse mistake than scoring a noise."""


class Sounds(NamedTuple):
    statistics: FloatArray
    """(windows, width)."""
    songs: list[Song]
    """Each window's."""
    is_music: np.ndarray
    """(windows,)."""
    unreadable: Unreadable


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
    beds = sample(music, _VARIED_SONGS, seed=0)
    announcements = [
        Song(kind(song.path, seed=seed, music=beds[seed * _COPIES % len(beds)].path))
        for seed, song in enumerate([song for song in other if is_speech(song)] * _COPIES)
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


def fit(sounds: Sounds, kept: np.ndarray | slice = slice(None)) -> keras.Model:
    """From the windows `kept`, (windows,), to a head that gives a window's chance of being music."""
    x, is_music = sounds.statistics[kept].astype(float), sounds.is_music[kept]
    mean, scale = x.mean(axis=0), 1 / (x.std(axis=0) + 1e-3)
    fitted = LogisticRegression(C=_COST, max_iter=1000).fit(
        (x - mean) * scale, is_music, _weights(sounds)[kept]
    )
    kernel, statistics = scale[:, None] * fitted.coef_.T, keras.Input(x.shape[1:])
    bias = fitted.intercept_ - mean @ kernel + _BENEFIT_OF_THE_DOUBT
    return keras.Model(statistics, linear(statistics, kernel, bias, activation="sigmoid"))


def _weights(sounds: Sounds) -> FloatArray:
    """(windows,)."""
    sets = {song.path: song.listeners for song in sounds.songs if song.listeners}
    sizes = collections.Counter(sets.values())

    def weight(song: Song, is_music: bool) -> float:
        if not is_music:
            if isinstance(song.clip, BesideMusic):
                return _PART_SPEECH
            return _ONE_SPEAKER if song.path.parent.name.casefold() == "speech" else _NOISE
        rare = 0 < sizes[song.listeners] < _RARE * sizes.total()
        return (_VARIED_MUSIC if isinstance(song.clip, Altered) else 1) * (
            _RARE_MUSIC if rare else 1
        )

    return np.array(list(map(weight, sounds.songs, sounds.is_music)))


def _varied(songs: list[Song], kind: type[Altered] = Varied) -> list[Song]:
    return [
        dataclasses.replace(song, clip=kind(song.path, seed=seed))
        for seed, song in enumerate(songs)
    ]


def is_speech(song: Song) -> bool:
    """Whether it lies in a folder named so, or in one for its speaker just below that."""
    return any(folder.name.casefold() == "speech" for folder in song.path.parents[:2])
