"""From rated source music and unrated target music to a deployable model."""

from collections.abc import Sequence
from pathlib import Path

from mer_tf.cli import common, options
from mer_tf.cli.options import path
from mer_tf.errors import UsageError
from mer_tf.system.console import say


@common.command
@options.sources()
@path("--target", "DATASET", "Music to adapt to. Its ratings only score.")
@options.ratings
@options.source_scales()
@options.scale("--target-scale")
@options.scale("--ratings-scale")
@options.config
@options.seed
@options.run
@options.overwrite
def cross_cultural(
    source: Sequence[str],
    target: Path | None,
    ratings: Sequence[Path],
    source_scale: Sequence[str],
    target_scale: str | None,
    ratings_scale: str | None,
    config: Path | None,
    seed: int | None,
    out: Path | None,
    overwrite: bool,
) -> None:
    """Train on the source, adapt to the target, export, and report.

    With a source alone, nothing is adapted. With a target alone, the bundled model is adapted. With
    neither, it runs on a small synthetic corpus.
    """
    from mer_tf.datasets import Scale, read_dataset, read_ratings
    from mer_tf.datasets.sources import read_sources
    from mer_tf.settings import Settings, load_settings
    from mer_tf.workflows import run_folder

    settings = load_settings(Settings, config, seed)
    scale = Scale.parse(target_scale, "--target-scale ")
    if ratings and not target:
        raise UsageError("--ratings are ratings of a target; name it with --target")
    if target and not source and settings.model != Settings().model:
        raise UsageError(f"{config}: sets up a model to train; name rated music with --source")
    notes = []
    if not source and not target:
        from mer_tf.datasets.synthetic import NOTICE, demo_corpus

        say(NOTICE)
        notes.append(NOTICE)
        source, target = [str(demo_corpus("keys", 120))], demo_corpus("strings", 60)
    rated = read_sources(source, source_scale, timelines=True) if source else None
    music = read_dataset(target, scale) if target else None
    if settings.protocol.enabled:
        if not rated or not music or ratings:
            raise UsageError(
                f"{config}: the thesis's protocol takes --source and --target, and no --ratings"
            )
        music.require_ratings()
    given = read_ratings(ratings, scale, music, ratings_scale) if ratings and music else None
    key = run_folder.identify(settings, [rated, music, given])
    out = out or Path("runs", f"cross_cultural-{key[:6]}")
    request = run_folder.Request("cross_cultural", out, overwrite, [config, *ratings])
    with run_folder.running(request, settings, key) as folder:
        from mer_tf.workflows.cross_cultural import train_and_adapt

        left_out = train_and_adapt(rated, music, given, settings, folder, notes)
    run_folder.announce(out, out / "model")
    common.finish(left_out.songs)


if __name__ == "__main__":
    common.run(cross_cultural)
