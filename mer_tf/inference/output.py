"""Predictions as lines of a table, of CSV or of JSON Lines."""

import csv
import io
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, TypeAlias, cast

from mer_tf.conventions import EMOTIONS, FloatArray
from mer_tf.datasets import table_name
from mer_tf.inference.results import Prediction
from mer_tf.system.console import printable

Format: TypeAlias = Literal["table", "csv", "jsonl"]
Cell: TypeAlias = str | float | None

STRONGEST = "emotions"
"""The table for people to read has one column for the two strongest emotions, instead of nine."""
_WIDTHS = {STRONGEST: len("joyful_activation 0.50, tenderness 0.50")}


def cell(prediction: Prediction, column: str) -> Cell:
    if column != STRONGEST:
        return cast(Cell, getattr(prediction, column))
    shares = sorted(((getattr(prediction, name), name) for name in EMOTIONS), reverse=True)
    return ", ".join(f"{name} {share:.2f}" for share, name in shares[:2] if not math.isnan(share))


def csv_line(cells: Iterable[object]) -> str:
    line = io.StringIO()
    # The writer quotes a line break only if it is part of its own line ending.
    csv.writer(line, lineterminator="\r\n").writerow(cells)
    return line.getvalue().removesuffix("\r\n") + "\n"


def header(columns: Sequence[str], style: Format) -> str:
    """`columns` are those after `file`."""
    return "" if style == "jsonl" else line("file", {name: name for name in columns}, style)


def line(file: str, cells: dict[str, Cell], style: Format) -> str:
    """One row. NaN is empty, or null in JSON."""
    values = {name: None if _is_nan(cell) else cell for name, cell in cells.items()}
    if style == "jsonl":
        rounded = {k: round(v, 6) if isinstance(v, float) else v for k, v in values.items()}
        return json.dumps({"file": file} | rounded) + "\n"
    if style == "csv":
        return csv_line(
            [table_name(file), *(_text(name, cell, 6) for name, cell in values.items())]
        )
    # The file comes last, so that rows line up without knowing the names to come.
    padded = [
        f"{_text(name, cell, 2):>{_WIDTHS.get(name, max(7, len(name)))}}"
        for name, cell in values.items()
    ]
    return "  ".join([*padded, printable(file)]) + "\n"


def steps(emotion: FloatArray) -> Iterator[dict[str, Cell]]:
    """The cells of a timeline's rows, from (steps, 2) values."""
    for step, (valence, arousal) in enumerate(emotion.tolist(), 1):
        yield {"time": step / 2, "valence": valence, "arousal": arousal}


def _is_nan(cell: Cell) -> bool:
    return isinstance(cell, float) and math.isnan(cell)


def _text(column: str, cell: Cell, decimals: int) -> str:
    if isinstance(cell, float):
        return f"{cell:.{1 if column == 'time' else decimals}f}"
    return cell or ""
