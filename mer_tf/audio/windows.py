"""Cutting a stream of audio into the windows that a model scores."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from mer_tf import audio
from mer_tf.conventions import SAMPLE_RATE, SILENCE_RMS, STEP, FloatArray
from mer_tf.errors import AudioError

SILENT = "is silent, so it has no score"

PRE_ECHO = STEP // 10
"""A codec or a resampler may smear a sound's start over this many samples of the silence before it."""
LEAST_TAIL = SAMPLE_RATE // 10
"""Fewer samples after the last whole window, such as a codec's padding, get no window of their own."""
_EDGE_TRUST = (0.15, 0.3)
"""The weights of a window's outermost steps. They hear padding, so the timeline would dip there."""
CONTEXT_STEPS = 50
"""A timeline's value depends on the encoder's frames this far to either side."""


class Window(NamedTuple):
    samples: FloatArray
    start: int
    added: int
    """How many of its samples no earlier window covered."""

    @property
    def span(self) -> tuple[int, int]:
        return self.start, self.start + len(self.samples)

    @property
    def sound_added(self) -> int:
        """`added`, less its silent half seconds, counted back from the end."""
        by_step = self.samples[len(self.samples) - self.added // STEP * STEP :].reshape(-1, STEP)
        # In music, the first few samples settle it.
        unsure = by_step[np.abs(by_step[:, :16]).max(axis=1) <= SILENCE_RMS]
        return self.added - STEP * int((np.abs(unsure).max(axis=1) <= SILENCE_RMS).sum())

    @property
    def is_silent(self) -> bool:
        return bool(np.var(self.samples) < SILENCE_RMS**2)


def cut(
    blocks: Iterable[FloatArray], length: int, *, hop: int = 0, grid: int = 1, least: int = 1
) -> Iterator[Window]:
    """Windows of `length` samples from (samples,) blocks, end to end or every `hop`.

    The last ends where the audio ends, if it adds at `least` so many samples. Audio shorter than
    `length` is one short window. `grid` rounds the audio's length down.
    """
    pending: list[FloatArray] = []
    kept_from = total = covered = start = 0
    for block in blocks:
        pending.append(block)
        total += len(block)
        while total >= start + length:
            pending, kept_from = [np.concatenate(pending)[start - kept_from :]], start
            yield Window(pending[0][:length], start, start + length - covered)
            covered, start = start + length, start + (hop or length)
    end = total - total % grid
    if end - covered >= least:
        start = max(0, end - length)
        yield Window(
            np.concatenate(pending)[start - kept_from : end - kept_from], start, end - covered
        )


def after_silence(blocks: Iterable[FloatArray]) -> tuple[int, Iterator[FloatArray]]:
    """How many whole half seconds of silence open the (samples,) blocks, and the rest: at least 1 s.

    A song's windows then lie where they would without that silence, and none is half empty.
    """
    remaining, kept, skipped = iter(blocks), np.zeros(0, np.float32), 0
    for block in remaining:
        kept = np.concatenate([kept, block])
        loud, latest = np.abs(kept) > SILENCE_RMS, len(kept) - SAMPLE_RATE
        first = int(loud.argmax()) if loud.any() else len(kept)
        steps = max(0, min(first + PRE_ECHO, latest) // STEP)
        kept, skipped = kept[steps * STEP :], skipped + steps
        if first + PRE_ECHO <= latest:
            break
    return skipped, itertools.chain([kept], remaining)


class Layout(NamedTuple):
    """A timeline's windows, in half seconds."""

    length: int
    hop: int

    @classmethod
    def of_song_value(cls, window_samples: int) -> Layout:
        """The windows of the song's value, so that a timeline can lie around it at no further cost."""
        return cls(steps := round(window_samples / STEP), steps)

    def cut(self, blocks: Iterable[FloatArray]) -> Iterator[Window]:
        """From (samples,) blocks."""
        return cut(blocks, self.length * STEP, hop=self.hop * STEP, grid=STEP)

    def joined(self, encoded: Iterable[tuple[Window, FloatArray]]) -> Iterator[FloatArray]:
        """Each window's (steps, width) frames as one stream, in runs. A silent window's are zero."""

        def of_window(window: Window, frames: FloatArray) -> tuple[int, FloatArray]:
            steps = np.arange(len(window.samples) // STEP)
            trust = self.trust[np.minimum(steps, steps[::-1]), None] * (not window.is_silent)
            return window.start // STEP, frames[: len(steps)] * trust

        return cross_faded(itertools.starmap(of_window, encoded))

    @property
    def trust(self) -> FloatArray:
        """(length,): a step's weight by its distance from a window's edge, where it lacks context.

        Windows that overlap fade into each other instead.
        """
        trust = np.ones(self.length, np.float32)
        if self.hop == self.length:
            trust[:2] = _EDGE_TRUST
        return trust


OVERLAPPING = Layout(20, 16)
"""What timeline heads hear. They follow quick changes, so they would show a window's edge."""


def fade(steps: int) -> FloatArray:
    """(steps,): the weights with which a timeline's window fades into its neighbours."""
    middles = np.arange(steps, dtype=np.float32) + 0.5
    return np.minimum(np.minimum(middles, middles[::-1]), OVERLAPPING.length - OVERLAPPING.hop)


def cross_faded(runs: Iterable[tuple[int, FloatArray]]) -> Iterator[FloatArray]:
    """Join overlapping (first step, frames) runs into one stream, fading from each to the next."""
    sums, offset = None, 0
    for first, frames in runs:
        weights = fade(len(frames))[:, None]
        weighted = np.hstack([weights, weights * frames])
        if sums is not None:
            done, shared = sums[: first - offset], sums[first - offset :]
            weighted[: len(shared)] += shared
            yield done[:, 1:] / done[:, :1]
        sums, offset = weighted, first
    if sums is not None:
        yield sums[:, 1:] / sums[:, :1]


def with_context(runs: Iterable[FloatArray], size: int) -> Iterator[tuple[FloatArray, slice]]:
    """Regroup (steps, width) runs into about `size` steps plus context, each with the part to keep."""
    pending: list[FloatArray] = []
    before = 0
    for run in runs:
        pending.append(run)
        if sum(map(len, pending)) >= size + 2 * CONTEXT_STEPS:
            frames = np.concatenate(pending)
            yield frames, slice(before, -CONTEXT_STEPS)
            pending, before = [frames[-2 * CONTEXT_STEPS :]], CONTEXT_STEPS
    yield np.concatenate(pending), slice(before, None)


def spread(clip: audio.Clip, length: int, most: int) -> list[Window]:
    """At most `most` sounding windows, evenly spaced from the first on: what training sees."""
    kept: list[Window] = []
    step = 1
    # A last window that adds under a tenth of its length only repeats the one before it.
    sounding = (
        window
        for window in cut(audio.stream(clip), length)
        if (window.added * 10 >= len(window.samples)) and not window.is_silent
    )
    for index, window in enumerate(sounding):
        if index % step == 0:
            kept.append(window)
        if most == 1:
            break
        if len(kept) > most:
            kept, step = kept[::2], step * 2
    if not kept:
        raise AudioError(f"{clip.path}: {SILENT}")
    return kept


def opening(clip: audio.Clip, length: int) -> FloatArray:
    """The first of `spread`, (samples,)."""
    return spread(clip, length, 1)[0].samples
