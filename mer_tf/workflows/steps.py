"""Steps that the recipes and `mer-tf adapt` share."""

import dataclasses
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mer_tf.adaptation.pipeline import Transfer, transfer
from mer_tf.audio import windows
from mer_tf.backend import tf
from mer_tf.conventions import AXES, SAMPLE_RATE
from mer_tf.datasets import Dataset, Song, table_name
from mer_tf.errors import AudioError
from mer_tf.evaluation.assessment import Assessment, assess
from mer_tf.export.trained import write_folder
from mer_tf.inference import output
from mer_tf.inference.model import Model
from mer_tf.models.trained import Trained
from mer_tf.reports import plots
from mer_tf.reports.report import Report
from mer_tf.settings import Heads, Section, Settings
from mer_tf.system import files
from mer_tf.system.console import say
from mer_tf.training.loop import Session, mirrored
from mer_tf.training.monitor import Monitor
from mer_tf.training.pretraining import MIN_SONGS, Student, pretrain
from mer_tf.training.timeline_head import with_timeline
from mer_tf.workflows.run_folder import CONFIG, TENSORBOARD

SCORING_ONLY = "The target's own ratings are used for scoring only: they train and choose nothing."


def start(settings: Section, seed: int, out: Path, checkpoints: Path) -> Session:
    monitor = Monitor(out / TENSORBOARD)
    monitor.settings(settings)
    if tf.config.list_physical_devices("GPU"):
        tf.config.experimental.enable_op_determinism()
    strategy = mirrored() if getattr(settings, "mirrored", False) else tf.distribute.get_strategy()
    return Session("", seed, monitor, checkpoints, strategy)


def fit_heads(
    music: Dataset,
    songs: Sequence[Song],
    settings: Heads,
    session: Session,
    student: Student | None = None,
) -> Trained:
    """A song head on `student` or the bundled encoder, and a timeline head if there are timelines."""
    static = Settings(seed=settings.seed, data=settings.data, pretraining=settings.pretraining)
    model = pretrain(music, songs, static, session, student)
    model.card.settings.update(settings.model_dump(mode="json"))
    moving = [song for song in songs if song.timeline]
    if len(moving) < MIN_SONGS:
        return model
    with tempfile.TemporaryDirectory() as folder:
        if student:
            write_folder(model, Path(folder), _some_music(music), serving=False)
        return with_timeline(
            model,
            Model(folder if student else None),
            music,
            moving,
            settings.timeline,
            session.stage("timeline"),
        )


def adapt(
    unadapted: Model,
    target: Dataset,
    ratings: Dataset | None,
    settings: Settings,
    out: Path,
    checkpoints: Path,
) -> None:
    """Fill `out` with the adapted model, its report and its logs."""
    report = Report(f"Adapting to {target.folder.resolve().name}", settings.to_toml())
    session = start(settings, settings.seed, out, checkpoints)
    done = transfer(Trained.load(unadapted.folder), target, ratings, settings, session)
    after = write_and_assess(done.model, out, target, done.examples.songs, "target")
    before = assess(unadapted, target, done.examples.songs, done.model.card.known.rated)
    report_transfer(report, session.monitor, done, None, before, after)
    files.write_text(out / CONFIG, settings.to_toml())
    conclude(report, session.monitor, out, [target, ratings])
    shutil.rmtree(checkpoints, ignore_errors=True)


def write_and_assess(
    model: Trained,
    draft: Path,
    dataset: Dataset,
    songs: Sequence[Song],
    name: str,
    *,
    serving: bool = True,
) -> Assessment:
    """Export the model, score `songs` with the export, and put the scores on its card as `name`."""
    say("Exporting the model, and checking the exports against Keras")
    write_folder(model, draft, _some_music(dataset), serving=serving)
    exported = Model(draft)
    found = assess(exported, dataset, songs)
    if found.scores:
        dataclasses.replace(exported.card, scores=model.card.scores | {name: found.scores}).write(
            draft
        )
    return found


def report_transfer(
    report: Report,
    monitor: Monitor,
    done: Transfer,
    source: Assessment | None,
    before: Assessment,
    after: Assessment,
) -> None:
    memory, songs = done.model.memory, done.examples.songs
    report.notes += done.notes + ([SCORING_ONLY] if after.scores else [])
    report.results |= {
        "target": {"before": before.scores, "after": after.scores} if after.scores else None,
        "adaptation": done.results,
    }
    report.add_assessments(source, before, after)
    if "leave_one_out" in done.results:
        report.scores["Your ratings, each left out in turn"] = done.results["leave_one_out"]
    report.add_changes(done.results["changes"], memory.embedding, done.before, done.after)
    trained = [song.name for song in done.model.card.known.trained]
    labels: dict[str, Sequence[object]] = {
        "domain": ["source"] * len(memory.song) + ["target"] * len(done.before),
        "song": [trained[i] for i in memory.song]
        + [songs[i].path.name for i in done.examples.owners],
    }
    for name, target in (("before", done.before), ("after", done.after)):
        monitor.embeddings(name, np.vstack([memory.embedding, target]), labels)


def conclude(
    report: Report, monitor: Monitor, out: Path, datasets: Sequence[Dataset | None]
) -> None:
    """Write the report and the metrics, and tell the main findings."""
    for name, scores in report.scores.items():
        values = {f"{axis}_{key}": value for axis in AXES for key, value in scores[axis].items()}
        stage = "scores/" + "_".join(re.findall(r"\w+", name.lower()))
        monitor.scalars(stage, {"step": 0} | {k: v for k, v in values.items() if v is not None})
    monitor.close()
    report.figures["Training curves"] = plots.curves(monitor.curves)
    report.problems = [
        problem for dataset in filter(None, datasets) for problem in dataset.problems
    ]
    report.write(out)
    for note in report.notes:
        say(note)
    for line in report.lines():
        print(line)


def write_predictions(path: Path, before: Assessment, after: Assessment) -> None:
    lines = [output.header([*AXES, "familiarity", *(f"{axis}_before" for axis in AXES)], "csv")]
    earlier = {
        song.path: emotion for song, emotion in zip(before.songs, before.emotion, strict=True)
    }
    for song, now in zip(after.songs, after.predictions, strict=True):
        values = (now.valence, now.arousal, now.familiarity, *earlier[song.path].tolist())
        cells: dict[str, output.Cell] = {str(index): value for index, value in enumerate(values)}
        lines.append(output.line(table_name(song.path, path.parent), cells, "csv"))
    files.write_text(path, "".join(lines))


def _some_music(dataset: Dataset) -> np.ndarray:
    for song in dataset.songs:
        try:
            return windows.spread(song.clip, 45 * SAMPLE_RATE, 1)[0].samples
        except AudioError as error:
            dataset.leave_out(song, error)
    raise AudioError(f"{dataset.folder}: holds no readable audio; check the files")
