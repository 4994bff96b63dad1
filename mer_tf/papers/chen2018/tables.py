"""Tables 6.1 to 6.10 and Figures 6.1 and 6.2 of Chen (2018), for the report and as CSV and LaTeX."""

import itertools
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mer_tf.conventions import AXES, FloatArray, IntArray
from mer_tf.evaluation import metrics
from mer_tf.reports import charts
from mer_tf.reports.latex import latex
from mer_tf.reports.report import Report
from mer_tf.reports.tables import METRIC_NAMES, Table
from mer_tf.system import files

type Estimates = dict[str, FloatArray]
"""(songs, 2) for each feature, or for a combination joined by "+"."""
type Curves = dict[tuple[str, str], dict[int, float]]
"""squared_r at each checkpoint's iteration, by feature and axis."""

BASELINE, UNADAPTED = "Hu and Yang", "Without adaptation"
BATCH_NORM, LAST = "Batch norm alone (control)", "Adapted, last checkpoint"
RATING_FREE, ORACLE = "Adapted, rating-free pick", "Adapted, oracle pick"
BASELINE_FEATURES = ("timbre", "pitch", "rhythm")
_ORDER = (BASELINE, UNADAPTED, BATCH_NORM, LAST, RATING_FREE, ORACLE)
_NOTE = (
    "The oracle is the thesis's pick: the checkpoint that scores best on the target's own ratings, "
    "which a user does not have. Scores are pooled over all songs. The thesis averages over parts "
    "instead, which inflates squared r on small sets."
)


@dataclass(frozen=True)
class Experiment:
    reference: FloatArray
    """(songs, 2)."""
    methods: dict[str, Estimates]
    parts: Sequence[IntArray]
    """The songs of each fold or part, as indices."""
    curves: Curves = field(default_factory=dict)

    def combinations(self) -> list[tuple[str, ...]]:
        names = list(self.methods[UNADAPTED])
        return [c for size in range(len(names)) for c in itertools.combinations(names, size + 1)]

    def score(
        self, method: str, features: tuple[str, ...], axis: int, metric: str, *, pooled: bool = True
    ) -> float | None:
        """Networks are fused by their mean. The baseline has a model for each combination."""
        own, names = self.methods[method], features
        if method == BASELINE:
            # A pretrained encoder hears everything, so it faces all three features.
            hears_all = not set(features) <= set(BASELINE_FEATURES)
            names = ("+".join(x for x in BASELINE_FEATURES if hears_all or x in features),)
        if not set(names) <= own.keys():
            return None
        pair = (
            self.reference[:, axis],
            np.mean([own[name][:, axis] for name in names], axis=0, dtype=float),
        )
        parts: Sequence[Any] = [slice(None)] if pooled else self.parts
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            return metrics.number(
                np.nanmean([metrics.METRICS[metric](*(x[p] for x in pair)) for p in parts])
            )


def add_to_report(report: Report, within: Experiment, across: Experiment, folder: Path) -> None:
    """Put the tables and figures in the report and its metrics, and the LaTeX in `folder`."""
    for name, table in _tables(within, across):
        report.sections.append(table)
        report.results.setdefault("tables", {})[name] = table._asdict()
        files.write_text(folder / f"{table.name}.tex", latex(table))
    report.sections += [_figure(across, axis) for axis in range(len(AXES))]


def _tables(within: Experiment, across: Experiment) -> Iterator[tuple[str, Table]]:
    every = across.combinations()
    single, fused = ([c for c in every if (len(c) > 1) == several] for several in (False, True))
    plans = [(within, axis, "squared_r", columns) for axis in (0, 1) for columns in (single, fused)]
    for axis in (0, 1):
        plans += [
            (across, axis, "squared_r", single),
            (across, axis, "squared_r", fused),
            (across, axis, "rmse", every),
        ]
    names = [f"6.{number + 1}" for number in range(len(plans))] + ["S.1", "S.2"]
    # The thesis has no tables of the sign, which squared_r hides.
    plans += [(across, axis, "pearson_r", every) for axis in (0, 1)]
    for name, (experiment, axis, metric, columns) in zip(names, plans, strict=True):
        place, part = (
            ("Within the source", "folds")
            if experiment is within
            else ("Source to target", "parts")
        )
        rows = [
            [
                method if pooled else f"{method}: mean of {len(experiment.parts)} {part}",
                *(experiment.score(method, c, axis, metric, pooled=pooled) for c in columns),
            ]
            for pooled in ((True, False) if metric == "squared_r" else (True,))
            for method in _ORDER
            if method in experiment.methods
        ]
        title = f"Table {name}. {place}, {AXES[axis]}, {METRIC_NAMES[metric]}"
        if columns:
            yield (
                name,
                Table(
                    f"table-{name}",
                    title,
                    ["Method", *map("+".join, columns)],
                    rows,
                    _NOTE if experiment is across else "",
                ),
            )


def _figure(across: Experiment, axis: int) -> charts.Chart:
    number, title = f"6.{axis + 1}", f"The target's {AXES[axis]} during adaptation"
    panel = charts.Panel(
        AXES[axis], f"{title}: lines of squared r by iteration, one for each feature"
    )
    for (name, own), curve in across.curves.items():
        if own == AXES[axis]:
            (line,) = panel.axes.plot(list(curve), list(curve.values()), ".-", lw=1.2, label=name)
            unadapted = across.score(UNADAPTED, (name,), axis, "squared_r") or 0
            panel.axes.axhline(unadapted, color=line.get_color(), ls="--", lw=1)
    panel.axes.set(xlabel="iteration", ylabel=METRIC_NAMES["squared_r"], ylim=(0, None))
    panel.legend(columns=3)
    caption = (
        "Each feature's score on the target at every checkpoint. The dashed line of the same colour "
        "is its score without adaptation, so adaptation helps where the solid line lies above it."
    )
    return charts.Chart(f"figure-{number}", f"Figure {number}. {title}", caption, [panel])
