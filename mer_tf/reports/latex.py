"""A report's table as LaTeX that needs no package."""

from mer_tf.reports.tables import Cell, Table

_ESCAPES = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "²": "$^2$"}
    # After the end of a row, these would start its options.
    | {"[": "{[}", "*": "{*}"}
)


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
    if isinstance(cell, float):
        return f"{cell:z.2f}"
    return "--" if cell is None else " ".join(str(cell).split()).translate(_ESCAPES)
