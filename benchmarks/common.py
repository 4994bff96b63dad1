"""What the benchmarks share: where the rated music is, timing, and printing tables."""

import compileall
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
MER_TF = str(Path(sys.executable).with_name("mer-tf"))

# pip compiles what it installs, but not a checkout, and Python may have been told to keep no bytecode.
compileall.compile_dir(ROOT / "mer_tf", quiet=1)


def data(name: str) -> Path:
    if "MER_TF_DATA" not in os.environ:
        sys.exit("Set MER_TF_DATA to the folder of rated music that docs/benchmarks.md describes.")
    return Path(os.environ["MER_TF_DATA"], name).resolve()


def bundled_sources() -> list[str]:
    """The bundled model's sets, as `--source` takes them."""
    others = ["emopia", "emotify", "four-quadrants", "pmemo", "soundtracks", "vgmidi", "world-song"]
    return [f"deam={data('deam-10s')}", *(f"{name}={data(name)}" for name in others)]


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header)):
        print("|", " | ".join(row), "|", flush=True)
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()


def pair(values: Iterable[float], decimals: int = 2) -> str:
    """Valence / arousal."""
    return " / ".join(f"{value:.{decimals}f}" for value in values)


def best_time(work: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


class Run(NamedTuple):
    seconds: float
    megabytes: float
    """The peak resident memory of the command's largest process."""


# A child inherits its parent's peak memory, so a small process starts the command and measures it.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - start, peak / (2**20 if sys.platform == "darwin" else 2**10))
"""


def run(*command: object, environment: dict[str, str] | None = None) -> Run:
    """Time a command in a new process."""
    arguments = [sys.executable, "-c", _MEASURE, *map(str, command)]
    return Run(
        *map(
            float, subprocess.check_output(arguments, env=os.environ | (environment or {})).split()
        )
    )


def linked(folder: Path, files: Sequence[Path], count: int) -> Path:
    """A folder of `count` links that go round `files`."""
    folder.mkdir()
    for index in range(count):
        (folder / f"{index:05}{files[0].suffix}").symlink_to(files[index % len(files)])
    return folder
