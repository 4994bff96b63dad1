"""Scoring music with a model folder, in LiteRT. Nothing here imports TensorFlow."""

import functools
import itertools
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike

from mer_tf import audio
from mer_tf.audio import windows
from mer_tf.conventions import AXES, FloatArray
from mer_tf.errors import AudioError, ModelError, UsageError
from mer_tf.inference import model_folder
from mer_tf.inference.litert import LiteFunction
from mer_tf.inference.source_memory import SourceMemory
from mer_tf.system import parallel

File: TypeAlias = str | os.PathLike[str] | audio.Clip

_MOODS = {
    (True, True): "happy",
    (False, True): "tense",
    (False, False): "sad",
    (True, False): "calm",
}
_WINDOWS_AT_A_TIME, _STEPS_AT_A_TIME = 64, 128


@dataclass(frozen=True)
class Prediction:
    """A song's emotion. For silence the numbers are NaN and `reason` says why."""

    valence: float
    arousal: float
    familiarity: float
    """How like the training music the song is: about 0.5 is typical, and near 0 is foreign."""
    embedding: FloatArray = field(repr=False, compare=False)
    nearest: tuple[int, ...] = field(default=(), repr=False)
    """The training songs that its windows are nearest to, as indices into `songs.trained`."""

    @property
    def reason(self) -> str | None:
        return windows.SILENT if math.isnan(self.valence) else None

    @property
    def mood(self) -> str:
        """The quadrant of the valence-arousal plane in a word; empty for silence."""
        return "" if self.reason else _MOODS[self.valence >= 0, self.arousal >= 0]


@dataclass(frozen=True)
class Timeline:
    """Emotion at 0.5 s, 1.0 s and so on up to the duration. It is NaN where the music is silent."""

    time: FloatArray
    valence: FloatArray
    arousal: FloatArray

    @classmethod
    def of(cls, emotion: FloatArray) -> "Timeline":
        """From (steps, 2) values."""
        return cls(np.arange(1, len(emotion) + 1) / 2, emotion[:, 0], emotion[:, 1])

    @property
    def emotion(self) -> FloatArray:
        """(steps, 2)."""
        return np.stack([self.valence, self.arousal], axis=1)

    @property
    def reason(self) -> str | None:
        return windows.SILENT if np.isnan(self.valence).all() else None


class Model:
    """A model folder, opened for scoring. Threads may share one."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self.folder = model_folder.BUNDLED if path is None else Path(path)
        self.card = model_folder.Card.read(self.folder)
        needed = {model_folder.TFLITE} | {model_folder.SOURCE, model_folder.TIMELINE} & set(
            self.card.checksums
        )
        self._content = {name: self.card.content(self.folder, name) for name in needed}

    def predict(self, source: File | ArrayLike, sample_rate: int | None = None) -> Prediction:
        """Score a whole file, or (samples,) or (samples, channels) at `sample_rate` Hz."""
        self.require(timeline=False)
        cuts = windows.cut(blocks_of(source, sample_rate), self.card.window_samples)
        scored = ((self._main(window.samples), window.added) for window in cuts)
        sounding = (pair for pair in scored if not np.isnan(pair[0]["valence"]))
        total = np.zeros(3 + self.memory.embedding.shape[1])
        weight, nearest = 0, set()
        while batch := list(itertools.islice(sounding, _WINDOWS_AT_A_TIME)):
            outputs, added = zip(*batch, strict=True)
            embeddings = np.stack([output["embedding"] for output in outputs])
            familiarity, songs = self.memory.compare(embeddings)
            emotion = [both_axes(output) for output in outputs]
            total += np.array(added) @ np.column_stack([emotion, familiarity, embeddings])
            weight += sum(added)
            nearest.update(songs.tolist())
        mean = total / (weight or np.nan)
        valence, arousal, familiar = mean[:3].tolist()
        return Prediction(valence, arousal, familiar, mean[3:].astype("f4"), tuple(sorted(nearest)))

    def timeline(self, source: File | ArrayLike, sample_rate: int | None = None) -> Timeline:
        """Emotion every half second of a file, or of (samples,) or (samples, channels)."""
        self.require(timeline=True)
        parts = windows.with_context(self.frames(source, sample_rate), _STEPS_AT_A_TIME)
        return Timeline.of(
            np.concatenate([both_axes(self._timeline(x))[kept] for x, kept in parts])
        )

    def frames(
        self, source: File | ArrayLike, sample_rate: int | None = None
    ) -> Iterator[FloatArray]:
        """The encoder's moments for each half second, in runs of shape (steps, width)."""
        cuts = windows.overlapping(blocks_of(source, sample_rate))
        return windows.joined_frames(cuts, lambda samples: self._main(samples)["frames"])

    def predict_all(self, files: Sequence[File]) -> Iterator[Prediction | AudioError]:
        """Score files on all cores, in order. A file that cannot be read yields its error."""
        return parallel.map_files(self.predict, files)

    def require(self, *, timeline: bool) -> None:
        """Refuse a kind of answer that this model does not give."""
        if timeline and self.card.kind == "static" and model_folder.TIMELINE not in self._content:
            raise UsageError(
                f"{self.folder}: has no timeline; train one with mer_tf.recipes.dynamic"
            )
        if not timeline and self.card.kind != "static":
            raise UsageError(
                f"{self.folder}: gives timelines only; use --timeline, or another model"
            )

    @functools.cached_property
    def memory(self) -> SourceMemory:
        return SourceMemory.from_bytes(self._content[model_folder.SOURCE])

    @functools.cached_property
    def _main(self) -> LiteFunction:
        return LiteFunction(self._content[model_folder.TFLITE])

    @functools.cached_property
    def _timeline(self) -> LiteFunction:
        return LiteFunction(self._content[model_folder.TIMELINE])

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker process opens the folder once, instead of being sent the model with every file.
        return _reopen, (type(self), self.folder.resolve(), self.card.id)


@functools.lru_cache(maxsize=2)
def _reopen(kind: type[Model], path: Path, identifier: str) -> Model:
    model = kind(path)
    if model.card.id != identifier:
        raise ModelError(f"{path}: was replaced while in use; run the command again")
    return model


def both_axes(outputs: dict[str, FloatArray]) -> FloatArray:
    """Valence and arousal side by side, (..., 2)."""
    return np.stack([outputs[axis] for axis in AXES], axis=-1)


def blocks_of(source: File | ArrayLike, sample_rate: int | None) -> Iterable[FloatArray]:
    """Mono blocks of shape (samples,) at 22,050 Hz."""
    if isinstance(source, str | os.PathLike | audio.Clip):
        return audio.stream(source)
    if sample_rate is None:
        raise AudioError("samples do not say their rate; pass sample_rate")
    return audio.stream_array(cast(ArrayLike, source), sample_rate)
