"""What a run tells its user: `report.html` and its files, `metrics.json`, and lines on the terminal."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mer_tf.evaluation import metrics
from mer_tf.evaluation.assessment import Assessment
from mer_tf.evaluation.verdict import Verdict
from mer_tf.reports import charts, plots, tables, terms
from mer_tf.reports.charts import Chart
from mer_tf.reports.pages import write_page
from mer_tf.reports.tables import Table
from mer_tf.system import files

REPORT, METRICS = "report.html", "metrics.json"


@dataclass
class Report:
    """Collects a run's findings as its steps go by."""

    title: str
    settings: str
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    verdict: Verdict | None = None
    evidence: list[Table | Chart] = field(default_factory=list)
    """What the verdict rests on. The page shows it before the scores, and `sections` after them."""
    scores: dict[str, metrics.Scores] = field(default_factory=dict)
    how_scored: str = ""
    sections: list[Table | Chart] = field(default_factory=list)
    results: dict[str, Any] = field(default_factory=dict)
    """The content of `metrics.json`."""

    def add_verdict(self, verdict: Verdict) -> None:
        self.verdict, self.results["verdict"] = verdict, verdict.to_json()
        if verdict.evidence and verdict.outcome != "unchanged":
            self.evidence.append(tables.change_in_error(verdict))

    def add_assessments(
        self, source: Assessment | None, before: Assessment | None, after: Assessment | None
    ) -> None:
        named = {"source": source, "before": before, "after": after}
        found = {kind: one for kind, one in named.items() if one}
        scored = {kind: one for kind, one in found.items() if one.scores}
        self.scores |= {charts.TITLES[kind]: one.scores or {} for kind, one in scored.items()}
        self.notes += [f"Source: {note}" for note in source.notes] if source else []
        self.notes += [f"Target: {note}" for note in after.notes] if after else []
        self.sections += [charts.against_labels(scored)] if scored else []
        self.sections.append(charts.planes(found))

    def write(self, folder: Path) -> None:
        sections = [*self.evidence, *tables.scores(self.scores, self.how_scored), *self.sections]
        images = {}
        for section in sections:
            if isinstance(section, Table):
                files.write_text(folder / section.file, section.csv())
                continue
            for panel in section.panels:
                files.write_text(folder / section.file(panel), svg := plots.svg(panel.figure))
                images[section.file(panel)] = base64.b64encode(svg.encode()).decode()
        write_page(
            folder / REPORT,
            "report.html",
            title=self.title,
            verdict=self.verdict,
            notes=self.notes,
            terms=terms.explained(" ".join(self._words(sections))),
            sections=sections,
            images=images,
            text=tables.text,
            problems=self.problems,
            settings=self.settings,
        )
        files.write_json(
            folder / METRICS, self.results | {"notes": self.notes, "problems": self.problems}
        )

    def lines(self) -> Iterator[str]:
        """The verdict comes last, where a terminal leaves it in sight."""
        for name, scores in self.scores.items():
            yield from metrics.table(scores, name)
        if self.verdict:
            yield from ["", self.verdict.headline, *self.verdict.paragraphs, ""]

    def _words(self, sections: Sequence[Table | Chart]) -> Iterator[str]:
        """The page's prose and labels, to tell which terms it uses."""
        yield from [*self.notes, *self.scores, "interval" if self.scores else ""]
        yield from self.verdict.paragraphs if self.verdict else ()
        for one in sections:
            if isinstance(one, Table):
                yield from [one.title, one.note, *one.header]
            else:
                yield from [one.title, one.caption, *(panel.alt for panel in one.panels)]
