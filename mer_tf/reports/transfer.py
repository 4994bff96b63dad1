"""What `crossval` shows: transfer matrices as figures, tables and LaTeX, and every number as CSV."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mer_tf.conventions import AXES
from mer_tf.evaluation import metrics
from mer_tf.evaluation.transfer_scores import CONSTANT, METRICS, Condition, Estimate, Results
from mer_tf.reports import charts
from mer_tf.reports.latex import latex
from mer_tf.reports.report import Report
from mer_tf.reports.tables import METRIC_NAMES, Table
from mer_tf.system import files
from mer_tf.system.console import printable

_NUMBERS = ["value", "low", "high", "seed_deviation"]
_ENDS = [axis.capitalize() + end for axis in AXES for end in ("", " low", " high")]
_LONGEST_LABEL = 16


@dataclass(frozen=True)
class Transfer:
    results: Results
    songs: dict[str, int]
    """By scored set."""
    agreement: dict[str, metrics.Scores]
    """By scored set; empty for one without several listeners."""

    def write(self, report: Report, folder: Path) -> None:
        """Fill the report, and write `scores.csv`, `differences.csv` and `scores.tex`."""
        for number, model in enumerate(self._models(), 1):
            report.evidence += [self._figure(number, *model), self._matrix(number, *model, "r2")]
        report.evidence += self._differences()
        report.scores = self._scores()
        report.results["scores"] = report.scores
        report.how_scored = "Each row names the training set, and then the scored one."
        for table in (self._every_score(), self._every_difference()):
            files.write_text(folder / f"{table.name}.csv", table.csv())
        every = itertools.product(self._models(), METRICS)
        matrices = (self._matrix(0, *model, metric, intervals=True) for model, metric in every)
        files.write_text(folder / "scores.tex", "\n".join(map(latex, matrices)))

    def lines(self) -> Iterator[str]:
        """The matrices of R², for a terminal."""
        for model in self._models():
            table = self._matrix(0, *model, "r2")
            rows = [
                [f"{x:z.2f}" if isinstance(x, float) else printable(x or "") for x in row]
                for row in (table.header, *table.rows)
            ]
            first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
            yield printable(table.title)
            for name, *cells in rows:
                yield "  ".join([f"  {name:<{first}}", *map(str.rjust, cells, widths, strict=True)])
            yield ""

    def _models(self) -> list[tuple[str, bool]]:
        """(encoder, adapted)."""
        return list(dict.fromkeys(x[2:] for x in self.results.scores if x.encoder != CONSTANT))

    def _sources(self) -> list[str]:
        return list(dict.fromkeys(condition.trained_on for condition in self.results.scores))

    def _cell(self, condition: Condition) -> Estimate:
        """Within a set there is nothing to adapt to."""
        scores = self.results.scores
        return scores.get(condition) or scores[condition._replace(adapted=False)]

    def _ceiling(self, name: str, metric: str, axis: str) -> Any:
        return self.agreement[name]["ceiling"][axis][metric] if self.agreement[name] else None

    def _matrix(
        self, number: int, encoder: str, adapted: bool, metric: str, *, intervals: bool = False
    ) -> Table:
        def cell(source: str, name: str, axis: str) -> Any:
            value, low, high, _ = self._cell(Condition(source, name, encoder, adapted)).at(
                metric, axis
            )
            if intervals and None not in (value, low, high):
                return f"{value:z.2f} ({low:z.2f}, {high:z.2f})"
            return value

        rows = []
        for axis in AXES:
            for source in self._sources():
                rows.append(
                    [f"{axis.capitalize()}: {source}", *(cell(source, x, axis) for x in self.songs)]
                )
            if any(self.agreement.values()):
                ceilings = (self._ceiling(name, metric, axis) for name in self.songs)
                rows.append([f"{axis.capitalize()}: ceiling", *ceilings])
        title = f"{METRIC_NAMES[metric]} on each set: {_model(encoder, adapted)}"
        if intervals:
            title += ". 95% intervals are in brackets." + " The diagonal is not adapted." * adapted
        note = "A row is the set that trained, and a column the set that was scored."
        return Table(f"matrix-{number}", title, ["Trained on", *self.songs], rows, note)

    def _figure(self, number: int, encoder: str, adapted: bool) -> charts.Chart:
        panels, sources = [], self._sources()
        for metric, axis in itertools.product(("r2", "pearson_r"), AXES):
            title = f"{axis.capitalize()}, {METRIC_NAMES[metric]}"
            cells = [
                [self._cell(Condition(x, y, encoder, adapted)) for y in self.songs] for x in sources
            ]
            values = np.array([[one.at(metric, axis)[0] for one in row] for row in cells], float)
            panels.append(panel := charts.Panel(f"{metric}-{axis}", f"Transfer matrix of {title}"))
            panel.title(title)
            panel.axes.imshow(values, cmap="RdBu", vmin=-1, vmax=1, aspect="auto")
            size = min(10, 42 / len(self.songs))
            for (row, column), value in np.ndenumerate(values):
                style = {"color": "white" if abs(value) > 0.6 else "black", "fontsize": size}
                text = "" if np.isnan(value) else f"{value:z.{2 if value > -10 else 0}f}"
                panel.axes.text(column, row, text, ha="center", va="center", **style)
            labels = {"fontsize": 8, "parse_math": False}
            panel.axes.set_yticks(range(len(sources)), map(_label, sources), **labels)
            panel.axes.set_xticks(
                range(len(self.songs)), map(_label, self.songs), rotation=35, ha="right", **labels
            )
            panel.axes.set(xlabel="scored on", ylabel="trained on")
        caption = (
            "Blue is better. The diagonal is each set within itself, and is never adapted. Where r is high "
            "and R² low, the songs come in the right order but at another level or spread."
        )
        title = f"Transfer matrix: {_model(encoder, adapted)}"
        return charts.Chart(f"matrix-{number}", title, caption, panels)

    def _differences(self) -> list[Table]:
        titles = {
            "encoders": "Between encoders",
            "adaptation": "What adaptation adds",
            "constant": "The gain over a constant",
        }
        rows: dict[str, list[list[Any]]] = {kind: [] for kind in titles}
        for (one, other), found in self.results.differences.items():
            kind = "adaptation" if one.encoder == other.encoder else "encoders"
            kind = CONSTANT if other.encoder == CONSTANT else kind
            name = _name(one) + f", less {other.encoder}" * (kind == "encoders")
            rows[kind].append([name, *(x for axis in AXES for x in found.at("r2", axis)[:3])])
        note = (
            "Paired on the same songs. A difference is clear where its interval leaves out 0. "
            "differences.csv has the other metrics too."
        )
        return [
            Table(f"difference-{kind}", f"{titles[kind]}, in R²", ["Music", *_ENDS], own, note)
            for kind, own in rows.items()
            if own
        ]

    def _scores(self) -> dict[str, metrics.Scores]:
        """A set's last row brings its ceiling."""
        named: dict[str, metrics.Scores] = {}
        for name, count in self.songs.items():
            for condition, found in self.results.scores.items():
                if condition.scored_on == name and condition.encoder != CONSTANT:
                    own = named[_name(condition)] = {"songs": count, "intervals": {}}
                    for axis in AXES:
                        own[axis] = {metric: found.at(metric, axis)[0] for metric in METRICS}
                        own["intervals"][axis] = {x: found.at(x, axis)[1:3] for x in METRICS}
            own |= self.agreement[name] and self.agreement[name] | {"rated": name}
        return named

    def _every_score(self) -> Table:
        rows = [
            [
                *_cells(one),
                *(axis, metric, *found.at(metric, axis)),
                *(self._ceiling(one.scored_on, metric, axis), self.songs[one.scored_on]),
            ]
            for one, found in self.results.scores.items()
            for axis, metric in itertools.product(AXES, METRICS)
        ]
        header = [*Condition._fields, "axis", "metric", *_NUMBERS, "ceiling", "songs"]
        return Table("scores", "", header, rows)

    def _every_difference(self) -> Table:
        rows = [
            [*_cells(one), *_cells(other)[2:], axis, metric, *found.at(metric, axis)]
            for (one, other), found in self.results.differences.items()
            for axis, metric in itertools.product(AXES, METRICS)
        ]
        header = [*Condition._fields, "less_encoder", "less_adapted", "axis", "metric", *_NUMBERS]
        return Table("differences", "", header, rows)


def _model(encoder: str, adapted: bool) -> str:
    return encoder + ", adapted" * adapted


def _name(condition: Condition) -> str:
    source, scored, *_ = condition
    return f"{source} → {scored}: {_model(*condition[2:])}"


def _cells(condition: Condition) -> list[str]:
    return [*condition[:3], "yes" if condition.adapted else "no"]


def _label(name: str) -> str:
    return printable(name if len(name) <= _LONGEST_LABEL else f"{name[:7]}…{name[-8:]}")
