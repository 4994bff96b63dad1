"""`mer-tf features`, `mer-tf export` and `mer-tf tune`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from mer_tf.cli import common, options
from mer_tf.cli.options import number, path
from mer_tf.errors import UsageError


@common.command
@options.dataset
@options.config
@options.runner
@options.beam
@path(
    "--failed",
    "FILE",
    "With --runner, the table of files that failed.",
    default="features.failed.csv",
)
@options.overwrite
def features(
    dataset: Path,
    config: Path | None,
    runner: str | None,
    beam: Sequence[str],
    failed: Path,
    overwrite: bool,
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


@common.command
@options.model
@options.listeners
@options.any_sound
@path("--out", "DIR", "Where versions, or the TFLite files, go. [default: in the model folder]")
@options.choice(
    "--tflite", "float32 float16 int8", "Write a folder for phones and browsers instead."
)
@path("--music", "DATASET", "With --tflite, music to measure its error on. [default: synthetic]")
@options.overwrite
def export(
    model: Path | None,
    listeners: str | None,
    any_sound: bool,
    out: Path | None,
    tflite: Literal["float32", "float16", "int8"] | None,
    music: Path | None,
    overwrite: bool,
) -> None:
    """Add a numbered version for TF Serving, or write TFLite files for a device."""
    import mer_tf
    from mer_tf.inference import model_folder

    opened = mer_tf.load(model, listeners=listeners)
    opened.require(timeline=False)
    if out is None and model is None:
        raise UsageError("the bundled model's folder is not yours to write to; give --out a folder")
    if music and not tflite:
        raise UsageError("--music is for measuring a TFLite file; give --tflite too")
    if tflite and (listeners or any_sound):
        raise UsageError(
            "a TFLite file scores any sound, for all listeners; give --tflite without those options"
        )
    if tflite:
        from mer_tf.workflows.export import write_device_folder

        folder = out or opened.folder / model_folder.DEVICE
        common.finish(write_device_folder(opened, tflite, music, folder, overwrite).songs)
        return
    from mer_tf.export import saved_model
    from mer_tf.models.trained import Trained

    base = out or opened.folder / model_folder.SAVED_MODEL
    print(saved_model.add_version(Trained.load(model, listeners), base, any_sound))


@common.command
@path("--out", "DIR", "Gets best.toml and the logs.", required=True)
@options.sources()
@path("--target", "DATASET", "Music to adapt to: searches adaptation.")
@options.model
@number("--trials", "Trials in each search.", 1, default=12)
@options.source_scales()
@options.config
@options.seed
@options.overwrite
def tune(
    out: Path,
    source: Sequence[str],
    target: Path | None,
    model: Path | None,
    trials: int,
    source_scale: Sequence[str],
    config: Path | None,
    seed: int | None,
    overwrite: bool,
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
    rated = read_sources(source, source_scale) if source else None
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
