"""`mer-tf suggest` and `mer-tf adapt`."""

from collections.abc import Sequence
from pathlib import Path

import mer_tf
from mer_tf.cli import common, options
from mer_tf.cli.options import number, text
from mer_tf.errors import UsageError

_songs = number("--songs", "Sample this many songs. [default: 2000]", 5)


@common.command
@options.dataset
@options.out
@number("--count", "How many clips to rate.", 1, default=20)
@options.model
@_songs
@number("--seed", "For the sample.", None, default=0)
def suggest(
    dataset: Path, out: Path, count: int, model: Path | None, songs: int | None, seed: int
) -> None:
    """Pick clips that cover your music, and write a table and a page to rate them with."""
    from mer_tf.workflows.suggest import suggest_clips

    common.finish(suggest_clips(dataset, out, count, model, songs, seed).songs)


@common.command
@options.dataset
@options.out
@options.ratings
@options.model
@options.listeners
@options.scale()
@text("--ratings-scale", "LOW:HIGH", "The scale of --ratings. [default: --scale]")
@_songs
@options.config
@options.seed
@options.overwrite
def adapt(
    dataset: Path,
    out: Path,
    ratings: Sequence[Path],
    model: Path | None,
    listeners: str | None,
    scale: str | None,
    ratings_scale: str | None,
    songs: int | None,
    config: Path | None,
    seed: int | None,
    overwrite: bool,
) -> None:
    """Adapt a model to your music, and to your ratings if you give some. Needs no source audio."""
    from mer_tf.datasets import Scale, read_dataset, read_ratings
    from mer_tf.settings import Settings, load_settings
    from mer_tf.workflows import run_folder

    settings = load_settings(Settings, config, seed)
    settings = settings.changed(data={"target_songs": songs} if songs else {})
    unadapted = mer_tf.load(model, listeners=listeners)
    unadapted.require(timeline=False)
    if out.resolve() == unadapted.folder.resolve():
        raise UsageError(f"{out}: is the model to start from; give --out a new folder")
    labels_scale = Scale.parse(scale)
    music = read_dataset(dataset, labels_scale)
    earlier, given = len(kept.keys) if (kept := unadapted.kept_ratings) else 0, None
    if ratings:
        given = read_ratings(ratings, labels_scale, music, ratings_scale, earlier=earlier)
    key = run_folder.identify(settings, [music, given], unadapted.key)

    request = run_folder.Request("adapt", out, overwrite, [config, *ratings])
    with run_folder.one_model(request, settings, key) as folder:
        from mer_tf.workflows.adapt import adapt_model

        left_out = adapt_model(unadapted, music, given, settings, folder)
    run_folder.announce(out, out)
    common.finish(left_out.songs)
