"""Messages and progress bars. They go to standard error; standard output is for results."""

import contextlib
import itertools
import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator

from mer_tf.system import interrupts

_SECONDS_BETWEEN_LINES = 15
_PROBLEMS_SHOWN = 50


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """Text in which a file's name cannot act as a terminal command."""
    return "".join(
        c if c.isprintable() or (c.isspace() and c > "\x85") else ascii(c)[1:-1] for c in text
    )


def progress[Item](items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    """Yield the items while showing how many are done: a bar on a terminal, lines in a log."""
    if sys.stderr.isatty() and total > 1:
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        # The bar has threads, which would keep worker processes from starting the quick way.
        items = iter(items)
        items = itertools.chain(list(itertools.islice(items, 1)), items)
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
        interrupts.check()
        yield item
        if time.monotonic() - shown > _SECONDS_BETWEEN_LINES:
            say(f"{description}: {done} of {total}")
            shown = time.monotonic()


class _Muted:
    """Descriptor 2 belongs to all threads, so the first to come turns it away and the last turns it back."""

    def __init__(self) -> None:
        self._lock, self._users, self._kept = threading.Lock(), 0, -1

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            if self._users == 1 and sys.stderr is not None:
                sys.stderr.flush()
                self._kept = os.dup(2)
                with open(os.devnull, "w") as nowhere:
                    os.dup2(nowhere.fileno(), 2)

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users and sys.stderr is not None:
                sys.stderr.flush()
                self._restore()

    def _restore(self) -> None:
        if self._kept >= 0:
            os.dup2(self._kept, 2)
            os.close(self._kept)
            self._kept = -1

    def after_fork(self) -> None:
        """The threads that were inside do not exist in the child."""
        self._lock, self._users = threading.Lock(), 0
        self._restore()


_MUTED = _Muted()
if os.name == "posix":
    os.register_at_fork(after_in_child=_MUTED.after_fork)


def muted() -> contextlib.AbstractContextManager[None]:
    """Drop what native libraries write to standard error, which no setting of theirs turns off."""
    return _MUTED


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

    def take_over(self, told: Problems) -> None:
        """Add problems that the user has been told of."""
        self._lines |= told._lines

    def __iter__(self) -> Iterator[str]:
        return iter(self._lines)
