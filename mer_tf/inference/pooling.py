"""From windows to a song: which of them count, their mean, and a timeline around that mean.

The SavedModel does the same inside its graph, with the functions here that take `ops`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mer_tf.audio import windows
from mer_tf.conventions import AXES, SAMPLE_RATE, FloatArray
from mer_tf.inference.source_memory import SourceMemory

type Outputs = dict[str, FloatArray]

NOT_MUSIC = "does not sound like music, so it has no score; --any-sound gives it one"
MUSIC = 0.5
"""A window with this `music` or more counts."""

_LEAST_SHARE, _ENOUGH_SAMPLES = 0.25, 15 * SAMPLE_RATE
_WINDOWS_AT_A_TIME = 64
_LOUDNESS = 0.3
"""The most that a passage's level, against the song's own, adds to arousal. 10 dB add three quarters."""


def has_enough_music(music: Any, sounding: Any) -> Any:
    """Both are counts of samples. A few mistaken windows in a long noise do not make it a song."""
    return (music >= _LEAST_SHARE * sounding) | (music >= _ENOUGH_SAMPLES)


class SongMean:
    """The mean of the outputs of a song's windows, each weighted by the samples that it adds."""

    def __init__(self, any_sound: bool) -> None:
        self._any_sound = any_sound
        self._sums: Outputs = {}
        self.counted = self._sounding = 0
        self._music = 0.0

    def add(self, outputs: Outputs, added: int) -> bool:
        """Take a window's outputs, of any shape, and tell whether it counts. Silent ones have NaN."""
        if np.isnan(outputs["valence"]):
            return False
        music = float(outputs.get("music", np.nan))
        self._sounding += added
        self._music += added * music
        if music < MUSIC and not self._any_sound:
            return False
        self.counted += added
        for name in outputs.keys() & {"valence", "arousal", "listeners", "emotions", "embedding"}:
            self._sums[name] = self._sums.get(name, 0) + np.float64(added) * outputs[name]
        return True

    @property
    def reason(self) -> str | None:
        """Why the song has no score."""
        if not self._sounding:
            return windows.SILENT
        return None if has_enough_music(self.counted, self._sounding) else NOT_MUSIC

    @property
    def music(self) -> float:
        """Over all sounding windows. NaN for silence, and if the model cannot tell."""
        return self._music / (self._sounding or np.nan)

    def outputs(self) -> Outputs:
        """Each of any shape, as a window's."""
        return {name: total / self.counted for name, total in self._sums.items()}


class SongScore(SongMean):
    """That mean, and how near the windows that count lie to the training music."""

    def __init__(self, any_sound: bool, memory: SourceMemory) -> None:
        super().__init__(any_sound)
        self._memory, self._familiar, self._nearest = memory, 0.0, set[int]()
        self._waiting: list[tuple[FloatArray, int]] = []

    def add(self, outputs: Outputs, added: int) -> bool:
        if counts := super().add(outputs, added):
            if len(self._waiting) == _WINDOWS_AT_A_TIME:
                self._compare()
            self._waiting.append((outputs["embedding"], added))
        return counts

    def compared(self) -> tuple[float, tuple[int, ...]]:
        """At the end of a song that has a score: its familiarity, and its nearest training songs."""
        self._compare()
        return self._familiar / self.counted, tuple(sorted(self._nearest))

    def _compare(self) -> None:
        embeddings, added = zip(*self._waiting, strict=True)
        familiarity, songs = self._memory.compare(np.stack(embeddings))
        self._familiar += float(familiarity @ added)
        self._nearest.update(songs.tolist())
        self._waiting.clear()


def around_song(ops: Any, curve: Any, level: Any, song: Any, loudness: float = _LOUDNESS) -> Any:
    """A timeline, (steps, 2), that moves as `curve` and `level` do, and whose mean is `song`, (2,).

    `curve` is (steps, 2) and `level` (steps, 1) in bels, both NaN in gaps. `ops` is NumPy or `keras.ops`.
    The encoder hears no gain, so only here can a passage be louder than the rest.
    """
    gaps = ops.isnan(level)
    count = ops.maximum(1.0, ops.sum(ops.where(gaps, 0.0, ops.ones_like(level))))

    def centred(x: Any) -> Any:
        return x - ops.sum(ops.where(gaps, 0.0, x), axis=0) / count

    return _on_scale(ops, centred(curve + louder(ops, centred(level), loudness)) + song)


def louder(ops: Any, bels: Any, loudness: float = _LOUDNESS) -> Any:
    """(..., 2): what it adds to the emotion to be (..., 1) above the song's own level."""
    return ops.tanh(bels) * np.array([0, loudness], np.float32)


def intervals(ops: Any, emotion: Any, margins: Sequence[float]) -> dict[str, Any]:
    """Each of `INTERVALS` around (..., 2), if there are margins. `ops` is NumPy or `keras.ops`."""
    return {
        f"{AXES[axis]}_{end}": _on_scale(ops, emotion[..., axis] + sign * margin)
        for axis, margin in enumerate(margins)
        for end, sign in (("low", -1), ("high", 1))
    }


def _on_scale(ops: Any, x: Any) -> Any:
    """Within -1..1. NaN stays, which TensorFlow's own clipping does not promise."""
    return ops.where(ops.isnan(x), x, ops.clip(x, -1.0, 1.0))
