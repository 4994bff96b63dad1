"""Having the teachers label variations of a set of songs, into the cache."""

import functools
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from mer_tf import graphs
from mer_tf.audio import content_key
from mer_tf.backend import Tensor, keras, tf
from mer_tf.cache.filling import fetch
from mer_tf.cache.records import Cache, Location
from mer_tf.datasets import Song, Unreadable
from mer_tf.distillation import whisper
from mer_tf.distillation.variations import EXCERPT_SAMPLES, FRONT_END, SEGMENTS, Variation, label
from mer_tf.errors import AudioError
from mer_tf.features.mel import MusicnnMel, WhisperMel
from mer_tf.features.mel_pitch import Spectra
from mer_tf.models import musicnn
from mer_tf.settings import Student
from mer_tf.system import files


def _musicnn_teacher() -> keras.Model:
    audio = keras.Input((EXCERPT_SAMPLES,))
    mel = MusicnnMel()(audio)
    found = musicnn.build_musicnn(musicnn.find_checkpoint(), patch=mel.shape[1] // SEGMENTS)(mel)
    return keras.Model(audio, keras.layers.Concatenate()([found["pooled"], found["penultimate"]]))


def _whisper_teacher() -> keras.Model:
    audio = keras.Input((EXCERPT_SAMPLES,))
    mel = WhisperMel()(audio)[:, :-1]
    states = whisper.build_whisper(whisper.find_weights(), frames=mel.shape[1])(mel)
    states = keras.layers.Reshape((SEGMENTS, -1, states.shape[-1]))(states)
    statistics = [keras.ops.mean(states, axis=2), keras.ops.std(states, axis=2)]
    return keras.Model(audio, keras.layers.Concatenate()(statistics))


class Teacher(NamedTuple):
    build: Callable[[], keras.Model]
    width: int


TEACHERS = {"musicnn": Teacher(_musicnn_teacher, 1706), "whisper": Teacher(_whisper_teacher, 3840)}


class TeacherLabels(NamedTuple):
    by_variation: list[list[Location]]
    """Each song's record, for each variation. The first is the songs as they are."""
    songs: list[Song]
    unreadable: Unreadable


def label_songs(songs: Sequence[Song], settings: Student, seed: int) -> TeacherLabels:
    """The teachers' answers for each variation of each song. Only those that the cache lacks are made."""
    readable, keys, unreadable = [], [], {}
    for song in songs:
        try:
            keys.append(content_key(song.clip))
            readable.append(song)
        except AudioError as error:
            unreadable[song.path] = str(error)
    jobs = []
    for number in range(settings.views):
        for song, key in zip(readable, keys, strict=True):
            draw = int(files.fingerprint([f"{key}/{number}", seed]), 16)
            partner = readable[draw % len(readable)]
            jobs.append(Variation(f"{key}/{number}", song.clip, partner.clip, number, draw))
    # Mixtures draw on the other songs, so labels made from another set of songs cannot serve.
    cache = Cache("teacher_labels", [Spectra.revision, sorted(settings.teachers), seed, keys])
    with tempfile.TemporaryDirectory() as folder:
        if any(job.key not in cache.locations for job in jobs):
            _convert(Spectra(), Path(folder, FRONT_END))
            for name in settings.teachers:
                _convert(TEACHERS[name].build(), Path(folder, name))
        found = fetch(
            cache,
            jobs,
            lambda job: job.key,
            functools.partial(label, Path(folder), settings.teachers),
        )
    by_variation: list[list[Location]] = [[] for _ in range(settings.views)]
    for job, result in zip(jobs, found, strict=True):
        if isinstance(result, AudioError):
            unreadable[job.clip.path] = str(result)
        else:
            by_variation[job.number].append(result[0])
    return TeacherLabels(
        by_variation, [song for song in readable if song.path not in unreadable], unreadable
    )


def _convert(layer: keras.Layer, path: Path) -> None:
    def run(audio: Tensor) -> dict[str, Tensor]:
        return {"output": layer(audio)}

    path.write_bytes(
        graphs.to_tflite(run, [tf.TensorSpec([1, EXCERPT_SAMPLES], name="audio")], layer)
    )
