"""Work on many files with all cores. Decoding holds the interpreter lock, so it takes processes."""

import itertools
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from typing import TypeVar

from mer_tf.errors import AudioError

Item = TypeVar("Item")
Result = TypeVar("Result")

_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_WORTH_A_POOL = 8


def map_files(
    function: Callable[[Item], Result], items: Sequence[Item], *, chunk: int = 4
) -> Iterator[Result | AudioError]:
    """`function` of each item, in order, with the error in place of a file that cannot be read.

    Only a few results wait at a time, so memory does not grow with the number of items.
    """
    if len(items) < _WORTH_A_POOL:
        for item in items:
            yield from _apply(function, [item])
        return
    import loky

    workers = loky.cpu_count()
    # loky neither forks TensorFlow's threads nor runs the caller's script again.
    pool = loky.get_reusable_executor(workers, timeout=20, env=_ONE_THREAD)
    chunk = max(1, min(chunk, len(items) // (8 * workers)))
    jobs = (
        pool.submit(_apply, function, items[start : start + chunk])
        for start in range(0, len(items), chunk)
    )
    waiting: deque[Future[list[Result | AudioError]]] = deque(itertools.islice(jobs, 3 * workers))
    try:
        while waiting:
            results = waiting.popleft().result()
            waiting.extend(itertools.islice(jobs, 1))
            yield from results
    finally:
        for job in waiting:
            job.cancel()


def _apply(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result | AudioError]:
    results: list[Result | AudioError] = []
    for item in items:
        try:
            results.append(function(item))
        except AudioError as error:
            results.append(error)
    return results
