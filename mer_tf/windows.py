"""Cutting a stream of audio into the windows that a model scores."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from mer_tf import audio
from mer_tf.conventions import SILENCE_RMS, FloatArray
from mer_tf.errors import AudioError

SILENT = "is silent, so it has no score"


class Window(NamedTuple):
    samples: FloatArray
    start: int
    added: int
    """How many of its samples no earlier window covered: its weight in the song's score."""

    @property
    def is_silent(self) -> bool:
        return bool(np.mean(np.square(self.samples)) < SILENCE_RMS**2)


def cut(blocks: Iterable[FloatArray], length: int) -> Iterator[Window]:
    """Windows of `length` samples, end to end. The last ends where the audio ends.

    Audio shorter than `length` is one short window.
    """
    previous = np.zeros(0, np.float32)
    pending: list[FloatArray] = []
    start = size = 0
    for block in blocks:
        pending.append(block)
        size += len(block)
        while size >= length:
            previous, rest = np.split(np.concatenate(pending), [length])  # type: ignore[assignment]
            yield Window(previous, start, length)
            pending, start, size = [rest], start + length, len(rest)
    if size:
        last = np.concatenate([previous, *pending])[-length:]
        yield Window(last, start + size - len(last), size)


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
