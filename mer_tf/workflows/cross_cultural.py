"""The steps of the cross-cultural recipe: train, adapt, export, score, report."""

import shutil
from collections.abc import Sequence

from mer_tf.adaptation.pipeline import prepare_target, transfer
from mer_tf.conventions import AXES
from mer_tf.datasets import Dataset, split_source
from mer_tf.evaluation.assessment import Assessment
from mer_tf.inference import output
from mer_tf.inference.model import Model
from mer_tf.models.trained import Trained
from mer_tf.papers.chen2018 import experiments, tables
from mer_tf.settings import Settings
from mer_tf.system import files
from mer_tf.system.console import say
from mer_tf.system.names import table_name
from mer_tf.training.inputs import for_training
from mer_tf.training.pretraining import pretrain
from mer_tf.workflows.adapt import SCORING_ONLY, report_transfer
from mer_tf.workflows.heads import own_timelines, with_timeline_heads
from mer_tf.workflows.left_out import LeftOut
from mer_tf.workflows.run import Run
from mer_tf.workflows.run_folder import RunFolder


def train_and_adapt(
    source: Dataset | None,
    target: Dataset | None,
    ratings: Dataset | None,
    settings: Settings,
    folder: RunFolder,
    notes: Sequence[str],
) -> LeftOut:
    """Without a source the bundled model is adapted, and without a target nothing is."""
    names = [dataset.name for dataset in (source, target) if dataset]
    title = " to ".join(names if source else ["The bundled model", *names])
    run = Run(title, settings, folder, [source, target, ratings], notes)
    report, session, protocol = run.report, run.session, settings.protocol.enabled
    if target and target.rated:
        say(SCORING_ONLY)

    unadapted, adapted = folder.draft / "source_model", folder.draft / "model"
    held_out = None
    if source:
        training, scored = split_source(
            source.rated, settings.data.validation_fraction, settings.seed
        )
        if unused := len(source.rated) - len(training) - len(scored):
            report.notes.append(
                f"The source's {unused} test songs were neither trained on nor scored."
            )
        inputs = run.left_out.after(for_training(source, training, settings))
        base = pretrain(inputs, settings, session)
        base = with_timeline_heads(
            run, base, own_timelines(inputs.songs), settings.timeline, session
        )
        held_out = run.score_source(run.export(base, unadapted, inputs.songs), scored)
    else:
        base = Trained.load()
    if target:
        prepared = run.left_out.after(prepare_target(base, target, ratings, settings))
        trace = experiments.Trace(folder.checkpoints / "trace")
        done = transfer(base, prepared, settings, session, trace.record if protocol else None)
        if not source:
            run.export(base, unadapted, done.inputs.songs)
        exported = run.export(done.model, adapted, done.inputs.songs)
        before, after = run.score_target(
            Model(unadapted) if done.is_changed else None, exported, target.songs
        )
        report_transfer(run, done, held_out, before, after)
        if source and protocol:
            every_song = run.left_out.after(for_training(source, source.rated, settings))
            within = experiments.within_source(every_song, settings, session)
            across = experiments.across(base, inputs.songs, done, trace, settings, session)
            tables.add_to_report(report, within, across, folder.draft / "tables")
    elif held_out:
        shutil.copytree(unadapted, adapted)
        before = after = held_out
        report.notes.append("There is no target, so the model was not adapted.")
        report.add_assessments(held_out, None, None)
    _write_predictions(folder, before, after)
    return run.conclude()


def _write_predictions(folder: RunFolder, before: Assessment, after: Assessment) -> None:
    columns = [*AXES, "familiarity", *(f"{axis}_before" for axis in AXES)]
    lines = [output.header(columns, "csv")]
    for song, now, earlier in zip(after.songs, after.predictions, before.predictions, strict=True):
        values = (now.valence, now.arousal, now.familiarity, earlier.valence, earlier.arousal)
        cells: dict[str, output.Cell] = dict(zip(columns, values, strict=True))
        lines.append(output.line(table_name(song.path, folder.path), cells, "csv"))
    files.write_text(folder.draft / "predictions.csv", "".join(lines))
