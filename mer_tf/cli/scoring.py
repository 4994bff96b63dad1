"""`mer-tf predict` and `mer-tf evaluate`."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

import mer_tf
from mer_tf.cli import common
from mer_tf.cli.common import DatasetArgument, ModelOption, ScaleOption, finish
from mer_tf.errors import DatasetError, UsageError
from mer_tf.system.console import say

TimelineOption = Annotated[bool, typer.Option("--timeline", help="A value every half second.")]


def predict(
    paths: Annotated[
        list[str],
        typer.Argument(
            metavar="PATH...", help="Audio files and folders, or - for a pipe.", show_default=False
        ),
    ],
    model: ModelOption = None,
    listeners: common.ListenersOption = None,
    timeline: TimelineOption = False,
    live: Annotated[
        bool, typer.Option("--live", help="Give the timeline of one stream as it comes.")
    ] = False,
    emotions: common.EmotionsOption = False,
    any_sound: common.AnySoundOption = False,
    style: Annotated[
        Literal["table", "csv", "tsv", "json", "jsonl"] | None,
        typer.Option("--format", help="[default: by the ending of --output, else table]"),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Write .csv, .tsv, .json, .jsonl, .xlsx, .parquet or .txt. A stopped run resumes.",
        ),
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the results as PNG, SVG or PDF.")
    ] = None,
    embeddings: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the representations as NumPy's .npz.")
    ] = None,
    overwrite: common.OverwriteOption = False,
    runner: common.RunnerOption = None,
    beam: common.BeamOption = None,
) -> None:
    """Score songs."""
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


def evaluate(
    dataset: DatasetArgument,
    model: ModelOption = None,
    listeners: common.ListenersOption = None,
    timeline: TimelineOption = False,
    style: Annotated[Literal["table", "json"], typer.Option("--format")] = "table",
    scale: ScaleOption = None,
    split: Annotated[
        Literal["train", "validation", "test"] | None, typer.Option(help="Score this split alone.")
    ] = None,
    ratings: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE", help="A table to use instead of the dataset's own. Repeat it."
        ),
    ] = None,
    by: common.ByOption = None,
) -> None:
    """Compare a model's answers with a dataset's ratings."""
    from mer_tf.datasets import Scale, medleys, read_audio, read_dataset
    from mer_tf.datasets.ratings import read_scored_ratings
    from mer_tf.workflows import evaluate as steps
    from mer_tf.workflows.left_out import LeftOut

    if timeline and (ratings or by is not None):
        raise UsageError("--ratings and --by are for ratings of whole songs; leave out --timeline")
    opened = mer_tf.load(model, listeners=listeners)
    opened.require(timeline=timeline)
    if ratings:
        music = read_scored_ratings(ratings, Scale.parse(scale), read_audio(dataset))
    else:
        music = read_dataset(dataset, Scale.parse(scale), timelines=timeline)
    if timeline:
        rated = medleys.with_timelines(music)
    elif not (rated := [song for song in music.songs if song.emotions]):
        music.require_ratings()
        rated = music.rated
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
