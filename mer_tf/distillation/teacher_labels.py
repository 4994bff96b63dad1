"""Having the teachers label views of a set of songs, into the cache."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from mer_tf.backend import Tensor, keras, tf
from mer_tf.cache.records import Cache, Location, Record
from mer_tf.cache.windows import content_keys
from mer_tf.datasets import Dataset, Song
from mer_tf.distillation import whisper
from mer_tf.distillation.variations import LESSON_SAMPLES, SEGMENTS, View, make_lesson
from mer_tf.errors import AudioError
from mer_tf.export import tflite
from mer_tf.features.mel import MusicnnMel, WhisperMel
from mer_tf.features.mel_pitch import Spectra
from mer_tf.models import musicnn
from mer_tf.system import files, parallel
from mer_tf.system.console import progress


def _musicnn_teacher() -> keras.Model:
    audio = keras.Input((LESSON_SAMPLES,))
    mel = MusicnnMel()(audio)
    found = musicnn.build_musicnn(musicnn.find_checkpoint(), patch=mel.shape[1] // SEGMENTS)(mel)
    return keras.Model(audio, keras.layers.Concatenate()([found["pooled"], found["penultimate"]]))


def _whisper_teacher() -> keras.Model:
    audio = keras.Input((LESSON_SAMPLES,))
    mel = WhisperMel()(audio)[:, :-1]
    states = whisper.build_whisper(whisper.find_weights(), frames=mel.shape[1])(mel)
    states = keras.layers.Reshape((SEGMENTS, -1, states.shape[-1]))(states)
    statistics = [keras.ops.mean(states, axis=2), keras.ops.std(states, axis=2)]
    return keras.Model(audio, keras.layers.Concatenate()(statistics))


class Teacher(NamedTuple):
    build: Callable[[], keras.Model]
    width: int


TEACHERS = {"musicnn": Teacher(_musicnn_teacher, 1706), "whisper": Teacher(_whisper_teacher, 3840)}


def prepare_lessons(
    dataset: Dataset, songs: Sequence[Song], *, teachers: Sequence[str], views: int, seed: int
) -> list[list[Location]]:
    """The lessons of each view, by view. Only those that the cache lacks are made."""
    keyed = content_keys(dataset, songs)
    contents, clips = [key for key, _ in keyed], [song.clip for _, song in keyed]
    # Mixtures draw on the other songs, so lessons made from another set of songs cannot serve.
    cache = Cache("lessons", [Spectra.revision, sorted(teachers), seed, contents])
    keys = [[f"{song}/{number}" for song in contents] for number in range(views)]
    missing = [
        (key, index, number)
        for number in range(views)
        for index, key in enumerate(keys[number])
        if key not in cache.locations
    ]
    if missing:
        with tempfile.TemporaryDirectory() as folder:
            front_end = _converted(Spectra(), Path(folder, "spectra"))
            paths = {
                name: _converted(TEACHERS[name].build(), Path(folder, name)) for name in teachers
            }
            jobs = []
            for key, index, number in missing:
                draw = int(files.fingerprint([key, seed]), 16)
                jobs.append(
                    View(clips[index], clips[draw % len(clips)], number, draw, front_end, paths)
                )
            cache.fill(_made(dataset, [key for key, _, _ in missing], jobs))
    return [[cache.locations[key][0] for key in view if key in cache.locations] for view in keys]


def _made(
    dataset: Dataset, keys: list[str], jobs: list[View]
) -> Iterator[tuple[str, list[Record]]]:
    lessons = progress(parallel.map_files(make_lesson, jobs), "Teachers are labelling", len(jobs))
    for key, job, lesson in zip(keys, jobs, lessons, strict=True):
        if isinstance(lesson, AudioError):
            dataset.leave_out(Song(job.clip), lesson)
        else:
            yield key, [lesson]


def _converted(layer: keras.Layer, path: Path) -> Path:
    def run(audio: Tensor) -> dict[str, Tensor]:
        return {"output": layer(audio)}

    path.write_bytes(tflite.convert(run, [tf.TensorSpec([1, LESSON_SAMPLES], name="audio")], layer))
    return path
