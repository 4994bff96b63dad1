"""`mer-tf crossval`."""

from collections.abc import Sequence
from pathlib import Path

import click

from mer_tf.cli import common, options
from mer_tf.cli.options import number, path


@common.command
@click.argument("datasets", metavar="DATASET...", nargs=-1, required=True)
@options.out
@number("--folds", "Folds within a set.", 2, default=5)
@number("--seeds", "Repeats.", 1, 100, default=3)
@options.by
@path("--embeddings", "FILE", "Another encoder's vectors, as .npz. Repeat it.", multiple=True)
@click.option("--adaptation/--no-adaptation", default=True, help="Score adapted models too.")
@options.source_scales("--scale --source-scale")
@options.config
@options.overwrite
def crossval(
    datasets: Sequence[str],
    out: Path,
    folds: int,
    seeds: int,
    by: str | None,
    embeddings: Sequence[Path],
    adaptation: bool,
    scale: Sequence[str],
    config: Path | None,
    overwrite: bool,
) -> None:
    """Score each set within itself and from the others, as a transfer matrix.

    A DATASET is rated music: a set, NAME=set, or a folder of sets. The same command resumes.
    """
    from mer_tf.datasets.sources import read_sources
    from mer_tf.settings import Settings, load_settings
    from mer_tf.system import files
    from mer_tf.workflows import crossval_sets, run_folder

    settings = load_settings(Settings, config, None)
    settings = settings.changed(adaptation={} if adaptation else {"method": "none"})
    music, paths = read_sources(datasets, scale), embeddings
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
