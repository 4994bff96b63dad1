"""The thesis's experiments: within the source (section 6.2), and from it to the target (section 6.3)."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mer_tf.adaptation.methods import adapt_branch, represent
from mer_tf.adaptation.pipeline import Transfer, tasks
from mer_tf.conventions import AXES, FloatArray
from mer_tf.datasets import Song, splits
from mer_tf.evaluation import metrics
from mer_tf.models.network import Branch
from mer_tf.models.trained import Trained
from mer_tf.papers.chen2018 import baseline, tables
from mer_tf.papers.chen2018.tables import Estimates, Experiment
from mer_tf.settings import Settings
from mer_tf.system import files
from mer_tf.system.console import say
from mer_tf.training.inputs import Inputs
from mer_tf.training.loop import Session
from mer_tf.training.pretraining import fit_network

type ByMethod = dict[str, Estimates]


@dataclasses.dataclass(frozen=True)
class Trace:
    """Every checkpoint's answers for the target, on disk so that a resumed run still has them."""

    folder: Path

    def record(self, branch: Branch, step: int, representation: FloatArray) -> None:
        """Keep the answers for the target's (windows, ...) representations at this iteration."""
        with files.atomic(self._own(branch) / f"{step}.npy") as draft:
            np.save(draft, branch.regressor(representation, training=False))

    def of(self, branch: Branch) -> dict[int, FloatArray]:
        """(windows, axes) by iteration, in order."""
        return dict(
            sorted((int(path.stem), np.load(path)) for path in self._own(branch).glob("[!.]*.npy"))
        )

    def _own(self, branch: Branch) -> Path:
        return self.folder / "_".join([branch.name, *branch.axes])


def within_source(source: Inputs, settings: Settings, session: Session) -> Experiment:
    """Every song's estimate by models that did not train on it. Finished folds are kept."""
    assert session.checkpoints
    songs, count = source.songs, settings.protocol.folds
    position = {song.path: index for index, song in enumerate(songs)}
    found: ByMethod = {}
    folds = []
    for number, split in enumerate(splits.cross_validation(songs, count, settings.seed), 1):
        path = session.checkpoints / f"fold-{number}.npz"
        say(f"Fold {number} of {count}{': done before' if path.exists() else ''}")
        if not path.exists():
            _save(path, _fold(source, split, settings, session.stage(f"fold_{number}")))
        folds.append(held := np.array([position[song.path] for song in split.held_out]))
        for method, by_feature in _load(path).items():
            for feature, emotion in by_feature.items():
                _slot(found.setdefault(method, {}), feature, len(songs))[held] = emotion
    return Experiment(_ratings(songs), found, folds)


def across(
    base: Trained,
    training: Sequence[Song],
    done: Transfer,
    trace: Trace,
    settings: Settings,
    session: Session,
) -> Experiment:
    """The target's estimates by each method, from `base`, which trained on the songs `training`.

    Only the oracle looks at the target's ratings, and it changes no exported weight.
    """
    target = done.inputs
    rated = target.only([song for song in target.songs if song.rating is not None])
    control = settings.adaptation.changed(method="batch_norm", selection="last")
    restated = [adapt_branch(task, control, session)[0] for task in tasks(base, target)]
    found = {
        tables.BASELINE: baseline.estimate(training, rated.songs, target.window_samples),
        tables.UNADAPTED: _by_encoder(base.network.branches, rated),
        tables.BATCH_NORM: _by_encoder(restated, rated),
        tables.RATING_FREE: _by_encoder(done.model.network.branches, rated),
    }
    picks, curves = _from_checkpoints(base.network.branches, target, trace)
    order = np.random.default_rng(settings.seed).permutation(len(rated.songs))
    parts = np.array_split(order, min(settings.protocol.parts, len(order)))
    return Experiment(_ratings(rated.songs), found | picks, parts, curves)


def _fold(source: Inputs, split: splits.Split, settings: Settings, session: Session) -> ByMethod:
    network = fit_network(source.only(split.kept), settings, session).network
    return {
        tables.BASELINE: baseline.estimate(split.kept, split.held_out, source.window_samples),
        tables.UNADAPTED: _by_encoder(network.branches, source.only(split.held_out)),
    }


def _from_checkpoints(
    branches: Sequence[Branch], target: Inputs, trace: Trace
) -> tuple[ByMethod, tables.Curves]:
    """The rated songs' estimates at the last checkpoint and at the oracle's, and every checkpoint's score."""
    rated = [index for index, song in enumerate(target.songs) if song.rating is not None]
    reference = _ratings([target.songs[index] for index in rated])
    picks: ByMethod = {}
    curves: tables.Curves = {}
    for branch in branches:
        by_step = {
            step: target.windows.song_means(x)[rated] for step, x in trace.of(branch).items()
        }
        if not by_step:
            continue
        for output, column in enumerate(branch.columns):
            curves[branch.name, AXES[column]] = curve = {
                step: float(np.nan_to_num(metrics.squared_r(reference[:, column], x[:, output])))
                for step, x in by_step.items()
            }
            chosen = {tables.LAST: max(curve), tables.ORACLE: max(curve, key=curve.__getitem__)}
            for method, step in chosen.items():
                emotion = _slot(picks.setdefault(method, {}), branch.name, len(rated))
                emotion[:, column] = by_step[step][:, output]
    return picks, curves


def _by_encoder(branches: Sequence[Branch], inputs: Inputs) -> Estimates:
    found: Estimates = {}
    for branch, examples in zip(branches, inputs.by_branch, strict=True):
        by_window = branch.regressor(represent(branch, examples), training=False).numpy()
        _slot(found, branch.name, len(inputs.songs))[:, branch.columns] = examples.song_means(
            by_window
        )
    return found


def _slot(estimates: Estimates, feature: str, songs: int) -> FloatArray:
    """A feature's (songs, 2) array, to fill fold by fold or axis by axis. It starts as NaN."""
    return estimates.setdefault(feature, np.full((songs, len(AXES)), np.nan))


def _save(path: Path, found: ByMethod) -> None:
    named = {f"{method}/{name}": x for method, own in found.items() for name, x in own.items()}
    with files.atomic(path) as draft:
        np.savez(draft, allow_pickle=False, **named)


def _load(path: Path) -> ByMethod:
    found: ByMethod = {}
    with np.load(path) as stored:
        for name, emotion in stored.items():
            method, feature = name.split("/")
            found.setdefault(method, {})[feature] = emotion
    return found


def _ratings(songs: Sequence[Song]) -> FloatArray:
    """(songs, 2)."""
    return np.array([song.rating for song in songs])
