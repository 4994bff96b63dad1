"""`mer-tf crossval`."""

from pathlib import Path
from typing import Annotated

import typer

from mer_tf.cli import common


def crossval(
    datasets: Annotated[
        list[str],
        typer.Argument(
            metavar="DATASET...",
            help="Rated music: a set, NAME=set, or a folder of sets.",
            show_default=False,
        ),
    ],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder to write.", show_default=False)
    ],
    folds: Annotated[int, typer.Option(metavar="N", min=2, help="Folds within a set.")] = 5,
    seeds: Annotated[int, typer.Option(metavar="N", min=1, max=100, help="Repeats.")] = 3,
    by: common.ByOption = None,
    embeddings: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Another encoder's vectors, as .npz. Repeat it."),
    ] = None,
    adaptation: Annotated[bool, typer.Option(help="Score adapted models too.")] = True,
    scale: Annotated[list[str] | None, common.source_scales_option("--scale")] = None,
    config: common.ConfigOption = None,
    overwrite: common.OverwriteOption = False,
) -> None:
    """Score each set within itself and from the others, as a transfer matrix.

    The same command resumes.
    """
    from mer_tf.datasets.sources import read_sources
    from mer_tf.settings import Settings, load_settings
    from mer_tf.system import files
    from mer_tf.workflows import crossval_sets, run_folder

    settings = load_settings(Settings, config, None)
    settings = settings.changed(adaptation={} if adaptation else {"method": "none"})
    music, paths = read_sources(datasets, scale or []), embeddings or []
    songs = crossval_sets.choose_songs(music, by, folds)
    vectors, songs = crossval_sets.read_vectors(paths, music, songs, folds, settings)
    key = run_folder.identify(settings, [music], by, [files.checksum(path) for path in paths])
    request = run_folder.Request("crossval", out, overwrite, [config, *paths])
    with run_folder.running(request, settings, key) as folder:
        from mer_tf.workflows.crossval import cross_validate

        left_out = cross_validate(music, songs, vectors, settings, folder, folds=folds, seeds=seeds)
    print(f"Report: {out / 'report.html'}")
    print(f"Tables: {out / 'scores.csv'} and {out / 'scores.tex'}")
    common.finish(left_out.songs)
