"""The HTTP service: its routes, its pages and its errors."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, Response
from fastapi.staticfiles import StaticFiles
from starlette.requests import ClientDisconnect

import mer_tf
from mer_tf.conventions import SAMPLE_RATE
from mer_tf.errors import AudioError, MerError, UsageError
from mer_tf.inference.model import Model
from mer_tf.server import browsing, uploads
from mer_tf.server.workers import Workers
from mer_tf.system.console import printable

_PAGE = Path(__file__).with_name("page")


def build(model: Model, library: Path | None, max_megabytes: int) -> FastAPI:
    workers = Workers()

    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with contextlib.closing(workers):
            await asyncio.gather(*(workers.run(_warm_up, model) for _ in range(workers.count)))
            yield

    app = FastAPI(
        title="mer_tf",
        version=mer_tf.__version__,
        description=f"How music feels, as valence and arousal from -1 to 1. An upload is a file's bytes: up "
        f"to {max_megabytes} MB, and {workers.places} at a time.",
        lifespan=lifespan,
        # FastAPI's own pages load their scripts from the internet.
        docs_url=None,
        redoc_url=None,
    )
    app.include_router(uploads.routes(model, uploads.Uploads(workers, max_megabytes), library))
    if library:
        app.include_router(browsing.routes(library, workers))
    app.mount("/page", StaticFiles(directory=_PAGE))

    @app.get("/healthz", tags=["Service"])
    async def health() -> Any:
        """That it is up, with its limits and how full its queue is."""
        return {
            "status": "ok",
            "model": model.card.id,
            "emotions": model.card.emotions,
            "library": bool(library),
            "max_megabytes": max_megabytes,
            "workers": workers.count,
            "places": workers.places,
            "taken": workers.taken,
        }

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(_PAGE / "index.html")

    @app.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        return FileResponse(_PAGE / "docs.html")

    @app.exception_handler(MerError)
    async def refuse(_: Request, error: MerError) -> Response:
        return JSONResponse(
            {"detail": str(error)}, 422 if isinstance(error, AudioError | UsageError) else 500
        )

    @app.exception_handler(RequestValidationError)
    async def explain(_: Request, error: RequestValidationError) -> Response:
        """FastAPI's own answer repeats the input, which JSON may not be able to hold."""
        first = error.errors()[0]
        return JSONResponse(
            {"detail": printable(f"{'.'.join(map(str, first['loc']))}: {first['msg']}")}, 422
        )

    @app.exception_handler(OSError)
    async def fail(_: Request, error: OSError) -> Response:
        return JSONResponse(
            {"detail": f"the server's disk failed: {os.strerror(error.errno or 0)}"}, 507
        )

    @app.exception_handler(ClientDisconnect)
    async def hang_up(_: Request, __: ClientDisconnect) -> Response:
        return Response(status_code=400)

    return app


def _warm_up(model: Model) -> None:
    """In a worker, so that the first request does not wait for its imports."""
    score = model.analyse if model.card.kind == "static" else model.timeline
    score([0.0] * SAMPLE_RATE, SAMPLE_RATE)
