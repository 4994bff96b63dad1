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
    install()
    speed()
