"""Learning from a round of ratings together with all earlier ones.

Each round fits the correction afresh, on the model as it was before any rating. A fit on top of the last
one would be scored on clips that it already knows.
"""

import dataclasses
import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mer_tf import audio
from mer_tf.adaptation import few_shot
from mer_tf.conventions import AXES, SAME_SOUND, FloatArray
from mer_tf.datasets import MIN_RATINGS, Song
from mer_tf.evaluation.agreement import Panel
from mer_tf.inference.kept_ratings import KeptRatings
from mer_tf.inference.model_folder import SongId

_SET_ASIDE = 0.25
"""One listener's round is not counted if its chance of following the music is less than this."""


class Round(NamedTuple):
    """Rated clips, with a row for each."""

    songs: Sequence[Song]
    embedding: FloatArray
    emotion: FloatArray
    """Before the model learnt from any kept rating."""
    answers: FloatArray
    """By the model that adaptation started from."""


class RatedClips(NamedTuple):
    """The user's ratings beside two answers that did not know them. Each array is (clips, 2)."""

    names: list[str]
    ratings: FloatArray
    before: FloatArray
    """By the model that adaptation started from."""
    after: FloatArray
    """By the adapted model, with that clip's own rating left out."""
    panel: Panel
    """Each listener's part in `ratings`."""


class Lesson(NamedTuple):
    fit: few_shot.Fit
    kept: KeptRatings
    rated: RatedClips
    notes: list[str]


def add_round(
    kept: KeptRatings | None, new: Round, earlier: FloatArray, variance: float
) -> KeptRatings:
    """A listener's new rating of a clip replaces their old one. `variance` is the target's embeddings'."""
    clips, votes = [], {}
    if kept:
        clips = list(
            zip(kept.keys, kept.names, kept.embedding, kept.emotion, kept.left_out, strict=True)
        )
        rows = zip(kept.clip, kept.listener, kept.round, kept.rating, strict=True)
        votes = {(clip, listener): (number, rating) for clip, listener, number, rating in rows}
    number, known = 1 + (kept.round.max() if kept else 0), len(clips)
    places = {clip[0]: index for index, clip in enumerate(clips)}
    for song, embedding, emotion, answer in zip(*new, strict=True):
        key, stem = audio.content_key(song.clip), SongId("", song.path.name).stem
        # New tags or another encoding change a file's bytes, but neither its name nor its sound.
        copies = (
            index
            for index, (_, name, other, *_) in enumerate(clips[:known])
            if SongId("", name).stem == stem
            and np.square(other - embedding).sum() < SAME_SOUND * variance
        )
        index = places[key] = places[key] if key in places else next(copies, len(clips))
        blind = clips[index][-1] if index < len(clips) else answer
        clips[index : index + 1] = [(key, song.path.name, embedding, emotion, blind)]
        for name, rating, *_ in song.responses:
            if (vote := (index, _hashed(name))) not in votes or not np.allclose(
                votes[vote][1], rating
            ):
                votes[vote] = number, rating
    by_vote = [(*vote, *rest) for vote, rest in votes.items()]
    columns = (np.array(column) for rows in (clips, by_vote) for column in zip(*rows, strict=True))
    return KeptRatings(*[*columns, earlier])


def learn(basis: few_shot.Basis, kept: KeptRatings) -> Lesson:
    """Fit each clip's mean rating, less the rounds of listeners who did not follow the music."""

    def fitted(counted: np.ndarray) -> few_shot.Fit:
        clips, means = kept.means(counted)
        return few_shot.fit_correction(basis, kept.embedding[clips], kept.emotion[clips], means)

    counted = np.ones(len(kept.clip), bool)
    batches = dict.fromkeys(zip(kept.listener, kept.round, strict=True))
    for listener, number in batches if len(batches) > 1 else ():
        own = (kept.listener == listener) & (kept.round == number)
        counted[own] = fitted(own).related >= _SET_ASIDE
    counted |= len(np.unique(kept.clip[counted])) < MIN_RATINGS

    fit, (clips, means) = fitted(counted), kept.means(counted)
    change = np.hstack([kept.embedding, kept.emotion]) @ fit.kernel + fit.bias
    left_out = np.clip(kept.emotion + change, -1, 1)
    left_out[clips] = fit.left_out
    panel = Panel.numbered(kept.clip[counted], kept.listener[counted], kept.rating[counted])
    rated = RatedClips(kept.names[clips].tolist(), means, kept.left_out[clips], fit.left_out, panel)
    notes = [_what_was_learnt(fit, len(clips), rounds=len(np.unique(kept.round[counted])))]
    for number in np.unique(kept.round[~counted]):
        own = ~counted & (kept.round == number)
        count = len(np.unique(kept.listener[own]))
        listeners = "one listener" if count == 1 else f"{count} listeners"
        notes.append(
            f"{own.sum()} ratings of round {number}, by {listeners}, "
            "were set aside: they do not seem to follow the music."
        )
    return Lesson(fit, dataclasses.replace(kept, left_out=left_out), rated, notes)


def _what_was_learnt(fit: few_shot.Fit, clips: int, rounds: int) -> str:
    which = f"ratings of {clips} clips" + f", from {rounds} rounds," * (rounds > 1)
    if not fit.follows_music:
        return (
            f"Your {which} were not learnt, because they do not seem to follow the music. Check that each "
            "rating belongs to its clip, or rate more clips."
        )
    learnt = [axis for axis, share in zip(AXES, fit.kept, strict=True) if share]
    if not learnt:
        return (
            f"Your {which} changed no answer, because they differ from the model's own by no more than "
            "chance would. More ratings can show a smaller difference."
        )
    rest = [f" They gave no clear reason to change {axis}." for axis in AXES if axis not in learnt]
    return f"Your {which} corrected the model's {' and '.join(learnt)}.{''.join(rest)}"


def _hashed(name: str) -> str:
    return hashlib.sha256(name.encode(errors="replace")).hexdigest()[:12]
