"""The steps of the dynamic recipe: fit every run, estimate the scored songs, export, report."""

import collections
import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import mer_tf
from mer_tf.conventions import AXES, DEFAULT, FloatArray
from mer_tf.datasets import Dataset, Song, cross_validation, medleys, split_source
from mer_tf.datasets.medleys import Medley
from mer_tf.errors import DatasetError
from mer_tf.evaluation import assessment, metrics, timelines
from mer_tf.inference import model_folder, output
from mer_tf.inference.model import Model
from mer_tf.inference.model_folder import KnownSongs, SongId
from mer_tf.inference.results import Timeline
from mer_tf.models.trained import Trained
from mer_tf.papers.xu2015 import runs
from mer_tf.papers.xu2015.feature_model import FeatureModel
from mer_tf.reports import charts
from mer_tf.reports.report import Report
from mer_tf.reports.tables import Table
from mer_tf.settings import Dynamic
from mer_tf.system import files
from mer_tf.system.names import table_name
from mer_tf.training import timeline_head
from mer_tf.training.loop import Session
from mer_tf.training.pretraining import MIN_SONGS
from mer_tf.workflows.heads import describe, fit_song_heads, own_timelines, with_timeline_heads
from mer_tf.workflows.left_out import LeftOut
from mer_tf.workflows.run import Run
from mer_tf.workflows.run_folder import RunFolder

type Sets = dict[str, list[Medley]]
"""What to score, by the name of the set."""
type Estimates = dict[str, dict[str, list[tuple[Medley, FloatArray]]]]
"""By scored set, then by run."""

_TITLES = {
    "validation": "Held-out songs",
    "medleys": "Medleys of held-out songs",
    "test": "Test songs",
    "one_value": "one value for each song",
}


def train_timelines(
    music: Dataset,
    test: Dataset | None,
    settings: Dynamic,
    folder: RunFolder,
    notes: list[str],
) -> LeftOut:
    run = Run(f"Emotion over time: {music.name}", settings, folder, [music, test], notes)
    estimates: Estimates = collections.defaultdict(lambda: collections.defaultdict(list))

    def fit_and_estimate(
        training: list[Song], sets: Sets, stage: Session
    ) -> dict[str, Trained | FeatureModel]:
        models = _fit(run, music, training, sets, settings, stage)
        for name, scored in sets.items():
            for method, model in models.items():
                estimates[name][method] += _estimate(run, model, scored, settings)
        return models

    def held_out(songs: list[Song]) -> Sets:
        joined = medleys.join_songs(songs, 0) if settings.features != "deam" else []
        return {"validation": _alone(songs), "medleys": joined}

    sets: Sets = {"test": _alone(test.songs)} if test else {}
    training, scored = music.songs, list[Song]()
    if settings.folds > 1:
        for number, (kept, held) in enumerate(
            cross_validation(music.songs, settings.folds, settings.seed), 1
        ):
            fit_and_estimate(kept, held_out(held), run.session.stage(f"fold_{number}"))
    else:
        training, scored = split_source(
            music.songs, settings.data.validation_fraction, settings.seed
        )
        sets = held_out(scored) | sets
    models = fit_and_estimate(training, sets, run.session)

    for by_run in estimates.values():
        if "ours" in by_run:
            by_run["one_value"] = [(medley, timelines.one_value(x)) for medley, x in by_run["ours"]]
    scores = _report(run.report, estimates)
    for index, method in enumerate(settings.runs):
        draft = folder.draft / "models" / method if index else folder.draft / "model"
        own = {name: by_run[method] for name, by_run in scores.items()}
        _write(run, models[method], draft, run.readable(training), settings, own)
        exported = mer_tf.load(draft)
        if not index:
            run.report.notes += _overlap(
                exported, run.readable(scored or music.songs), bool(scored)
            )
            run.report.notes += _overlap(exported, run.readable(test.songs), True) if test else []
        if method == "ours" and scored:
            _report_heads(run.report, exported, estimates["validation"][method])
    _write_predictions(folder, estimates["test" if test else "validation"][settings.runs[0]])
    return run.conclude()


def _alone(songs: Sequence[Song]) -> list[Medley]:
    return [Medley.of(song) for song in songs]


def _fit(
    run: Run, music: Dataset, songs: list[Song], sets: Sets, settings: Dynamic, session: Session
) -> dict[str, Trained | FeatureModel]:
    if len(songs) < MIN_SONGS:
        raise DatasetError(
            f"{music.folder}: {len(songs)} songs with timelines to train on are too few; give {MIN_SONGS}"
        )
    models: dict[str, Trained | FeatureModel] = {}
    if "ours" in settings.runs:
        # Without ratings of whole songs, the song's head learns each timeline's mean.
        rated = [dataclasses.replace(s, rating=s.rating or s.timeline_mean) for s in songs]
        stage = session.stage("ours")
        model = fit_song_heads(run, music, rated, settings, stage)
        # This recipe is for following ratings over time, so that is what its default does.
        by_answer = {DEFAULT: rated} | (
            own_timelines(rated) if len(model.network.listeners) > 1 else {}
        )
        models["ours"] = with_timeline_heads(run, model, by_answer, settings.timeline, stage)
    if (describer := runs.describer(settings)).widths:
        scored = sets.get("test") or sets.get("validation") or []
        series = describe(run, _alone(songs), describer)
        models |= runs.fit_runs(series, describe(run, scored, describer), settings, session)
    return models


