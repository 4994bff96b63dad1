"""The work of `predict` and `features` on Apache Beam, through the same code for each file.

Every worker must see the audio, the model, the cache and the output's folder at the driver's paths.
"""

import functools
import json
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mer_tf.errors import AudioError, MerError, UsageError, require_extra
from mer_tf.inference import journal
from mer_tf.inference.output import csv_line, table_name
from mer_tf.system import files, parallel

Batch = list[tuple[int, str]]

_BATCH = 64
_FAILURES = "file,error\n"
_LOCAL = "apache_beam.runners.portability.fn_api_runner.FnApiRunner"


@dataclass(frozen=True)
class Cluster:
    runner: str
    options: Sequence[str]
    folder: Path
    """Where the workers' results are gathered."""
    write_failures: Callable[[str], None]
    """Takes the table of files that failed, which lies in `folder`."""

    def __post_init__(self) -> None:
        require_extra("apache_beam", "beam")

    def map_files(
        self,
        function: Callable[[Sequence[Path]], Iterator[Any]],
        kind: type | None,
        paths: Sequence[Path],
    ) -> Iterator[Any]:
        """Like `parallel.map_files`. `function` takes a batch, and gives a `kind` or an error for each."""
        numbered = [(index, str(path.absolute())) for index, path in enumerate(paths)]
        size = max(1, min(_BATCH, len(paths) // 8))
        batches = [numbered[start : start + size] for start in range(0, len(paths), size)]
        with files.drafting(self.folder.absolute()) as work:
            if batches:
                self._run(
                    functools.partial(_lines, function, str(files.cache_folder().absolute())),
                    batches,
                    str(work),
                )
            errors, results = (_gathered(work, name) for name in ("failed", "done"))
        rows = [
            [table_name(paths[index], self.folder), json.loads(errors[index])]
            for index in sorted(errors)
        ]
        self.write_failures(_FAILURES + "".join(map(csv_line, rows)))
        for index in range(len(paths)):
            yield (
                AudioError(json.loads(errors[index]))
                if index in errors
                else kind and journal.decoded(kind, results[index])
            )

    def _run(
        self, work: Callable[[Batch], Iterator[tuple[str, str]]], batches: list[Batch], folder: str
    ) -> None:
        import apache_beam as beam
        from apache_beam.options.pipeline_options import PipelineOptions

        logging.getLogger().setLevel(logging.ERROR)
        flags = [f"--runner={self.runner}"]
        if self.runner.lower() in ("local", "direct", "directrunner"):
            flags = [
                f"--runner={_LOCAL}",
                "--direct_running_mode=multi_processing",
                "--direct_num_workers=0",
            ]
        try:
            pipeline = beam.Pipeline(options=PipelineOptions([*flags, *self.options]))
        except (ValueError, ImportError) as error:
            raise UsageError(f"--runner {self.runner}: {str(error).splitlines()[0]}") from error
        lines = pipeline | beam.Create(batches, reshuffle=True) | beam.FlatMap(work)
        for name in ("done", "failed"):
            own = (
                lines | f"only {name}" >> beam.Filter(_is, name) | f"{name} lines" >> beam.Values()
            )
            own | f"write {name}" >> beam.io.WriteToText(os.path.join(folder, name))
        try:
            state = pipeline.run().wait_until_finish()
        except (RuntimeError, OSError) as error:
            raise MerError(f"the Beam job failed: {str(error).strip().splitlines()[-1]}") from error
        if state not in (None, "DONE"):
            raise MerError(f"the Beam job ended as {state}; see the runner's logs")


def lists_failures(path: Path) -> bool:
    with path.open(errors="replace") as file:
        return file.read(len(_FAILURES)) == _FAILURES


def _is(line: tuple[str, str], name: str) -> bool:
    return line[0] == name


def _lines(
    function: Callable[[Sequence[Path]], Iterator[Any]], cache: str, batch: Batch
) -> Iterator[tuple[str, str]]:
    # The runner does the spreading, so a worker starts no processes of its own.
    os.environ.update({parallel.WORKERS: "1", "MER_TF_CACHE": cache})
    for (index, _), result in zip(batch, function([Path(path) for _, path in batch]), strict=True):
        if isinstance(result, AudioError):
            yield "failed", f"{index} {json.dumps(str(result))}"
        else:
            yield "done", f"{index} {result and journal.encoded(result)}"


def _gathered(folder: Path, name: str) -> dict[int, str]:
    lines = (
        line.split(" ", 1)
        for path in folder.glob(f"{name}-*")
        for line in path.read_text().splitlines()
    )
    return {int(index): rest for index, rest in lines}
