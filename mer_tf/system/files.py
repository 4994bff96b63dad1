"""Writing that a crash cannot leave half done, and the keys that name content."""

import contextlib
import errno
import hashlib
import json
import os
import platform
import re
import shutil
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from mer_tf.system import interrupts

_DRAFT = re.compile(r"\.draft-(?P<machine>[0-9a-f]{8})-.+")
_DAY = 24 * 3600


@contextlib.contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A hidden path to write a file or a folder to. It takes the place of `path` once complete.

    A folder replaces no file that is there by then.
    """
    path = real(path)
    with drafting(path.parent) as folder:
        yield (draft := folder / path.name)
        for name in below(draft):
            if os.path.lexists(path / name):
                raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(path / name))
        move(draft, path)


@contextlib.contextmanager
def drafting(parent: Path) -> Iterator[Path]:
    """A hidden folder in `parent` for as long as the block lasts. Those of killed processes go."""
    parent.mkdir(parents=True, exist_ok=True)
    remove_dead_drafts(parent)
    folder = parent / f".draft-{_machine()}-{uuid.uuid4().hex[:8]}"
    with locked(folder.with_name(f"{folder.name}.lock"), wait=True):
        try:
            folder.mkdir()
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def remove_dead_drafts(parent: Path) -> None:
    for path in list(parent.glob(".draft-*")):
        draft = path.with_name(path.name.removesuffix(".lock"))
        with contextlib.suppress(OSError):
            # Some network drives keep a lock to one machine, so another's draft may be alive.
            match = _DRAFT.fullmatch(draft.name)
            if match and (
                match["machine"] == _machine() or time.time() - path.stat().st_mtime > _DAY
            ):
                with locked(draft.with_name(f"{draft.name}.lock")):
                    shutil.rmtree(draft) if draft.is_dir() else draft.unlink(missing_ok=True)


def _machine() -> str:
    return fingerprint(platform.node())[:8]


@contextlib.contextmanager
def locked(path: Path, *, wait: bool = False) -> Iterator[None]:
    """Hold a lock file, and remove it afterwards. Raises `TimeoutError` if another holds it."""
    import filelock

    with filelock.FileLock(path).acquire(blocking=wait):
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                path.unlink()


def below(folder: Path) -> list[Path]:
    """Its files and links at any depth, relative to it."""
    inside = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(path.relative_to(folder) for path in inside)


def move(draft: Path, path: Path) -> None:
    """Put a file or a folder in its place. In a folder that is there, all other files stay."""
    interrupts.check()
    _merge(draft, path)


def _merge(draft: Path, path: Path) -> None:
    if draft.is_dir() and path.is_dir():
        for entry in list(draft.iterdir()):
            _merge(entry, path / entry.name)
    else:
        draft.replace(path)


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_text(path: Path, text: str) -> None:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="replace")


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=1, allow_nan=False) + "\n")


def fingerprint(value: object) -> str:
    """A short key for settings or anything else that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


def cache_folder() -> Path:
    return Path(os.environ.get("MER_TF_CACHE") or platformdirs.user_cache_dir("mer_tf"))


def is_stream(path: str | Path) -> bool:
    """Whether it can be read or written only once, or only by this process."""
    is_descriptor = os.path.abspath(path).startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/"))
    return is_descriptor or (
        os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)
    )


def real(path: Path) -> Path:
    """`Path.resolve`, but a loop of links is an error only once it is opened."""
    return Path(os.path.realpath(path))
