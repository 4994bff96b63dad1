"""The outputs of `mer-tf predict`: what their names mean, and writing them."""

import contextlib
import functools
import itertools
import mimetypes
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, cast

import numpy as np

from mer_tf import audio
from mer_tf.conventions import AXES, EMOTIONS
from mer_tf.errors import UsageError, require_extra
from mer_tf.inference import output, sheets
from mer_tf.inference.results import Prediction, Timeline
from mer_tf.system import files
from mer_tf.system.names import table_name
from mer_tf.workflows.destination import Destination

STDIN = "-"
type Scored = tuple[str, Any]
"""A file as it was named, and its `Prediction` or `Timeline`."""

_PLOT_FORMATS = (".png", ".svg", ".pdf")
_FORMATS = {f".{name}": name for name in ("csv", "tsv", "json", "jsonl", *sheets.WRITERS)}
_FORMATS[".ndjson"] = "jsonl"
_PLAIN_TEXT = ("", ".txt", ".log", ".out")


@dataclass
class Outputs:
    chosen_style: str | None = None
    table: Path | None = None
    plot: Path | None = None
    embeddings: Path | None = None
    timeline: bool = False
    emotions: bool = False
    overwrite: bool = False
    formats: ClassVar[dict[str, str]] = _FORMATS

    def __post_init__(self) -> None:
        if self.timeline and (self.embeddings or self.emotions):
            option = "--embeddings" if self.embeddings else "--emotions"
            raise UsageError(f"{option} are of whole songs; run it without --timeline")
        if self.table == Path("-"):
            self.table = None
        for first, second in itertools.combinations(self._paths, 2):
            if str(files.real(first)).casefold() == str(files.real(second)).casefold():
                raise UsageError(f"{second}: is named for two outputs; give each its own file")
        if self.plot and self.plot.suffix.lower() not in _PLOT_FORMATS:
            raise UsageError(f"--plot {self.plot}: end the name with {', '.join(_PLOT_FORMATS)}")
        if self.embeddings and self.embeddings.suffix.lower() != ".npz":
            raise UsageError(f"--embeddings {self.embeddings}: end the name with .npz")
        self.style = _style(self.table, self.chosen_style, self.formats)
        if self.style == "parquet":
            require_extra("pyarrow", "parquet")

    @property
    def _paths(self) -> list[Path]:
        return [path for path in (self.table, self.plot, self.embeddings) if path]

    def _destination(self, path: Path) -> Destination:
        return Destination(path, self.overwrite, output.is_ours)

    @contextlib.contextmanager
    def claimed(self, inputs: Sequence[str]) -> Iterator[None]:
        inputs = ["/dev/stdin" if name == STDIN else name for name in inputs]
        with contextlib.ExitStack() as stack:
            for path in self._paths:
                stack.enter_context(self._destination(path).claimed(inputs))
            yield

    @property
    def journal(self) -> Path | None:
        """None for standard output, a pipe or a device, which a rerun cannot write again."""
        if self.table is None or files.is_stream(self.table):
            return None
        return self.table.with_name(f".{self.table.name}.journal")

    @property
    def columns(self) -> list[str]:
        if self.timeline:
            return ["time", *AXES]
        if self.style == "table":
            return [*output.COLUMNS[:4], *[output.STRONGEST] * self.emotions]
        return [*output.COLUMNS, *EMOTIONS * self.emotions]

    def write(self, results: Iterator[Scored]) -> None:
        """Only a first result opens a file, so that bad input wipes no earlier one."""
        if (first := next(results, None)) is None:
            return
        kept = []

        def songs() -> Iterator[output.Rows]:
            for given, result in itertools.chain([first], results):
                if self.plot or self.embeddings:
                    kept.append((given, result))
                yield self._name(given), self._rows(result)

        self._write_table(songs())
        if self.embeddings:
            names = [self._name(given) for given, _ in kept]
            with self._destination(self.embeddings).draft() as draft, draft.open("wb") as file:
                np.savez(file, files=names, embeddings=[result.embedding for _, result in kept])
        if self.plot:
            with self._destination(self.plot).draft() as draft:
                self._draw(kept, draft)

    def _name(self, given: str) -> str:
        if self.table is None or not self.journal or is_piped(given):
            return given
        return table_name(given, self.table.parent)

    def _rows(self, result: Prediction | Timeline) -> list[dict[str, output.Cell]]:
        if isinstance(result, Timeline):
            return list(output.steps(result))
        return [{column: output.cell(result, column) for column in self.columns}]

    def _write_table(self, songs: Iterator[output.Rows]) -> None:
        if self.table and self.style in sheets.WRITERS:
            with self._destination(self.table).draft() as draft:
                sheets.WRITERS[self.style](draft, self.columns, songs)
            return
        self._write_text(output.texts(self.columns, songs, cast(output.Format, self.style)))

    def _write_text(self, texts: Iterable[str]) -> None:
        printing = contextlib.nullcontext(functools.partial(print, end="", flush=True))
        with self._destination(self.table).growing() if self.table else printing as add:
            for text in texts:
                add(text)

    def _draw(self, results: list[Scored], path: Path) -> None:
        from mer_tf.reports import plots

        if self.timeline:
            figure = plots.timelines({name: timeline.emotion for name, timeline in results})
        else:
            emotion = np.array([(song.valence, song.arousal) for _, song in results])
            figure = plots.plane(emotion, [Path(name).stem for name, _ in results])
        plots.save(figure, path)


def is_piped(name: str) -> bool:
    return name == STDIN or files.is_stream(name)


def _style(table: Path | None, chosen: str | None, formats: dict[str, str]) -> str:
    """The name decides. `--format` settles it only where the name says nothing."""
    suffix = table.suffix.lower() if table else ""
    if (named := formats.get(suffix)) and chosen not in (None, named):
        raise UsageError(f"--output {table}: names {named}, and --format {chosen}; leave one out")
    if table is None or named or suffix in _PLAIN_TEXT:
        return named or chosen or "table"
    if chosen and suffix not in audio.EXTENSIONS and not any(mimetypes.guess_type(f"a{suffix}")):
        return chosen
    raise UsageError(f"--output {table}: end the name with {', '.join(formats)} or .txt")
