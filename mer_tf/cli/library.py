"""`mer-tf scan`, `mer-tf find` and `mer-tf serve`."""

import re
from collections.abc import Sequence
from pathlib import Path

import click

from mer_tf.cli import common, options
from mer_tf.cli.options import flag, number, path, text
from mer_tf.errors import UsageError, require_extra

_library = path("--library", "FILE", "The library. [default: library.db in your data folder]")
_model = path(
    "--model", "DIR", "A model folder, or bundled. [default: the library's, else bundled]"
)
_NUMBER = r"[-+]?(?:\d+(?:{0}\d*)?|{0}\d+)"
_POINTS = [
    "({0})[,; ]+({0})".format(_NUMBER.format(r"\.")),
    "({0})(?:; *|,? +)({0})".format(_NUMBER.format(",")),
    r"([-+]?\d,\d+),([-+]?\d,\d+)",
]
"""With decimal points, or with decimal commas where those leave no doubt."""


@common.command
@click.argument("folders", metavar="[FOLDER]...", nargs=-1, type=options.PATH)
@_library
@_model
@options.listeners
@click.option("--any-sound/--music-only", default=None, help="Score what is not music too.")
@flag("--forget", "Drop these folders' songs.")
@options.runner
@options.beam
def scan(
    folders: Sequence[Path],
    library: Path | None,
    model: Path | None,
    listeners: str | None,
    any_sound: bool | None,
    forget: bool,
    runner: str | None,
    beam: Sequence[str],
) -> None:
    """Keep a library current: score what is new or changed.

    Without a folder, it scans all that it knows.
    """
    from mer_tf.library.database import default_path
    from mer_tf.workflows import library as steps

    library = library or default_path()
    if forget:
        steps.forget(library, folders)
        return
    cluster = common.cluster_in(library.parent, runner, beam)
    common.finish(steps.update(library, folders, model, listeners, any_sound, cluster))


@common.command
@_library
@text("--mood", "WORD", "happy, tense, sad, calm or neutral.")
@text("--near", "V,A", "Valence and arousal, from -1 to 1.")
@text("--like", "SONG", "A file, in the library or not.")
@text("--emotion", "NAME", "One of nine, such as nostalgia.")
@text("--title", "WORDS", "Words of the title, the artist or the file's name.")
@text("--from start", "V,A", "Where a journey begins.")
@text("--to end", "V,A", "Where it ends.")
@number("--count", "Songs to give.", 1, default=20)
@options.emotions
@options.choice(
    "--format style",
    "table csv tsv json jsonl m3u8",
    "[default: by the ending of --output, else table]",
)
@path("--output", "FILE", "Write .m3u8, or any of predict's formats.")
@options.overwrite
def find(
    library: Path | None,
    mood: str | None,
    near: str | None,
    like: str | None,
    emotion: str | None,
    title: str | None,
    start: str | None,
    end: str | None,
    count: int,
    emotions: bool,
    style: str | None,
    output: Path | None,
    overwrite: bool,
) -> None:
    """Search a library, best match first. Wishes may be combined."""
    from mer_tf.library.database import default_path
    from mer_tf.library.search import Query
    from mer_tf.workflows import library as steps

    if (start is None) != (end is None):
        raise UsageError("a journey needs both --from and --to")
    query = Query(
        count,
        mood=mood,
        text=title or "",
        near=None if near is None else _point("--near", near),
        emotion=emotion,
        path=[] if start is None or end is None else [_point("--from", start), _point("--to", end)],
    )
    outputs = steps.FoundSongs(
        style, output, emotions=emotions or bool(emotion), overwrite=overwrite
    )
    steps.find(library or default_path(), query, like, outputs)


@common.command
@_library
@_model
@options.listeners
@text("--host", "ADDRESS", "0.0.0.0 lets other machines in, with no password.", default="127.0.0.1")
@number("--port", "0 takes a free one.", 0, 65535, default=8440)
@text("--allow-host", "NAME", "A further name under which it is reached. Repeat it.", multiple=True)
@number("--max-megabytes", "The largest upload.", 1, default=200)
def serve(
    library: Path | None,
    model: Path | None,
    listeners: str | None,
    host: str,
    port: int,
    allow_host: Sequence[str],
    max_megabytes: int,
) -> None:
    """Score uploads over HTTP, and show the library on a page."""
    for module in ("fastapi", "uvicorn"):
        require_extra(module, "serve")
    from mer_tf.workflows.serve import serve_until_stopped

    serve_until_stopped(library, model, listeners, (host, port), allow_host, max_megabytes)


def _point(option: str, typed: str) -> tuple[float, float]:
    plain = typed.strip("()[] ").replace("\N{MINUS SIGN}", "-")
    if match := next(filter(None, (re.fullmatch(form, plain) for form in _POINTS)), None):
        valence, arousal = (float(x.replace(",", ".")) for x in match.groups())
        if max(abs(valence), abs(arousal)) <= 1:
            return valence, arousal
    raise UsageError(f"{option} {typed}: give valence and arousal from -1 to 1, as in -0.4,0.25")
