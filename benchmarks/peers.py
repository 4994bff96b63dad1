"""The bundled model beside vibenet: accuracy, throughput and cold start, in one run.

python -m benchmarks.peers

vibenet is under the GPL, so it gets an environment of its own, in .venv-vibenet.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import common
from mer_tf import audio
from mer_tf.conventions import SAMPLE_RATE
from mer_tf.datasets import read_dataset
from mer_tf.evaluation import metrics
from mer_tf.evaluation.assessment import predict_songs
from mer_tf.inference.model import Model

VIBENET = common.ROOT / ".venv-vibenet" / "bin" / "vibenet"
SONGS = 160


def accuracy() -> None:
    rows = []
    for name in ("soundtracks", "world-song", "pmemo"):
        dataset = read_dataset(common.data(name))
        ours = predict_songs(Model(), dataset.rated)
        command = [VIBENET, "-q", "-f", "json", *(song.path for song in ours.songs)]
        answers = {
            x["path"]: (x["valence"], x["energy"])
            for x in json.loads(subprocess.check_output(command))
        }
        theirs = np.array([answers[str(song.path)] for song in ours.songs])
        ratings = np.array([song.rating for song in ours.songs])
        scores = [common.pair(metrics.pearson_r(ratings.T, x.T)) for x in (ours.emotion, theirs)]
        rows.append(
            [
                f"{name} ({len(ratings)})",
                *scores,
                f"{np.mean([p.familiarity for p in ours.predictions]):.2f}",
            ]
        )
    common.print_table(["Music (songs)", "mer_tf, r", "vibenet, r", "Mean familiarity"], rows)


def speed() -> None:
    songs = audio.find_audio(common.data("stereo-60s"))
    seconds = SONGS * np.mean([len(audio.load(path)) for path in songs]) / SAMPLE_RATE
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = common.linked(Path(scratch, "songs"), songs, SONGS)
        for name, command in (("mer_tf", [common.MER_TF, "predict"]), ("vibenet", [VIBENET])):
            cold = sorted(common.run(*command, songs[0]) for _ in range(7))[3]
            whole = min(common.run(*command, folder).seconds for _ in range(2))
            rows.append(
                [name, f"{seconds / whole:.0f}", f"{cold.seconds:.2f}", f"{cold.megabytes:.0f}"]
            )
    common.print_table(
        ["", f"Times real time, {SONGS} songs", "Cold start, s", "Cold start, MB"], rows
    )


if __name__ == "__main__":
    if not VIBENET.exists():
        subprocess.run([sys.executable, "-m", "venv", VIBENET.parent.parent], check=True)
        subprocess.run(
            [VIBENET.with_name("pip"), "install", "--quiet", "vibenet==0.1.0"], check=True
        )
    for part in (accuracy, speed):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
