"""`mer-tf predict` and `mer-tf evaluate`."""

import json
from collections.abc import Sequence
from pathlib import Path

import click

import mer_tf
from mer_tf.cli import common, options
from mer_tf.cli.common import finish
from mer_tf.cli.options import flag, path
from mer_tf.errors import DatasetError, UsageError
from mer_tf.system.console import say

_timeline = flag("--timeline", "A value every half second.")


@common.command
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@options.model
@options.listeners
@_timeline
@flag("--live", "Give the timeline of one stream as it comes.")
@options.emotions
@options.any_sound
@options.choice(
    "--format style", "table csv tsv json jsonl", "[default: by the ending of --output, else table]"
)
@path(
    "--output",
    "FILE",
    "Write .csv, .tsv, .json, .jsonl, .xlsx, .parquet or .txt. A stopped run resumes.",
)
@path("--plot", "FILE", "Draw the results as PNG, SVG or PDF.")
@path("--embeddings", "FILE", "Save the representations as NumPy's .npz.")
@options.overwrite
@options.runner
@options.beam
def predict(
    paths: Sequence[str],
    model: Path | None,
    listeners: str | None,
    timeline: bool,
    live: bool,
    emotions: bool,
    any_sound: bool,
    style: str | None,
    output: Path | None,
    plot: Path | None,
    embeddings: Path | None,
    overwrite: bool,
    runner: str | None,
    beam: Sequence[str],
) -> None:
    """Score songs: audio files and folders, or - for a pipe."""
    from mer_tf.workflows.outputs import Outputs
    from mer_tf.workflows.predict import follow, score

    outputs = Outputs(style, output, plot, embeddings, timeline or live, emotions, overwrite)
    opened = mer_tf.load(model, listeners=listeners, any_sound=any_sound)
    if live:
        if len(paths) > 1 or plot or runner:
            raise UsageError("--live follows one stream; give one, and no --plot or --runner")
        follow(opened, paths[0], outputs)
        return
    failures = outputs.table and outputs.table.parent / f"{outputs.table.stem}.failed.csv"
    with common.cluster(runner, beam, failures, overwrite) as cluster:
        finish(score(opened, paths, outputs, cluster))


@common.command
@options.dataset
@options.model
@options.listeners
@_timeline
@options.choice("--format style", "table json", "How to print the scores.", default="table")
@options.scale()
@options.choice("--split", "train validation test", "Score this split alone.")
@path("--ratings", "FILE", "A table to use instead of the dataset's own. Repeat it.", multiple=True)
@options.by
def evaluate(
    dataset: Path,
    model: Path | None,
    listeners: str | None,
    timeline: bool,
    style: str,
    scale: str | None,
    split: str | None,
    ratings: Sequence[Path],
    by: str | None,
) -> None:
    """Compare a model's answers with a dataset's ratings."""
    from mer_tf.datasets import Scale
    from mer_tf.workflows import evaluate as steps
    from mer_tf.workflows.left_out import LeftOut

    if timeline and (ratings or by is not None):
        raise UsageError("--ratings and --by are for ratings of whole songs; leave out --timeline")
    opened = mer_tf.load(model, listeners=listeners)
    opened.require(timeline=timeline)
    music, rated = steps.rated_songs(dataset, Scale.parse(scale), ratings, timeline)
    songs = [song for song in rated if split in (None, song.split)]
    found = steps.of_timelines(opened, songs) if timeline else steps.of_songs(opened, songs, by)
    (left_out := LeftOut(music)).add(found.unreadable)
    for note in found.notes:
        say(note)
    if found.scores is None:
        raise DatasetError(
            f"{dataset}: no rated song is left to score; check --split and the ratings"
        )
    if style == "json":
        further = {"notes": found.notes, "problems": left_out.all_problems()}
        print(json.dumps(found.scores | further, indent=1))
    else:
        print(*found.lines(), sep="\n")
    finish(left_out.songs)
