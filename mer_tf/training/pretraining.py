"""From rated songs' features to a trained model: any encoders, either regressor."""

import dataclasses
import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mer_tf.backend import keras
from mer_tf.cache.windows import Examples
from mer_tf.conventions import FloatArray
from mer_tf.errors import DatasetError
from mer_tf.inference.model_folder import Card, KnownSongs, SongId
from mer_tf.models import encoders, thesis
from mer_tf.models.network import Branch, Network, copy_of
from mer_tf.models.trained import Trained
from mer_tf.settings import PRETRAINED, Settings
from mer_tf.training import regression, source_summary
from mer_tf.training.inputs import Inputs
from mer_tf.training.kernel_ridge import KernelPath
from mer_tf.training.loop import Session

MIN_SONGS = 8


@dataclasses.dataclass(frozen=True)
class DistilledEncoder:
    """An encoder like the bundled one, its blocks, and the songs whose audio it heard."""

    model: keras.Model
    blocks: dict[str, list[int]]
    heard: Sequence[SongId]

    @classmethod
    def bundled(cls) -> "DistilledEncoder":
        model = Trained.load()
        return cls(model.network.branches[0].encoder, model.card.blocks, model.card.known.heard)


class Fitted(NamedTuple):
    network: Network
    embedding: FloatArray
    """(windows, width), of the songs that it trained on."""
    validation_loss: float
    """The mean squared error on songs held out of the training songs, averaged over the branches."""
    distilled: DistilledEncoder | None


class _FittedBranch(NamedTuple):
    branch: Branch
    representation: FloatArray
    validation_loss: float


def pretrain(
    inputs: Inputs, settings: Settings, session: Session, distilled: DistilledEncoder | None = None
) -> Trained:
    """A model that can be saved and adapted. `distilled` stands in for the bundled encoder."""
    network, embedding, _, distilled = fit_network(inputs, settings, session, distilled)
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
        fits.append(_fit_branch(branch, examples, settings, stage))
    return Fitted(
        Network(tuple(fit.branch for fit in fits)),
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


def _fit_branch(
    branch: Branch, examples: Examples, settings: Settings, session: Session
) -> _FittedBranch:
    options, regressor = settings.pretraining, settings.model.regressor
    frozen = branch.name in PRETRAINED and not options.fine_tune
    kernel = regressor == "kernel" or (regressor == "auto" and branch.name in PRETRAINED)
    representation = None
    if branch.name == "musicnn":
        representation = examples.apply(branch.encoder)
        balance = branch.encoder.get_layer("balance")
        balance.set_moments(representation.mean(axis=0), representation.var(axis=0))
        representation = balance(representation).numpy()
    if not (frozen and kernel):
        head = thesis.build_regressor(branch.shape, len(branch.axes), dropout=options.dropout)
        branch = dataclasses.replace(branch, regressor=head)
        branch.encoder.trainable = not frozen
        loss = regression.fit_by_gradient(branch, examples, options, session)
    if representation is None or not frozen:
        representation = examples.apply(branch.encoder)
    if kernel:
        stage = session if frozen else session.stage("kernel")
        ratings = examples.ratings[:, branch.columns]
        path = KernelPath(
            representation,
            ratings,
            examples.artists,
            width=options.kernel_width,
            centres=options.kernel_centres,
        )
        ridge, x = (
            path.best(stage.log, branch.axes),
            keras.Input(branch.shape, name="representation"),
        )
        head = keras.Model(x, path.apply(ridge, keras.layers.Flatten()(x)))
        branch = dataclasses.replace(branch, regressor=head)
        loss = float(np.mean((ridge.held_out - ratings) ** 2))
    return _FittedBranch(branch, representation, loss)
