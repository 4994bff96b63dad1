"""Predictions as an Excel workbook or a Parquet file, in memory that does not grow with the rows."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from mer_tf.errors import UsageError, require_extra
from mer_tf.inference.output import TAGS, Cell, Rows, values
from mer_tf.system.console import printable
from mer_tf.system.names import as_text

EXCEL_ROWS = 2**20
_TEXT_COLUMNS = ("file", "mood", "reason", *TAGS)
_ROW_GROUP = 50_000


def write_xlsx(path: Path, columns: Sequence[str], songs: Iterable[Rows]) -> None:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("predictions")
    sheet.append(["file", *columns])

    def text_cell(text: str) -> object:
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(lambda x: printable(x[0]), text))
        cell.data_type = "s"
        return cell

    with contextlib.closing(sheet):
        for number, row in enumerate(_rows(songs), 2):
            if number > EXCEL_ROWS:
                raise UsageError(
                    f"{path.name}: a sheet holds {EXCEL_ROWS} rows; write .csv or .parquet"
                )
            sheet.append([text_cell(x) if x and isinstance(x, str) else x for x in row.values()])
    book.save(path)


def write_parquet(path: Path, columns: Sequence[str], songs: Iterable[Rows]) -> None:
    arrow, parquet = (require_extra(name, "parquet") for name in ("pyarrow", "pyarrow.parquet"))
    schema = arrow.schema(
        (name, arrow.string() if name in _TEXT_COLUMNS else arrow.float64())
        for name in ("file", *columns)
    )
    rows = _rows(songs)
    with parquet.ParquetWriter(path, schema) as writer:
        while group := list(itertools.islice(rows, _ROW_GROUP)):
            writer.write_table(arrow.Table.from_pylist(group, schema))


WRITERS = {"xlsx": write_xlsx, "parquet": write_parquet}


def _rows(songs: Iterable[Rows]) -> Iterator[dict[str, Cell]]:
    return ({"file": as_text(file)} | values(cells) for file, rows in songs for cells in rows)
