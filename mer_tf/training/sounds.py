"""What the music head learns from: music and other sound, as they are and varied."""

import collections
import dataclasses
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mer_tf.audio.mixtures import BesideMusic, Mixture, OverMusic, Rapped
from mer_tf.audio.rerecording import Altered, Snippet, Varied
from mer_tf.backend import keras
from mer_tf.cache.windows import Extractor
from mer_tf.conventions import SAMPLE_RATE, FloatArray, IntArray
from mer_tf.datasets import Song, Unreadable, read_audio, sample, splits, synthetic_sounds
from mer_tf.inference import pooling
from mer_tf.models import bundled_encoder

SPEECH = "speech"

_VARIED_SONGS = 1600
_COPIES = 4
"""Recordings of other sounds are few, so each is varied this many times. So are a small set's songs."""


class Sounds(NamedTuple):
    statistics: FloatArray
    """(windows, width)."""
    songs: list[Song]
    """Each window's."""
    is_music: np.ndarray
    """(windows,)."""
    unreadable: Unreadable

    def only(self, kept: np.ndarray) -> Sounds:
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
    spoken = _mixed(speech, beds, OverMusic) + _mixed(speech, beds, BesideMusic)
    rapped = _mixed(speech[::2], beds, Rapped)
    first_window = dataclasses.replace(extractor, most=1)
    musical = [
        extractor([*music, *bare]),
        first_window(_varied([*beds, *bare]) + _varied([*beds, *bare], Snippet) + rapped),
    ]
    others = [
        extractor([*other, *plain]),
        first_window(_varied([*other] * _COPIES + plain) + spoken),
        first_window(_varied([*other, *other, *plain], Snippet)),
    ]
    parts, describer = musical + others, bundled_encoder.describer_of(encoder)
    songs = [part.songs[owner] for part in parts for owner in part.owners]
    return Sounds(
        np.vstack([part.apply(describer) for part in parts]),
        songs,
        np.arange(len(songs)) < sum(len(part.owners) for part in musical),
        musical[0].unreadable | others[0].unreadable,
    )


def kind_of(song: Song) -> str:
    """A song's set, or another sound's folder. Speech may have a folder for each speaker."""
    is_speech = any(folder.name.casefold() == SPEECH for folder in song.path.parents[:2])
    return song.listeners or (SPEECH if is_speech else song.path.parent.name)


def held_together(sounds: Sounds) -> IntArray:
    """(windows,): a number for each artist, each speaker and each kind of noise."""
    named = [
        song
        if (is_music and kind_of(song) != SPEECH) or song.path.parent.name.casefold() == SPEECH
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


def _varied(songs: list[Song], kind: type[Altered] = Varied) -> list[Song]:
    return [
        dataclasses.replace(song, clip=kind(song.path, seed=seed))
        for seed, song in enumerate(songs)
    ]


def _mixed(speech: list[Song], others: list[Song], kind: type[Mixture]) -> list[Song]:
    chosen = np.random.default_rng(list(kind.__name__.encode())).choice(len(others), len(speech))
    return [
        Song(kind(song.path, seed=seed, other=others[chosen[seed]].path))
        for seed, song in enumerate(speech)
    ]
