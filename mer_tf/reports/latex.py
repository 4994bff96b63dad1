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
_WITH_INTERVAL = re.compile(r"([-$\d.]+) (\([-$\d., ]+\))")


def latex(table: Table) -> str:
    header, *rows = (" & ".join(map(_cell, row)) + r" \\" for row in (table.header, *table.rows))
    lines = [r"\begin{table}", r"\centering", rf"\caption{{{_cell(table.title)}}}"]
    lines += [
        r"\footnotesize\setlength{\tabcolsep}{3pt}",
        rf"\begin{{tabular}}{{l{'c' * (len(table.header) - 1)}}}",
        r"\hline",
        header,
        r"\hline",
    ]
    return "\n".join([*lines, *rows, r"\hline", r"\end{tabular}", r"\end{table}", ""])


def _cell(cell: Cell) -> str:
    text = f"{cell:z.2f}" if isinstance(cell, float) else "--" if cell is None else str(cell)
    text = _MINUS.sub("$-$", " ".join(text.split()).translate(_ESCAPES))
    # Beside their values, the intervals of five sets would make a table twice as wide as a page.
    if parts := _WITH_INTERVAL.fullmatch(text):
        return r"\begin{tabular}[t]{@{}c@{}}%s\\{\tiny %s}\end{tabular}" % parts.groups()  # noqa: UP031
    return text
