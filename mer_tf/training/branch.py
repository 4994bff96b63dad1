"""Fitting one branch: its encoder by gradient where it learns, then its regressor."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from mer_tf.backend import keras
from mer_tf.cache.windows import Examples
from mer_tf.conventions import FloatArray
from mer_tf.datasets import splits
from mer_tf.models import thesis
from mer_tf.models.network import Branch
from mer_tf.settings import PRETRAINED, Pretraining, Settings
from mer_tf.training import listeners, regression
from mer_tf.training.kernel_ridge import KernelPath
from mer_tf.training.loop import Session


class FittedBranch(NamedTuple):
    branch: Branch
    representation: FloatArray
    """(windows, ...)."""
    validation_loss: float
    held_out: FloatArray | None
    """(songs, axes): by each song's own listeners, from a fit without it. Only a frozen encoder has it."""
    left_out: FloatArray | None
    """Likewise by the default, from a fit without the song's whole set, if there are several."""


def fit_branch(
    branch: Branch, examples: Examples, settings: Settings, session: Session
) -> FittedBranch:
    options, regressor = settings.pretraining, settings.model.regressor
    frozen = branch.name in PRETRAINED and not options.fine_tune
    kernel = regressor == "kernel" or (regressor == "auto" and branch.name in PRETRAINED)
    representation = _balance(branch, examples) if branch.name == "musicnn" else None
    loss = math.nan
    if not (frozen and kernel):
        head = thesis.build_regressor(branch.shape, len(branch.axes), dropout=options.dropout)
        branch = dataclasses.replace(branch, regressor=head)
        branch.encoder.trainable = not frozen
        loss = regression.fit_by_gradient(branch, examples, options, session)
        session = session.stage("kernel")
    if representation is None or not frozen:
        representation = examples.apply(branch.encoder)
    fit = FittedBranch(branch, representation, loss, None, None)
    if len(splits.by_listeners(examples.songs)) > 1:
        several = _with_listeners(fit, examples, options, session)
        panel_only = dataclasses.replace(branch, panel=several.branch.panel)
        fit = several if kernel else fit._replace(branch=panel_only)
    elif kernel:
        fit = _with_kernel_ridge(fit, examples, options, session)
    # An encoder that learnt from the ratings knows the held-out ones too.
    return fit if frozen else fit._replace(held_out=None)


def _balance(branch: Branch, examples: Examples) -> FloatArray:
    """Standardise musicnn's output on these songs, and give it: (windows, width)."""
    raw, balance = examples.apply(branch.encoder), branch.encoder.get_layer("balance")
    balance.set_moments(raw.mean(axis=0), raw.var(axis=0))
    return np.asarray(balance(raw))


def _with_listeners(
    fit: FittedBranch, examples: Examples, options: Pretraining, session: Session
) -> FittedBranch:
    head = listeners.fit(
        fit.representation,
        examples.song_means,
        examples.songs,
        fit.branch.columns,
        width=options.kernel_width,
        centres=options.kernel_centres,
    )
    logs = regression.validation_logs(fit.branch.axes, head.ratings, head.own)
    session.log({"step": 1} | logs)
    branch = dataclasses.replace(fit.branch, regressor=head.default, panel=head.panel)
    return FittedBranch(
        branch, fit.representation, logs["validation_loss"], head.own, head.left_out
    )


def _with_kernel_ridge(
    fit: FittedBranch, examples: Examples, options: Pretraining, session: Session
) -> FittedBranch:
    ratings = examples.ratings[:, fit.branch.columns]
    path = KernelPath(
        fit.representation,
        ratings,
        examples.artists,
        width=options.kernel_width,
        centres=options.kernel_centres,
    )
    ridge = path.best(session.log, fit.branch.axes)
    x = keras.Input(fit.branch.shape, name="representation")
    regressor = keras.Model(x, path.apply(ridge, keras.layers.Flatten()(x)))
    return fit._replace(
        branch=dataclasses.replace(fit.branch, regressor=regressor),
        validation_loss=float(np.mean((ridge.held_out - ratings) ** 2)),
        held_out=examples.song_means(ridge.held_out),
    )
