"""The steps of the distillation recipe: label, distil, fit the heads twice, export, report."""

from pathlib import Path

from mer_tf.datasets import Dataset, split_source
from mer_tf.distillation.encoder import distil
from mer_tf.distillation.teacher_labels import label_songs
from mer_tf.settings import Distillation
from mer_tf.system import files
from mer_tf.workflows.heads import fit_heads
from mer_tf.workflows.left_out import LeftOut
from mer_tf.workflows.run import Run


def build_model(
    music: Dataset, settings: Distillation, keep_encoder: bool, out: Path, checkpoints: Path
) -> LeftOut:
    run = Run(f"Distilling on {music.name}", settings, out, checkpoints)
    report, session = run.report, run.session
    training, scored = split_source(music.rated, settings.data.validation_fraction, settings.seed)
    encoder = None
    if not keep_encoder:
        unrated = [
            song for song in music.songs if song.rating is None and song.split in ("", "train")
        ]
        labels = run.left_out.after(
            label_songs(training + unrated, settings.student, settings.seed)
        )
        encoder = distil(labels, settings.student, session.stage("distillation"))
    with files.atomic(out / "source_model") as twin, files.atomic(out / "model") as whole:
        model = fit_heads(run, music, training, settings, session.stage("twin"), encoder)
        held_out = run.score_onto_card(run.export(model, twin, training), scored, "source")
        both = sorted(training + scored, key=lambda song: song.path)
        model = fit_heads(run, music, both, settings, session.stage("whole"), encoder)
        model.card.scores["twin"] = report.results["source"] = held_out.scores
        run.export(model, whole, training)
    report.notes.append("The scores are the twin's, which trained on the training split alone.")
    report.add_assessments(held_out, None, None)
    return run.conclude([music])
