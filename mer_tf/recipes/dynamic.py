"""Emotion over time: our timeline model, and the runs of Xu et al. (2015)."""

from collections.abc import Sequence
from pathlib import Path

from mer_tf.cli import common, options
from mer_tf.cli.options import number, path
from mer_tf.errors import UsageError, require_extra
from mer_tf.system.console import say


@common.command
@options.sources("--source --train train")
@path("--test", "DATASET", "Further music to score on.")
@number("--folds", "Cross-validate instead of holding songs out.", 2)
@options.source_scales("--source-scale --train-scale train_scale")
@options.scale("--test-scale")
@options.config
@options.seed
@options.run
@options.overwrite
def dynamic(
    train: Sequence[str],
    test: Path | None,
    folds: int | None,
    train_scale: Sequence[str],
    test_scale: str | None,
    config: Path | None,
    seed: int | None,
    out: Path | None,
    overwrite: bool,
) -> None:
    """Train timeline models, score them on held-out songs and on medleys of those, and export them.

    The sources need ratings over time. Without --source it runs on a small synthetic corpus.
    """
    from mer_tf.datasets import Scale, medleys, read_dataset, synthetic
    from mer_tf.datasets.sources import read_sources
    from mer_tf.settings import Dynamic, load_settings
    from mer_tf.workflows import run_folder

    settings = load_settings(Dynamic, config, seed).changed(**{"folds": folds} if folds else {})
    if test and not train:
        raise UsageError(
            "--test needs --source; to score the bundled model, use mer-tf evaluate --timeline"
        )
    if set(settings.runs) - {"ours"} and (
        settings.features != "deam" or {"run3", "run4"} & set(settings.runs)
    ):
        require_extra("opensmile", "paper")
    notes = [] if train else [synthetic.NOTICE]
    for note in notes:
        say(note)
    scale = Scale.parse(test_scale, "--test-scale ")
    sets = train or [str(synthetic.demo_corpus("keys", 120))]
    music = read_sources(sets, train_scale, timelines=True)
    further = read_dataset(test, scale, timelines=True) if test else None
    for dataset in filter(None, (music, further)):
        dataset.songs = medleys.with_timelines(dataset, settings.skip_seconds)
    tables = []
    if settings.features == "deam":
        from mer_tf.papers.xu2015.feature_sets import key_with_table

        tables = [key_with_table(song.clip) for song in music.songs]
    key = run_folder.identify(settings, [music, further], *tables)
    out = out or Path("runs", f"dynamic-{key[:6]}")
    request = run_folder.Request("dynamic", out, overwrite, [config])
    with run_folder.running(request, settings, key) as folder:
        from mer_tf.workflows.dynamic import train_timelines

        left_out = train_timelines(music, further, settings, folder, notes)
    run_folder.announce(out, out / "model")
    common.finish(left_out.songs)


if __name__ == "__main__":
    common.run(dynamic)
