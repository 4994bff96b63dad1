"""The tables of a report. A cell holds one value, so a table is the same on the page and as CSV."""

import itertools
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from mer_tf.conventions import AXES
from mer_tf.evaluation import metrics
from mer_tf.evaluation.comparison import BOTH, Answers
from mer_tf.evaluation.verdict import Verdict
from mer_tf.inference.output import csv_line
from mer_tf.system.console import printable
from mer_tf.system.names import table_name

type Cell = str | int | float | Decimal | None
"""A `Decimal` is shown with just the digits that it has."""

METRIC_NAMES = {
    "rmse": "RMSE",
    "r2": "R²",
    "pearson_r": "Pearson's r",
    "squared_r": "squared r",
    "ccc": "concordance",
}
_SHORT_WORD = 7
"""Letters that fit a number's column."""


class Table(NamedTuple):
    name: str
    """Of its file."""
    title: str
    header: list[str]
    rows: list[list[Any]]
    note: str = ""

    @property
    def file(self) -> str:
        return f"tables/{self.name}.csv"

    def kinds(self) -> list[str]:
        """How a page sets each column: as a number, an interval's end, a word, or prose."""
        kinds = []
        for index, heading in enumerate(self.header):
            if words := [row[index] for row in self.rows if isinstance(row[index], str)]:
                kinds.append("word" if all(len(one) <= _SHORT_WORD for one in words) else "prose")
            else:
                kinds.append("number end" if heading.endswith((" low", " high")) else "number")
        return kinds

    def csv(self) -> str:
        lines = [[text(cell, 6) for cell in row] for row in (self.header, *self.rows)]
        return "".join(map(csv_line, lines))


def text(cell: Cell, decimals: int = 3) -> str:
    """What a spreadsheet reads as the same value, and never as a formula."""
    if isinstance(cell, str):
        return cell and printable(table_name(cell))
    if isinstance(cell, float):
        # The R² of a few ratings may lie far below 0, and must still fit its column.
        further_digits = len(f"{abs(cell):.0f}") - 1
        return f"{cell:z.{max(0, decimals - further_digits)}f}"
    return "" if cell is None else f"{Decimal(cell):zf}"


def change_in_error(verdict: Verdict) -> Table:
    header = ["Checked on", "Outcome", "Before", "After", "Change", "Change low", "Change high"]
    rows = [
        [f"{one.name.capitalize()}, {'both axes' if axis == BOTH else axis}", outcome, *numbers]
        for one in verdict.evidence
        for axis, (*numbers, outcome) in one.changes.items()
    ]
    note = "The RMSE before and after adaptation, on the same songs. A change below 0 is a gain."
    return Table("verdict", "The change in error", header, rows, note)


def scores(named: dict[str, metrics.Scores], how_scored: str) -> list[Table]:
    """A table for each metric, with a row for each name."""
    ends = ("", " low", " high")
    header = ["Music", "Songs", *(axis.capitalize() + end for axis in AXES for end in ends)]
    found = []
    for metric, title in METRIC_NAMES.items():
        rows = []
        for name, one in named.items():
            if metric in one[AXES[0]]:
                cells = [(one[axis][metric], *one["intervals"][axis][metric]) for axis in AXES]
                rows.append([name, one["songs"], *itertools.chain(*cells)])
                if "ceiling" in one:
                    best = [(one["ceiling"][axis][metric], None, None) for axis in AXES]
                    rows.append(
                        [
                            f"{one.get('rated', name)}: ceiling",
                            one["songs"],
                            *itertools.chain(*best),
                        ]
                    )
        note = f"{'Lower' if metric == 'rmse' else 'Higher'} is better. {how_scored}".strip()
        found += [Table(f"scores-{metric}", f"Scores: {title}", header, rows, note)] if rows else []
    return found + agreement(named)


def agreement(named: dict[str, metrics.Scores]) -> list[Table]:
    """One table, if any of the scores has several listeners."""
    kinds = {"one_listener": "one listener", "mean": "their mean"}
    header = [
        "Music",
        "Listeners",
        *(f"{x.capitalize()}, {y}" for x in AXES for y in kinds.values()),
    ]
    rows = [
        [
            one.get("rated", name),
            found["listeners"],
            *(found[axis][kind] for axis in AXES for kind in kinds),
        ]
        for name, one in named.items()
        if (found := one.get("agreement"))
    ]
    note = (
        "The share of the variance that is due to the songs (ICC), in one listener's ratings and in the mean "
        "of a song's listeners. The second is the ceiling of R²."
    )
    return [Table("agreement", "The listeners' agreement", header, rows, note)] if rows else []


def each_rating(names: Sequence[str], given: Answers) -> Table:
    columns = [
        f"{axis.capitalize()} {what}" for axis in AXES for what in ("rated", "before", "after")
    ]
    values = np.stack(given, axis=-1).reshape(len(names), -1).tolist()
    worst_first = np.argsort(-((given.after - given.ratings) ** 2).sum(axis=1), kind="stable")
    rows = [[names[index], *values[index]] for index in worst_first]
    note = (
        "The clips that the adapted model misses most come first: they are worth a second listen."
    )
    return Table("your-ratings", "Your ratings, clip by clip", ["Clip", *columns], rows, note)


def each_set(sets: dict[str, dict[str, metrics.Scores]]) -> Table:
    """From the scores by set, and then by whose answer was scored."""
    columns = [(metric, axis) for metric in ("pearson_r", "r2") for axis in AXES]
    header = ["Set", "Songs", "Listeners", *(f"{METRIC_NAMES[m]}, {axis}" for m, axis in columns)]
    rows = [
        [name, one["songs"], answer, *(one[axis][metric] for metric, axis in columns)]
        for name, answers in sets.items()
        for answer, one in answers.items()
    ]
    note = "--listeners with the set's name gives its own listeners' answer."
    return Table("sets", "Each set, held out", header, rows, note)


def changes(found: list[dict[str, Any]]) -> Table:
    """From the rows of `domain_gap.what_changed`."""
    rows = [
        [
            f"{row['property'].capitalize()} ({row['unit']})",
            *(Decimal(f"{row[side]:.3g}") for side in ("source", "target")),
            Decimal(f"{row['gap']:.1f}"),
            row["verdict"],
        ]
        for row in found
    ]
    header = ["Property", "Source", "Target", "Gap", "Response"]
    note = (
        "The gap is the difference of the two means, in standard deviations of the source. The "
        "response is a rough reading of that property from the embedding, before and after adaptation."
    )
    return Table("what-changed", "What changed", header, rows, note)


def distance(found: dict[str, float]) -> Table:
    rows = [[f"{when.capitalize()} adaptation", found[when]] for when in ("before", "after")]
    note = (
        "The energy distance between their embeddings, over the source's own spread. It is about 0 for "
        "music that the model cannot tell apart. Other music should stay apart, so a smaller distance "
        "does not show a better model."
    )
    return Table(
        "distance", "How far the target is from the source", ["When", "Distance"], rows, note
    )
