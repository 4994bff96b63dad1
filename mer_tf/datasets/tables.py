"""The one table reader: CSV, TSV and xlsx as people save them. Rows count from 1, as in a spreadsheet."""

import csv
import io
import itertools
import math
import re
import unicodedata
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mer_tf.errors import DatasetError

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
MAX_MEGABYTES = 512

_SEPARATORS = ",;\t|"
_TITLE_ROWS = 50
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_SWALLOWED_ROW = re.compile(r"[\r\n][^\r\n]*[,;\t]\s*-?[\d.]+[,;\t]\s*-?[\d.]")
BLANKS = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
_USUAL_NAMES = {
    name: [word + end for word in words for end in ("", "name", "path", "id", "number")]
    for name, words in {
        "file": ("file", "clip", "stimulus", "track", "song"),
        "listener": ("listener", "rater", "participant", "subject", "annotator"),
    }.items()
}
"""In a table with a column of files, the first of these that it has goes by that name too."""


class MissingHeader(DatasetError):
    """The table may be whole, but it is not of the kind that was asked for."""


@dataclass(frozen=True, slots=True)
class Row:
    path: Path
    number: int
    columns: dict[str, int]
    cells: list[str]

    def __str__(self) -> str:
        return f"{self.path}, row {self.number}"

    def text(self, column: str) -> str:
        """The cell without padding; empty where the table or the row lacks the column."""
        index = self.columns.get(column, len(self.cells))
        return self.cells[index] if index < len(self.cells) else ""

    @property
    def listener(self) -> str:
        """Without the apostrophe that keeps a spreadsheet from reading the name as a formula."""
        return " ".join(self.text("listener").removeprefix("'").split())

    def value(self, column: str) -> float:
        """The cell as a number, with a decimal point or comma; NaN where it is blank."""
        text = (
            unicodedata.normalize("NFKC", self.text(column))
            .replace("\N{MINUS SIGN}", "-")
            .removeprefix("'")
        )
        if text.lower() in BLANKS:
            return math.nan
        if not _NUMBER.fullmatch(text):
            raise DatasetError(f"{self}: {column} is {text!r}; write a plain number, such as 0.25")
        return float(text.replace(",", "."))


def read_table(
    path: Path, required: Sequence[str], *, sheet: str | None = None, or_else: Sequence[str] = ()
) -> list[Row]:
    """The rows below the header, which is the first row that names all `required` columns, `or_else` those.

    Column names are compared in lower case, with only their letters and digits. With nothing
    required, the header is the row above the first numbers, and columns are named "0", "1" and so on.
    """
    try:
        if path.stat().st_size > MAX_MEGABYTES * 2**20:
            raise DatasetError(f"{path}: larger than {MAX_MEGABYTES} MB; split it")
        readings = _sheets(path, sheet) if path.suffix.lower() == ".xlsx" else _separations(path)
        for reading in readings:
            lines = ((n, cells) for n, raw in enumerate(reading, 1) if (cells := _trimmed(raw)))
            rest = list(itertools.islice(lines, _TITLE_ROWS))
            for position, (number, header) in enumerate(rest):
                names = [normalised(cell) if required else str(i) for i, cell in enumerate(header)]
                below = rest[position + 1 :]
                columns = _columns(names, by_usual_names="file" in required)
                named = [c for c in (required, or_else) if c and set(c) <= columns.keys()]
                if named or (not required and _heads_numbers(header, below)):
                    head = Row(path, number, columns, names)
                    return _rows(head, named[0] if named else [], itertools.chain(below, lines))
    except OSError as error:
        raise DatasetError(f"{path}: {error.strerror or error}; check the path") from error
    except (csv.Error, zipfile.BadZipFile, KeyError) as error:
        raise DatasetError(f"{path}: not a readable table ({error}); save it again") from error
    wanted = f"sheet named {sheet}" if sheet else f"header with the columns {', '.join(required)}"
    other = f" (or {', '.join(or_else)})" if or_else else ""
    raise MissingHeader(f"{path}: has no {wanted}{other}; add one")


def _heads_numbers(header: list[str], below: list[tuple[int, list[str]]]) -> bool:
    return (
        bool(below) and len(header) >= len(below[0][1]) and bool(_NUMBER.fullmatch(below[0][1][-1]))
    )


def _columns(names: list[str], *, by_usual_names: bool) -> dict[str, int]:
    columns = {name: names.index(name) for name in names}
    for name, usual in _USUAL_NAMES.items() if by_usual_names else ():
        if found := [columns[other] for other in usual if other in columns]:
            columns[name] = found[0]
    return columns


def _rows(
    header: Row, required: Sequence[str], lines: Iterable[tuple[int, list[str]]]
) -> list[Row]:
    path, names = header.path, header.cells
    for name in map(header.text, required):
        if names.count(name) > 1:
            raise DatasetError(f"{header}: two columns are named {name}; keep one")
    rows = []
    for number, cells in lines:
        row = Row(path, number, header.columns, cells)
        if len(cells) > len(names):
            raise DatasetError(
                f"{row}: {len(cells)} cells under {len(names)} column names; name every column, "
                "and put quotes around cells that hold the separator, such as decimal commas"
            )
        if path.suffix.lower() != ".xlsx" and any(_SWALLOWED_ROW.search(cell) for cell in cells):
            raise DatasetError(f"{row}: a quote is not closed and takes in further rows; close it")
        if not required or any(normalised(row.text(x)) != header.text(x) for x in required):
            rows.append(row)
    return rows


def _separations(path: Path) -> Iterator[Iterable[Sequence[Any]]]:
    from bs4.dammit import UnicodeDammit

    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    for separator in _SEPARATORS:
        yield csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)


def _sheets(path: Path, wanted: str | None) -> Iterator[Iterable[Sequence[Any]]]:
    import openpyxl

    book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    for sheet in book.worksheets:
        if wanted is None or normalised(sheet.title) == wanted:
            # Some writers store a wrong size, which would hide rows.
            sheet.reset_dimensions()
            yield sheet.iter_rows(values_only=True)


def _trimmed(raw: Sequence[Any]) -> list[str]:
    cells = ["" if cell is None else str(cell).strip() for cell in raw]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def normalised(cell: str) -> str:
    """A name as it is compared: its letters and digits, in lower case."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", cell).lower()))


def folded(name: str) -> str:
    """A listener's, a group's or a file's name as it is compared: in any case and form of its letters."""
    return unicodedata.normalize("NFKC", name).casefold()
