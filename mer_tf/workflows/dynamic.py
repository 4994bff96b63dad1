"""The steps of the dynamic recipe: fit every run, estimate the scored pieces, export, report."""

import collections
import dataclasses
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import mer_tf
from mer_tf.cache import sequences
from mer_tf.conventions import AXES, FloatArray
from mer_tf.datasets import Dataset, Song, cross_validation, medleys, split_source, table_name
from mer_tf.datasets.medleys import Piece
from mer_tf.errors import DatasetError
from mer_tf.evaluation import assessment, metrics, timelines
from mer_tf.inference import model_folder, output
from mer_tf.inference.model import Model
from mer_tf.inference.model_folder import KnownSongs, SongId
from mer_tf.models.trained import Trained
from mer_tf.papers.xu2015 import runs
from mer_tf.papers.xu2015.feature_model import FeatureModel
from mer_tf.reports import plots
from mer_tf.reports.report import Report, Table
from mer_tf.settings import Dynamic
from mer_tf.system import files
from mer_tf.training import timeline_head
from mer_tf.training.loop import Session
from mer_tf.training.pretraining import MIN_SONGS
from mer_tf.workflows import steps

Sets = dict[str, tuple[Dataset, list[Piece]]]
Estimates = dict[str, dict[str, list[tuple[Piece, FloatArray]]]]
"""By scored set, then by run."""

_TITLES = {
    "validation": "Held-out songs",
    "medleys": "Medleys of held-out songs",
    "test": "Test songs",
}


def run(
    music: Dataset,
    test: Dataset | None,
    settings: Dynamic,
    out: Path,
    checkpoints: Path,
    notes: list[str],
) -> None:
    session = steps.start(settings, settings.seed, out, checkpoints)
    report = Report(f"Emotion over time: {music.folder.resolve().name}", settings.to_toml(), notes)
    estimates: Estimates = collections.defaultdict(lambda: collections.defaultdict(list))

    def fit_and_estimate(
        training: list[Song], sets: Sets, stage: Session
    ) -> dict[str, Trained | FeatureModel]:
        models = _fit(music, training, sets, settings, stage)
        for name, (dataset, scored) in sets.items():
            for run, model in models.items():
                estimates[name][run] += _estimate(model, dataset, scored, settings)
        return models

    def held_out(songs: list[Song]) -> Sets:
        joined = medleys.medleys(songs, 0) if settings.features != "deam" else []
        return {"validation": (music, _alone(songs)), "medleys": (music, joined)}

    sets: Sets = {"test": (test, _alone(test.songs))} if test else {}
    training, scored = music.songs, list[Song]()
    if settings.folds > 1:
        for number, (kept, held) in enumerate(
            cross_validation(music.songs, settings.folds, settings.seed)
        ):
            fit_and_estimate(kept, held_out(held), session.stage(f"fold_{number + 1}"))
    else:
        training, scored = split_source(
            music.songs, settings.data.validation_fraction, settings.seed
        )
        sets = held_out(scored) | sets
    models = fit_and_estimate(training, sets, session)

    scores = _report(report, estimates)
    shutil.rmtree(out / "models", ignore_errors=True)
    for index, run in enumerate(settings.runs):
        with files.atomic(out / "models" / run if index else out / "model") as draft:
            own = {name: by_run[run] for name, by_run in scores.items()}
            _write(models[run], draft, music, training, settings, own)
            for dataset, songs in (
                (music, scored or music.songs),
                (test, test.songs if test else []),
            ):
                if dataset and not index:
                    report.notes += _overlap(
                        mer_tf.load(draft), dataset, songs, bool(scored) or dataset is test
                    )
            if run == "ours" and scored:
                _report_heads(report, mer_tf.load(draft), music, estimates["validation"][run])
    _write_predictions(
        out / "predictions.csv", estimates["test" if test else "validation"][settings.runs[0]]
    )
    steps.conclude(report, session.monitor, out, [music, test])


def _alone(songs: Sequence[Song]) -> list[Piece]:
    return [Piece((song,)) for song in songs]


def _fit(
    music: Dataset, songs: list[Song], sets: Sets, settings: Dynamic, session: Session
) -> dict[str, Trained | FeatureModel]:
    if len(songs) < MIN_SONGS:
        raise DatasetError(
            f"{music.folder}: {len(songs)} songs with timelines to train on are too few; give {MIN_SONGS}"
        )
    models: dict[str, Trained | FeatureModel] = {}
    if "ours" in settings.runs:
        # Without ratings of whole songs, the song's head learns each timeline's mean.
        rated = [
            dataclasses.replace(s, rating=s.rating or tuple(np.mean(list(s.timeline.values()), 0)))
            for s in songs
        ]
        models["ours"] = steps.fit_heads(music, rated, settings, session.stage("ours"))
    if (describer := runs.describer(settings)).widths:
        dataset, scored = sets.get("test") or sets.get("validation") or (music, [])
        series = sequences.describe(music, _alone(songs), describer)
        models |= runs.fit_runs(
            series, sequences.describe(dataset, scored, describer), settings, session
        )
    return models


