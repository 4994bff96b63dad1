"""Training a model for whole songs, and the heads that follow ratings over time."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from mer_tf.cache import sequences
from mer_tf.datasets import Dataset, Song, medleys, splits
from mer_tf.datasets.medleys import Medley
from mer_tf.models.trained import Trained
from mer_tf.settings import Heads, Settings, TimelineHead
from mer_tf.training import timeline_head
from mer_tf.training.inputs import for_training
from mer_tf.training.loop import Session
from mer_tf.training.pretraining import DistilledEncoder, pretrain
from mer_tf.workflows.run import Run

_ENOUGH_TIMELINES = 50
_OTHER_LEVEL = 0.05
"""A set's ratings over time say something of their own if their mean lies this far from the song's."""


def fit_song_heads(
    run: Run,
    music: Dataset,
    songs: Sequence[Song],
    settings: Heads,
    session: Session,
    encoder: DistilledEncoder | None = None,
) -> Trained:
    """A model on `encoder` or the bundled one."""
    static = Settings(seed=settings.seed, data=settings.data, pretraining=settings.pretraining)
    model = pretrain(
        run.left_out.after(for_training(music, songs, static)), static, session, encoder
    )
    model.card.settings.update(settings.model_dump(mode="json"))
    return model


def own_timelines(songs: Sequence[Song]) -> dict[str, list[Song]]:
    """The songs of each set that needs a timeline head, as one around the song's value would be off."""
    found = {}
    for name, own in splits.by_listeners([song for song in songs if song.timeline]).items():
        gaps = np.array([song.timeline_mean for song in own]) - np.array(
            [song.rating for song in own]
        )
        if len(own) >= _ENOUGH_TIMELINES and np.abs(gaps).mean() > _OTHER_LEVEL:
            found[name] = own
    return found


def with_timeline_heads(
    run: Run,
    model: Trained,
    by_answer: dict[str, list[Song]],
    settings: TimelineHead,
    session: Session,
) -> Trained:
    """`model` with a head for each of these answers, fitted on its songs alone and in medleys."""
    if not by_answer or not model.network.has_frames:
        return model
    describer = timeline_head.frames_describer(model.network)
    heads: dict[str, Any] = {}
    for name, songs in by_answer.items():
        alone = describe(run, [Medley.of(song) for song in run.readable(songs)], describer)
        joined = describe(run, medleys.join_songs(run.readable(songs), session.seed), describer)
        stage = session.stage("timeline" + (f"_{len(heads)}" if heads else ""))
        heads[name] = timeline_head.fit(model.network, alone + joined, settings, stage)
    return dataclasses.replace(
        model, network=dataclasses.replace(model.network, timeline_heads=heads)
    )


def describe(
    run: Run, some: Sequence[Medley], describer: sequences.Describer
) -> list[sequences.Series]:
    """The features of the medleys that can be read. The run keeps a record of the others."""
    found = run.left_out.after(sequences.describe(some, describer))
    for problem in found.problems:
        run.left_out.problems.add(problem)
    return found.series
