"""Scoring music with a model folder, in LiteRT. Nothing here imports TensorFlow."""

import contextlib
import functools
import itertools
import math
import operator
import os
from collections.abc import Callable, Generator, Iterable, Iterator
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
from mer_tf.inference.live import Live
from mer_tf.inference.pooling import Outputs, SongMean, SongScore
from mer_tf.inference.results import Prediction, Timeline
from mer_tf.inference.source_memory import SourceMemory
from mer_tf.system import files, parallel

_STEPS_AT_A_TIME = 256
type _Scored = tuple[windows.Window, Outputs]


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
        song = SongScore(self.any_sound, self.memory)
        _, blocks = self.card.heard(blocks_of(source, sample_rate))
        for cut, outputs in self._scored(self.card.cut(blocks)):
            song.add(outputs, self.card.weight(cut))
        return self._prediction(song)

    def timeline(
        self, source: audio.Source | ArrayLike, sample_rate: int | None = None
    ) -> Timeline:
        """Emotion every half second of a file, or of (samples,) or (samples, channels)."""
        self.require(timeline=True)
        skipped, blocks = self.card.heard(blocks_of(source, sample_rate))
        return self._timeline_of(skipped, blocks, self._scored)

    def analyse(
        self, source: audio.Source | ArrayLike, sample_rate: int | None = None
    ) -> tuple[Prediction, Timeline | None]:
        """What `predict` and `timeline` give, in about the time of one. Some models have no timeline."""
        self.require(timeline=False)
        if model_folder.TIMELINE not in self._content:
            return self.predict(source, sample_rate), None
        skipped, blocks = self.card.heard(blocks_of(source, sample_rate))
        for_song, for_timeline = itertools.tee(blocks)
        song = SongScore(self.any_sound, self.memory)
        scored = self._scored(self.card.cut(for_song))
        latest: dict[tuple[int, int], Outputs] = {}

        def catch_up(position: float) -> None:
            while max(latest, default=(-1,))[0] < position and (found := next(scored, None)):
                cut, outputs = found
                latest.clear()
                latest[cut.span] = outputs
                song.add(outputs, self.card.weight(cut))

        def shared(cuts: Iterable[windows.Window]) -> Iterator[_Scored]:
            for cut in cuts:
                catch_up(cut.start)
                yield cut, latest.get(cut.span) or self.window(cut.samples)

        with contextlib.closing(scored):
            timeline = self._timeline_of(skipped, for_timeline, shared)
            catch_up(math.inf)
        return self._prediction(song), timeline

    def live(self, sample_rate: int) -> Live:
        """A timeline of samples at `sample_rate` Hz that are still coming."""
        self.require(timeline=False)
        self.require(timeline=True)
        return Live(self, sample_rate)

    def predict_all(
        self, files: Iterable[audio.Source], *, eager: bool = False
    ) -> Iterator[Prediction | AudioError]:
        """Score files on all cores, in order. A file that cannot be read yields its error.

        Under eight files are scored in this process, unless `eager` says that more calls will follow.
        """
        if audio.is_file(files):
            raise UsageError(
                "predict_all takes several files, such as a list; for one, use predict"
            )
        self.require(timeline=False)
        plain = (os.fspath(x) if isinstance(x, os.PathLike) else x for x in files)
        count = operator.length_hint(files)
        return parallel.map_files(
            self.predict, plain, expected=count, stays_here=is_local, eager=eager
        )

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

    @property
    def follows_ratings(self) -> bool:
        """Whether the chosen listeners have a timeline head. Otherwise it lies around the song's value."""
        return self.listeners in self.card.timelines

    def window(self, samples: FloatArray) -> Outputs:
        """The main file's outputs for one window, (samples,)."""
        return self._main(samples)

    def steps(self, frames: FloatArray) -> FloatArray:
        """(steps, width) to a finished timeline, (steps, 2), or to a curve and a level, (steps, 3)."""
        outputs = self._timeline(frames)
        if self.card.format == 1:
            return both_axes(outputs)
        if self.follows_ratings:
            return outputs["rated"][:, self.card.timelines.index(self.listeners)]
        return np.hstack([outputs["curves"][:, self._row], outputs["level"][:, self._row]])

    def _scored(self, cuts: Iterable[windows.Window]) -> Generator[_Scored]:
        """LiteRT lets go of the interpreter lock, so it runs while the next windows are decoded."""
        return parallel.alongside(
            lambda cut: (cut, self.window(cut.samples)), cuts, lambda: (self._main, self.memory)
        )

    def _prediction(self, song: SongScore) -> Prediction:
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
        familiarity, nearest = song.compared()
        embedding = mean["embedding"].astype(np.float32)
        return Prediction(
            valence, arousal, familiarity, embedding, nearest, None, song.music, **further
        )

    def _timeline_of(
        self,
        skipped: int,
        blocks: Iterable[FloatArray],
        run: Callable[[Iterable[windows.Window]], Iterable[_Scored]],
    ) -> Timeline:
        """From what `Card.heard` gives: a number of silent steps, and (samples,) blocks."""
        song = SongMean(self.any_sound)
        layout = self.card.layout(self.follows_ratings)
        runs = layout.joined(
            (cut, outputs["frames"] * song.add(outputs, self.card.weight(cut)))
            for cut, outputs in run(layout.cut(blocks))
        )
        parts = windows.with_context(runs, _STEPS_AT_A_TIME)
        steps = np.concatenate([self.steps(x)[kept] for x, kept in parts])
        steps = np.pad(steps, [(skipped, 0), (0, 0)], constant_values=np.nan)
        if song.reason or self.follows_ratings:
            return Timeline.of(steps[:, :2], song.reason)
        value = self._answer(song.outputs()).astype(np.float32)
        return Timeline.of(pooling.around_song(np, steps[:, :2], steps[:, 2:], value))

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

    def _answer(self, outputs: Outputs) -> FloatArray:
        """(2,): the chosen listeners' emotion among a song's outputs."""
        return outputs["listeners"][self._row - 1] if self._row else both_axes(outputs)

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


def both_axes(outputs: Outputs) -> FloatArray:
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