def _estimate(
    model: Trained | FeatureModel, dataset: Dataset, scored: list[Piece], settings: Dynamic
) -> list[tuple[Piece, FloatArray]]:
    if isinstance(model, Trained):
        series = sequences.describe(dataset, scored, timeline_head.frames_describer(Model()))
        found = timeline_head.estimate(model.network, [one.features["frames"] for one in series])
    else:
        series = sequences.describe(dataset, scored, runs.describer(settings))
        found = model.estimate([one.features for one in series]) if series else []
    return [(one.piece, estimate) for one, estimate in zip(series, found, strict=True)]


def _write(
    model: Trained | FeatureModel,
    draft: Path,
    music: Dataset,
    training: list[Song],
    settings: Dynamic,
    scores: dict[str, metrics.Scores],
) -> None:
    if isinstance(model, Trained):
        model.card.scores["timeline"] = scores
        steps.write_and_assess(model, draft, music, [], "source")
        return
    readable = [song for song in training if song.path not in music.failed]
    songs = KnownSongs([SongId.of(song.path) for song in readable]).to_json()
    card = model_folder.Card(
        "features",
        settings=settings.model_dump(mode="json"),
        scores={"timeline": scores},
        songs=songs,
    )
    example = sequences.describe(music, _alone(readable[:1]), runs.describer(settings))[0]
    model.write(draft, card, example.features)


def _overlap(model: Model, dataset: Dataset, songs: list[Song], held_out: bool) -> list[str]:
    """In cross-validation the exported model knows every song, but the scored ones did not."""
    known = model.card.known if held_out else model.card.known._replace(trained=[])
    if held_out and model.card.kind == "static":
        return assessment.assess(model, dataset, songs, every_song=True).notes
    return assessment.overlap(
        known, [(SongId.of(song.path), ()) for song in songs if song.path not in dataset.failed]
    )[1]


def _report(report: Report, estimates: Estimates) -> dict[str, dict[str, metrics.Scores]]:
    scores: dict[str, dict[str, metrics.Scores]] = {}
    for name, by_run in estimates.items():
        for run, found in by_run.items():
            if found:
                scored, values = zip(*found, strict=True)
                references = [piece.ratings(len(estimate)) for piece, estimate in found]
                own = scores.setdefault(name, {})[run] = timelines.score_timelines(
                    references, values
                )
                own |= (
                    {"delay_seconds": timelines.delay(scored, values)} if name == "medleys" else {}
                )
                report.scores[f"{_TITLES[name]}: {run}"] = own
        if name in scores:
            examples = {
                run: [estimate for _, estimate in found[:2]] for run, found in by_run.items()
            }
            report.figures[f"{_TITLES[name]}: examples"] = plots.timelines_against_ratings(
                references[:2], examples
            )
    report.results |= scores
    return scores


def _report_heads(
    report: Report, model: Model, music: Dataset, found: list[tuple[Piece, FloatArray]]
) -> None:
    """How the song's value and the mean of its timeline agree across songs."""
    static = assessment.predict_songs(model, music, [piece.songs[0] for piece, _ in found])
    means = {piece.songs[0].path: estimate[~np.isnan(estimate[:, 0])] for piece, estimate in found}
    moving = np.array([means[song.path].mean(axis=0) for song in static.songs])
    agreement = (
        metrics.pearson_r(static.emotion.T, moving.T),
        (moving - static.emotion).mean(axis=0),
    )
    rows = [
        [axis, *map(metrics.number, values)] for axis, *values in zip(AXES, *agreement, strict=True)
    ]
    report.results["heads"] = {axis: {"pearson_r": r, "offset": offset} for axis, r, offset in rows}
    header = ["Axis", "Correlation across songs", "Timeline's mean less the song's value"]
    report.tables.append(Table("The two heads", header, rows))


def _write_predictions(path: Path, found: list[tuple[Piece, FloatArray]]) -> None:
    lines = [output.header(["time", *AXES], "csv")]
    for piece, estimate in found:
        name = table_name(piece.songs[0].path, path.parent)
        lines += [output.line(name, cells, "csv") for cells in output.steps(estimate)]
    files.write_text(path, "".join(lines))
