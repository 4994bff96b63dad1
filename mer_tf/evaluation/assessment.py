"""Scoring a model folder on a dataset, through the same path as `mer-tf predict`."""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mer_tf.audio import Clip
from mer_tf.conventions import AXES, FloatArray
from mer_tf.datasets import Song, Unreadable
from mer_tf.errors import AudioError
from mer_tf.evaluation import metrics
from mer_tf.evaluation.agreement import Panel, agreement
from mer_tf.inference.model import Model
from mer_tf.inference.model_folder import KnownSongs, SongId
from mer_tf.inference.pooling import NOT_MUSIC
from mer_tf.inference.results import Prediction
from mer_tf.system import parallel
from mer_tf.system.console import progress


@dataclass
class Assessment:
    songs: list[Song]
    predictions: list[Prediction]
    scored: list[int] = field(default_factory=list)
    """The songs that count in `scores`, as indices."""
    scores: metrics.Scores | None = None
    overlap: int = 0
    trained_on: list[int] = field(default_factory=list)
    """Those of `scored` that the model trained on."""
    notes: list[str] = field(default_factory=list)
    unreadable: Unreadable = field(default_factory=dict)

    @property
    def emotion(self) -> FloatArray:
        """(songs, 2)."""
        return np.array([(p.valence, p.arousal) for p in self.predictions]).reshape(-1, 2)

    @property
    def reference(self) -> FloatArray:
        """(scored songs, 2): their ratings."""
        return np.array([self.songs[index].rating for index in self.scored])


def score_songs(
    songs: Sequence[Song], estimate: FloatArray, columns: Sequence[str] = AXES
) -> metrics.Scores:
    """(songs, columns) against the songs' ratings or `EMOTIONS`, with their listeners' agreement."""
    reference = np.array([song.rating if columns == AXES else song.emotions for song in songs])
    return metrics.score(reference, estimate, columns) | agreement(Panel.of(songs), columns)


def count_trained_on(known: KnownSongs, found: Assessment, names: Collection[str]) -> int:
    """How many of the songs with these file names a model trained on."""
    pairs = zip(found.songs, found.predictions, strict=True)
    named = [(SongId.of(song.path), one.nearest) for song, one in pairs if song.path.name in names]
    return sum(_trained_on(known, named))


def of_any_sound(model: Model, songs: Sequence[Song], method: str) -> tuple[list[Any], list[str]]:
    """Each song's `predict` or `timeline`, or its error, and what to tell the user.

    These songs were given as music, so one that the model takes for other sound is scored all the same.
    """
    clips = [song.clip for song in songs]
    results = list(
        progress(parallel.map_files(getattr(model, method), clips), "Scoring", len(clips))
    )
    refused = [
        i for i, result in enumerate(results) if getattr(result, "reason", None) == NOT_MUSIC
    ]
    if not refused:
        return results, []
    lenient = getattr(model.answering_as(model.listeners, any_sound=True), method)
    for index, result in zip(
        refused, parallel.map_files(lenient, [clips[i] for i in refused]), strict=True
    ):
        results[index] = result
    return results, [
        f"The model hears no music in {len(refused)} of the songs, such as {songs[refused[0]].path.name}. "
        "Those are scored here, but predict needs --any-sound for them."
    ]


def embed(model: Model, clips: Sequence[Clip]) -> dict[str, FloatArray]:
    """The first clip's (1, width) embedding, as a record for the cache. For a worker process."""
    found = model.predict(clips[0])
    if found.reason:
        raise AudioError(f"{clips[0].path}: {found.reason}")
    return {"embedding": found.embedding[None]}


def predict_songs(model: Model, songs: Sequence[Song]) -> Assessment:
    """Predictions for the songs that have one."""
    results, notes = of_any_sound(model, songs, "predict")
    found = Assessment([], [], notes=notes)
    for song, result in zip(songs, results, strict=True):
        if isinstance(result, AudioError):
            found.unreadable[song.path] = str(result)
        elif result.reason:
            found.unreadable[song.path] = f"{song.path}: {result.reason}"
        else:
            found.songs.append(song)
            found.predictions.append(result)
    return found


def assess(
    model: Model,
    songs: Sequence[Song],
    rated: Collection[SongId] = (),
    *,
    every_song: bool = False,
) -> Assessment:
    """Predict, and score the songs that have ratings.

    Songs whose ratings adapted the model, or that are among `rated`, are not scored.
    `every_song` is for callers with other ratings: it gives `scored` and the notes, but no scores.
    """
    found = predict_songs(model, songs)
    ids = {
        i: SongId.of(song.path)
        for i, song in enumerate(found.songs)
        if every_song or song.is_rated_by_listeners
    }
    used = {song.key for song in (*rated, *model.card.known.rated)}
    found.scored = [index for index, song in ids.items() if song.key not in used]
    if unscored := len(ids) - len(found.scored):
        found.notes.append(
            f"{unscored} songs are left out of the scores: their ratings adapted the model."
        )
    pairs = [(ids[index], found.predictions[index].nearest) for index in found.scored]
    found.overlap, notes = overlap(model.card.known, pairs)
    found.notes += notes
    found.trained_on = list(itertools.compress(found.scored, _trained_on(model.card.known, pairs)))
    if found.scored and not every_song:
        found.scores = score_songs(
            [found.songs[index] for index in found.scored], found.emotion[found.scored]
        )
        found.scores["overlap"] = found.overlap
        if model.listeners in model.card.margins:
            inside = (
                np.abs(found.reference - found.emotion[found.scored])
                <= model.card.margins[model.listeners]
            )
            found.scores["coverage"] = dict(
                zip(AXES, map(metrics.number, inside.mean(axis=0)), strict=True)
            )
    return found


def overlap(
    known: KnownSongs, scored: Sequence[tuple[SongId, Collection[int]]]
) -> tuple[int, list[str]]:
    """How many scored songs a model trained on, and what to tell the user about it."""
    heard = {song.key for song in known.heard}
    seen = {song for song, _ in itertools.compress(scored, _trained_on(known, scored))}
    notes = []
    if seen:
        notes.append(
            f"Overlap: the model trained on {len(seen)} of the {len(scored)} scored songs, so the "
            "scores are too high."
        )
    if only_heard := sum(song.key in heard and song not in seen for song, _ in scored):
        notes.append(
            f"Overlap: the encoder heard the audio of {only_heard} scored songs, but not their ratings."
        )
    return len(seen), notes


def _trained_on(known: KnownSongs, scored: Sequence[tuple[SongId, Collection[int]]]) -> list[bool]:
    """Each scored song is its id and the training songs that it is nearest to.

    Another encoding or excerpt of a training song has other bytes, but it is known by its name and
    its sound together.
    """
    trained = {song.key for song in known.trained}
    return [
        song.key in trained or any(known.trained[index].stem == song.stem for index in nearest)
        for song, nearest in scored
    ]
