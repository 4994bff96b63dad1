"""Rebuilds the bundled model, or makes one like it from your own music."""

from collections.abc import Sequence
from pathlib import Path

from mer_tf.cli import common, options
from mer_tf.cli.options import flag, path


@common.command
@options.sources(required=True)
@options.source_scales()
@path(
    "--not-music",
    "DIR",
    "Noises, and speech in folders named speech: what is not music. Repeat it.",
    multiple=True,
)
@flag("--keep-encoder", "Fit new heads on the bundled encoder: no teachers.")
@options.config
@options.seed
@options.run
@options.overwrite
def distill(
    source: Sequence[str],
    source_scale: Sequence[str],
    not_music: Sequence[Path],
    keep_encoder: bool,
    config: Path | None,
    seed: int | None,
    out: Path | None,
    overwrite: bool,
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
    music = read_sources(source, source_scale, timelines=True)
    sounds = [read_audio(folder) for folder in not_music]
    for dataset in sounds:
        dataset.require_audio()
    key = run_folder.identify(settings, [music, *sounds], keep_encoder)
    out = out or Path("runs", f"distill-{key[:6]}")
    request = run_folder.Request(
        "distill --keep-encoder" if keep_encoder else "distill", out, overwrite, [config]
    )
    with run_folder.running(request, settings, key) as folder:
        from mer_tf.workflows.distill import build_model

        left_out = build_model(music, sounds, settings, keep_encoder, folder)
    run_folder.announce(out, out / "model")
    common.finish(left_out.songs)


if __name__ == "__main__":
    common.run(distill)
