"""Rated targets to adapt to, each with a twin of the bundled model whose heads never learnt from it.

Only the development targets may guide a setting. They share no scored song and no channel with the suite.
"""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from benchmarks import common, shifts
from benchmarks.bundled import SETTINGS
from mer_tf.conventions import DEFAULT, SAMPLE_RATE, FloatArray
from mer_tf.datasets import Dataset, Song, hold_out, sample
from mer_tf.datasets.sources import read_sources
from mer_tf.descriptors.properties import PROPERTIES, measure_clip
from mer_tf.models.trained import Trained
from mer_tf.settings import Settings
from mer_tf.training.inputs import Inputs, for_model, for_training
from mer_tf.training.loop import Session
from mer_tf.training.pretraining import pretrain

CLASSICAL, DEVELOPMENT_GENRES = "Classical", ("Folk", "Hip-Hop", "Jazz")


class Target(NamedTuple):
    name: str
    model: Trained
    songs: list[Song]
    is_mixed: bool = False

    @property
    def inputs(self) -> Inputs:
        return for_model(self.model, _music(), self.songs, Settings().data.windows_per_song)

    @property
    def ratings(self) -> FloatArray:
        """(songs, 2)."""
        return np.array([song.rating for song in self.songs])


def suite() -> Iterator[Target]:
    held = [x for x in _of("deam") if x.split == "validation" and CLASSICAL not in x.genre]
    deam = _twin(held, "deam")
    archive = [shifts.clean, shifts.telephone, shifts.old_record]
    yield Target("No shift", deam, held)
    for channel in (shifts.telephone, shifts.room, shifts.old_record):
        yield Target(_named(channel), deam, shifts.through([channel], held))
    scored = _held() + _of_genre(_pool(), *DEVELOPMENT_GENRES) + _of_genre(_of("deam"), CLASSICAL)
    fresh = [song for song in _of("deam") if song not in scored]
    names = ("International", "Electronic", "Blues", "Country", "Rock")
    genres = {name: _of_genre(fresh, name) for name in names}
    for genre, songs in genres.items():
        yield Target(genre, _twin(songs, "deam"), songs)
    twins = {name: _twin(_of(name)) for name in ("soundtracks", "world-song", "four-quadrants")}
    for name, twin in twins.items():
        yield Target(name, twin, _of(name))
    for name, channel in (("soundtracks", shifts.telephone), ("world-song", shifts.room)):
        yield Target(
            f"{name}, {channel.__name__}", twins[name], shifts.through([channel], _of(name))
        )
    yield Target("The dullest of DEAM", deam, _dullest_fifth(held))
    dull = _dullest_fifth(_of("soundtracks") + _of("four-quadrants"))
    yield Target("The dullest of soundtracks and four-quadrants", _twin(dull), dull)
    yield Target("Archive of DEAM", deam, shifts.through(archive, held), True)
    for name in ("soundtracks", "four-quadrants"):
        yield Target(f"Archive of {name}", twins[name], shifts.through(archive, _of(name)), True)
    both = _of("soundtracks") + _of("world-song")
    yield Target("soundtracks and world-song", _twin(both), both, True)
    calm = genres["Country"]
    lively = [song for song in genres["Electronic"] if song not in calm]
    both = calm + shifts.through([shifts.telephone], lively)
    yield Target("Country, and Electronic by telephone", _twin(calm + lively, "deam"), both, True)


def development() -> Iterator[Target]:
    held = _held()
    deam = _twin(held, "deam")
    yield Target("No shift", deam, held)
    channels = [shifts.muffled, shifts.small_speaker, shifts.hum_and_hiss, shifts.overdriven]
    for channel in (*channels, shifts.low_bit_rate, shifts.echo):
        yield Target(_named(channel), deam, shifts.through([channel], held))
    archives = [[shifts.clean, *channels[:2]], [shifts.clean, *channels[2:], shifts.low_bit_rate]]
    for number, archive in enumerate(archives, 1):
        yield Target(f"Archive {number} of DEAM", deam, shifts.through(archive, held), True)

    classical = _of_genre(_of("deam"), CLASSICAL)
    yield Target(CLASSICAL, _twin(classical, "deam"), classical)
    genres = {genre: _of_genre(_pool(), genre) for genre in DEVELOPMENT_GENRES}
    twin = _twin([song for songs in genres.values() for song in songs], "deam")
    for genre, songs in genres.items():
        yield Target(genre, twin, songs)
    both = genres["Folk"] + shifts.through([shifts.muffled], genres["Hip-Hop"])
    yield Target("Folk, and muffled Hip-Hop", twin, both, True)

    sets = {name: sample(_of(name), 250, 0) for name in ("emopia", "vgmidi", "pmemo")}
    for name in ("emopia", "vgmidi"):
        yield Target(name, _twin(_of(name)), sets[name])
    twin = _twin([song for name in sets for song in _of(name)])
    for name, songs in sets.items():
        yield Target(f"{name}, knowing no piano", twin, songs)
    yield Target("Archive of emopia", twin, shifts.through(archives[0], sets["emopia"]), True)
    yield Target("DEAM", twin := _twin(_of("deam") + _of("vgmidi")), held)
    yield Target("DEAM and vgmidi", twin, held + sets["vgmidi"], True)
    yield Target("Archive of DEAM, left out", twin, shifts.through(archives[0], held), True)


@functools.cache
def _music() -> Dataset:
    return read_sources(common.bundled_sources())


def _of(name: str) -> list[Song]:
    return [song for song in _music().rated if song.listeners == name]


def _of_genre(songs: Sequence[Song], *genres: str) -> list[Song]:
    return [song for song in songs if any(genre in song.genre for genre in genres)]


def _pool() -> list[Song]:
    apart = _of_genre(_of("deam"), "International", "Electronic", CLASSICAL)
    return [song for song in _of("deam") if song.split == "train" and song not in apart]


def _held() -> list[Song]:
    return hold_out(_pool(), 0.33, 0).held_out


def _dullest_fifth(songs: list[Song]) -> list[Song]:
    """By spectral centroid: clean recordings that are the most like muffled ones."""
    brightness = list(PROPERTIES).index("brightness")
    ranked = sorted(songs, key=lambda song: measure_clip(song.clip, 10 * SAMPLE_RATE)[brightness])
    return ranked[: len(songs) // 5]


def _named(channel: shifts.Channel) -> str:
    return channel.__name__.replace("_", " ").capitalize()


def _twin(left_out: Sequence[Song], listeners: str = DEFAULT) -> Trained:
    """The bundled encoder, with heads fitted on all sets but for these songs and their artists."""
    names = {song.artist.casefold() or song.path for song in left_out}
    songs = [song for song in _music().rated if (song.artist.casefold() or song.path) not in names]
    settings = Settings(data=SETTINGS.data, pretraining=SETTINGS.pretraining)
    model = pretrain(for_training(_music(), songs, settings), settings, Session("", 0))
    return Trained(model.network.answering_as(listeners), model.memory, model.card)
