"""Synthetic music to time things on, as 44.1 kHz stereo MP3. Nothing was tuned to it."""

from pathlib import Path

import numpy as np
import soxr

from mer_tf.audio.encode import encode
from mer_tf.conventions import SAMPLE_RATE
from mer_tf.datasets import synthetic

_DIFFERENT = 20


def _excerpts(style: synthetic.Style) -> list[tuple[bytes, str]]:
    """Each one's 10 s, and its rating as two cells."""
    rng, made = np.random.default_rng(1), []
    for index in range(_DIFFERENT):
        traits = rng.uniform(-1, 1), bool(index % 2), rng.uniform(-1, 1)
        samples = soxr.resample(synthetic.play(style, *traits, 10, rng), SAMPLE_RATE, 44_100)
        stereo = np.stack([samples, samples[::-1] / 9], 1)
        rating = "{:.3f},{:.3f}".format(*synthetic.emotion(*traits))
        made.append((encode(stereo, 44_100, "mp3", "libmp3lame", 128_000), rating))
    return made


def write_set(folder: Path, songs: int, style: synthetic.Style = "strings") -> Path:
    """Twenty different songs of 10 s, and as many copies as it takes, each with bytes of its own."""
    folder.mkdir(parents=True)
    made, labels, timeline = (
        _excerpts(style),
        ["file,valence,arousal"],
        ["file,time,valence,arousal"],
    )
    for index in range(songs):
        content, rating = made[index % len(made)]
        (folder / f"{index}.mp3").write_bytes(content + f"TAG{index}".encode().ljust(128, b"\0"))
        labels.append(f"{index}.mp3,{rating}")
        timeline += [f"{index}.mp3,{step / 2},{rating}" for step in range(1, 21)]
    (folder / "labels.csv").write_text("\n".join(labels))
    (folder / "timeline.csv").write_text("\n".join(timeline))
    return folder


def write_song(path: Path, seconds: int) -> Path:
    made = _excerpts("strings")
    path.write_bytes(b"".join(made[n % len(made)][0] for n in range(seconds // 10)))
    return path
