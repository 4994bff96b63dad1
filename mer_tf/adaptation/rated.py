"""Giving a whole model the correction that a round of ratings teaches."""

import dataclasses

import numpy as np

from mer_tf.adaptation import few_shot, rounds
from mer_tf.conventions import AXES, DEFAULT, FloatArray
from mer_tf.datasets import MIN_RATINGS
from mer_tf.errors import DatasetError
from mer_tf.evaluation import metrics
from mer_tf.inference.model_folder import SongId
from mer_tf.models.network import Network
from mer_tf.models.trained import Trained
from mer_tf.training.inputs import Inputs


def by_song(network: Network, inputs: Inputs) -> tuple[FloatArray, FloatArray]:
    """Each song's embedding, (songs, width), and its emotion before clipping, (songs, 2)."""
    pairs = zip(network.branches, inputs.by_branch, strict=True)
    embedding, emotion = network.from_representations(
        [own.apply(branch.encoder) for branch, own in pairs]
    )
    return inputs.windows.song_means(embedding), inputs.windows.song_means(emotion)


def learn_ratings(
    model: Trained, start: Network, target: Inputs, rated: Inputs
) -> tuple[Trained, rounds.Lesson]:
    """`model` with a correction by the ratings that it keeps and those of `rated`."""
    earlier, rated, notes = _without_kept_ratings(model, rated)
    correction = (earlier[:-1], earlier[-1]) if earlier.any() else None
    plain = dataclasses.replace(model.network, correction=correction)
    embedding, emotion = by_song(plain, target)
    new = rounds.Round(rated.songs, *by_song(plain, rated), by_song(start, rated)[1].clip(-1, 1))
    kept = rounds.add_round(model.ratings, new, earlier, float(embedding.var(axis=0).sum()))
    lesson = rounds.learn(few_shot.Basis(embedding, emotion, model.card.blocks), kept)
    known, ids = model.card.known, [SongId.of(song.path) for song in rated.songs]
    keys = {song.key for song in known.rated}
    if not model.ratings and (seen := [song.name for song in ids if song.key in keys]):
        # The start model knows these, and did not keep what it would answer without them.
        given = lesson.rated
        before = np.where(np.isin(given.names, seen)[:, None], given.after, given.before)
        lesson = lesson._replace(rated=given._replace(before=before))

    network = plain.corrected(lesson.fit.kernel, lesson.fit.bias)
    if lesson.fit.follows_music:
        margin = metrics.margin(lesson.rated.ratings, lesson.rated.after)
        network = dataclasses.replace(network, margins={DEFAULT: margin})
    known = known._replace(rated=list(dict.fromkeys([*known.rated, *ids])))
    card = dataclasses.replace(model.card, songs=known.to_json())
    return Trained(network, model.memory, card, lesson.kept), lesson._replace(
        notes=notes + lesson.notes
    )


def _without_kept_ratings(model: Trained, rated: Inputs) -> tuple[FloatArray, Inputs, list[str]]:
    """The correction to build on, (width + 3, 2), the clips of `rated` that it does not know, and notes.

    A model of format 1 kept no ratings, so its correction stays unless they are all given again.
    """
    if model.ratings:
        return model.ratings.earlier, rated, []
    known = {song.key for song in model.card.known.rated}
    keys = [SongId.of(song.path).key for song in rated.songs]
    if model.network.correction is None or known <= set(keys):
        return np.zeros((model.memory.embedding.shape[1] + 3, len(AXES))), rated, []
    fresh = [song for song, key in zip(rated.songs, keys, strict=True) if key not in known]
    if len(fresh) < MIN_RATINGS:
        raise DatasetError(
            f"{rated.origin}: the model did not keep its earlier ratings, and {len(fresh)} new clips are "
            f"too few; give all its earlier ratings again, or at least {MIN_RATINGS} new clips"
        )
    note = f"{len(keys) - len(fresh)} clips were passed over, because the model has learnt them already."
    return np.vstack(model.network.correction), rated.only(fresh), [note] * (len(fresh) < len(keys))
