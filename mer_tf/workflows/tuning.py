"""Searching settings with Keras Tuner. No score of the source's or the target's has a say."""

import math
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from mer_tf.backend import tf  # Imported first, to keep Keras Tuner's import quiet.

import keras_tuner  # isort: skip

from mer_tf.adaptation.methods import adapt_branch
from mer_tf.adaptation.pipeline import prepare_target, tasks
from mer_tf.datasets import Dataset, split_source
from mer_tf.errors import TrainingError
from mer_tf.models.trained import Trained
from mer_tf.settings import PRETRAINED, Settings
from mer_tf.system.console import say
from mer_tf.training.inputs import for_training
from mer_tf.training.loop import Session
from mer_tf.training.monitor import Monitor
from mer_tf.training.pretraining import fit_network, pretrain
from mer_tf.workflows.left_out import LeftOut

type Space = dict[str, tuple[float, float]]
"""Settings to search, each between these multiples of its given value."""

_KERNEL: Space = {"kernel_width": (1 / 8, 8)}
_GRADIENT: Space = dict.fromkeys(("learning_rate", "weight_decay", "mixup"), (1 / 4, 4))
_GRADIENT |= dict.fromkeys(("dropout", "time_mask", "frequency_mask"), (1 / 4, 2))
_ADAPTATION: Space = dict.fromkeys(("critic_rate", "anchor"), (1 / 4, 4))
_SHARES = ("dropout", "time_mask", "frequency_mask")
_RANDOM_TRIALS = 3
"""After the given settings. Keras Tuner's own three for each setting would use up a short search."""


def search_settings(
    source: Dataset | None,
    target: Dataset | None,
    base: Trained | None,
    settings: Settings,
    *,
    trials: int,
    folder: Path,
    logs: Path,
) -> tuple[Settings, LeftOut]:
    """Search pre-training if there is a source, and then adaptation if there is a target."""
    left_out = LeftOut(source, target)
    if source is not None:
        songs = split_source(source.rated, settings.data.validation_fraction, settings.seed).kept
        inputs = left_out.after(for_training(source, songs, settings))
        names = {name for name, _, _ in settings.model.branches()}
        exact = names <= set(PRETRAINED) and not settings.pretraining.fine_tune
        space = _KERNEL if exact and settings.model.regressor != "convolutional" else _GRADIENT

        def validation_loss(trial: Settings, session: Session) -> float:
            return fit_network(inputs, trial, session).validation_loss

        settings = _search("pretraining", space, validation_loss, settings, trials, folder, logs)
        if target is not None:
            base = pretrain(inputs, settings, Session("", settings.seed, checkpoints=folder))
    if target is not None and base is not None:
        work = tasks(base, left_out.after(prepare_target(base, target, None, settings)).inputs)

        def shortfall(trial: Settings, session: Session) -> float:
            choices = [
                adapt_branch(task, trial.adaptation, session.stage(f"adaptation_{index}"))[2]
                for index, task in enumerate(work)
            ]
            return sum(choice.shortfall for choice in choices) / len(choices)

        space = _ADAPTATION | {f"{settings.adaptation.train}_rate": (1 / 4, 4)}
        settings = _search("adaptation", space, shortfall, settings, trials, folder, logs)
    return settings, left_out


def _search(
    section: str,
    space: Space,
    objective: Callable[[Settings, Session], float],
    settings: Settings,
    trials: int,
    folder: Path,
    logs: Path,
) -> Settings:
    """The first trial has the given settings, so the result is never worse than they are."""
    given = getattr(settings, section).model_dump()
    parameters = keras_tuner.HyperParameters()
    for name, (low, high) in space.items():
        if given[name]:
            highest = min(given[name] * high, 0.99) if name in _SHARES else given[name] * high
            parameters.Float(name, given[name] * low, highest, sampling="log")

    class Oracle(keras_tuner.oracles.BayesianOptimizationOracle):
        def populate_space(self, trial_id: str) -> Any:
            if int(trial_id):
                return super().populate_space(trial_id)
            return {
                "status": "RUNNING",
                "values": {name: given[name] for name in parameters.values},
            }

    def settings_of(trial: Any) -> Settings:
        return settings.changed(**{section: trial.hyperparameters.values})

    class Tuner(keras_tuner.Tuner):
        def run_trial(self, trial: Any, **_: object) -> float:
            monitor = Monitor(logs / f"{section}-{int(trial.trial_id)}")
            try:
                return objective(settings_of(trial), Session("", settings.seed, monitor))
            except (TrainingError, np.linalg.LinAlgError, tf.errors.OpError) as error:
                say(f"{section}, trial {int(trial.trial_id) + 1}: {str(error).splitlines()[0]}")
                # Keras Tuner leaves such a trial out of its model.
                return math.nan
            except Exception as error:
                # Keras Tuner would print the error as a traceback, and try the next trial.
                raise keras_tuner.errors.FatalError from error
            finally:
                monitor.close()

    oracle = Oracle(
        keras_tuner.Objective("score", "min"),
        trials,
        num_initial_points=1 + _RANDOM_TRIALS,
        seed=settings.seed + 1,
        hyperparameters=parameters,
        max_consecutive_failed_trials=trials + 1,
    )
    try:
        with warnings.catch_warnings(action="ignore"):
            Tuner(oracle, directory=str(folder), project_name=section).search(verbose=0)
    except keras_tuner.errors.FatalError as fatal:
        raise fatal.__cause__ or fatal from None
    done = sorted(oracle.trials.values(), key=lambda trial: int(trial.trial_id))
    scores = [trial.score if trial.status == "COMPLETED" else math.inf for trial in done]
    tried = list(map(settings_of, done))
    return tried[_summarise(section, objective.__name__, tried, scores, logs)]


def _summarise(
    section: str, measure: str, tried: list[Settings], scores: list[float], logs: Path
) -> int:
    """Log the trials and tell of them, from the tuner's record and so after a resume too. Gives the best."""
    for number, (settings, score) in enumerate(zip(tried, scores, strict=True)):
        monitor = Monitor(logs / f"{section}-{number}")
        monitor.settings(settings)
        if math.isfinite(score):
            monitor.scalars(section, {"step": 0, measure: score})
        monitor.close()
        result = f"{measure} {score:.5f}" if math.isfinite(score) else "failed"
        say(f"{section}, trial {number + 1}: {result}")
    if not any(map(math.isfinite, scores)):
        raise TrainingError(f"every trial of {section} failed; lower its rates with --config")
    # Among equals the earliest wins, so the given settings stay unless a trial beats them.
    best = scores.index(min(scores))
    outcome = (
        f"trial {best + 1} is the best" if best else "no trial beat the settings you started with"
    )
    say(f"Of the search for {section}, {outcome}.")
    return best
