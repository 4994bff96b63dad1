"""Gaps that are not quite silent: faint hiss, hum or a DC offset. They are made silent before scoring.

The encoder hears no gain, so in a window that holds little else they would count as much as music.
"""

import collections
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from mer_tf.audio import windows
from mer_tf.conventions import SAMPLE_RATE, SILENCE_RMS, FloatArray

FRAME = SAMPLE_RATE // 10
_SHORTEST = 15
"""In frames."""
_FAINT = 10 ** (-48 / 10)
"""A power: -48 dB of full scale."""
_FAINT_RANGE = 10 * _FAINT**0.5
_STEADY, _STEADY_SLOPE = 10 ** (9 / 10), 10 ** (2.5 / 10)
"""How far a gap's power may range. That of its slope, which rumble does not move, ranges less."""
_NOTABLE_OFFSET = 5e-4
"""A smaller one stays."""
_FRAMES_AT_A_TIME = 100


def cleaned(ops: Any, frames: Any) -> Any:
    """(frames, FRAME) less any offset, and zero in its gaps. `ops` is NumPy or `keras.ops`."""
    moments = [ops.mean(frames, axis=1), *_powers(ops, frames)]
    offsets, is_gap = _findings(ops, *moments)
    return ops.where(is_gap[:, None], 0.0, frames - offsets[:, None])


def silenced(blocks: Iterable[FloatArray]) -> Iterator[FloatArray]:
    """(samples,) blocks `cleaned` as they come, and cut anew. Most pass through untouched."""
    waiting: collections.deque[tuple[FloatArray, int]] = collections.deque()

    def moments() -> Iterator[FloatArray]:
        for frames, repeated in _in_frames(blocks):
            waiting.append((frames, repeated))
            found = np.ones((len(frames), 3), np.float32)
            found[:, 0] = np.einsum("ij->i", frames) / FRAME
            # A few samples show that a frame is loud, and then its exact power does not matter.
            if (faint := np.ptp(frames[:, ::47], axis=1) < _FAINT_RANGE).any():
                found[faint, 1:] = np.transpose(_powers(np, frames[faint]))
            yield found

    ready = np.zeros((0, 2), np.float32)
    for some, kept in windows.with_context(moments(), _FRAMES_AT_A_TIME):
        ready = np.vstack([ready, np.column_stack(_findings(np, *some.T))[kept]])
        while waiting and len(waiting[0][0]) <= len(ready):
            frames, repeated = waiting.popleft()
            own, ready = ready[: len(frames)], ready[len(frames) :]
            if own.any():
                frames = np.where(own[:, 1:], 0.0, frames - own[:, :1])
            yield frames.ravel()[repeated:]


def _in_frames(blocks: Iterable[FloatArray]) -> Iterator[tuple[FloatArray, int]]:
    """Runs of (frames, FRAME), and how many samples each repeats. The last ends where the audio ends."""
    rest = last = np.zeros(0, np.float32)
    for block in blocks:
        joined = np.concatenate([rest, block])
        end = len(joined) // FRAME * FRAME
        rest, last = joined[end:], joined[end - FRAME : end] if end else last
        yield joined[:end].reshape(-1, FRAME), 0
    yield np.concatenate([last, rest])[None, -FRAME:], FRAME - len(rest)


def _powers(ops: Any, frames: Any) -> tuple[Any, Any]:
    """Those of (frames, FRAME) and of its slope, each (frames,)."""
    return ops.var(frames, axis=1), ops.var(ops.diff(frames, axis=1), axis=1)


def _findings(ops: Any, means: Any, power: Any, slope: Any) -> tuple[Any, Any]:
    """Each frame's offset, and whether it lies in a faint and steady stretch. All are (frames,)."""
    count = ops.shape(means)[0]
    each, span = ops.arange(count), ops.arange(_SHORTEST)
    ahead, behind = (
        ops.minimum(each[:, None] + span, count - 1),
        ops.maximum(each[:, None] - span, 0),
    )
    power, slope = ops.take(power, ahead), ops.take(slope, ahead)
    begins = (each + _SHORTEST <= count) & (ops.max(power, axis=1) < _FAINT)
    for x, ratio in ((power, _STEADY), (slope, _STEADY_SLOPE)):
        begins &= ops.max(x, axis=1) <= ratio * ops.min(x, axis=1) + SILENCE_RMS**4

    # An offset is the mean of the three seconds around a frame, where all of those lean that way.
    first = ops.maximum(0, ops.minimum(each - _SHORTEST, count - 2 * _SHORTEST))
    near = ops.take(means, ops.minimum(first[:, None] + ops.arange(2 * _SHORTEST), count - 1))
    offsets, doubt = ops.mean(near, axis=1), _NOTABLE_OFFSET + ops.std(near, axis=1)
    offsets *= ops.clip(ops.abs(offsets) / doubt - 1, 0.0, 1.0)
    return offsets, ops.any(ops.take(begins, behind), axis=1)
