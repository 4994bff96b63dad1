"""Kinds of option, and the options that commands share."""

from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path, readable=False)
"""What is wrong with a file is told later, with its cure."""


def text(names: str, metavar: str, help: str, **more: Any) -> Any:
    """`names` are its flags, and the parameter's name if that is another."""
    return click.option(*names.split(), metavar=metavar, help=help, show_default=True, **more)


def path(names: str, metavar: str, help: str, **more: Any) -> Any:
    return text(names, metavar, help, type=PATH, **more)


def number(names: str, help: str, least: int | None, most: int | None = None, **more: Any) -> Any:
    return text(
        names, "N", help, type=int if least is None else click.IntRange(least, most), **more
    )


def choice(names: str, words: str, help: str, **more: Any) -> Any:
    kind = click.Choice(words.split(), case_sensitive=False)
    return text(names, f"[{'|'.join(kind.choices)}]", help, type=kind, **more)


def flag(name: str, help: str) -> Any:
    return click.option(name, is_flag=True, help=help)


def sources(names: str = "--source", **more: Any) -> Any:
    help = "Rated music: a set, NAME=set, or a folder of sets. Repeat it."
    return text(names, "DATASET", help, multiple=True, **more)


def source_scales(names: str = "--source-scale") -> Any:
    help = "One for each set, in order, or NAME=LOW:HIGH. [default: -1:1]"
    return text(names, "LOW:HIGH", help, multiple=True)


def scale(name: str = "--scale") -> Any:
    return text(name, "LOW:HIGH", "The scale of the ratings. [default: -1:1]")


dataset = click.argument("dataset", type=PATH)
model = path("--model", "DIR", "A model folder. [default: the bundled model]")
config = path("--config", "FILE", "Settings in TOML, or a preset such as timbre.")
seed = number("--seed", "Takes the place of the settings' seed.", None)
listeners = text(
    "--listeners", "NAME", "Answer as the listeners of one training set, such as deam."
)
any_sound = flag("--any-sound", "Score what is not music too.")
emotions = flag("--emotions", "Add nine named emotions.")
ratings = path(
    "--ratings",
    "FILE",
    "Ratings to learn from: a table, or a folder that the rating page saved to. Repeat it.",
    multiple=True,
)
by = text("--by", "COLUMN", "Divide the songs or the listeners by this column of the ratings.")
out = path("--out", "DIR", "The folder to write.", required=True)
run = path("--out", "DIR", "The run folder. [default: a new one in runs/]")
overwrite = flag("--overwrite", "Replace files that this command did not write.")
runner = text("--runner", "NAME", "Run on Apache Beam: local, dask, FlinkRunner, SparkRunner, ...")
beam = text("--beam", "NAME=VALUE", "An option for the runner. Repeat it.", multiple=True)
