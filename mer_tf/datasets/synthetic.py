"""A small synthetic corpus in two styles, for demonstrations and tests. Nobody listened to it.

Valence follows the mode and a little of the tempo; arousal follows tempo and loudness. As on a real
instrument, louder notes are brighter.
"""

import contextlib
from pathlib import Path
from typing import Literal

import numpy as np

from mer_tf.audio import effects
from mer_tf.audio.encode import encode
from mer_tf.conventions import SAMPLE_RATE, FloatArray
from mer_tf.system import files

type Style = Literal["keys", "strings"]

NOTICE = "The music and its ratings are synthetic. The scores say nothing about real music."
_SCALES = {True: (0, 2, 4, 5, 7, 9, 11), False: (0, 2, 3, 5, 7, 8, 10)}
_CHORDS = (0, 3, 4, 0)


def emotion(tempo: float, major: bool, loudness: float) -> tuple[float, float]:
    """The rating that the corpus gives; tempo and loudness run from -1 to 1."""
    return 0.5 * (1 if major else -1) + 0.25 * tempo, 0.5 * tempo + 0.35 * loudness


def play(
    style: Style,
    tempo: float,
    major: bool,
    loudness: float,
    seconds: float,
    rng: np.random.Generator,
) -> FloatArray:
    """(samples,) of chords and a melody: "keys" is struck, with a drum; "strings" is bowed and hissy."""
    beat = 60 / (105 * 1.6**tempo)
    tonic = rng.integers(48, 60) + (5 if style == "strings" else 0)
    music = np.zeros(round(seconds * SAMPLE_RATE), np.float32)

    def add(sound: FloatArray, start: float) -> None:
        stretch = music[round(start * SAMPLE_RATE) :][: len(sound)]
        stretch += sound[: len(stretch)]

    def note(degree: int, length: float) -> FloatArray:
        pitch = tonic + 12 * (degree // 7) + _SCALES[major][degree % 7]
        time = np.arange(round(length * SAMPLE_RATE), dtype=np.float32) / SAMPLE_RATE
        partials = np.arange(1, 6, dtype=np.float32)[:, None]
        phase = np.float32(2 * np.pi * 440 * 2 ** ((pitch - 69) / 12)) * time
        tone = (np.sin(partials * phase) * partials ** np.float32(loudness - 1.8)).sum(axis=0)
        attack, decay = (0.004, 5) if style == "keys" else (0.05, 1)
        fades = np.minimum(1, np.minimum(time / attack, (length - time) / 0.02))
        return np.asarray(tone * fades * np.exp(-decay * time))

    for step in range(int(2 * seconds / beat) + 1):
        root, start = _CHORDS[step // 4 % 4], step * beat / 2
        add(0.7 * note(root + 7 + int(rng.choice([0, 2, 4])), beat / 2), start)
        if step % 2 == 0:
            add(0.5 * np.sum([note(root + third, beat) for third in (0, 2, 4)], axis=0), start)
            if style == "keys":
                add(rng.normal(0, 0.6 * 2**loudness, 1500) * np.exp(-np.arange(1500) / 300), start)
    music = effects.with_noise(music, 55 if style == "keys" else 28, rng)
    return effects.at_level(music, -24 + 7 * loudness)


def write_corpus(
    folder: Path, style: Style, songs: int, *, seconds: float = 8, seed: int = 0
) -> Path:
    """Write a dataset in the generic layout. Each song has two halves, so its timeline moves."""
    rng = np.random.default_rng([seed, style == "keys"])
    labels, timeline = ["file,valence,arousal"], ["file,time,valence,arousal"]
    with contextlib.suppress(FileExistsError), files.atomic(folder) as draft:
        draft.mkdir()
        for index in range(songs):
            name, major = f"{style}-{index:03}.flac", bool(index % 2)
            halves = np.clip(rng.uniform(-1, 1, 2) + rng.normal(0, 0.15, (2, 2)), -1, 1)
            music = np.concatenate([play(style, t, major, v, seconds / 2, rng) for t, v in halves])
            (draft / name).write_bytes(encode(music, SAMPLE_RATE, "flac", "flac"))
            ratings = [emotion(tempo, major, loudness) for tempo, loudness in halves]
            labels.append("{},{:.4f},{:.4f}".format(name, *np.mean(ratings, axis=0)))
            for time in np.arange(1, int(2 * seconds) + 1) / 2:
                timeline.append(
                    "{},{},{:.4f},{:.4f}".format(name, time, *ratings[int(time > seconds / 2)])
                )
        (draft / "labels.csv").write_text("\n".join(labels) + "\n")
        (draft / "timeline.csv").write_text("\n".join(timeline) + "\n")
    return folder


def demo_corpus(style: Style, songs: int) -> Path:
    """The corpus that recipes run on without arguments, kept in the cache."""
    folder = files.cache_folder() / "synthetic" / f"{style}-{songs}"
    return folder if folder.is_dir() else write_corpus(folder, style, songs)
