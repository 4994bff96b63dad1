"""`mer-tf suggest` and `mer-tf adapt`."""

from pathlib import Path
from typing import Annotated

import typer

import mer_tf
from mer_tf.cli import common
from mer_tf.errors import DatasetError, UsageError

NewFolder = Annotated[
    Path, typer.Option(metavar="DIR", help="The folder to write.", show_default=False)
]
SongsOption = Annotated[
    int | None, typer.Option(metavar="N", min=5, help="Sample this many songs. [default: 2000]")
]


def suggest(
    dataset: common.DatasetArgument,
    out: NewFolder,
    count: Annotated[int, typer.Option(metavar="N", min=1, help="How many clips to rate.")] = 20,
    model: common.ModelOption = None,
    songs: SongsOption = None,
    seed: Annotated[int, typer.Option(metavar="N", help="For the sample.")] = 0,
) -> None:
    """Pick clips that cover your music, and write a table and a page to rate them with."""
    from mer_tf.adaptation.suggest import choose
    from mer_tf.datasets import MIN_RATINGS, read_audio, sample
    from mer_tf.evaluation.assessment import predict_songs
    from mer_tf.reports.rating_kit import write_kit
    from mer_tf.settings import Data
    from mer_tf.workflows.destination import exclusive_folder
    from mer_tf.workflows.left_out import LeftOut

    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise UsageError(f"{out}: holds files, which may be ratings; give --out a new folder")
    music = read_audio(dataset)
    with exclusive_folder(out):
        drawn = sample(music.songs, songs or Data().target_songs, seed)
        opened, left_out = mer_tf.load(model), LeftOut(music)
        found = left_out.after(predict_songs(opened, drawn))
        if len(found.songs) < MIN_RATINGS:
            raise DatasetError(
                f"{dataset}: {len(found.songs)} songs are too few; give at least {MIN_RATINGS}"
            )
        chosen = choose(found, opened.card.known.rated, count)
        if not chosen:
            raise DatasetError(f"{dataset}: {model} has ratings of all these songs; add more music")
        write_kit(chosen, dataset, out, model)
    print(f"Rate {len(chosen)} clips in a browser: {out / 'rate.html'}")
    print(f"Or fill in, from -1 to 1:     {out / 'ratings.csv'}")
    common.finish(left_out.songs)


def adapt(
    dataset: common.DatasetArgument,
    out: NewFolder,
    ratings: common.RatingsOption = None,
    model: common.ModelOption = None,
    listeners: common.ListenersOption = None,
    scale: common.ScaleOption = None,
    ratings_scale: Annotated[
        str | None,
        typer.Option(metavar="LOW:HIGH", help="The scale of --ratings. [default: --scale]"),
    ] = None,
    songs: SongsOption = None,
    config: common.ConfigOption = None,
    seed: common.SeedOption = None,
    overwrite: common.OverwriteOption = False,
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

    request = run_folder.Request("adapt", out, overwrite, [config, *(ratings or [])])
    with run_folder.one_model(request, settings, key) as folder:
        from mer_tf.workflows.adapt import adapt_model

        left_out = adapt_model(unadapted, music, given, settings, folder)
    run_folder.announce(out, out)
    common.finish(left_out.songs)
