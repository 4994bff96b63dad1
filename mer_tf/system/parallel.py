"""Work on many files with all cores. Decoding holds the interpreter lock, so it takes processes."""

import contextlib
import glob
import itertools
import operator
import os
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from typing import Any

from mer_tf.errors import AudioError, MerError, UsageError

WORKERS = "MER_TF_WORKERS"
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_WORTH_A_POOL, _LARGEST_CHUNK = 8, 4
_AHEAD = 4


def workers() -> int:
    """The number in `MER_TF_WORKERS`, or else the cores that this process may use."""
    import multiprocessing

    import loky

    chosen = os.environ.get(WORKERS, "")
    if chosen and not (chosen.isdecimal() and int(chosen)):
        raise UsageError(f"{WORKERS}={chosen}: set it to a whole number from 1 up")
    # In the caller's own pool the cores are taken, and a daemon may start no process.
    if multiprocessing.parent_process() is not None:
        return 1
    return int(chosen or loky.cpu_count())


def alongside[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], prepare: Callable[[], object]
) -> Generator[Result]:
    """`function` of each item, on a spare core while this thread makes the next items.

    `prepare` runs there first, to do early what `function` would otherwise do on its first call.
    """
    # Once the main thread has ended, Python's executors take no work, even from other threads.
    is_main = threading.current_thread() is (main := threading.main_thread()) and main.is_alive()
    if not is_main or os.environ.get(WORKERS) == "1" or os.process_cpu_count() == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(1) as spare:
        spare.submit(prepare)
        yield from spare.map(function, items, buffersize=_AHEAD)


def map_files[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    expected: int = 0,
    stays_here: Callable[[Item], bool] = lambda _: False,
    eager: bool = False,
) -> Iterator[Result | AudioError]:
    """`function` of each item, in order, with the error in place of a file that cannot be read.

    Only a few results wait at a time, so memory does not grow with the number of items. `stays_here`
    marks those that only this process can read, such as an open file. The `expected` number of
    items sets how many are sent at once. Workers take a moment to start, so a few items get them only
    if `eager`.
    """
    expected = expected or operator.length_hint(items)
    for here, run in itertools.groupby(items, stays_here):
        first = [] if here else list(itertools.islice(run, _WORTH_A_POOL))
        every = itertools.chain(first, run)  # noqa: B031 (it goes on where `first` ended)
        if len(first) < (2 if eager else _WORTH_A_POOL) or workers() == 1:
            yield from (attempt(function, item) for item in every)
        else:
            with _pool(count := workers()) as pool:
                yield from _in_pool(pool, count, function, every, expected)


@contextlib.contextmanager
def _pool(count: int) -> Iterator[Any]:
    """A copy of this process saves each worker its imports, but is safe only on Linux, without threads."""
    import multiprocessing

    import loky

    # loky replaces a worker that was idle or has grown, which loses nothing. Ours have no subprocesses.
    harmless = "A worker (stopped|was restarted) while|Failed to kill subprocesses"
    warnings.filterwarnings("ignore", harmless, module="loky")
    if len(glob.glob("/proc/self/task/*")) != 1:
        # Unlike multiprocessing's own new processes, loky's do not run the caller's script again.
        yield loky.get_reusable_executor(count, timeout=20, **_how_to_start())
        return
    fork = multiprocessing.get_context("fork")
    with loky.ProcessPoolExecutor(count, context=fork, **_how_to_start()) as pool:
        try:
            yield pool
        except BaseException:
            # Nobody wants the songs in flight.
            pool.shutdown(kill_workers=True)
            raise


def _in_pool[Item, Result](
    pool: Any, count: int, function: Callable[[Item], Result], items: Iterator[Item], expected: int
) -> Iterator[Result | AudioError]:
    def sizes() -> Iterator[int]:
        """They shrink towards the end, so that the workers finish together."""
        left = expected
        while True:
            yield (size := max(1, min(_LARGEST_CHUNK, left // (4 * count))))
            left -= size

    chunks = itertools.takewhile(bool, (list(itertools.islice(items, size)) for size in sizes()))
    jobs = (pool.submit(_apply, function, chunk, os.getcwd()) for chunk in chunks)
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


def lone_worker() -> Any:
    """An executor of one process, which stays until it is shut down."""
    import loky

    return loky.ProcessPoolExecutor(1, **_how_to_start())


def _how_to_start() -> dict[str, Any]:
    return {"env": _ONE_THREAD, "initializer": _follow, "initargs": (os.getpid(),)}


def _follow(parent: int) -> None:
    """Keep to one core, leave Ctrl-C to the parent, and end with it even if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    os.environ[WORKERS] = "1"
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


def _apply[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], folder: str
) -> list[Result | AudioError]:
    """Workers outlive a call, so they follow the caller to its working `folder`."""
    os.chdir(folder)
    return [attempt(function, item) for item in items]


def attempt[Item, Result](function: Callable[[Item], Result], item: Item) -> Result | AudioError:
    try:
        return function(item)
    except AudioError as error:
        return error
