"""The bundled model beside vibenet: throughput and cold start, in one run.

python -m benchmarks.peers

vibenet is under the GPL, so it gets an environment of its own, in .venv-vibenet.
`benchmarks.bundled --peer` compares their accuracy.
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
from mer_tf.system import files

VIBENET = common.ROOT / ".venv-vibenet" / "bin" / "vibenet"
SONGS = 160


def install() -> None:
    if not VIBENET.exists():
        subprocess.run([sys.executable, "-m", "venv", VIBENET.parent.parent], check=True)
        subprocess.run(
            [VIBENET.with_name("pip"), "install", "--quiet", "vibenet==0.1.0"], check=True
        )


def answers(paths: list[Path]) -> np.ndarray:
    """(songs, 2) on -1..1: vibenet's valence, and its energy for arousal. They are kept in the cache."""
    kept = files.cache_folder() / "vibenet" / f"{files.fingerprint(paths)}.json"
    if not kept.exists():
        install()
        files.write_json(
            kept, json.loads(subprocess.check_output([VIBENET, "-q", "-f", "json", *paths]))
        )
    found = {x["path"]: (x["valence"], x["energy"]) for x in json.loads(kept.read_text())}
    return 2 * np.array([found[str(path)] for path in paths]) - 1


def speed() -> None:
    """The two take turns, so that a slow minute of the machine falls on both."""
    songs = audio.find_audio(common.data("stereo-60s"))
    seconds = SONGS * np.mean([len(audio.load(path)) for path in songs]) / SAMPLE_RATE
    commands = {"mer_tf": [common.MER_TF, "predict"], "vibenet": [VIBENET]}

    def medians(argument: Path, rounds: int) -> np.ndarray:
        runs = [[common.run(*x, argument) for x in commands.values()] for _ in range(rounds)]
        return np.median(runs, axis=0)

    with tempfile.TemporaryDirectory() as scratch:
        cold = medians(songs[0], 15)
        whole = medians(common.linked(Path(scratch, "songs"), songs, SONGS), 3)[:, 0]
    rows = [
        [name, f"{seconds / folder:.0f}", f"{one:.2f}", f"{megabytes:.0f}"]
        for name, folder, (one, megabytes) in zip(commands, whole, cold, strict=True)
    ]
    rows.append(
        ["Times as fast", f"{whole[1] / whole[0]:.1f}", f"{cold[1, 0] / cold[0, 0]:.1f}", ""]
    )
    common.print_table(
        ["", f"Times real time, {SONGS} songs", "Cold start, s", "Cold start, MB"], rows
    )


if __name__ == "__main__":
    install()
    speed()
