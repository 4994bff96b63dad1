"""The run folder: claiming it, resuming in it, and never overwriting anything else."""

import contextlib
import shlex
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import filelock

from mer_tf import __version__, files, folder
from mer_tf.console import say
from mer_tf.datasets import Dataset
from mer_tf.errors import UsageError
from mer_tf.settings import Section

MARKER, CHECKPOINTS, TENSORBOARD, CONFIG = (
    ".mer_tf-run",
    ".checkpoints",
    "tensorboard",
    "config.toml",
)
BEST = "best.toml"
RESULTS = ("report.html", "metrics.json", "predictions.csv", "tables", TENSORBOARD)
_ENTRIES = {*RESULTS, CHECKPOINTS, CONFIG, BEST, "model", "source_model", "models"}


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

    An earlier run's models stay whole until this run has complete ones to put in their place.
    """
    folder.claim(out, MARKER, _ENTRIES)
    out.mkdir(parents=True, exist_ok=True)
    (out / MARKER).touch()
    try:
        lock = filelock.FileLock(out / MARKER).acquire(blocking=False)
    except filelock.Timeout:
        raise UsageError(f"{out}: another run is using it; give --out a new folder") from None
    try:
        with lock:
            if (out / "report.html").exists():
                say(f"{out}: replacing the earlier run")
            for path in (*(out / name for name in RESULTS), *out.glob(".draft-*")):
                shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
            files.write_text(out / CONFIG, settings.to_toml())
            yield out / CHECKPOINTS / key
            if not keep_checkpoints:
                shutil.rmtree(out / CHECKPOINTS, ignore_errors=True)
    finally:
        (out / MARKER).touch()


def announce(out: Path, model: Path | None = None) -> None:
    """The last lines of a run: where its results are."""
    if model:
        print(f"Model:       {model}")
        print(f"Report:      {out / 'report.html'}")
    print(f"TensorBoard: tensorboard --logdir {shlex.quote(str(out / TENSORBOARD))}")
