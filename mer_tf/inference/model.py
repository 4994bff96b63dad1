"""Scoring music with a model folder, in LiteRT. Nothing here imports TensorFlow."""

import functools
import itertools
import math
import operator
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from mer_tf import audio
from mer_tf.audio import windows
from mer_tf.conventions import AXES, DEFAULT, FloatArray
from mer_tf.errors import AudioError, ModelError, UsageError
from mer_tf.inference import model_folder, pooling
from mer_tf.inference.kept_ratings import KeptRatings
from mer_tf.inference.litert import LiteFunction
from mer_tf.inference.pooling import SongMean
from mer_tf.inference.results import Prediction, Timeline
from mer_tf.inference.source_memory import SourceMemory
from mer_tf.system import files, parallel

_WINDOWS_AT_A_TIME, _STEPS_AT_A_TIME = 64, 256


class Model:
    """A model folder, opened for scoring. Threads may share one."""

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        listeners: str | None = None,
        any_sound: bool = False,
    ) -> None:
        self.folder = model_folder.BUNDLED if path is None else Path(path)
        self.card = model_folder.Card.read(self.folder)
        self.listeners, self.any_sound = self._known_name(listeners), any_sound
        needed = {model_folder.TFLITE} | {model_folder.SOURCE, model_folder.TIMELINE} & set(
            self.card.checksums
        )
        self._content = {name: self.card.content(self.folder, name) for name in needed}

    @property
    def key(self) -> tuple[str, str, bool]:
        """Everything that decides its answers."""
        return self.card.id, self.listeners, self.any_sound

    def predict(
        self, source: audio.Source | ArrayLike, sample_rate: int | None = None
    ) -> Prediction:
        """Score a file in any form, or (samples,) or (samples, channels) at `sample_rate` Hz."""
        self.require(timeline=False)
        song = SongMean(self.any_sound)
        _, blocks = self.card.heard(blocks_of(source, sample_rate))
        cuts = windows.cut(blocks, self.card.window_samples)
        scored = ((self._main(cut.samples), self.card.weight(cut)) for cut in cuts)
        counted = (
            (outputs["embedding"], added) for outputs, added in scored if song.add(outputs, added)
        )
        familiar, nearest = 0.0, set()
        while batch := list(itertools.islice(counted, _WINDOWS_AT_A_TIME)):
            embeddings, added = zip(*batch, strict=True)
            familiarity, songs = self.memory.compare(np.stack(embeddings))
            familiar += float(familiarity @ added)
            nearest.update(songs.tolist())
        if song.reason:
            nothing = np.full(self.memory.embedding.shape[1], np.nan, np.float32)
            return Prediction(math.nan, math.nan, math.nan, nothing, (), song.reason, song.music)
        mean = song.outputs()
        valence, arousal = (emotion := self._answer(mean)).tolist()
        further = dict(
            zip(self.card.emotions, np.ravel(mean.get("emotions", [])).tolist(), strict=True)
        )
        ends = pooling.intervals(np, emotion, self.card.margins.get(self.listeners, []))
        further |= {name: float(end) for name, end in ends.items()}
        embedding = mean["embedding"].astype(np.float32)
        return Prediction(
            valence,
            arousal,
            familiar / song.counted,
            embedding,
            tuple(sorted(nearest)),
            None,
            song.music,
            **further,
        )

    def timeline(
        self, source: audio.Source | ArrayLike, sample_rate: int | None = None
    ) -> Timeline:
        """Emotion every half second of a file, or of (samples,) or (samples, channels)."""
        self.require(timeline=True)
        song = SongMean(self.any_sound)

        def frames(cut: windows.Window) -> FloatArray:
            outputs = self._main(cut.samples)
            return outputs["frames"] * song.add(outputs, self.card.weight(cut))

        has_head = self.listeners in self.card.timelines
        skipped, blocks = self.card.heard(blocks_of(source, sample_rate))
        runs = self.card.layout(has_head).frames(blocks, frames)
        parts = windows.with_context(runs, _STEPS_AT_A_TIME)
        steps = np.concatenate([self._own_steps(self._timeline(x))[kept] for x, kept in parts])
        steps = np.pad(steps, [(skipped, 0), (0, 0)], constant_values=np.nan)
        if song.reason or has_head:
            return Timeline.of(steps[:, :2], song.reason)
        value = self._answer(song.outputs()).astype(np.float32)
        return Timeline.of(pooling.around_song(np, steps[:, :2], steps[:, 2:], value))

    def predict_all(self, files: Iterable[audio.Source]) -> Iterator[Prediction | AudioError]:
        """Score files on all cores, in order. A file that cannot be read yields its error."""
        if audio.is_file(files):
            raise UsageError(
                "predict_all takes several files, such as a list; for one, use predict"
            )
        self.require(timeline=False)
        plain = (os.fspath(x) if isinstance(x, os.PathLike) else x for x in files)
        count = operator.length_hint(files)
        return parallel.map_files(self.predict, plain, expected=count, stays_here=is_local)

    @property
    def kept_ratings(self) -> KeptRatings | None:
        if model_folder.RATINGS not in self.card.checksums:
            return None
        return KeptRatings.from_bytes(self.card.content(self.folder, model_folder.RATINGS))

    def answering_as(self, listeners: str, *, any_sound: bool) -> Self:
        """The same model for other listeners, without reading its folder again."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), listeners=self._known_name(listeners), any_sound=any_sound)
        return other

    def require(self, *, timeline: bool) -> None:
        """Refuse a kind of answer that this model does not give."""
        if timeline and self.card.kind == "static" and model_folder.TIMELINE not in self._content:
            raise UsageError(
                f"{self.folder}: has no timeline; train a model on the bundled encoder"
            )
        if not timeline and self.card.kind != "static":
            raise UsageError(
                f"{self.folder}: gives timelines only; use --timeline, or another model"
            )

    def _known_name(self, listeners: str | None) -> str:
        names = {name.casefold(): name for name in (DEFAULT, *self.card.listeners)}
        if (name := names.get((listeners or DEFAULT).strip().casefold())) is None:
            raise UsageError(
                f"--listeners {listeners}: no such listeners; the model has {', '.join(names.values())}"
            )
        return name

    @property
    def _row(self) -> int:
        """The chosen answer's place after the default. A single set's listeners are the default."""
        answers = [DEFAULT, *self.card.listeners]
        return answers.index(self.listeners) if len(self.card.listeners) > 1 else 0

    def _answer(self, outputs: dict[str, FloatArray]) -> FloatArray:
        """(2,): the chosen listeners' emotion among a song's outputs."""
        return outputs["listeners"][self._row - 1] if self._row else both_axes(outputs)

    def _own_steps(self, outputs: dict[str, FloatArray]) -> FloatArray:
        """The chosen listeners' finished timeline, (steps, 2), or their curve and level, (steps, 3)."""
        if self.card.format == 1:
            return both_axes(outputs)
        if self.listeners in self.card.timelines:
            return outputs["rated"][:, self.card.timelines.index(self.listeners)]
        return np.hstack([outputs["curves"][:, self._row], outputs["level"][:, self._row]])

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
        return _reopen, (type(self), self.folder.resolve(), *self.key)


@functools.lru_cache(maxsize=2)
def _reopen(
    kind: type[Model], path: Path, identifier: str, listeners: str, any_sound: bool
) -> Model:
    model = kind(path, listeners, any_sound)
    if model.card.id != identifier:
        raise ModelError(f"{path}: was replaced while in use; run the command again")
    return model


def both_axes(outputs: dict[str, FloatArray]) -> FloatArray:
    """Valence and arousal side by side, (..., 2)."""
    return np.stack([outputs[axis] for axis in AXES], axis=-1)


def blocks_of(source: audio.Source | ArrayLike, sample_rate: int | None) -> Iterable[FloatArray]:
    """Mono blocks of shape (samples,) at 22,050 Hz."""
    if audio.is_file(source):
        return audio.stream(source)
    if sample_rate is None:
        raise AudioError("samples do not say their rate; pass sample_rate")
    return audio.stream_array(cast(ArrayLike, source), sample_rate)


def is_local(source: object) -> bool:
    """Whether a worker process could not read it."""
    if isinstance(source, str):
        return files.is_stream(source)
    return not isinstance(source, audio.Clip | bytes)
