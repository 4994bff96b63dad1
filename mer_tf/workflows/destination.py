"""A file that a command writes: never an input or a model's, and unasked only over its own earlier work.

What was written where is noted in the user's state folder, by checksum, so an edited result counts
as the user's.
"""

import contextlib
import functools
import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import platformdirs

from mer_tf.errors import UsageError
from mer_tf.inference import model_folder
from mer_tf.system import files

LOCK = ".lock"


@dataclass(frozen=True)
class Destination:
    path: Path
    overwrite: bool = False
    looks_ours: Callable[[Path], bool] = lambda _: False
    """Judges a file by its content if there is no note of it, as on another machine."""

    @property
    def is_stream(self) -> bool:
        """A pipe, a device or a descriptor, which the shell has opened."""
        return files.is_stream(self.path)

    @contextlib.contextmanager
    def claimed(self, inputs: Iterable[str | Path] = ()) -> Iterator[Self]:
        """Refuse it now if it cannot be written, and keep other runs from it."""
        if self.is_stream:
            yield self
            return
        real = files.real(self.path)
        if real.is_dir():
            raise UsageError(f"{self.path}: is a folder; name a file")
        if model_folder.holds(real):
            raise UsageError(f"{self.path}: belongs to a model; write to another file")
        if real.exists() and any(os.path.exists(one) and real.samefile(one) for one in inputs):
            raise UsageError(f"{self.path}: is an input; write to another file")
        real.parent.mkdir(parents=True, exist_ok=True)
        with _exclusive(self.path, real.with_name(f".{real.name}.lock")):
            self._require_replaceable()
            yield self

    @contextlib.contextmanager
    def draft(self) -> Iterator[Path]:
        """A path to write the whole file to, which then takes its place."""
        with files.atomic(self.path) as draft:
            yield draft
            self._require_replaceable()
        self._note(files.checksum(self.path))

    def write_text(self, text: str) -> None:
        with self.draft() as draft:
            draft.write_text(text, encoding="utf-8", errors="replace")

    @contextlib.contextmanager
    def growing(self) -> Iterator[Callable[[str], None]]:
        """A function that adds text to the file itself, which stays known if the process is killed."""
        if self.is_stream:
            with self.path.open("w", encoding="utf-8", newline="") as stream:
                yield lambda text: print(text, end="", file=stream, flush=True)
            return
        self._require_replaceable()
        so_far = hashlib.sha256()

        def add(text: str) -> None:
            before = so_far.hexdigest()
            so_far.update(data := text.encode())
            self._note(before, so_far.hexdigest())
            file.write(data)
            file.flush()

        file = self.path.open("wb")
        try:
            with file:
                yield add
        except OSError:
            # A full disk may have taken part of a row.
            self._note(files.checksum(self.path))
            raise

    def _require_replaceable(self) -> None:
        if self.overwrite or not self.path.exists() or not self.path.stat().st_size:
            return
        if not self._is_ours():
            raise UsageError(
                f"{self.path}: was not written by this command, or has been changed since; "
                "write to another file, or give --overwrite"
            )

    def _is_ours(self) -> bool:
        try:
            noted = self._noted_at.read_text().split()
        except OSError:
            return self.looks_ours(self.path)
        return files.checksum(self.path) in noted

    def _note(self, checksum: str, or_else: str = "") -> None:
        """In place and always as long, so that a kill cannot leave the note empty."""
        # Without a home to write to, the next run only has to be told to overwrite.
        with contextlib.suppress(OSError):
            self._noted_at.parent.mkdir(parents=True, exist_ok=True)
            with open(os.open(self._noted_at, os.O_WRONLY | os.O_CREAT, 0o600), "w") as note:
                note.write(f"{checksum} {or_else or checksum}")

    @functools.cached_property
    def _noted_at(self) -> Path:
        return (
            platformdirs.user_state_path("mer_tf")
            / "written"
            / files.fingerprint(files.real(self.path))
        )


@contextlib.contextmanager
def _exclusive(output: Path, lock: Path) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(files.locked(lock))
        except TimeoutError:
            raise UsageError(
                f"{output}: another run is using it; wait, or write elsewhere"
            ) from None
        yield


def exclusive_folder(out: Path) -> contextlib.AbstractContextManager[None]:
    """The lock lies beside the folder, which may not be there yet, unless only the folder can be written."""
    real = out.resolve()
    real.parent.mkdir(parents=True, exist_ok=True)
    beside = real.name and os.access(real.parent, os.W_OK)
    return _exclusive(out, real.with_name(f".{real.name}.lock") if beside else out / LOCK)
