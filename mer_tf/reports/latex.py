"""A report's table as LaTeX that needs no package."""

import re

from mer_tf.reports.tables import Cell, Table

_ESCAPES = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "²": "$^2$"}
    # After the end of a row, these would start its options.
    | {"[": "{[}", "*": "{*}"}
)
_MINUS = re.compile(r"(?<![^ (])-(?=\d)")


def latex(table: Table) -> str:
    header, *rows = (" & ".join(map(_cell, row)) + r" \\" for row in (table.header, *table.rows))
    lines = [r"\begin{table}", r"\centering", rf"\caption{{{_cell(table.title)}}}"]
    lines += [
        rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}",
        r"\hline",
        header,
        r"\hline",
    ]
    return "\n".join([*lines, *rows, r"\hline", r"\end{tabular}", r"\end{table}", ""])


def _cell(cell: Cell) -> str:
    text = f"{cell:z.2f}" if isinstance(cell, float) else "--" if cell is None else str(cell)
    return _MINUS.sub("$-$", " ".join(text.split()).translate(_ESCAPES))
