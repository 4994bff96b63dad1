"""From rated source music and unrated target music to a deployable model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mer_tf.cli import common
from mer_tf.errors import UsageError
from mer_tf.system.console import say

if TYPE_CHECKING:
    from mer_tf.datasets import Dataset
    from mer_tf.settings import Settings

app = common.new_app()


@app.command()
def cross_cultural(
    source: Annotated[
        Path | None, typer.Option(metavar="DATASET", help="Rated music to train on.")
    ] = None,
    target: Annotated[
        Path | None,
        typer.Option(metavar="DATASET", help="Music to adapt to. Its ratings only score."),
    ] = None,
    ratings: common.RatingsOption = None,
    source_scale: common.ScaleOption = None,
    target_scale: common.ScaleOption = None,
    ratings_scale: common.ScaleOption = None,
    config: common.ConfigOption = None,
    seed: common.SeedOption = None,
    out: common.RunOption = None,
) -> None:
    """Train on the source, adapt to the target, export, and report.

    With a source alone, nothing is adapted. With a target alone, the bundled model is adapted. With
    neither, it runs on a small synthetic corpus.
    """
    from mer_tf.datasets import Scale, read_dataset, read_ratings
    from mer_tf.settings import Settings, load_settings
    from mer_tf.workflows import run_folder

    settings = load_settings(Settings, config, seed)
    scales = (
        Scale.parse(source_scale, "--source-scale"),
        Scale.parse(target_scale, "--target-scale"),
    )
    rating_scale = Scale.parse(ratings_scale, "--ratings-scale") if ratings_scale else scales[1]
    if ratings and not target:
        raise UsageError("--ratings are ratings of a target; name it with --target")
    if target and not source and settings.model != Settings().model:
        raise UsageError(f"{config}: sets up a model to train; name rated music with --source")
    notes = []
    if not source and not target:
        from mer_tf.datasets.synthetic import NOTICE, demo_corpus

        say(NOTICE)
        notes.append(NOTICE)
        source, target = demo_corpus("keys", 120), demo_corpus("strings", 60)
    rated, music = (
        read_dataset(p, s) if p else None for p, s in zip((source, target), scales, strict=True)
    )
    if rated:
        rated.require_ratings()
    if settings.protocol.enabled:
        if not rated or not music or ratings:
            raise UsageError(
                f"{config}: the thesis's protocol takes --source and --target, and no --ratings"
            )
        music.require_ratings()
    given = read_ratings(ratings, rating_scale, music) if ratings and music else None
    key = run_folder.identify(settings, [rated, music, given])
    out = out or Path("runs", f"cross_cultural-{key[:6]}")
    with run_folder.running(out, settings, key) as checkpoints:
        _run(rated, music, given, settings, out, checkpoints, notes)
    run_folder.announce(out, out / "model")
    common.finish([dataset for dataset in (rated, music, given) if dataset and dataset.failed])


def _run(
    source: "Dataset | None",
    target: "Dataset | None",
    ratings: "Dataset | None",
    settings: "Settings",
    out: Path,
    checkpoints: Path,
    notes: list[str],
) -> None:
    import shutil

    from mer_tf.adaptation.pipeline import transfer
    from mer_tf.datasets import split_source
    from mer_tf.evaluation.assessment import assess
    from mer_tf.inference.model import Model
    from mer_tf.models.trained import Trained
    from mer_tf.papers.chen2018 import experiments, tables
    from mer_tf.reports.report import Report
    from mer_tf.system import files
    from mer_tf.training.pretraining import pretrain
    from mer_tf.workflows import steps

    names = [dataset.folder.resolve().name for dataset in (source, target) if dataset]
    report = Report(
        " to ".join(names if source else ["The bundled model", *names]), settings.to_toml(), notes
    )
    session = steps.start(settings, settings.seed, out, checkpoints)
    trace = experiments.Trace(checkpoints / "trace")
    if target and target.rated:
        say(steps.SCORING_ONLY)

    # Both models take their places only once everything has worked.
    with files.atomic(out / "source_model") as unadapted, files.atomic(out / "model") as adapted:
        held_out = None
        if source:
            training, scored = split_source(
                source.rated, settings.data.validation_fraction, settings.seed
            )
            if unused := len(source.rated) - len(training) - len(scored):
                report.notes.append(
                    f"The source's {unused} test songs were neither trained on nor scored."
                )
            base = pretrain(source, training, settings, session)
            held_out = steps.write_and_assess(base, unadapted, source, scored, "source")
            base.card.scores["source"] = report.results["source"] = held_out.scores
        elif target:
            base = Trained.load()
            steps.write_and_assess(base, unadapted, target, [], "target")
        if target:
            done = transfer(
                base,
                target,
                ratings,
                settings,
                session,
                trace.record if settings.protocol.enabled else None,
            )
            after = steps.write_and_assess(done.model, adapted, target, target.songs, "target")
            before = assess(Model(unadapted), target, target.songs, done.model.card.known.rated)
            steps.report_transfer(report, session.monitor, done, held_out, before, after)
            if source and settings.protocol.enabled:
                within = experiments.within_source(source, settings, session)
                across = experiments.across(
                    base, done, trace, (source, training, target), settings, session
                )
                tables.add_to_report(report, within, across, out / "tables")
        elif held_out:
            shutil.copytree(unadapted, adapted)
            before = after = held_out
            report.notes.append("There is no target, so the model was not adapted.")
            report.add_assessments(held_out, None, None)
    steps.write_predictions(out / "predictions.csv", before, after)
    steps.conclude(report, session.monitor, out, [source, target, ratings])


if __name__ == "__main__":
    common.run(app)
