"""The run folder: claiming it, resuming in it, and putting the results there."""

import contextlib
import os
import shlex
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from mer_tf import __version__
from mer_tf.datasets import Dataset
from mer_tf.errors import UsageError
from mer_tf.inference import model_folder
from mer_tf.settings import Section
from mer_tf.system import files
from mer_tf.system.console import say
from mer_tf.workflows.destination import LOCK, exclusive_folder
from mer_tf.workflows.folder_record import LOGS, MARKER, Record, remove

CHECKPOINTS, TENSORBOARD, CONFIG, BEST = ".checkpoints", "tensorboard", "config.toml", "best.toml"


class Request(NamedTuple):
    """What a command was told to write."""

    command: str
    out: Path
    overwrite: bool
    inputs: Sequence[Path | None] = ()


class RunFolder(NamedTuple):
    path: Path
    draft: Path
    """Where the results are written. They move to `path` together, once all are complete."""
    checkpoints: Path
    logs: Path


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
    request: Request, settings: Section, key: str, *, keep_checkpoints: bool = False
) -> Iterator[RunFolder]:
    """Take a run folder, whose logs can be watched. Its checkpoints stay unless the run ends well."""
    out = request.out
    _claim(request)
    out.mkdir(parents=True, exist_ok=True)
    with exclusive_folder(out), files.drafting(out) as draft:
        record, is_new = _claim(request), not Record.read(out).command
        logs = contextlib.nullcontext() if is_new else _new_logs(out)
        if is_new:
            if not (out / CONFIG).exists():
                files.write_text(out / CONFIG, settings.to_toml())
                record.written[CONFIG] = files.checksum(out / CONFIG)
            record.save()
        with logs, _replacing(request, record, settings, draft):
            yield RunFolder(out, draft, out / CHECKPOINTS / key, out / TENSORBOARD)
        if not keep_checkpoints:
            _remove_checkpoints(out / CHECKPOINTS)


@contextlib.contextmanager
def one_model(request: Request, settings: Section, key: str) -> Iterator[RunFolder]:
    """Take a model folder, which appears only when it is complete."""
    out, real = request.out, request.out.resolve()
    _claim(request)
    # Two runs may share the key and not the folder.
    checkpoints = files.cache_folder() / "checkpoints" / files.fingerprint([key, real])
    with (
        exclusive_folder(out),
        files.drafting(real.parent if os.access(real.parent, os.W_OK) else real) as folder,
    ):
        (draft := folder / real.name).mkdir()
        with _replacing(request, _claim(request), settings, draft):
            yield RunFolder(out, draft, checkpoints, draft / TENSORBOARD)
    shutil.rmtree(checkpoints, ignore_errors=True)


def _remove_checkpoints(folder: Path) -> None:
    """Those of any key, as runs with other settings may have been killed here."""
    for path in list(folder.glob("[0-9a-f]" * 16)):
        shutil.rmtree(path, ignore_errors=True)
    with contextlib.suppress(OSError):
        folder.rmdir()


def _claim(request: Request) -> Record:
    """What the command may replace there, or a refusal."""
    out = request.out
    if out.exists() and not out.is_dir():
        raise UsageError(f"{out}: is a file; give --out a new folder")
    if model_folder.holds(out.resolve()):
        raise UsageError(f"{out}: belongs to a model; give --out a new folder")
    record = Record.read(out)
    if not request.overwrite:
        ours = (
            {MARKER, CHECKPOINTS, TENSORBOARD, model_folder.SAVED_MODEL}
            if record.command
            else set()
        )
        record.require_replaceable(request.command, {LOCK, *ours}, _inputs(request))
    return Record(out, request.command, record.written if record.is_by(request.command) else {})


def _inputs(request: Request) -> set[Path]:
    return {path.resolve() for path in request.inputs if path}


@contextlib.contextmanager
def _replacing(request: Request, record: Record, settings: Section, draft: Path) -> Iterator[None]:
    if (request.out / "report.html").exists():
        say(f"{request.out}: replacing the earlier run")
    yield
    files.write_text(draft / CONFIG, settings.to_toml())
    record.replace_with(draft, overwrite=request.overwrite, inputs=_inputs(request))


@contextlib.contextmanager
def _new_logs(out: Path) -> Iterator[None]:
    """An earlier run's logs step aside, so that TensorBoard shows one run, and come back if it fails."""
    earlier = out / CHECKPOINTS / "earlier"

    def logs() -> list[str]:
        names = (f"{TENSORBOARD}/{name.as_posix()}" for name in files.below(out / TENSORBOARD))
        return list(filter(LOGS.fullmatch, names))

    if (out / "report.html").exists() and not earlier.exists():
        for name in logs():
            (earlier / name).parent.mkdir(parents=True, exist_ok=True)
            (out / name).rename(earlier / name)
    remove(out, logs())
    try:
        yield
    except Exception:
        if earlier.exists():
            remove(out, logs())
            files.move(earlier, out)
            shutil.rmtree(earlier)
        raise
    shutil.rmtree(earlier, ignore_errors=True)


def announce(out: Path, model: Path | None = None) -> None:
    """The last lines of a run: where its results are."""
    if model:
        print(f"Model:       {model}")
        print(f"Report:      {out / 'report.html'}")
    print(f"TensorBoard: tensorboard --logdir {shlex.quote(str(out / TENSORBOARD))}")
