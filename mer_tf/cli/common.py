"""How a command is made, and how it ends.

Command modules import their work inside the command, so `--help` and usage errors are quick.
"""

import atexit
import collections
import contextlib
import errno
import gc
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from mer_tf.errors import MerError, UsageError
from mer_tf.system import interrupts
from mer_tf.system.console import say

if TYPE_CHECKING:
    from mer_tf.inference.beam import Cluster

_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS)
_CHECK_THE_DISK = "check the path, its permissions and the free space"


def cluster_in(folder: Path, runner: str | None, options: Sequence[str]) -> Cluster | None:
    """The one that `--runner` names, if any. Its workers write to `folder`."""
    if not runner:
        if options:
            raise UsageError("--beam needs a --runner")
        return None
    from mer_tf.inference import beam

    return beam.Cluster(runner, [f"--{option.lstrip('-')}" for option in options], folder)


@contextlib.contextmanager
def cluster(
    runner: str | None, options: Sequence[str], failures: Path | None, overwrite: bool
) -> Iterator[Cluster | None]:
    """Likewise, with a table of the files that failed."""
    if runner and failures is None:
        raise UsageError("--runner needs --output, in a folder that every worker can write to")
    found = cluster_in(failures.parent if failures else Path(), runner, options)
    if not (found and failures):
        yield None
        return
    from mer_tf.inference import beam
    from mer_tf.workflows.destination import Destination

    with Destination(failures, overwrite, beam.lists_failures).claimed() as table:
        found.write_failures = table.write_text
        yield found


class _Command(click.Command):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """The parser itself lets the last of a repeated option win, without a word."""
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for option, count in collections.Counter(given).items():
            if count > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                raise UsageError(f"{option.opts[0]} is given {count} times; it takes one value")
        return super().parse_args(ctx, args)


HELP = {"help_option_names": ["-h", "--help"], "max_content_width": 100}


def command(function: Callable[..., None]) -> click.Command:
    return click.command(cls=_Command, context_settings=HELP)(function)


def run(app: click.Command) -> None:
    """Run a command, and turn what a user can mend into one line and an exit code."""
    # Imports and tracing make millions of objects that stay, and few that only a search would free.
    gc.set_threshold(50_000)
    # One song takes so little time that a last search would show.
    atexit.register(gc.freeze)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        # A file's name is passed through as it is, even if it is not valid text.
        stream.reconfigure(encoding="utf-8", errors="surrogateescape")  # type: ignore[union-attr]
    try:
        with interrupts.remembered():
            sys.exit(app(standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except KeyboardInterrupt, click.Abort:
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
        sys.exit(1)
