"""Worker processes that take one job each, and the bounded queue before them."""

import asyncio
import contextlib
import functools
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from typing import Any

from fastapi import HTTPException

from mer_tf.errors import AudioError, TooLongError
from mer_tf.system import parallel

PLACES_FOR_EACH = 16
"""Requests that may be uploading, waiting or being scored, for each worker."""
LONGEST_JOB = 600
"""In seconds."""


class Workers:
    """Each has a pool of its own, so a file that crashes or hangs the decoder fails no other."""

    def __init__(self) -> None:
        self.count = parallel.workers()
        self.places, self.taken = PLACES_FOR_EACH * self.count, 0
        self._pools = [parallel.lone_worker() for _ in range(self.count)]
        self._idle: asyncio.Queue[int] = asyncio.Queue()
        for number in range(self.count):
            self._idle.put_nowait(number)

    @contextlib.contextmanager
    def place(self) -> Iterator[None]:
        if self.taken >= self.places:
            full = f"the queue of {self.places} files is full; send it again in a moment"
            raise HTTPException(503, full, {"Retry-After": "1"})
        self.taken += 1
        try:
            yield
        finally:
            self.taken -= 1

    async def run[Result](self, function: Callable[..., Result], *arguments: Any) -> Result:
        number, job = await self._idle.get(), functools.partial(function, *arguments)
        try:
            # The worker may have died before this job came, so that gets a second one.
            for _ in range(2):
                try:
                    pool = self._pools[number]
                    return await asyncio.wait_for(
                        asyncio.wrap_future(pool.submit(job)), LONGEST_JOB
                    )
                except (BrokenExecutor, TimeoutError) as error:
                    pool.shutdown(wait=False, kill_workers=True)
                    self._pools[number] = parallel.lone_worker()
                    if isinstance(error, TimeoutError):
                        raise TooLongError(
                            f"took over {LONGEST_JOB} s to score; split it"
                        ) from None
            raise AudioError("stopped the decoder; replace it with a whole file")
        finally:
            self._idle.put_nowait(number)

    def close(self) -> None:
        for pool in self._pools:
            pool.shutdown(kill_workers=True)
