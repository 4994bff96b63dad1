"""`mer-tf features` and `mer-tf tune`."""

from pathlib import Path
from typing import Annotated

import typer

from mer_tf.cli import common
from mer_tf.errors import UsageError


def features(dataset: common.DatasetArgument, config: common.ConfigOption = None) -> None:
    """Fill the feature cache ahead of training on a dataset."""
    from mer_tf.datasets import read_audio
    from mer_tf.files import cache_folder
    from mer_tf.settings import Settings, load_settings

    settings = load_settings(Settings, config, None)
    music = read_audio(dataset)

    from mer_tf.training.pretraining import prepare

    examples = prepare(music, music.songs, settings).examples[0]
    print(
        f"{len(examples.locations)} windows of {len(examples.songs)} songs are in {cache_folder()}"
    )
    common.finish(music.failed or not examples.songs)


def tune(
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Gets best.toml and the logs.", show_default=False)
    ],
    source: Annotated[
        Path | None, typer.Option(metavar="DATASET", help="Rated music: searches pre-training.")
    ] = None,
    target: Annotated[
        Path | None, typer.Option(metavar="DATASET", help="Music to adapt to: searches adaptation.")
    ] = None,
    model: common.ModelOption = None,
    trials: Annotated[int, typer.Option(metavar="N", min=1, help="Trials in each search.")] = 12,
    source_scale: common.ScaleOption = None,
    config: common.ConfigOption = None,
    seed: common.SeedOption = None,
) -> None:
    """Search for better settings. The same command resumes, and more --trials go further."""
    import mer_tf
    from mer_tf import files
    from mer_tf.datasets import Scale, read_audio, read_dataset
    from mer_tf.recipes import run_folder
    from mer_tf.settings import Settings, load_settings

    if (not source and not target) or (source and model):
        raise UsageError("give --source, --target or both; --model goes with --target alone")
    settings = load_settings(Settings, config, seed)
    rated = read_dataset(source, Scale.parse(source_scale, "--source-scale")) if source else None
    music = read_audio(target) if target else None
    key = run_folder.identify(
        settings, [rated, music], None if source else mer_tf.load(model).card.id
    )
    with run_folder.running(out, settings, key, keep_checkpoints=True) as trials_folder:
        from mer_tf.export.trained import Trained
        from mer_tf.training import tuning

        base = None if source else Trained.load(model)
        logs = out / run_folder.TENSORBOARD
        best = tuning.tune(
            rated, music, base, settings, trials=trials, folder=trials_folder, logs=logs
        )
        files.write_text(out / run_folder.BEST, best.to_toml())
    print(f"Settings:    --config {out / run_folder.BEST}")
    run_folder.announce(out)
    common.finish([dataset for dataset in (rated, music) if dataset and dataset.failed])
