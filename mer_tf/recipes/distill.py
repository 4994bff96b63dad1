"""Rebuilds the bundled model, or makes one like it from your own music."""

from pathlib import Path
from typing import Annotated

import typer

from mer_tf.cli import common

app = common.new_app()


@app.command()
def distill(
    source: common.SourcesOption,
    source_scale: common.SourceScalesOption = None,
    not_music: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIR",
            help="Noises, and speech in folders named speech: what is not music. Repeat it.",
        ),
    ] = None,
    keep_encoder: Annotated[
        bool,
        typer.Option("--keep-encoder", help="Fit new heads on the bundled encoder: no teachers."),
    ] = False,
    config: common.ConfigOption = None,
    seed: common.SeedOption = None,
    out: common.RunOption = None,
    overwrite: common.OverwriteOption = False,
) -> None:
    """Distil an encoder from the teachers on the training split's audio, then fit its heads twice.

    source_model/ is the twin, which knows the training split alone and is scored on the rest.
    model/ has the same encoder, and heads fitted on both.
    """
    from mer_tf.datasets import read_audio
    from mer_tf.datasets.sources import read_sources
    from mer_tf.settings import Distillation, load_settings
    from mer_tf.workflows import run_folder

    settings = load_settings(Distillation, config, seed)
    music = read_sources(source or [], source_scale or [], timelines=True)
    music.require_ratings()
    sounds = [read_audio(folder) for folder in not_music or []]
    for dataset in sounds:
        dataset.require_audio()
    key = run_folder.identify(settings, [music, *sounds], keep_encoder)
    out = out or Path("runs", f"distill-{key[:6]}")
    request = run_folder.Request(
        "distill --keep-encoder" if keep_encoder else "distill", out, overwrite, [config]
    )
    with run_folder.running(request, settings, key) as folder:
        from mer_tf.workflows.distill import build_model

        left_out = build_model(
            music,
            sounds,
            settings,
            keep_encoder,
            folder,
        )
    run_folder.announce(out, out / "model")
    common.finish(left_out.songs)


if __name__ == "__main__":
    common.run(app)
