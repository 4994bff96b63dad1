"""`mer-tf predict` and `mer-tf evaluate`."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

import mer_tf
from mer_tf.cli.common import DatasetArgument, ModelOption, ScaleOption, finish
from mer_tf.console import say
from mer_tf.errors import DatasetError


def predict(
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH...", help="Audio files and folders.", show_default=False),
    ],
    model: ModelOption = None,
    style: Annotated[
        Literal["table", "csv", "jsonl"] | None,
        typer.Option("--format", help="[default: by the ending of --output, else table]"),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Write here. If interrupted, the same command carries on."
        ),
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the results as PNG, SVG or PDF.")
    ] = None,
    embeddings: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the representations as NumPy's .npz.")
    ] = None,
) -> None:
    """Score songs."""
    from mer_tf import catalogue

    outputs = catalogue.Outputs(style, output, plot, embeddings)
    finish(catalogue.score(mer_tf.load(model), paths, outputs))


def evaluate(
    dataset: DatasetArgument,
    model: ModelOption = None,
    style: Annotated[Literal["table", "json"], typer.Option("--format")] = "table",
    scale: ScaleOption = None,
    split: Annotated[
        Literal["train", "validation", "test"] | None, typer.Option(help="Score this split alone.")
    ] = None,
) -> None:
    """Compare a model's answers with a dataset's ratings."""
    from mer_tf.datasets import Scale, read_dataset
    from mer_tf.evaluation import metrics
    from mer_tf.evaluation.assessment import assess

    music = read_dataset(dataset, Scale.parse(scale))
    songs = [song for song in music.rated if split in (None, song.split)]
    found = assess(mer_tf.load(model), music, songs)
    for note in found.notes:
        say(note)
    if found.scores is None:
        raise DatasetError(
            f"{dataset}: has no rated songs to score{f' in {split}' if split else ''}; rate them in "
            "labels.csv, with the columns file, valence and arousal"
        )
    if style == "json":
        print(
            json.dumps(found.scores | {"notes": found.notes, "problems": music.problems}, indent=1)
        )
    else:
        print(*metrics.table(found.scores, "Scores", intervals=True), sep="\n")
    finish(music.failed)
