"""What a run tells its user: `report.html`, `metrics.json`, and the lines on the terminal."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from mer_tf.conventions import FloatArray
from mer_tf.evaluation import metrics
from mer_tf.evaluation.assessment import Assessment
from mer_tf.reports import plots
from mer_tf.reports.pages import write_page
from mer_tf.system import files

REPORT, METRICS = "report.html", "metrics.json"


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[Any]]
    note: str = ""


@dataclass
class Report:
    """Collects a run's findings as its steps go by."""

    title: str
    settings: str
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    scores: dict[str, metrics.Scores] = field(default_factory=dict)
    tables: list[Table] = field(default_factory=list)
    figures: dict[str, Figure | None] = field(default_factory=dict)
    results: dict[str, Any] = field(default_factory=dict)
    """The content of `metrics.json`."""

    def add_assessments(
        self, source: Assessment | None, before: Assessment | None, after: Assessment | None
    ) -> None:
        named = {
            "Source, held out": ("source", source),
            "Target, before adaptation": ("before", before),
            "Target, after adaptation": ("after", after),
        }
        found = {title: (colour, one) for title, (colour, one) in named.items() if one is not None}
        scored = {title: pair for title, pair in found.items() if pair[1].scores}
        self.scores |= {title: one.scores or {} for title, (_, one) in scored.items()}
        self.notes += [f"Source: {note}" for note in source.notes] if source else []
        self.notes += [f"Target: {note}" for note in after.notes] if after else []
        self.figures["The valence-arousal plane"] = plots.planes(
            {title: (colour, one.emotion) for title, (colour, one) in found.items()}
        )
        if scored:
            self.figures["Predicted against rated"] = plots.against_ratings(
                {
                    t: (colour, one.reference, one.emotion[one.scored])
                    for t, (colour, one) in scored.items()
                }
            )

    def add_changes(
        self,
        changes: list[dict[str, Any]],
        source: FloatArray,
        before: FloatArray,
        after: FloatArray,
    ) -> None:
        """The rows of `domain_gap.what_changed`, and their embeddings, each (windows, width)."""
        rows = [
            [
                f"{c['property']} ({c['unit']})",
                f"{c['source']:.4g}",
                f"{c['target']:.4g}",
                f"{c['gap']:+.1f}",
                c["verdict"],
            ]
            for c in changes
        ]
        note = (
            "The gap is the difference of the means, in standard deviations of the source. A linear "
            "probe reads each property from the model's representation before and after adaptation."
        )
        header = ["Property", "Source", "Target", "Gap", "Response"]
        self.tables.append(Table("What changed", header, rows, note))
        self.figures["Both domains, before and after"] = plots.domains(source, before, after)

    def write(self, folder: Path) -> None:
        write_page(
            folder / REPORT,
            "report.html",
            title=self.title,
            notes=self.notes,
            scores=self.scores,
            tables=self.tables,
            figures={
                name: plots.data_url(figure) for name, figure in self.figures.items() if figure
            },
            problems=self.problems,
            settings=self.settings,
        )
        files.write_json(
            folder / METRICS, self.results | {"notes": self.notes, "problems": self.problems}
        )

    def lines(self) -> Iterator[str]:
        for name, scores in self.scores.items():
            yield from metrics.table(scores, name)
