"""How far the bundled model's answer moves when the music stays the same.

python -m benchmarks.stability
"""

import io
import tempfile
from pathlib import Path

import numpy as np
import soundfile
import soxr

from benchmarks import common
from mer_tf import audio
from mer_tf.audio.encode import encode
from mer_tf.conventions import SAMPLE_RATE
from mer_tf.inference.model import Model

VERSIONS = [
    "48 kbit/s MP3, mono, 22.05 kHz",
    "48 kbit/s MP3, stereo, 44.1 kHz",
    "24 kbit/s Opus, mono",
    "12 dB quieter",
    "5 s of silence around",
    "That Opus against the mono MP3",
]


def changes(songs: list[Path], start: int, seconds: int) -> np.ndarray:
    """(songs, versions, 2): each version's distance from the 44.1 kHz stereo FLAC, but for the last."""
    model, found = Model(any_sound=True), []
    with tempfile.TemporaryDirectory() as scratch:

        def score(content: bytes) -> tuple[float, float]:
            Path(scratch, "song").write_bytes(content)
            prediction = model.predict(Path(scratch, "song"))
            return prediction.valence, prediction.arousal

        for path in songs:
            stereo, rate = soundfile.read(path, 44_100 * seconds, 44_100 * start, dtype="float32")
            mono = soxr.resample(stereo.mean(axis=1), rate, SAMPLE_RATE)
            files = [
                encode(x, r, "mp3", "libmp3lame", 48_000)
                for x, r in ((mono, SAMPLE_RATE), (stereo, rate))
            ]
            files.append(
                encode(
                    soxr.resample(stereo.mean(axis=1), rate, 48_000),
                    48_000,
                    "ogg",
                    "libopus",
                    24_000,
                )
            )
            files += [flac(stereo / 4, rate), flac(np.pad(stereo, [(5 * rate,) * 2, (0, 0)]), rate)]
            scores = np.array([score(content) for content in files])
            found.append(np.abs([*(scores - score(flac(stereo, rate))), scores[2] - scores[0]]))
    return np.array(found)


def flac(samples: np.ndarray, rate: int) -> bytes:
    soundfile.write(file := io.BytesIO(), samples.clip(-1, 1), rate, "PCM_16", format="FLAC")
    return file.getvalue()


if __name__ == "__main__":
    songs = audio.find_audio(common.data("stereo-60s"))
    short = np.concatenate([changes(songs, start, 10) for start in (5, 20, 40)]).mean(axis=0)
    columns = zip(VERSIONS, short, changes(songs, 0, 60).mean(axis=0), strict=True)
    common.print_table(
        ["Version", "10 s clips", "Whole minutes"],
        [[v, common.pair(a, 3), common.pair(b, 3)] for v, a, b in columns],
    )
