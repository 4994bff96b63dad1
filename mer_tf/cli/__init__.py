"""The `mer-tf` command."""

import atexit
import gc
import os
import sys
from typing import Annotated

import typer

from mer_tf import __version__
from mer_tf.cli import adapting, common, library, research, scoring, tools

_COMMANDS = (
    scoring.predict,
    library.scan,
    library.find,
    library.serve,
    scoring.evaluate,
    research.crossval,
    adapting.suggest,
    adapting.adapt,
    tools.features,
    tools.tune,
    tools.export,
)


def main() -> None:
    # Scoring uses one thread in each process. Starting a pool of them would only cost time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # One song takes so little time that a last search for garbage would show, as would building
    # the other commands' options.
    atexit.register(gc.freeze)
    named = [command for command in _COMMANDS if [command.__name__] == sys.argv[1:2]]
    app = common.new_app()
    app.callback()(_options)
    for command in named or _COMMANDS:
        app.command()(command)
    common.run(app)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"mer-tf {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """How music feels, as valence and arousal from -1 to 1."""
