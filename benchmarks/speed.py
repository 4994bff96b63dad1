"""Every command and Python entry point, cold and warm, on a small input and a large one.

make bench, or: python -m benchmarks.speed [NAME...]

The music is synthesised afresh, as 44.1 kHz stereo MP3, so nothing was tuned to it. Cold is a new
process with an empty feature cache. Warm is the same again with the cache filled, or for a Python
entry point a second call.
"""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soxr

from benchmarks import common
from mer_tf.audio.encode import encode
from mer_tf.conventions import SAMPLE_RATE
from mer_tf.datasets import synthetic

SIZES = {"small": (20, 30), "large": (500, 2400)}
"""Songs of 10 s in a set, and seconds of one song. The usual are 50 songs, and 4 minutes."""

SCORING = {
    "--help": "mer-tf --help",
    "predict, one song": "mer-tf predict {song}",
    "predict --timeline, one song": "mer-tf predict {song} --timeline",
    "predict, a folder": "mer-tf predict {music} --output {out}/a.csv",
    "evaluate": "mer-tf evaluate {music}",
    "suggest": "mer-tf suggest {music} --out {out}",
}
TRAINING = {
    "features": "mer-tf features {music}",
    "adapt": "mer-tf adapt {music} --out {out}",
    "tune, 2 trials": "mer-tf tune --source {music} --trials 2 --out {out}",
    "cross_cultural": "python -m mer_tf.recipes.cross_cultural --source {music} --target {small} --out {out}",
    "dynamic": "python -m mer_tf.recipes.dynamic --train {music} --out {out}",
    "distill --keep-encoder": "python -m mer_tf.recipes.distill --source {music} --keep-encoder --out {out}",
}
WITHOUT_INPUT = {
    "export": "mer-tf export --out {out}",
    "export --tflite": "mer-tf export --tflite int8 --music {small} --out {out}",
}
CALLS = """
import sys, time
start = time.perf_counter()
import mer_tf
for _ in range(2):
    getattr(mer_tf.load(), sys.argv[1])(sys.argv[2])
    print(time.perf_counter() - start)
    start = time.perf_counter()
print(int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1024)
"""


def write_inputs(folder: Path, songs: int, seconds: int) -> dict[str, Path]:
    """Twenty different songs, and as many copies as it takes, each with bytes of its own."""
    (music := folder / "music").mkdir(parents=True)
    rng, made = np.random.default_rng(1), []
    for index in range(20):
        traits = rng.uniform(-1, 1), bool(index % 2), rng.uniform(-1, 1)
        samples = soxr.resample(synthetic.play("strings", *traits, 10, rng), SAMPLE_RATE, 44_100)
        made.append(
            (
                encode(
                    np.stack([samples, samples[::-1] / 9], 1), 44_100, "mp3", "libmp3lame", 128_000
                ),
                traits,
            )
        )
    labels, timeline = ["file,valence,arousal"], ["file,time,valence,arousal"]
    for index in range(songs):
        content, traits = made[index % len(made)]
        (music / f"{index}.mp3").write_bytes(content + f"TAG{index}".encode().ljust(128, b"\0"))
        rating = "{:.3f},{:.3f}".format(*synthetic.emotion(*traits))
        labels.append(f"{index}.mp3,{rating}")
        timeline += [f"{index}.mp3,{step / 2},{rating}" for step in range(1, 21)]
    (music / "labels.csv").write_text("\n".join(labels))
    (music / "timeline.csv").write_text("\n".join(timeline))
    (folder / "song.mp3").write_bytes(
        b"".join(made[n % len(made)][0] for n in range(seconds // 10))
    )
    return {"music": music, "song": folder / "song.mp3"}


def measure(template: str, inputs: dict[str, Path], scratch: Path) -> str:
    program, *words = (word.format(**inputs, out=scratch / "out") for word in template.split())
    shutil.rmtree(scratch / "cache", ignore_errors=True)
    runs = []
    for _ in range(2):
        shutil.rmtree(scratch / "out", ignore_errors=True)
        command = [common.MER_TF if program == "mer-tf" else sys.executable, *words]
        runs.append(common.run(*command, environment={"MER_TF_CACHE": str(scratch / "cache")}))
    return f"{runs[0].seconds:.1f} s | {runs[1].seconds:.1f} s | {runs[0].megabytes:.0f}"


def measure_call(method: str, song: Path) -> str:
    cold, warm, megabytes = map(
        float, subprocess.check_output([sys.executable, "-c", CALLS, method, song]).split()
    )
    return f"{cold:.1f} s | {warm:.1f} s | {megabytes:.0f}"


def rows(scratch: Path) -> Iterator[list[str]]:
    sets = [write_inputs(scratch / name, *size) for name, size in SIZES.items()]
    sets = [inputs | {"small": sets[0]["music"]} for inputs in sets]
    for name, template in (SCORING | TRAINING | WITHOUT_INPUT).items():
        if len(sys.argv) == 1 or name.split(",")[0] in sys.argv:
            sized = "{music}" in template or "{song}" in template
            yield [
                name,
                measure(template, sets[0], scratch),
                measure(template, sets[1], scratch) if sized else " | | ",
            ]
    for method in ("predict", "timeline"):
        if len(sys.argv) == 1 or "python" in sys.argv:
            yield [
                f"`mer_tf.load().{method}`",
                *(measure_call(method, inputs["song"]) for inputs in sets),
            ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        columns = [
            f"{size}, {what}" for size in ("Small", "Large") for what in ("cold", "warm", "MB")
        ]
        common.print_table(["", *columns], rows(Path(folder)))
