"""Work on many files with all cores. Decoding holds the interpreter lock, so it takes processes."""

import itertools
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from typing import TypeVar

from mer_tf.errors import AudioError, MerError, UsageError

Item = TypeVar("Item")
Result = TypeVar("Result")

_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_WORTH_A_POOL = 8
WORKERS = "MER_TF_WORKERS"


def workers() -> int:
    """The number in `MER_TF_WORKERS`, or else the cores that this process may use."""
    import loky

    chosen = os.environ.get(WORKERS, "")
    if chosen and not (chosen.isdecimal() and int(chosen)):
        raise UsageError(f"{WORKERS}={chosen}: set it to a whole number from 1 up")
    return int(chosen or loky.cpu_count())


def map_files(
    function: Callable[[Item], Result], items: Sequence[Item], *, chunk: int = 4
) -> Iterator[Result | AudioError]:
    """`function` of each item, in order, with the error in place of a file that cannot be read.

    Only a few results wait at a time, so memory does not grow with the number of items.
    """
    if len(items) < _WORTH_A_POOL or (count := workers()) == 1:
        for item in items:
            yield from _apply(function, [item])
        return
    import loky

    # loky neither forks TensorFlow's threads nor runs the caller's script again.
    pool = loky.get_reusable_executor(
        count, timeout=20, env=_ONE_THREAD, initializer=_follow, initargs=(os.getpid(),)
    )
    chunk = max(1, min(chunk, len(items) // (8 * count)))
    jobs = (
        pool.submit(_apply, function, items[start : start + chunk])
        for start in range(0, len(items), chunk)
    )
    waiting: deque[Future[list[Result | AudioError]]] = deque(itertools.islice(jobs, 3 * count))
    try:
        while waiting:
            results = waiting.popleft().result()
            waiting.extend(itertools.islice(jobs, 1))
            yield from results
    except BrokenExecutor as error:
        raise MerError(
            f"a worker process died, perhaps for lack of memory; lower {WORKERS}"
        ) from error
    finally:
        for job in waiting:
            job.cancel()


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


def _apply(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result | AudioError]:
    results: list[Result | AudioError] = []
    for item in items:
        try:
            results.append(function(item))
        except AudioError as error:
            results.append(error)
    return results
