"""The library over HTTP. A song is named by its id, so no request ever gives a path."""

import mimetypes
import os
import sqlite3
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException
from fastapi import Path as InPath
from fastapi.responses import FileResponse, JSONResponse, Response
from pydantic import BaseModel, ConfigDict, Field
from starlette.concurrency import run_in_threadpool

from mer_tf.library import database, playlists, search, songs
from mer_tf.server import answers
from mer_tf.server.workers import Workers

_LARGEST_WISH = 10**7
"""In bytes: the ids of a million songs."""
_Id = Annotated[int, Field(ge=0, lt=2**63)]
_IdInPath = Annotated[int, InPath(ge=0, lt=2**63)]
_OnScale = Annotated[float, Field(ge=-1, le=1)]


class Wish(BaseModel):
    """The options of `mer-tf find`, or else `ids`."""

    model_config = ConfigDict(
        extra="forbid", json_schema_extra={"examples": [{"mood": "calm", "count": 3}]}
    )

    count: int = Field(20, ge=1, le=search.LONGEST_JOURNEY)
    mood: str | None = None
    title: str = Field("", max_length=1000)
    near: tuple[_OnScale, _OnScale] | None = None
    emotion: str | None = None
    like: _Id | None = Field(None, description="A song's id.")
    path: list[tuple[_OnScale, _OnScale]] = Field(
        [], max_length=10_000, description="A journey's points."
    )
    ids: list[_Id] | None = Field(None, description="These songs, in this order.")

    def found_in(self, opened: sqlite3.Connection) -> list[int]:
        if self.ids is not None:
            return list(dict.fromkeys(self.ids))
        like = (
            None if self.like is None else songs.embedding_of(opened, _song(opened, self.like).id)
        )
        query = search.Query(
            self.count, self.mood, self.title, self.near, self.emotion, like, self.path
        )
        return search.find(opened, query)


def routes(library: Path, workers: Workers) -> APIRouter:
    router = APIRouter(prefix="/v1/library", tags=["Library"], max_body_size=_LARGEST_WISH)

    @router.get("/plane")
    def plane() -> JSONResponse:
        """Every scored song's `id`, `valence` and `arousal`, as columns."""
        with database.reading(library) as opened:
            ids, points, _ = search.points(opened)
        valence, arousal = points.round(4).T.tolist()
        return JSONResponse({"id": ids.tolist(), "valence": valence, "arousal": arousal})

    @router.post("/find", response_model=list[answers.Song])  # type: ignore[valid-type]
    def find(wish: Wish) -> Any:
        """The best matches first."""
        with database.reading(library) as opened:
            return list(
                map(answers.of_song, songs.read(opened, wish.found_in(opened)[: wish.count]))
            )

    @router.post("/playlist", response_class=Response)
    def playlist(wish: Wish) -> Response:
        """The same as M3U8, with all of `ids`."""
        with database.reading(library) as opened:
            entries = map(playlists.entry, songs.read(opened, wish.found_in(opened)))
            return Response(playlists.HEADER + "".join(entries), media_type="audio/x-mpegurl")

    @router.get("/songs/{id}/timeline", response_model=answers.Timeline)
    def timeline(id: _IdInPath) -> Any:
        """As it was scanned."""
        with database.reading(library) as opened:
            return answers.of_timeline(_song(opened, id).path, songs.timeline_of(opened, id))

    @router.get("/songs/{id}/audio", response_class=Response)
    async def sound(id: _IdInPath, format: Literal["own", "flac"] = "own") -> Response:
        """The file. For a browser that cannot play it, `flac` is its first 20 minutes in mono."""
        path = await run_in_threadpool(_file, library, id)
        if format == "flac":
            with workers.place():
                return Response(await workers.run(answers.as_flac, path), media_type="audio/flac")
        kind = mimetypes.guess_file_type(path)[0] or ""
        is_media = kind.startswith(("audio/", "video/"))
        return FileResponse(path, media_type=kind if is_media else "application/octet-stream")

    return router


def _song(opened: sqlite3.Connection, number: int) -> songs.Song:
    for song in songs.read(opened, [number]):
        return song
    raise HTTPException(404, "the library has no such song; load the page again")


def _file(library: Path, number: int) -> Path:
    """A link counts only while it leads to the file that was scored."""
    with database.reading(library) as opened:
        path = _song(opened, number).path
        stamp = opened.execute("SELECT size, modified FROM songs WHERE id = ?", [number]).fetchone()
    real = Path(os.path.realpath(path))
    if os.access(real, os.R_OK) and real.is_file():
        status = real.stat()
        if str(real) == path or stamp == (status.st_size, status.st_mtime_ns):
            return real
    raise HTTPException(
        404, "its file is gone or was replaced; plug in its drive, or run mer-tf scan"
    )