def _estimate(
    run: Run, model: Trained | FeatureModel, scored: list[Medley], settings: Dynamic
) -> list[tuple[Medley, FloatArray]]:
    """Each readable medley with its timeline, (steps, 2)."""
    if isinstance(model, Trained):
        series = describe(run, scored, timeline_head.frames_describer(model.network))
        found = timeline_head.estimate(model.network, [one.features["frames"] for one in series])
    else:
        series = describe(run, scored, runs.describer(settings))
        found = model.estimate([one.features for one in series]) if series else []
    return [(one.medley, estimate) for one, estimate in zip(series, found, strict=True)]


def _write(
    run: Run,
    model: Trained | FeatureModel,
    draft: Path,
    training: list[Song],
    settings: Dynamic,
    scores: dict[str, metrics.Scores],
) -> None:
    if isinstance(model, Trained):
        model.card.scores["timeline"] = scores
        run.export(model, draft, training)
        return
    songs = KnownSongs([SongId.of(song.path) for song in training]).to_json()
    card = model_folder.Card(
        "features",
        settings=settings.model_dump(mode="json"),
        scores={"timeline": scores},
        songs=songs,
    )
    example = describe(run, _alone(training[:1]), runs.describer(settings))[0]
    model.write(draft, card, example.features)


def _overlap(model: Model, songs: list[Song], held_out: bool) -> list[str]:
    """In cross-validation the exported model knows every song, but the scored ones did not."""
    known = model.card.known if held_out else model.card.known._replace(trained=[])
    if held_out and model.card.kind == "static":
        return assessment.assess(model, songs, every_song=True).notes
    return assessment.overlap(known, [(SongId.of(song.path), ()) for song in songs])[1]


def _report(report: Report, estimates: Estimates) -> dict[str, dict[str, metrics.Scores]]:
    scores: dict[str, dict[str, metrics.Scores]] = {}
    for name, by_run in estimates.items():
        agreement = None
        for run, found in by_run.items():
            if found:
                scored, values = zip(*found, strict=True)
                agreement = (
                    timelines.listeners_agreement(scored) if agreement is None else agreement
                )
                references = [medley.ratings(len(estimate)) for medley, estimate in found]
                own = scores.setdefault(name, {})[run] = timelines.score_timelines(
                    references, values
                )
                own |= agreement
                if name == "medleys" and run != "one_value":
                    own["delay_seconds"] = timelines.delay(scored, values)
                report.scores[f"{_TITLES[name]}: {_TITLES.get(run, run)}"] = own
        if name in scores:
            examples = {
                run.replace("_", " "): [estimate for _, estimate in found[:2]]
                for run, found in by_run.items()
            }
            report.sections.append(charts.timelines(name, _TITLES[name], references[:2], examples))
    report.results |= scores
    report.how_scored = (
        "Each song's timeline is scored on its own, and this is the mean over songs."
    )
    return scores


def _report_heads(report: Report, model: Model, found: list[tuple[Medley, FloatArray]]) -> None:
    """How the song's value and the mean of its timeline, (steps, 2), agree across songs."""
    static = assessment.predict_songs(model, [medley.songs[0] for medley, _ in found])
    means = {
        medley.songs[0].path: estimate[~np.isnan(estimate[:, 0])] for medley, estimate in found
    }
    moving = np.array([means[song.path].mean(axis=0) for song in static.songs])
    agreement = (
        metrics.pearson_r(static.emotion.T, moving.T),
        (moving - static.emotion).mean(axis=0),
    )
    rows = [
        [axis, *map(metrics.number, values)] for axis, *values in zip(AXES, *agreement, strict=True)
    ]
    report.results["heads"] = {axis: {"pearson_r": r, "offset": offset} for axis, r, offset in rows}
    header = ["Axis", "Pearson's r across songs", "Timeline's mean less the song's value"]
    note = (
        "The model gives a value for the whole song and a timeline. This is how well the two agree."
    )
    report.sections.append(Table("heads", "The two heads", header, rows, note))


def _write_predictions(folder: RunFolder, found: list[tuple[Medley, FloatArray]]) -> None:
    """A row for each step of each (steps, 2) timeline."""
    lines = [output.header(["time", *AXES], "csv")]
    for medley, estimate in found:
        name = table_name(medley.songs[0].path, folder.path)
        lines += [output.line(name, cells, "csv") for cells in output.steps(Timeline.of(estimate))]
    files.write_text(folder.draft / "predictions.csv", "".join(lines))
