"""The live timeline beside the offline one, on medleys of real music.

python -m benchmarks.live [SET...]
"""

import sys
import time

import numpy as np

import mer_tf
from benchmarks import common
from mer_tf.conventions import SAMPLE_RATE
from mer_tf.evaluation import metrics

MEDLEYS, SONGS, SECONDS = 12, 8, 12


def compared(name: str, seed: int) -> list[float]:
    """Pearson's r on each axis, and the live timeline's speed in times real time."""
    model, paths = mer_tf.load(), mer_tf.audio.find_audio(common.data(name))
    chosen = np.random.default_rng(seed).choice(len(paths), SONGS, replace=False)
    medley = np.concatenate(
        [mer_tf.audio.load(mer_tf.audio.Clip(paths[i], end=SECONDS)) for i in chosen]
    )
    offline, live, start = (
        model.timeline(medley, SAMPLE_RATE).emotion,
        model.live(SAMPLE_RATE),
        time.process_time(),
    )
    parts = [*map(live.push, np.array_split(medley, len(medley) // 2048)), live.close()]
    speed = len(medley) / SAMPLE_RATE / (time.process_time() - start)
    followed = np.concatenate([part.emotion for part in parts])
    both = ~np.isnan(followed + offline).any(axis=1)
    return [*metrics.pearson_r(offline[both].T, followed[both].T), speed]


if __name__ == "__main__":
    rows = []
    for name in sys.argv[1:] or ["deam-10s", "four-quadrants", "soundtracks"]:
        found = np.array([compared(name, seed) for seed in range(MEDLEYS)])
        rows.append(
            [
                name,
                common.pair(found[:, :2].mean(0)),
                common.pair(found[:, :2].min(0)),
                f"{found[:, 2].mean():.0f}",
            ]
        )
    common.print_table(["Medleys of", "Mean r", "Lowest r", "Times real time, on one core"], rows)
