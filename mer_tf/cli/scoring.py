"""`mer-tf predict` and `mer-tf evaluate`."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

import mer_tf
from mer_tf.cli import common
from mer_tf.cli.common import DatasetArgument, ModelOption, ScaleOption, finish
from mer_tf.errors import DatasetError
from mer_tf.system.console import say

_ROUNDING = 0.005
"""No listeners come this close to a model."""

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
    emotions: Annotated[bool, typer.Option("--emotions", help="Add nine named emotions.")] = False,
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
    from mer_tf.workflows.predict import score

    outputs = Outputs(style, output, plot, embeddings, timeline, emotions, overwrite)
    opened = mer_tf.load(model, listeners=listeners, any_sound=any_sound)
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
) -> None:
    """Compare a model's answers with a dataset's ratings."""
    from mer_tf.conventions import AXES
    from mer_tf.datasets import Scale, medleys, read_dataset
    from mer_tf.evaluation import assessment, metrics, timelines
    from mer_tf.workflows.left_out import LeftOut

    opened = mer_tf.load(model, listeners=listeners)
    opened.require(timeline=timeline)
    music = read_dataset(dataset, Scale.parse(scale), timelines=timeline)
    if not timeline:
        music.require_ratings()
    rated = medleys.with_timelines(music) if timeline else music.rated
    songs = [song for song in rated if split in (None, song.split)]
    found = (timelines.assess_timelines if timeline else assessment.assess)(opened, songs)
    scores, notes, left_out = found.scores, found.notes, LeftOut(music)
    left_out.add(found.unreadable)
    if scores and max(scores[axis]["rmse"] for axis in AXES) < _ROUNDING:
        notes.append("These ratings are this model's own predictions, so the scores say nothing.")
    for note in notes:
        say(note)
    if scores is None:
        raise DatasetError(
            f"{dataset}: no rated song is left to score; check --split and the ratings"
        )
    if style == "json":
        problems = left_out.all_problems()
        print(json.dumps(scores | {"notes": notes, "problems": problems}, indent=1))
    else:
        print(*metrics.table(scores, "Scores", intervals=True), sep="\n")
        if "one_value" in scores:
            print(
                *metrics.table(scores["one_value"], "One value for each song", intervals=True),
                sep="\n",
            )
    finish(left_out.songs)
