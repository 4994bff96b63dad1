"""A file that a command writes: never an input or a model's, and unasked only over its own earlier work.

What was written where is noted in the user's state folder, by checksum, so an edited result counts
as the user's.
"""

import contextlib
import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TextIO

import platformdirs

from mer_tf.errors import UsageError
from mer_tf.inference import model_folder
from mer_tf.system import files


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
        real = self.path.resolve()
        if real.is_dir():
            raise UsageError(f"{self.path}: is a folder; name a file")
        if model_folder.holds(real):
            raise UsageError(f"{self.path}: belongs to a model; write to another file")
        if real.exists() and any(os.path.exists(one) and real.samefile(one) for one in inputs):
            raise UsageError(f"{self.path}: is an input; write to another file")
        real.parent.mkdir(parents=True, exist_ok=True)
        with exclusive(self.path, real.with_name(f".{real.name}.lock")):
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
    def growing(self, opening: str) -> Iterator[TextIO]:
        """The file itself, begun with `opening`, by which it is known if the process is killed."""
        if self.is_stream:
            with self.path.open("w", encoding="utf-8", newline="") as file:
                print(opening, end="", file=file, flush=True)
                yield file
            return
        self._require_replaceable()
        try:
            with self.path.open("w", encoding="utf-8", newline="") as file:
                self._note(f"{hashlib.sha256(start := opening.encode()).hexdigest()} {len(start)}")
                print(opening, end="", file=file, flush=True)
                yield file
        finally:
            with contextlib.suppress(OSError):
                self._note(files.checksum(self.path))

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
            checksum, _, length = self._noted_at.read_text().partition(" ")
        except OSError:
            return self.looks_ours(self.path)
        if not length:
            return files.checksum(self.path) == checksum
        with self.path.open("rb") as file:
            return hashlib.sha256(file.read(int(length))).hexdigest() == checksum

    def _note(self, checksum: str) -> None:
        # Without a home to write to, the next run only has to be told to overwrite.
        with contextlib.suppress(OSError):
            self._noted_at.parent.mkdir(parents=True, exist_ok=True)
            self._noted_at.write_text(checksum)

    @property
    def _noted_at(self) -> Path:
        return (
            platformdirs.user_state_path("mer_tf")
            / "written"
            / files.fingerprint(self.path.resolve())
        )


@contextlib.contextmanager
def exclusive(output: Path, lock: Path) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(files.locked(lock))
        except TimeoutError:
            raise UsageError(
                f"{output}: another run is using it; wait, or write elsewhere"
            ) from None
        yield
