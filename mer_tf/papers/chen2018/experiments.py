"""The experiments of Chen (2018): cross-validation within the source, and transfer to the target."""

import dataclasses
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from mer_tf.adaptation.methods import adapt_branch, represent
from mer_tf.adaptation.pipeline import Transfer, cached, tasks
from mer_tf.cache import sequences
from mer_tf.cache.windows import Examples, Extractor
from mer_tf.conventions import AXES, FloatArray
from mer_tf.datasets import Dataset, Song, cross_validation
from mer_tf.datasets.medleys import Piece
from mer_tf.evaluation import metrics
from mer_tf.features.tempogram import TEMPI, Tempogram
from mer_tf.models import encoders
from mer_tf.models.network import Branch
from mer_tf.models.trained import Trained
from mer_tf.papers.chen2018 import hu_yang
from mer_tf.papers.chen2018 import tables as tables
from mer_tf.papers.chen2018.tables import Estimates, Experiment
from mer_tf.papers.xu2015.baselines import support_vectors
from mer_tf.settings import Settings
from mer_tf.system import files
from mer_tf.system.console import say
from mer_tf.training.loop import Session
from mer_tf.training.pretraining import prepare, pretrain
from mer_tf.training.workers import baseline_of_piece


@dataclasses.dataclass(frozen=True)
class Trace:
    """Every checkpoint's answers for the target, on disk so that a resumed run still has them."""

    folder: Path

    def record(self, branch: Branch, step: int, representation: FloatArray) -> None:
        with files.atomic(self._own(branch) / f"{step}.npy") as draft:
            np.save(draft, branch.regressor(representation, training=False))

    def of(self, branch: Branch) -> dict[int, FloatArray]:
        return dict(
            sorted((int(path.stem), np.load(path)) for path in self._own(branch).glob("[!.]*.npy"))
        )

    def _own(self, branch: Branch) -> Path:
        return self.folder / "_".join([branch.name, *branch.axes])


def within_source(source: Dataset, settings: Settings, session: Session) -> Experiment:
    """Every rated song's estimate by models that did not train on it. Finished folds are kept."""
    window, _, examples = prepare(source, source.rated, settings)
    songs = examples[0].songs
    statistics = _baseline_features(source, songs, window)
    found: dict[str, Estimates] = {tables.BASELINE: {}, tables.UNADAPTED: {}}
    folds = []
    position = {song.path: index for index, song in enumerate(songs)}
    for number, split in enumerate(
        cross_validation(songs, settings.protocol.folds, settings.seed), 1
    ):
        kept, held = (np.array([position[song.path] for song in side]) for side in split)
        assert session.checkpoints
        path = session.checkpoints / f"fold-{number}.npz"
        say(f"Fold {number} of {settings.protocol.folds}{': done before' if path.exists() else ''}")
        if not path.exists():
            model = pretrain(
                source, split[0], settings, session.stage(f"fold_{number}"), adaptable=False
            )
            ours = _by_encoder(model, [own.only(split[1]) for own in examples])
            baseline = _baseline(
                {k: x[kept] for k, x in statistics.items()},
                split[0],
                {k: x[held] for k, x in statistics.items()},
            )
            named = {f"{tables.UNADAPTED}/{k}": x for k, x in ours.items()} | {
                f"{tables.BASELINE}/{k}": x for k, x in baseline.items()
            }
            with files.atomic(path) as draft:
                np.savez(draft, allow_pickle=False, **named)
        with np.load(path) as stored:
            for name, values in stored.items():
                method, feature = name.split("/")
                found[method].setdefault(feature, np.zeros((len(songs), len(AXES))))[held] = values
        folds.append(held)
    return Experiment(_ratings(songs), found, folds)


def across(
    base: Trained,
    done: Transfer,
    trace: Trace,
    data: tuple[Dataset, Sequence[Song], Dataset],
    settings: Settings,
    session: Session,
) -> Experiment:
    """The target's estimates by each method. `data` is (source, its training songs, target).

    Only the oracle looks at the target's ratings, and it changes no exported weight.
    """
    source, training, target = data
    examples = cached(base, target, done.examples.songs, settings.data.windows_per_song)
    rated = [index for index, song in enumerate(examples[0].songs) if song.rating is not None]
    songs = [examples[0].songs[index] for index in rated]
    reference = _ratings(songs)
    found = {
        tables.UNADAPTED: _by_encoder(base, examples),
        tables.RATING_FREE: _by_encoder(done.model, examples),
    }

    control = settings.adaptation.changed(method="batch_norm", selection="last")
    branches = tuple(adapt_branch(task, control, session)[0] for task in tasks(base, examples))
    restated = dataclasses.replace(
        base, network=dataclasses.replace(base.network, branches=branches)
    )
    found[tables.BATCH_NORM] = _by_encoder(restated, examples)
    found = {method: {name: x[rated] for name, x in own.items()} for method, own in found.items()}

    curves: dict[tuple[str, str], dict[int, float]] = {}
    for branch, own in zip(base.network.branches, examples, strict=True):
        checkpoints = {step: own.song_means(x)[rated] for step, x in trace.of(branch).items()}
        for output, column in enumerate(branch.columns) if checkpoints else ():
            curve = {
                step: float(np.nan_to_num(metrics.squared_r(reference[:, column], x[:, output])))
                for step, x in checkpoints.items()
            }
            curves[branch.name, AXES[column]] = curve
            for method, step in (
                (tables.LAST, max(curve)),
                (tables.ORACLE, max(curve, key=curve.__getitem__)),
            ):
                estimates = found.setdefault(method, {}).setdefault(
                    branch.name, np.full(reference.shape, np.nan)
                )
                estimates[:, column] = checkpoints[step][:, output]

    training = [song for song in training if song.path not in source.failed]
    window = base.card.window_samples
    found[tables.BASELINE] = _baseline(
        _baseline_features(source, training, window),
        training,
        _baseline_features(target, songs, window),
    )
    order = np.random.default_rng(settings.seed).permutation(len(songs))
    return Experiment(
        reference, found, np.array_split(order, min(settings.protocol.parts, len(songs))), curves
    )


def _by_encoder(model: Trained, examples: list[Examples]) -> Estimates:
    found: Estimates = {}
    for branch, own in zip(model.network.branches, examples, strict=True):
        values = own.song_means(branch.regressor(represent(branch, own), training=False).numpy())
        found.setdefault(branch.name, np.full((len(values), len(AXES)), np.nan))[
            :, branch.columns
        ] = values
    return found


def _baseline_features(dataset: Dataset, songs: Sequence[Song], window: int) -> Estimates:
    describer = sequences.Describer(
        "hu_yang", window, hu_yang.WIDTHS, partial(baseline_of_piece, window)
    )
    series = sequences.describe(dataset, [Piece((song,)) for song in songs], describer)
    found = {
        name: np.concatenate([one.features[name] for one in series]) for name in hu_yang.WIDTHS
    }
    front_end = Tempogram()
    tempograms = Extractor(front_end, window, encoders.minimum_samples("rhythm", front_end), 1)(
        dataset, songs
    )
    found["rhythm"] = np.concatenate(
        [hu_yang.rhythm(x, TEMPI) for x in tempograms.features().as_numpy_iterator()]
    )
    return found | {"+".join(found): np.hstack(list(found.values()))}


def _baseline(training: Estimates, songs: Sequence[Song], scored: Estimates) -> Estimates:
    return {
        name: support_vectors(x, _ratings(songs))(scored[name]).numpy()
        for name, x in training.items()
    }


def _ratings(songs: Sequence[Song]) -> FloatArray:
    return np.array([song.rating for song in songs])
