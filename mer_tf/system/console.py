"""Messages and progress bars. They go to standard error; standard output is for results."""

import contextlib
import os
import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

_SECONDS_BETWEEN_LINES = 15
_PROBLEMS_SHOWN = 50


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """Text in which a file's name cannot act as a terminal command."""
    return "".join(
        c if c.isprintable() or (c.isspace() and c > "\x85") else ascii(c)[1:-1] for c in text
    )


def progress(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    """Yield the items while showing how many are done: a bar on a terminal, lines in a log."""
    if sys.stderr.isatty() and total > 1:
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        with Progress(
            *Progress.get_default_columns(),
            MofNCompleteColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
        ) as bar:
            yield from bar.track(items, total, description=description)
        return
    shown = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if time.monotonic() - shown > _SECONDS_BETWEEN_LINES:
            say(f"{description}: {done} of {total}")
            shown = time.monotonic()


@contextlib.contextmanager
def muted() -> Iterator[None]:
    """Drop what native libraries write to standard error, which no setting of theirs turns off."""
    sys.stderr.flush()
    kept = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        sys.stderr.flush()
        os.dup2(kept, 2)
        os.close(kept)


class Problems:
    """Problems in a user's data. Each is told once, as it comes, until there are too many to read."""

    def __init__(self) -> None:
        self._lines: dict[str, None] = {}

    def add(self, problem: str) -> None:
        if problem in self._lines:
            return
        self._lines[problem] = None
        if len(self._lines) <= _PROBLEMS_SHOWN:
            say(problem)
        elif len(self._lines) == _PROBLEMS_SHOWN + 1:
            say("There are more problems; the JSON results list them all")

    def take_over(self, told: "Problems") -> None:
        """Add problems that the user has been told of."""
        self._lines |= told._lines

    def __iter__(self) -> Iterator[str]:
        return iter(self._lines)
