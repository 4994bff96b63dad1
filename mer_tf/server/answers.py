"""The service's answers, as JSON and as the OpenAPI page describes them."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, create_model

from mer_tf import audio
from mer_tf.audio.encode import encode
from mer_tf.conventions import EMOTIONS, SAMPLE_RATE
from mer_tf.inference import output, results
from mer_tf.library import songs
from mer_tf.system.names import as_text

_COLUMNS = (*output.COLUMNS, *EMOTIONS)
_TYPES: dict[str, Any] = {"file": str} | {
    name: (str if name in ("mood", "reason", *output.TAGS) else float) | None
    for name in (*_COLUMNS, *songs.FURTHER)
}

Prediction = create_model("Prediction", **{name: _TYPES[name] for name in ("file", *_COLUMNS)})
Song = create_model("Song", id=int, **_TYPES)


class Timeline(BaseModel):
    file: str
    time: list[float] = Field(description="In seconds: 0.5, 1.0 and so on.")
    valence: list[float | None]
    arousal: list[float | None]
    reason: str | None


class Refusal(BaseModel):
    detail: str = Field(description="The cause and the cure.")


def of_prediction(file: str, song: results.Prediction) -> dict[str, Any]:
    return {"file": as_text(file)} | output.values({x: output.cell(song, x) for x in _COLUMNS})


def of_song(song: songs.Song) -> dict[str, Any]:
    further = output.values({name: output.cell(song, name) for name in songs.FURTHER})
    return {"id": song.id} | of_prediction(song.path, song) | further


def of_timeline(file: str, timeline: results.Timeline) -> dict[str, Any]:
    rows = list(map(output.values, output.steps(timeline)))
    columns = {name: [row[name] for row in rows] for name in ("time", "valence", "arousal")}
    return {"file": as_text(file), **columns, "reason": timeline.reason}


def as_flac(path: Path) -> bytes:
    """For a worker process: a song's first 20 minutes in mono, which every browser plays."""
    samples = audio.load(audio.Clip(path, end=20 * 60))
    return encode(samples.clip(-1, 1, out=samples), SAMPLE_RATE, "flac", "flac")
