"""From rated songs' features to a trained model: any encoders, either regressor."""

import dataclasses
import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mer_tf.backend import keras
from mer_tf.cache.windows import Examples
from mer_tf.conventions import DEFAULT, FloatArray
from mer_tf.datasets import Song, splits
from mer_tf.errors import DatasetError
from mer_tf.evaluation import metrics
from mer_tf.inference.model_folder import Card, KnownSongs, SongId
from mer_tf.models import encoders
from mer_tf.models.network import Branch, Network, copy_of
from mer_tf.models.trained import Trained
from mer_tf.settings import Settings
from mer_tf.training import emotions_head, listeners, source_summary
from mer_tf.training.branch import FittedBranch, fit_branch
from mer_tf.training.inputs import Inputs
from mer_tf.training.loop import Session

MIN_SONGS = 8


@dataclasses.dataclass(frozen=True)
class DistilledEncoder:
    """An encoder like the bundled one, its blocks, the songs whose audio it heard, and heads that fit it."""

    model: keras.Model
    blocks: dict[str, list[int]]
    heard: Sequence[SongId]
    music_head: keras.Model | None = None
    emotions_head: keras.Model | None = None

    @classmethod
    def bundled(cls) -> DistilledEncoder:
        model = Trained.load()
        network, card = model.network, model.card
        return cls(
            network.branches[0].encoder,
            card.blocks,
            card.known.heard,
            network.music_head,
            network.emotions_head,
        )


class Fitted(NamedTuple):
    network: Network
    embedding: FloatArray
    """(windows, width), of the songs that it trained on."""
    validation_loss: float
    """The mean squared error on songs held out of the training songs, averaged over the branches."""
    distilled: DistilledEncoder | None


def pretrain(
    inputs: Inputs, settings: Settings, session: Session, distilled: DistilledEncoder | None = None
) -> Trained:
    """A model that can be saved and adapted. `distilled` stands in for the bundled encoder."""
    network, embedding, _, distilled = fit_network(inputs, settings, session, distilled)
    if distilled and network.has_frames and not settings.pretraining.fine_tune:
        emotions = (
            _emotions_head(inputs.windows, embedding, settings, session) or distilled.emotions_head
        )
        network = dataclasses.replace(
            network, music_head=distilled.music_head, emotions_head=emotions
        )
    trained = [SongId.of(song.path) for song in inputs.songs]
    card = Card(
        kind="static",
        window_samples=inputs.window_samples,
        blocks=_blocks(network, distilled),
        settings=settings.model_dump(mode="json"),
        songs=KnownSongs(trained, heard=distilled.heard if distilled else []).to_json(),
    )
    return Trained(network, source_summary.summarise(network, inputs, embedding), card)


def fit_network(
    inputs: Inputs, settings: Settings, session: Session, distilled: DistilledEncoder | None = None
) -> Fitted:
    """The network alone, for callers that only score it."""
    if len(inputs.songs) < MIN_SONGS:
        raise DatasetError(
            f"{inputs.origin}: {len(inputs.songs)} rated songs are left to train on; give at "
            f"least {MIN_SONGS}, rated in labels.csv with the columns file, valence and arousal"
        )
    inputs.require_distinct(MIN_SONGS, "to train on")
    plan = settings.model.branches()
    if distilled is None and any(name == "bundled" for name, _, _ in plan):
        distilled = DistilledEncoder.bundled()
    fits = []
    for (name, feature, axes), extractor, examples in zip(
        plan, inputs.extractors, inputs.by_branch, strict=True
    ):
        stage = session.stage("_".join(["pretraining", *([name, *axes] if len(plan) > 1 else [])]))
        if distilled and name == "bundled":
            encoder = copy_of(distilled.model)
        else:
            encoder = encoders.build_encoder(name, extractor.front_end)
        branch = Branch(
            name, feature, axes, extractor.minimum, extractor.front_end, encoder, regressor=None
        )
        fits.append(fit_branch(branch, examples, settings, stage))
    names = tuple(name for name in splits.by_listeners(inputs.songs) if name)
    network = Network(tuple(fit.branch for fit in fits), listeners=names)
    return Fitted(
        dataclasses.replace(network, margins=_margins(network, fits, inputs.songs)),
        np.hstack([fit.representation.reshape(len(fit.representation), -1) for fit in fits]),
        statistics.mean(fit.validation_loss for fit in fits),
        distilled,
    )


def _blocks(network: Network, distilled: DistilledEncoder | None) -> dict[str, list[int]]:
    """The start and the end of each named part of the embedding."""
    blocks: dict[str, list[int]] = {}
    for index, (branch, span) in enumerate(zip(network.branches, network.spans(), strict=True)):
        parts = {branch.name: [0, span.stop - span.start]}
        if distilled and branch.name == "bundled":
            parts = distilled.blocks
        suffix = f"_{index}" if len(network.branches) > 1 else ""
        blocks |= {
            name + suffix: [span.start + end for end in ends] for name, ends in parts.items()
        }
    return blocks


def _margins(
    network: Network, fits: list[FittedBranch], songs: list[Song]
) -> dict[str, FloatArray]:
    """Each answer's margin, (2,), if every branch has estimates that did not know their ratings."""
    held_out = [fit.held_out for fit in fits if fit.held_out is not None]
    if len(held_out) < len(fits):
        return {}
    ratings, sets = (
        np.array([song.rating for song in songs]),
        np.array([song.listeners for song in songs]),
    )
    rated_by_listeners = {song.listeners for song in songs if song.is_rated_by_listeners}
    own = np.hstack(held_out) @ network.fusion()
    margins = {
        name: metrics.margin(ratings[sets == name], own[sets == name])
        for name in network.listeners
        if name in rated_by_listeners
    }
    if left_out := [fit.left_out for fit in fits if fit.left_out is not None]:
        return {
            DEFAULT: listeners.default_margin(
                songs, ratings, np.hstack(left_out) @ network.fusion()
            )
        } | margins
    return {DEFAULT: metrics.margin(ratings, own)} | margins


def _emotions_head(
    examples: Examples, embedding: FloatArray, settings: Settings, session: Session
) -> keras.Model | None:
    """A head on the (windows, width) embedding, if enough songs name the emotions that they stirred."""
    named = examples.only(song for song in examples.songs if song.emotions)
    if len(named.songs) < MIN_SONGS:
        return None
    rows = np.array([bool(song.emotions) for song in examples.songs])[examples.owners]
    return emotions_head.fit(
        embedding[rows],
        named.song_means,
        named.songs,
        settings.pretraining,
        session.stage("emotions"),
    )
