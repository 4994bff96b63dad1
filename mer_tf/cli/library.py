"""`mer-tf scan`, `mer-tf find` and `mer-tf serve`."""

import re
from pathlib import Path
from typing import Annotated, Literal

import typer

from mer_tf.cli import common
from mer_tf.errors import UsageError, require_extra

LibraryOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="The library. [default: library.db in your data folder]"),
]
OwnModelOption = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", help="A model folder, or bundled. [default: the library's, else bundled]"
    ),
]
_NUMBER = r"[-+]?(?:\d+(?:{0}\d*)?|{0}\d+)"
_POINTS = [
    "({0})[,; ]+({0})".format(_NUMBER.format(r"\.")),
    "({0})(?:; *|,? +)({0})".format(_NUMBER.format(",")),
    r"([-+]?\d,\d+),([-+]?\d,\d+)",
]
"""With decimal points, or with decimal commas where those leave no doubt."""


def scan(
    folders: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[FOLDER]...", help="Folders of music. [default: all that it knows]"
        ),
    ] = None,
    library: LibraryOption = None,
    model: OwnModelOption = None,
    listeners: common.ListenersOption = None,
    any_sound: Annotated[
        bool | None,
        typer.Option(
            "--any-sound/--music-only", help="Score what is not music too.", show_default=False
        ),
    ] = None,
    forget: Annotated[bool, typer.Option("--forget", help="Drop these folders' songs.")] = False,
) -> None:
    """Keep a library current: score what is new or changed."""
    from mer_tf.library.database import default_path
    from mer_tf.workflows import library as steps

    if forget:
        steps.forget(library or default_path(), folders or [])
    else:
        common.finish(
            steps.update(library or default_path(), folders or [], model, listeners, any_sound)
        )


def find(
    library: LibraryOption = None,
    mood: Annotated[
        str | None, typer.Option(metavar="WORD", help="happy, tense, sad, calm or neutral.")
    ] = None,
    near: Annotated[
        str | None, typer.Option(metavar="V,A", help="Valence and arousal, from -1 to 1.")
    ] = None,
    like: Annotated[
        str | None, typer.Option(metavar="SONG", help="A file, in the library or not.")
    ] = None,
    emotion: Annotated[
        str | None, typer.Option(metavar="NAME", help="One of nine, such as nostalgia.")
    ] = None,
    title: Annotated[
        str,
        typer.Option(metavar="WORDS", help="Words of the title, the artist or the file's name."),
    ] = "",
    start: Annotated[
        str | None, typer.Option("--from", metavar="V,A", help="Where a journey begins.")
    ] = None,
    end: Annotated[str | None, typer.Option("--to", metavar="V,A", help="Where it ends.")] = None,
    count: Annotated[int, typer.Option(metavar="N", min=1, max=10**9, help="Songs to give.")] = 20,
    emotions: common.EmotionsOption = False,
    style: Annotated[
        Literal["table", "csv", "tsv", "json", "jsonl", "m3u8"] | None,
        typer.Option(
            "--format",
            case_sensitive=False,
            help="[default: by the ending of --output, else table]",
        ),
    ] = None,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write .m3u8, or any of predict's formats.")
    ] = None,
    overwrite: common.OverwriteOption = False,
) -> None:
    """Search a library, best match first. Wishes may be combined."""
    from mer_tf.library.database import default_path
    from mer_tf.library.search import Query
    from mer_tf.workflows import library as steps
    from mer_tf.workflows.outputs import FoundSongs

    if (start is None) != (end is None):
        raise UsageError("a journey needs both --from and --to")
    query = Query(
        count,
        mood=_word(mood),
        text=title,
        near=None if near is None else _point("--near", near),
        emotion=_word(emotion),
        path=[] if start is None or end is None else [_point("--from", start), _point("--to", end)],
    )
    outputs = FoundSongs(style, output, emotions=emotions or bool(emotion), overwrite=overwrite)
    steps.find(library or default_path(), query, like, outputs)


def serve(
    library: LibraryOption = None,
    model: OwnModelOption = None,
    listeners: common.ListenersOption = None,
    host: Annotated[
        str,
        typer.Option(metavar="ADDRESS", help="0.0.0.0 lets other machines in, with no password."),
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="0 takes a free one.")
    ] = 8440,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A further name under which it is reached. Repeat it."),
    ] = None,
    max_megabytes: Annotated[
        int, typer.Option(metavar="N", min=1, help="The largest upload.")
    ] = 200,
) -> None:
    """Score uploads over HTTP, and show the library on a page."""
    for module in ("fastapi", "uvicorn"):
        require_extra(module, "serve")
    from mer_tf.workflows.serve import serve_until_stopped

    serve_until_stopped(library, model, listeners, (host, port), allow_host or [], max_megabytes)


def _word(text: str | None) -> str | None:
    return text and re.sub(r"[- ]+", "_", text.strip().casefold())


def _point(option: str, text: str) -> tuple[float, float]:
    plain = text.strip("()[] ").replace("\N{MINUS SIGN}", "-")
    if match := next(filter(None, (re.fullmatch(form, plain) for form in _POINTS)), None):
        valence, arousal = (float(x.replace(",", ".")) for x in match.groups())
        if max(abs(valence), abs(arousal)) <= 1:
            return valence, arousal
    raise UsageError(f"{option} {text}: give valence and arousal from -1 to 1, as in -0.4,0.25")
