"""The steps of `mer-tf adapt`, and what a report says of any adaptation."""

from collections.abc import Sequence

import numpy as np

from mer_tf.adaptation.pipeline import Transfer, prepare_target, transfer
from mer_tf.datasets import Dataset
from mer_tf.evaluation import metrics
from mer_tf.evaluation.agreement import agreement
from mer_tf.evaluation.assessment import Assessment, count_trained_on
from mer_tf.evaluation.comparison import Answers
from mer_tf.evaluation.verdict import judge
from mer_tf.inference.model import Model
from mer_tf.models.trained import Trained
from mer_tf.reports import charts, tables
from mer_tf.settings import Settings
from mer_tf.workflows.left_out import LeftOut
from mer_tf.workflows.run import Run
from mer_tf.workflows.run_folder import RunFolder

SCORING_ONLY = "The target's own ratings are used for scoring only: they train and choose nothing."


def adapt_model(
    unadapted: Model,
    music: Dataset,
    ratings: Dataset | None,
    settings: Settings,
    folder: RunFolder,
) -> LeftOut:
    """Fill the folder with the adapted model, its report and its logs."""
    run = Run(f"Adapting to {music.name}", settings, folder, [music, ratings])
    base = Trained.load(unadapted.folder, unadapted.listeners)
    target = run.left_out.after(prepare_target(base, music, ratings, settings))
    done = transfer(base, target, settings, run.session)
    songs = done.inputs.songs
    exported = run.export(done.model, folder.draft, songs)
    before, after = run.score_target(unadapted if done.is_changed else None, exported, songs)
    report_transfer(run, done, None, before, after)
    return run.conclude()


def report_transfer(
    run: Run, done: Transfer, source: Assessment | None, before: Assessment, after: Assessment
) -> None:
    report, memory, windows = run.report, done.model.memory, done.inputs.windows
    report.notes += done.notes + ([SCORING_ONLY] if after.scores else [])
    report.results |= {
        "target": {"before": before.scores, "after": after.scores} if after.scores else None,
        "adaptation": done.results,
    }
    given = Answers(done.rated.ratings, done.rated.before, done.rated.after) if done.rated else None
    rated = set(done.rated.names if done.rated else ())
    seen = count_trained_on(done.model.card.known, before, rated)
    report.add_verdict(judge(before, after, given, seen))
    report.add_assessments(source, before, after)
    if done.rated and given:
        unadapted = metrics.score(given.ratings, given.before) | agreement(done.rated.panel)
        report.results["adaptation"] = done.results | {"start_model": unadapted}
        report.scores["Your ratings, before adaptation"] = unadapted
        report.scores["Your ratings, each left out in turn"] = done.results["leave_one_out"]
        report.evidence += [charts.each_rating(given), tables.each_rating(done.rated.names, given)]
    report.sections += [
        tables.changes(done.results["changes"]),
        tables.distance(done.results["distance"]),
        charts.domains(memory.embedding, done.before, done.after),
    ]
    trained = done.model.card.known.trained
    labels: dict[str, Sequence[object]] = {
        "domain": ["source"] * len(memory.song) + ["target"] * len(done.before),
        "song": [trained[i].name for i in memory.song]
        + [windows.songs[i].path.name for i in windows.owners],
    }
    for name, target in (("before", done.before), ("after", done.after)):
        run.monitor.embeddings(name, np.vstack([memory.embedding, target]), labels)
