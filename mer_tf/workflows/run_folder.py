"""The run folder: claiming it, resuming in it, and never overwriting anything else."""

import contextlib
import shlex
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import filelock

from mer_tf import __version__
from mer_tf.datasets import Dataset
from mer_tf.errors import UsageError
from mer_tf.inference import model_folder
from mer_tf.settings import Section
from mer_tf.system import files
from mer_tf.system.console import say

MARKER, CHECKPOINTS, TENSORBOARD, CONFIG = (
    ".mer_tf-run",
    ".checkpoints",
    "tensorboard",
    "config.toml",
)
BEST = "best.toml"
RESULTS = ("report.html", "metrics.json", "predictions.csv", "tables", TENSORBOARD)
_LOCK = ".lock"
_ENTRIES = {_LOCK, *RESULTS, CHECKPOINTS, CONFIG, BEST, "model", "source_model", "models"}


def identify(settings: Section, datasets: Sequence[Dataset | None], *more: object) -> str:
    """A key that changes with the settings, the songs or their ratings, so no stale checkpoint is used."""
    songs = [
        (song.path.resolve(), song.path.stat().st_mtime_ns if song.path.exists() else 0, song)
        for dataset in filter(None, datasets)
        for song in dataset.songs
    ]
    return files.fingerprint([__version__, settings.model_dump(), songs, more])


@contextlib.contextmanager
def running(
    out: Path, settings: Section, key: str, *, keep_checkpoints: bool = False
) -> Iterator[Path]:
    """Take `out` for one run, and yield where its checkpoints go. They stay unless the run ends well.

    An earlier run's models stay whole until this run has complete ones to put in their place, and
    its other results come back if this run fails.
    """
    model_folder.claim(out, MARKER, _ENTRIES)
    out.mkdir(parents=True, exist_ok=True)
    (out / MARKER).touch()
    try:
        lock = filelock.FileLock(out / _LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise UsageError(f"{out}: another run is using it; give --out a new folder") from None
    earlier = out / CHECKPOINTS / "earlier"
    with lock:
        if (out / "report.html").exists():
            say(f"{out}: replacing the earlier run")
            _move_results(out, earlier)
        _remove([*(out / name for name in RESULTS), *out.glob(".draft-*")])
        files.write_text(out / CONFIG, settings.to_toml())
        try:
            yield out / CHECKPOINTS / key
        except Exception:
            if earlier.exists():
                _move_results(earlier, out)
                earlier.rmdir()
            raise
        _remove([earlier if keep_checkpoints else out / CHECKPOINTS])


def _move_results(source: Path, target: Path) -> None:
    target.mkdir(parents=True, exist_ok=True)
    for name in (*RESULTS, CONFIG):
        _remove([target / name])
        if (source / name).exists():
            (source / name).rename(target / name)


def _remove(paths: Sequence[Path]) -> None:
    for path in paths:
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def announce(out: Path, model: Path | None = None) -> None:
    """The last lines of a run: where its results are."""
    if model:
        print(f"Model:       {model}")
        print(f"Report:      {out / 'report.html'}")
    print(f"TensorBoard: tensorboard --logdir {shlex.quote(str(out / TENSORBOARD))}")
