"""Predictions as lines of a table, of CSV, of TSV or of JSON."""

import csv
import io
import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, cast

from mer_tf.conventions import AXES, EMOTIONS, INTERVALS
from mer_tf.inference.results import Prediction, Timeline
from mer_tf.system.console import printable
from mer_tf.system.names import as_text, table_name

type Format = Literal["table", "csv", "tsv", "json", "jsonl"]
type Cell = str | float | None
type Rows = tuple[str, list[dict[str, Cell]]]
"""A song's name and its rows."""

_SEPARATORS = {"csv": ",", "tsv": "\t"}
COLUMNS = (*AXES, "familiarity", "mood", *INTERVALS, "music", "reason")
"""A song's, after `file`."""
TAGS = ("title", "artist")
STRONGEST = "emotions"
"""The table for people to read has one column for the two strongest emotions, instead of nine."""
_WIDTHS = {STRONGEST: len("joyful_activation 0.50, tenderness 0.50"), "title": 28, "artist": 20}
_TIMES = ("time", "seconds", "peak_start")
_NUMBER = r"(-?\d\.\d{6})?"
_JSON = r'\{"file": .*, ("familiarity": .*|"time": [\d.]+, "valence": \S+, "arousal": \S+)\}\n'
_FIRST_CELLS = rf'("(?:[^"]|"")*"|[^,]*)(,{_NUMBER}){{3}}'
_FURTHER_CELLS = (
    rf',(happy|tense|sad|calm|neutral)?(,{_NUMBER}){{5}},("[^"]*")?((,{_NUMBER}){{9}})?'
)
_OWN_LINES = [
    ("file,valence,arousal,familiarity\n", rf"{_FIRST_CELLS}\n"),
    (
        f"file,valence,arousal,familiarity,mood,{','.join(INTERVALS)},music,reason(,{','.join(EMOTIONS)})?\n",
        rf"{_FIRST_CELLS}{_FURTHER_CELLS}\n",
    ),
    ("file,time,valence,arousal\n", rf".*,\d+\.[05](,{_NUMBER}){{2}}\n"),
    (_JSON, _JSON),
    (r" *(time  valence  arousal|valence  arousal  familiarity) .*file\n", r"[ \d].*\n"),
]
"""The first line and the others, of each format."""


def cell(prediction: Prediction, column: str) -> Cell:
    if column != STRONGEST:
        return cast(Cell, getattr(prediction, column))
    shares = sorted(((getattr(prediction, name), name) for name in EMOTIONS), reverse=True)
    return ", ".join(f"{name} {share:.2f}" for share, name in shares[:2] if not math.isnan(share))


def csv_line(cells: Iterable[object], separator: str = ",") -> str:
    line = io.StringIO()
    # The writer quotes a line break only if it is part of its own line ending.
    csv.writer(line, delimiter=separator, lineterminator="\r\n").writerow(cells)
    return line.getvalue().removesuffix("\r\n") + "\n"


def header(columns: Sequence[str], style: Format) -> str:
    """`columns` are those after `file`."""
    if style in ("json", "jsonl"):
        return "[\n" if style == "json" else ""
    return line("file", {name: name for name in columns}, style)


def texts(columns: Sequence[str], songs: Iterable[Rows], style: Format) -> Iterator[str]:
    """A whole file's text, a song at a time."""
    before, between = header(columns, style), "," * (style == "json")
    for file, rows in songs:
        yield before + between.join(line(file, cells, style) for cells in rows)
        before = between
    yield before.removesuffix(",") + "]\n" * (style == "json")


def values(cells: dict[str, Cell]) -> dict[str, Cell]:
    """As formats with types hold them: rounded, and None for NaN."""
    return {
        name: (None if math.isnan(x) else round(x, 6)) if isinstance(x, float) else x
        for name, x in cells.items()
    }


def line(file: str, cells: dict[str, Cell], style: Format) -> str:
    """One row. NaN is empty, or null in JSON."""
    if style in ("json", "jsonl"):
        return json.dumps({"file": as_text(file)} | values(cells)) + "\n"
    if style in _SEPARATORS:
        row = [table_name(file), *(_in_a_sheet(name, cell) for name, cell in cells.items())]
        return csv_line(row, _SEPARATORS[style])
    # The file comes last, so that rows line up without knowing the names to come.
    padded = [_padded(name, cell) for name, cell in cells.items()]
    return "  ".join([*padded, printable(file)]) + "\n"


def steps(timeline: Timeline) -> Iterator[dict[str, Cell]]:
    """The cells of its rows."""
    for time, (valence, arousal) in zip(
        timeline.time.tolist(), timeline.emotion.tolist(), strict=True
    ):
        yield {"time": time, "valence": valence, "arousal": arousal}


def _in_a_sheet(column: str, cell: Cell) -> str:
    """A tag that a spreadsheet would take for a formula gets an apostrophe in front."""
    text = _text(column, cell, 6)
    return f"'{text}" if column in TAGS and text.lstrip().startswith(tuple("=+-@")) else text


def _padded(column: str, cell: Cell) -> str:
    text, width = _text(column, cell, 2), _WIDTHS.get(column, max(7, len(column)))
    if column not in TAGS:
        return text.rjust(width)
    from rich.cells import cell_len, set_cell_size

    text = printable(text)
    return (
        set_cell_size(text, width)
        if cell_len(text) <= width
        else set_cell_size(text, width - 1) + "…"
    )


def _text(column: str, cell: Cell, decimals: int) -> str:
    if isinstance(cell, float):
        return "" if math.isnan(cell) else f"{cell:.{1 if column in _TIMES else decimals}f}"
    return cell or ""


def is_ours(path: Path) -> bool:
    """Whether every line is as `predict` writes it, which an edit or a spreadsheet seldom leaves."""
    # These are where ratings are kept, and corrected predictions may look like fresh ones.
    if path.stem.lower() in ("labels", "timeline", "ratings"):
        return False
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        first = file.readline(1000)
        return any(
            re.fullmatch(head, first) and all(re.fullmatch(row, text) for text in file)
            for head, row in _OWN_LINES
        )
