"""Gaps that are not quite silent: faint hiss, hum or a DC offset. They are made silent before scoring.

The encoder hears no gain, so in a window that holds little else they would count as much as music.
"""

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
_STEADY, _STEADY_SLOPE = 10 ** (9 / 10), 10 ** (2.5 / 10)
"""How far a gap's power may range. That of its slope, which rumble does not move, ranges less."""
_NOTABLE_OFFSET = 5e-4
"""A smaller one stays."""
_FRAMES_AT_A_TIME = 300


def cleaned(ops: Any, frames: Any) -> Any:
    """(frames, FRAME) less any offset, and zero in its gaps. `ops` is NumPy or `keras.ops`."""
    count = ops.shape(frames)[0]
    each, span = ops.arange(count)[:, None], ops.arange(_SHORTEST)
    ahead, behind = ops.minimum(each + span, count - 1), ops.maximum(each - span, 0)
    power, slope = (ops.take(ops.var(x, axis=1), ahead) for x in (frames, ops.diff(frames, axis=1)))
    begins = (each[:, 0] + _SHORTEST <= count) & (ops.max(power, axis=1) < _FAINT)
    for x, ratio in ((power, _STEADY), (slope, _STEADY_SLOPE)):
        begins &= ops.max(x, axis=1) <= ratio * ops.min(x, axis=1) + SILENCE_RMS**4
    is_gap = ops.any(ops.take(begins, behind), axis=1, keepdims=True)
    return ops.where(is_gap, 0.0, _without_offset(ops, frames))


def _without_offset(ops: Any, frames: Any) -> Any:
    """(frames, FRAME) less the mean of the three seconds around each, where all of those lean that way."""
    count = ops.shape(frames)[0]
    first = ops.maximum(0, ops.minimum(ops.arange(count) - _SHORTEST, count - 2 * _SHORTEST))
    near = ops.minimum(first[:, None] + ops.arange(2 * _SHORTEST), count - 1)
    means = ops.take(ops.mean(frames, axis=1), near)
    offset, doubt = ops.mean(means, axis=1), _NOTABLE_OFFSET + ops.std(means, axis=1)
    return frames - (offset * ops.clip(ops.abs(offset) / doubt - 1, 0.0, 1.0))[:, None]


def silenced(blocks: Iterable[FloatArray]) -> Iterator[FloatArray]:
    """The same (samples,) blocks, cut anew and `cleaned`. The last frame ends where the audio ends."""
    repeated = 0

    def whole_frames() -> Iterator[FloatArray]:
        nonlocal repeated
        rest = last = np.zeros(0, np.float32)
        for block in blocks:
            joined = np.concatenate([rest, block])
            whole, rest = np.split(joined, [len(joined) // FRAME * FRAME])
            last = whole[-FRAME:] if len(whole) else last
            yield whole.reshape(-1, FRAME)
        repeated = FRAME - len(rest)
        yield np.concatenate([last, rest])[None, -FRAME:]

    for frames, kept in windows.with_context(whole_frames(), _FRAMES_AT_A_TIME):
        # In most music, a few samples of each frame settle it.
        may_have_gap = np.count_nonzero(frames[:, ::47].var(axis=1) < 4 * _FAINT) >= _SHORTEST
        own = (cleaned(np, frames) if may_have_gap else _without_offset(np, frames))[kept]
        yield own.ravel() if kept.stop else np.append(own[:-1], own[-1, repeated:])
