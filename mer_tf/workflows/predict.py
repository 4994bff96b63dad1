"""Scoring files and folders into the outputs of `mer-tf predict`."""

import collections
import contextlib
import functools
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np

from mer_tf import audio
from mer_tf.audio import folders
from mer_tf.conventions import AXES, EMOTIONS, INTERVALS
from mer_tf.datasets import table_name
from mer_tf.errors import AudioError, UsageError
from mer_tf.inference import journal, output
from mer_tf.inference.model import Model
from mer_tf.inference.results import Prediction, Timeline
from mer_tf.system import files, parallel
from mer_tf.system.console import progress, say

if TYPE_CHECKING:
    from mer_tf.inference.beam import Cluster

_PLOT_FORMATS = (".png", ".svg", ".pdf")
_FORMATS: dict[str, output.Format] = {".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl"}


@dataclass
class Outputs:
    chosen_style: output.Format | None = None
    table: Path | None = None
    plot: Path | None = None
    embeddings: Path | None = None
    timeline: bool = False
    emotions: bool = False

    def __post_init__(self) -> None:
        if self.timeline and (self.embeddings or self.emotions):
            option = "--embeddings" if self.embeddings else "--emotions"
            raise UsageError(f"{option} are of whole songs; run it without --timeline")
        if self.plot and self.plot.suffix.lower() not in _PLOT_FORMATS:
            raise UsageError(f"--plot {self.plot}: end the name with {', '.join(_PLOT_FORMATS)}")
        for path in filter(None, (self.table, self.plot, self.embeddings)):
            if path.is_dir() or path.suffix.lower() in audio.EXTENSIONS:
                raise UsageError(f"{path}: is a folder or names audio; write to another file")
            path.parent.mkdir(parents=True, exist_ok=True)

    @property
    def style(self) -> output.Format:
        return self.chosen_style or _FORMATS.get(
            self.table.suffix.lower() if self.table else "", "table"
        )

    @property
    def journal(self) -> Path | None:
        """None for standard output, a pipe or a device, which a rerun cannot write again."""
        if self.table is None or (self.table.exists() and not self.table.is_file()):
            return None
        return self.table.with_name(f".{self.table.name}.journal")

    @property
    def columns(self) -> list[str]:
        if self.timeline:
            return ["time", *AXES]
        first = [*AXES, "familiarity", "mood"]
        if self.style == "table":
            return first + [output.STRONGEST] * self.emotions
        return [*first, *INTERVALS, "music", "reason", *EMOTIONS * self.emotions]

    def lines(self, given: str, result: Prediction | Timeline) -> str:
        if isinstance(result, Timeline):
            rows = list(output.steps(result.emotion))
        else:
            rows = [{column: output.cell(result, column) for column in self.columns}]
        name = self.name(given)
        return "".join(output.line(name, cells, self.style) for cells in rows)

    def name(self, given: str) -> str:
        return table_name(given, self.table.parent) if self.table and self.journal else given


def expand(arguments: Sequence[str]) -> tuple[list[str], int, collections.Counter[str]]:
    """The files that the arguments name, spelt as given; how many inputs failed; what was passed over."""
    names, problems, passed_over = [], [], collections.Counter[str]()
    for argument in arguments:
        if os.path.isdir(argument):
            found = folders.search(Path(argument))
            names += [os.path.join(argument, path.relative_to(argument)) for path in found.audio]
            problems += found.unreadable.values()
            passed_over += found.passed_over
            if not found.audio and not found.unreadable:
                problems.append(f"{argument}: holds no audio; name a folder with music in it")
        elif os.path.exists(argument):
            names.append(argument)
        else:
            problems.append(f"{argument}: no such file or folder; check the path")
    for problem in problems:
        say(problem)
    return names, len(problems), passed_over


def score(
    model: Model, arguments: Sequence[str], outputs: Outputs, cluster: "Cluster | None" = None
) -> int:
    """Write each file's result as it comes, in input order. Returns how many inputs failed."""
    model.require(timeline=outputs.timeline)
    if outputs.emotions and not model.card.emotions:
        say(f"{model.folder}: has learnt no named emotions, so their columns are empty")
    names, failed, passed_over = expand(arguments)
    paths = [Path(name) for name in names]
    kind: Any = Timeline if outputs.timeline else Prediction
    work: Any = functools.partial(
        parallel.map_files, model.timeline if outputs.timeline else model.predict
    )
    if cluster:
        work = functools.partial(cluster.map_files, work, kind)
    if outputs.journal and paths:
        scored = journal.resumed(work, kind, paths, outputs.journal, model.key)
    else:
        scored = work(paths)
    kept = []
    with contextlib.ExitStack() as stack:
        sink = None
        for name, result in zip(names, progress(scored, "Scoring", len(names)), strict=True):
            if isinstance(result, AudioError):
                say(str(result))
                failed += 1
                continue
            if result.reason:
                say(f"{name}: {result.reason}")
            # Only a first result opens the output, so that bad input wipes no earlier table.
            text = "" if sink else output.header(outputs.columns, outputs.style)
            sink = sink or stack.enter_context(_opened(outputs.table))
            print(
                text + outputs.lines(name, result),
                end="",
                file=sink if outputs.table else None,
                flush=True,
            )
            if outputs.plot or outputs.embeddings:
                kept.append((name, result))
    if kept:
        _write_extras(kept, outputs)
    if outputs.journal:
        outputs.journal.unlink(missing_ok=True)
    if passed_over:
        say(folders.summary(passed_over))
    return failed


@contextlib.contextmanager
def _opened(path: Path | None) -> Iterator[TextIO]:
    if path is None:
        yield sys.stdout
        return
    with path.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
        yield file


def _write_extras(kept: list[tuple[str, Any]], outputs: Outputs) -> None:
    names, predictions = zip(*kept, strict=True)
    if outputs.embeddings:
        vectors = np.stack([prediction.embedding for prediction in predictions])
        with files.atomic(outputs.embeddings) as draft, draft.open("wb") as file:
            np.savez(file, files=[outputs.name(name) for name in names], embeddings=vectors)
    if outputs.plot:
        from mer_tf.reports import plots

        if outputs.timeline:
            figure = plots.timelines({name: timeline.emotion for name, timeline in kept})
        else:
            emotion = np.array([(p.valence, p.arousal) for p in predictions])
            figure = plots.plane(emotion, [Path(name).stem for name in names])
        plots.save(figure, outputs.plot)
