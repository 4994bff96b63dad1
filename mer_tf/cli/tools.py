"""`mer-tf features`, `mer-tf export` and `mer-tf tune`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from mer_tf.cli import common
from mer_tf.errors import UsageError


def features(
    dataset: common.DatasetArgument,
    config: common.ConfigOption = None,
    runner: common.RunnerOption = None,
    beam: common.BeamOption = None,
    failed: Annotated[
        Path, typer.Option(metavar="FILE", help="With --runner, the table of files that failed.")
    ] = Path("features.failed.csv"),
    overwrite: common.OverwriteOption = False,
) -> None:
    """Fill the feature cache ahead of training on a dataset."""

    from mer_tf.datasets import read_audio
    from mer_tf.settings import Settings, load_settings
    from mer_tf.system.files import cache_folder

    settings = load_settings(Settings, config, None)
    music = read_audio(dataset)
    music.require_audio()
    with common.cluster(runner, beam, failed, overwrite) as cluster:
        from mer_tf.workflows.features import fill_cache

        left_out = fill_cache(music, settings, cluster).songs
    print(f"The features of {len(music.songs) - len(left_out)} songs are in {cache_folder()}")
    common.finish(left_out)


def export(
    model: common.ModelOption = None,
    listeners: common.ListenersOption = None,
    any_sound: common.AnySoundOption = False,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Where versions, or a TFLite variant, go. [default: in the model folder]",
        ),
    ] = None,
    tflite: Annotated[
        Literal["float16", "int8"] | None, typer.Option(help="Write a smaller TFLite file instead.")
    ] = None,
    music: Annotated[
        Path | None,
        typer.Option(metavar="DATASET", help="With --tflite, music to measure its error on."),
    ] = None,
    overwrite: common.OverwriteOption = False,
) -> None:
    """Add a numbered version for TF Serving, or write a smaller TFLite file."""
    import mer_tf
    from mer_tf.datasets import read_audio
    from mer_tf.inference import model_folder
    from mer_tf.workflows.destination import Destination
    from mer_tf.workflows.left_out import LeftOut

    opened = mer_tf.load(model, listeners=listeners)
    opened.require(timeline=False)
    if out is None and model is None:
        raise UsageError("the bundled model's folder is not yours to write to; give --out a folder")
    if bool(tflite) != bool(music):
        raise UsageError(
            "--tflite and --music go together: a smaller file's error is measured on your music"
        )
    if tflite and (listeners or any_sound):
        raise UsageError(
            "a TFLite file scores any sound, for all listeners; give --tflite without those options"
        )
    if not (tflite and music):
        from mer_tf.export import saved_model
        from mer_tf.models.trained import Trained

        base = out or opened.folder / model_folder.SAVED_MODEL
        print(saved_model.add_version(Trained.load(model, listeners), base, any_sound))
        return
    songs, path = read_audio(music), (out or opened.folder) / f"model-{tflite}.tflite"
    with Destination(path, overwrite, model_folder.is_narrowed).claimed() as destination:
        from mer_tf.export import quantize

        left_out = LeftOut(songs)
        variant = left_out.after(quantize.measure_variant(opened, tflite, songs))
        description = quantize.describe_variant(opened, variant, path)
        with destination.draft() as draft:
            draft.write_bytes(variant.content)
    print(description)
    common.finish(left_out.songs)


def tune(
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Gets best.toml and the logs.", show_default=False)
    ],
    source: common.SourcesOption = None,
    target: Annotated[
        Path | None, typer.Option(metavar="DATASET", help="Music to adapt to: searches adaptation.")
    ] = None,
    model: common.ModelOption = None,
    trials: Annotated[int, typer.Option(metavar="N", min=1, help="Trials in each search.")] = 12,
    source_scale: common.SourceScalesOption = None,
    config: common.ConfigOption = None,
    seed: common.SeedOption = None,
    overwrite: common.OverwriteOption = False,
) -> None:
    """Search for better settings: of pre-training on --source, and of adaptation to --target.

    The same command resumes, and more --trials go further.
    """
    import mer_tf
    from mer_tf.datasets import read_audio
    from mer_tf.datasets.sources import read_sources
    from mer_tf.settings import Settings, load_settings
    from mer_tf.system import files
    from mer_tf.workflows import run_folder

    if (not source and not target) or (source and model):
        raise UsageError("give --source, --target or both; --model goes with --target alone")
    settings = load_settings(Settings, config, seed)
    rated = read_sources(source, source_scale or []) if source else None
    music = read_audio(target) if target else None
    key = run_folder.identify(
        settings, [rated, music], None if source else mer_tf.load(model).card.id
    )
    request = run_folder.Request("tune", out, overwrite, [config])
    with run_folder.running(request, settings, key, keep_checkpoints=True) as folder:
        from mer_tf.models.trained import Trained
        from mer_tf.workflows import tuning

        base = None if source else Trained.load(model)
        best, left_out = tuning.search_settings(
            rated, music, base, settings, trials=trials, folder=folder.checkpoints, logs=folder.logs
        )
        files.write_text(folder.draft / run_folder.BEST, best.to_toml())
    print(f"Settings:    --config {out / run_folder.BEST}")
    run_folder.announce(out)
    common.finish(left_out.songs)
