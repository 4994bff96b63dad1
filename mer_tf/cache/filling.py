"""The one way into the cache: find each job's records, and compute those that it lacks on all cores."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from mer_tf.cache.records import Cache, Location, Record
from mer_tf.errors import AudioError
from mer_tf.system import parallel
from mer_tf.system.console import progress, say


def fetch[Job](
    cache: Cache,
    jobs: Sequence[Job],
    key_of: Callable[[Job], str],
    in_worker: Callable[[Job], Any],
    to_records: Callable[[Any], list[Record]] = lambda record: [record],
) -> list[list[Location] | AudioError]:
    """Where each job's records are, or why its audio cannot be read.

    Args:
        key_of: names a job's content. Jobs with the same key are computed once.
        in_worker: runs in a worker process, so its module imports no TensorFlow.
        to_records: takes that result on in this process, several at once, as TensorFlow lets go of
            the interpreter lock.
    """
    keys: dict[int, str] = {}
    errors: dict[int, AudioError] = {}
    for index, job in enumerate(jobs):
        try:
            keys[index] = key_of(job)
        except AudioError as error:
            errors[index] = error

    def computed(indices: list[int]) -> Iterator[tuple[str, Any]]:
        results = parallel.map_files(in_worker, [jobs[index] for index in indices])
        for index, result in zip(
            indices, progress(results, "Extracting", len(indices)), strict=True
        ):
            if isinstance(result, AudioError):
                errors[index] = result
            else:
                yield keys[index], result

    def lacking(indices: Iterable[int]) -> list[int]:
        return [i for i in indices if i not in errors and keys[i] not in cache.locations]

    if missing := lacking(keys):
        say(f"Extracting {cache.name} from {len(missing)} of {len(jobs)} clips")
    elif jobs:
        say(f"The cache has {cache.name} of {len(jobs)} clips; nothing to extract")
    distinct = list({keys[index]: index for index in missing}.values())
    cache.fill(_in_threads(to_records, computed(distinct)))
    # What is still lacking is copies of unreadable files. Each is tried, for an error in its own name.
    cache.fill(_in_threads(to_records, computed(lacking(missing))))
    return [errors.get(index) or cache.locations[keys[index]] for index in range(len(jobs))]


def _in_threads(
    to_records: Callable[[Any], list[Record]], results: Iterable[tuple[str, Any]]
) -> Iterator[tuple[str, list[Record]]]:
    """In order, with only a few waiting at a time."""
    with ThreadPoolExecutor(threads := parallel.workers()) as pool:
        yield from pool.map(lambda x: (x[0], to_records(x[1])), results, buffersize=threads + 1)
