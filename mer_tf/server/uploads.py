"""Scoring the body of a request."""

import asyncio
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from starlette.concurrency import run_in_threadpool

from mer_tf.errors import AudioError, TooLongError
from mer_tf.inference.model import Model
from mer_tf.library import database, scorer, search, songs
from mer_tf.server import answers
from mer_tf.server.workers import Workers

LONGEST_PAUSE = 20
"""In seconds. An upload that stalls would keep its place in the queue."""
_SIMILAR = 20
_TAKES_A_FILE: dict[str, Any] = {
    "openapi_extra": {
        "requestBody": {
            "required": True,
            "content": {
                "application/octet-stream": {"schema": {"type": "string", "format": "binary"}}
            },
        }
    },
    "responses": {
        code: {"model": answers.Refusal, "description": text}
        for code, text in {
            413: "The file is too large or too long.",
            422: "The file is not readable as audio.",
            503: "The queue is full.",
        }.items()
    },
}


@dataclass
class Uploads:
    """They wait on disk, so the server's memory does not grow with them."""

    workers: Workers
    max_megabytes: int

    async def through[Result](self, method: Callable[[Path], Result], request: Request) -> Result:
        if request.headers.get("content-type", "").startswith("multipart/"):
            raise HTTPException(
                422, "this is a form; send the file's bytes alone, as curl --data-binary does"
            )
        self._check_size(int(request.headers.get("content-length", 0)))
        with self.workers.place(), tempfile.NamedTemporaryFile(delete_on_close=False) as file:
            parts = request.stream()
            try:
                while part := await asyncio.wait_for(anext(parts, b""), LONGEST_PAUSE):
                    self._check_size(file.tell() + len(part))
                    file.write(part)
            except TimeoutError:
                raise HTTPException(408, "the upload stalled; send it again") from None
            file.close()
            try:
                return await self.workers.run(method, Path(file.name))
            except AudioError as error:
                code = 413 if isinstance(error, TooLongError) else 422
                raise HTTPException(code, str(error).removeprefix(f"{file.name}: ")) from None

    def _check_size(self, size: int) -> None:
        if size > self.max_megabytes * 10**6:
            limit = (
                f"over the limit of {self.max_megabytes} MB; compress it, or raise --max-megabytes"
            )
            raise HTTPException(413, limit)


def routes(model: Model, uploads: Uploads, library: Path | None) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["Scoring"])

    @router.post("/predict", response_model=answers.Prediction, **_TAKES_A_FILE)
    async def predict(request: Request, name: str = "-") -> Any:
        """The song's emotion. Silence and what is not music get nulls and a `reason`."""
        return answers.of_prediction(name, await uploads.through(model.predict, request))

    @router.post("/timeline", response_model=answers.Timeline, **_TAKES_A_FILE)
    async def timeline(request: Request, name: str = "-") -> Any:
        """Its emotion every half second, as columns."""
        found = await uploads.through(model.timeline, request)
        return await run_in_threadpool(answers.of_timeline, name, found)

    @router.post("/analyse", **_TAKES_A_FILE)
    async def analyse(request: Request, name: str = "-") -> Any:
        """Both, as `song` and `timeline`, and the library's `similar` songs."""
        song, steps = await uploads.through(model.analyse, request)

        def answer() -> dict[str, Any]:
            peak = {"peak_start": steps and songs.peak_start(steps.arousal)}
            similar = []
            if library and not song.reason:
                with database.reading(library) as opened:
                    if scorer.current_key(opened) == scorer.key_of(model):
                        ids = search.find(opened, search.Query(_SIMILAR, like=song.embedding))
                        similar = list(map(answers.of_song, songs.read(opened, ids)))
            return {
                "song": answers.of_prediction(name, song) | peak,
                "timeline": steps and answers.of_timeline(name, steps),
                "similar": similar,
            }

        return await run_in_threadpool(answer)

    @router.post("/flac", response_class=Response, **_TAKES_A_FILE)
    async def flac(request: Request) -> Response:
        """Its first 20 minutes as mono FLAC, for a browser that cannot play the file."""
        return Response(await uploads.through(answers.as_flac, request), media_type="audio/flac")

    return router
