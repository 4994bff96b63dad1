"""The options that commands share, and how a command ends.

Command modules import their work inside the command, so `--help` and usage errors are quick.
"""

import collections
import contextlib
import errno
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand

from mer_tf.errors import MerError, UsageError
from mer_tf.system import interrupts
from mer_tf.system.console import say

if TYPE_CHECKING:
    from mer_tf.inference.beam import Cluster

_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS)
_CHECK_THE_DISK = "check the path, its permissions and the free space"


def sources_option(*other_names: str) -> Any:
    text = "Rated music: a set, NAME=set, or a folder of sets. Repeat it."
    return typer.Option("--source", *other_names, metavar="DATASET", help=text, show_default=False)


def source_scales_option(*other_names: str) -> Any:
    text = "One for each --source, in order, or NAME=LOW:HIGH. [default: -1:1]"
    return typer.Option("--source-scale", *other_names, metavar="LOW:HIGH", help=text)


DatasetArgument = Annotated[
    Path, typer.Argument(metavar="DATASET", help="A folder of audio.", show_default=False)
]
ModelOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="A model folder. [default: the bundled model]")
]
ConfigOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Settings in TOML, or a preset such as timbre.")
]
SeedOption = Annotated[
    int | None, typer.Option(metavar="N", help="Takes the place of the settings' seed.")
]
ScaleOption = Annotated[
    str | None, typer.Option(metavar="LOW:HIGH", help="The scale of the ratings. [default: -1:1]")
]
SourcesOption = Annotated[list[str] | None, sources_option()]
SourceScalesOption = Annotated[list[str] | None, source_scales_option()]
ListenersOption = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Answer as the listeners of one training set, such as deam."),
]
AnySoundOption = Annotated[bool, typer.Option("--any-sound", help="Score what is not music too.")]
EmotionsOption = Annotated[bool, typer.Option("--emotions", help="Add nine named emotions.")]
RatingsOption = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="FILE",
        help="Ratings to learn from: a table, or a folder that the rating page saved to. Repeat it.",
    ),
]
ByOption = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMN", help="Divide the songs or the listeners by this column of the ratings."
    ),
]
RunOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The run folder. [default: a new one in runs/]")
]
OverwriteOption = Annotated[
    bool, typer.Option("--overwrite", help="Replace files that this command did not write.")
]
RunnerOption = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Run on Apache Beam: local, FlinkRunner, SparkRunner, ..."),
]
BeamOption = Annotated[
    list[str] | None,
    typer.Option("--beam", metavar="NAME=VALUE", help="An option for the runner. Repeat it."),
]


@contextlib.contextmanager
def cluster(
    runner: str | None, options: list[str] | None, failures: Path | None, overwrite: bool
) -> Iterator[Cluster | None]:
    if not runner:
        if options:
            raise UsageError("--beam needs a --runner")
        yield None
        return
    if failures is None:
        raise UsageError("--runner needs --output, in a folder that every worker can write to")
    from mer_tf.inference import beam
    from mer_tf.workflows.destination import Destination

    flags = [f"--{option.lstrip('-')}" for option in options or []]
    with Destination(failures, overwrite, beam.lists_failures).claimed() as table:
        yield beam.Cluster(runner, flags, failures.parent, table.write_text)


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """The parser itself lets the last of a repeated option win, without a word."""
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for option, count in collections.Counter(given).items():
            if count > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                raise UsageError(f"{option.opts[0]} is given {count} times; it takes one value")
        return super().parse_args(ctx, args)


class _App(typer.Typer):
    def command(self, *arguments: Any, **options: Any) -> Any:
        return super().command(*arguments, cls=_Command, **options)


def new_app() -> typer.Typer:
    return _App(
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def run(app: typer.Typer) -> None:
    """Run a command, and turn what a user can mend into one line and an exit code."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        # A file's name is passed through as it is, even if it is not valid text.
        stream.reconfigure(encoding="utf-8", errors="surrogateescape")  # type: ignore[union-attr]
    try:
        with interrupts.remembered():
            app()
    except KeyboardInterrupt:
        sys.exit(130)
    except MerError as error:
        _fail(str(error), 2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        _fail(f"{place}{os.strerror(error.errno) if error.errno else error}; {_CHECK_THE_DISK}")
    except Exception as error:
        # TensorFlow writes shards, logs and SavedModels itself, and has errors of its own for that.
        kind, text = (
            type(error).__name__,
            " ".join(re.sub("{{.*?}}", "", str(error)).split())[-300:],
        )
        if kind == "DataLossError":
            _fail(f"a file is damaged ({text}); delete the feature cache, and run it again")
        if any(os.strerror(number) in text for number in _DISK_ERRORS):
            _fail(f"{text}; {_CHECK_THE_DISK}")
        raise


def _fail(message: str, code: int = 1) -> NoReturn:
    say(f"Error: {message}")
    sys.exit(code)


def finish(failed: object) -> None:
    """Exit with 1 if any input failed."""
    if failed:
        raise typer.Exit(1)
