"""Fitting a song head and a timeline head on a distilled encoder."""

import dataclasses
from collections.abc import Sequence

from mer_tf.cache import sequences
from mer_tf.datasets import Dataset, Song, medleys
from mer_tf.datasets.medleys import Medley
from mer_tf.models.trained import Trained
from mer_tf.settings import Heads, Settings
from mer_tf.training import timeline_head
from mer_tf.training.inputs import for_training
from mer_tf.training.loop import Session
from mer_tf.training.pretraining import MIN_SONGS, DistilledEncoder, pretrain
from mer_tf.workflows.run import Run


def fit_heads(
    run: Run,
    music: Dataset,
    songs: Sequence[Song],
    settings: Heads,
    session: Session,
    encoder: DistilledEncoder | None = None,
) -> Trained:
    """A song head on `encoder` or the bundled one, and a timeline head if there are timelines."""
    static = Settings(seed=settings.seed, data=settings.data, pretraining=settings.pretraining)
    inputs = run.left_out.after(for_training(music, songs, static))
    model = pretrain(inputs, static, session, encoder)
    model.card.settings.update(settings.model_dump(mode="json"))
    moving = [song for song in inputs.songs if song.timeline]
    if len(moving) < MIN_SONGS:
        return model
    describer = timeline_head.frames_describer(model.network)
    alone = describe(run, [Medley.of(song) for song in moving], describer)
    joined = describe(run, medleys.join_songs(run.readable(moving), session.seed), describer)
    network = timeline_head.with_timeline(
        model.network, alone + joined, settings.timeline, session.stage("timeline")
    )
    return dataclasses.replace(model, network=network)


def describe(
    run: Run, some: Sequence[Medley], describer: sequences.Describer
) -> list[sequences.Series]:
    """The features of the medleys that can be read. The run keeps a record of the others."""
    found = run.left_out.after(sequences.describe(some, describer))
    for problem in found.problems:
        run.left_out.problems.add(problem)
    return found.series
