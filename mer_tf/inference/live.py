"""A timeline of audio that is still coming."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from mer_tf.audio import gaps, samples, windows
from mer_tf.conventions import STEP, FloatArray
from mer_tf.errors import UsageError
from mer_tf.inference import pooling
from mer_tf.inference.results import Timeline

if TYPE_CHECKING:
    from mer_tf.inference.model import Model

_REHEARD = 18
"""A window gives these steps again, now that it knows what followed. Its first two hear padding."""
_LEVEL_MEMORY = 480
"""In steps, the length of a song. Loudness counts against the mean level of about this much of the past."""


class Live:
    """Takes samples as they come, and gives each half second's value once half a second more has come."""

    def __init__(self, model: Model, sample_rate: int) -> None:
        self._model, self._converter = model, samples.Converter(sample_rate)
        self._waiting = self._window = np.zeros(0, np.float32)
        self._frames: FloatArray | None = None
        self._steps: FloatArray = np.zeros((0, 2), np.float32)
        self._told = self._levels = 0
        self._level, self._is_closed = 0.0, False

    def push(self, more: ArrayLike) -> Timeline:
        """The values that (samples,) or (samples, channels) complete. There may be none."""
        if self._is_closed:
            raise UsageError("this timeline was closed; begin another with live()")
        blocks = samples.in_blocks(samples.by_channel(more, channels_last=True))
        return self._timeline([x for block in blocks for x in self._hear(self._converter(block))])

    def close(self) -> Timeline:
        """The last values, once no more samples will come."""
        if self._is_closed:
            return self._timeline([])
        self._is_closed, values = True, self._hear(self._converter.rest())
        return self._timeline(values + [self._finished(step) for step in self._steps[-1:]])

    def _timeline(self, values: list[FloatArray]) -> Timeline:
        before, self._told = self._told, self._told + len(values)
        return Timeline.of(np.array(values, np.float32).reshape(-1, 2), after=before)

    def _hear(self, mono: FloatArray) -> list[FloatArray]:
        """(samples,) to a (2,) for each step before one that they complete."""
        self._waiting, values = np.concatenate([self._waiting, mono]), []
        length = self._model.card.window_samples // STEP * STEP
        while len(self._waiting) >= STEP:
            step, self._waiting = np.split(self._waiting, [STEP])
            self._window = np.concatenate([self._window, step])[-length:]
            if len(self._window) > STEP:
                self._steps = self._model.steps(self._with_new_frames())
                values.append(self._finished(self._steps[-2]))
        return values

    def _with_new_frames(self) -> FloatArray:
        """(steps, width): as many as a value depends on, up to now."""
        window, count = self._window, len(self._window) // STEP
        if self._model.card.skips_silence:
            window = gaps.cleaned(np, window.reshape(-1, gaps.FRAME)).ravel()
        outputs = self._model.window(window)
        counts = pooling.SongMean(self._model.any_sound).add(outputs, STEP)
        new = (outputs["frames"][:count] * counts)[-_REHEARD:]
        if self._frames is None:
            self._frames = np.zeros((windows.CONTEXT_STEPS, new.shape[1]), np.float32)
        self._frames = np.roll(self._frames, -1, axis=0)
        self._frames[-len(new) :] = new
        return self._frames

    def _finished(self, step: FloatArray) -> FloatArray:
        """(2,) from a row of `Model.steps`."""
        if self._model.follows_ratings or np.isnan(step).any():
            return step[:2]
        self._levels = min(self._levels + 1, _LEVEL_MEMORY)
        self._level += (step[2] - self._level) / self._levels
        return np.asarray(np.clip(step[:2] + pooling.louder(np, step[2:] - self._level), -1, 1))
