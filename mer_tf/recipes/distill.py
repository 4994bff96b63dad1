"""Rebuilds the bundled model, or makes one like it from your own music."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mer_tf.cli import common

if TYPE_CHECKING:
    from mer_tf.datasets import Dataset
    from mer_tf.settings import Distillation

app = common.new_app()


@app.command()
def distill(
    source: Annotated[
        Path, typer.Option(metavar="DATASET", help="Rated music.", show_default=False)
    ],
    source_scale: common.ScaleOption = None,
    keep_encoder: Annotated[
        bool,
        typer.Option("--keep-encoder", help="Fit new heads on the bundled encoder: no teachers."),
    ] = False,
    config: common.ConfigOption = None,
    seed: common.SeedOption = None,
    out: common.RunOption = None,
) -> None:
    """Distil an encoder from the teachers on the training split's audio, then fit its heads twice.

    source_model/ is the twin, which knows the training split alone and is scored on the rest.
    model/ has the same encoder, and heads fitted on both.
    """
    from mer_tf.datasets import Scale, read_dataset
    from mer_tf.settings import Distillation, load_settings
    from mer_tf.workflows import run_folder

    settings = load_settings(Distillation, config, seed)
    music = read_dataset(source, Scale.parse(source_scale, "--source-scale"), timelines=True)
    music.require_ratings()
    key = run_folder.identify(settings, [music])
    out = out or Path("runs", f"distill-{key[:6]}")
    with run_folder.running(out, settings, key) as checkpoints:
        _run(music, settings, keep_encoder, out, checkpoints)
    run_folder.announce(out, out / "model")
    common.finish(music.failed)


def _run(
    music: "Dataset", settings: "Distillation", keep_encoder: bool, out: Path, checkpoints: Path
) -> None:
    from mer_tf.datasets import split_source
    from mer_tf.distillation.encoder import distil
    from mer_tf.reports.report import Report
    from mer_tf.system import files
    from mer_tf.workflows import steps

    session = steps.start(settings, settings.seed, out, checkpoints)
    report = Report(f"Distilling on {music.folder.resolve().name}", settings.to_toml())
    training, scored = split_source(music.rated, settings.data.validation_fraction, settings.seed)
    if keep_encoder:
        student = None
    else:
        unrated = [
            song for song in music.songs if song.rating is None and song.split in ("", "train")
        ]
        student = distil(music, training + unrated, settings.student, session.stage("distillation"))
    with files.atomic(out / "source_model") as twin, files.atomic(out / "model") as whole:
        model = steps.fit_heads(music, training, settings, session.stage("twin"), student)
        held_out = steps.write_and_assess(model, twin, music, scored, "source")
        both = sorted(training + scored, key=lambda song: song.path)
        model = steps.fit_heads(music, both, settings, session.stage("whole"), student)
        model.card.scores["twin"] = report.results["source"] = held_out.scores
        steps.write_and_assess(model, whole, music, [], "source")
    report.notes.append("The scores are the twin's, which trained on the training split alone.")
    report.add_assessments(held_out, None, None)
    steps.conclude(report, session.monitor, out, [music])


if __name__ == "__main__":
    common.run(app)
