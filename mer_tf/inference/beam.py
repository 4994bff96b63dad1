"""The work of `predict`, `scan` and `features` on Apache Beam, through the same code for each file.

Every worker must see the audio, the model, the cache and the output's folder at the driver's paths. Each
batch's results come back as one file there, so the driver sees what is missing whatever the runner says.
"""

import contextlib
import difflib
import functools
import json
import logging
import os
import secrets
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mer_tf.errors import AudioError, MerError, UsageError, require_extra
from mer_tf.inference import journal
from mer_tf.inference.output import csv_line
from mer_tf.system import files, parallel
from mer_tf.system.console import say
from mer_tf.system.names import table_name

type Work = Callable[[Sequence[Path]], Iterator[Any]]
type Batch = tuple[str, list[str]]
"""The file for its results, and its songs."""

_BATCH, _ATTEMPTS = 64, 2
_FAILURES = "file,error\n"
_LOCAL = "apache_beam.runners.portability.fn_api_runner.FnApiRunner"
_DASK = "apache_beam.runners.dask.dask_runner.DaskRunner"
_RUNNERS = dict.fromkeys(("local", "direct", "directrunner"), _LOCAL) | dict.fromkeys(
    ("dask", "daskrunner"), _DASK
)


@dataclass
class Cluster:
    runner: str
    options: Sequence[str]
    folder: Path
    """Where the workers' results are gathered."""
    write_failures: Callable[[str], object] = lambda _: None
    """Takes the table of files that failed, which lies in `folder`."""

    def __post_init__(self) -> None:
        # Importing Beam warns of cloud libraries that are not wanted here.
        logging.getLogger().setLevel(logging.ERROR)
        require_extra("apache_beam", "beam")
        if self._class == _DASK:
            require_extra("distributed", "dask")
            require_extra(_DASK.rpartition(".")[0], "dask")
        self._check_options()

    def map_files(self, work: Work, kind: type | None, paths: Sequence[Path]) -> Iterator[Any]:
        """Like `parallel.map_files`. `work` takes a batch, and gives a `kind` or an error for each.

        Without a `kind`, its results are in the cache.
        """
        size = max(1, min(_BATCH, len(paths) // 8))
        with contextlib.ExitStack() as stack:
            folder = stack.enter_context(_open_to_workers(self.folder.absolute()))
            cache = files.cache_folder().absolute()
            needed = [folder] if kind else [folder, stack.enter_context(files.drafting(cache))]
            batches = [
                (
                    str(folder / str(start)),
                    [str(path.absolute()) for path in paths[start : start + size]],
                )
                for start in range(0, len(paths), size)
            ]
            self._complete(
                functools.partial(_do_batch, work, cache, needed, self._class == _LOCAL), batches
            )
            failures = [
                [table_name(path, self.folder), json.loads(line[1:])]
                for path, line in zip(paths, _results(batches), strict=True)
                if line[0] == "!"
            ]
            self.write_failures(_FAILURES + "".join(map(csv_line, failures)))
            for line in _results(batches):
                yield (
                    AudioError(json.loads(line[1:]))
                    if line[0] == "!"
                    else kind and journal.decoded(kind, line)
                )

    @property
    def _class(self) -> str:
        return _RUNNERS.get(self.runner.lower(), self.runner)

    def _pipeline_options(self) -> Any:
        from apache_beam.options.pipeline_options import PipelineOptions

        # Dask would otherwise give 128 batches to one worker.
        is_sized = any(x.startswith("--dask_npartitions") for x in self.options)
        own = ["--dask_partition_size=1"] * (self._class == _DASK and not is_sized)
        return PipelineOptions([f"--runner={self._class}", *own, *self.options])

    def _check_options(self) -> None:
        """Beam drops an option that it does not know. Flink and Spark have some that only they know."""
        from apache_beam.options.pipeline_options import PipelineOptions

        known = PipelineOptions([]).get_all_options()
        given = PipelineOptions(list(self.options)).get_all_options(retain_unknown_options=True)
        for name in sorted(given.keys() - known.keys()):
            close = difflib.get_close_matches(name, known, 1, 0.8)
            if close or self._class in (_LOCAL, _DASK):
                cure = f"write {close[0]}" if close else "see Beam's pipeline options"
                raise UsageError(f"--beam {name}: no such option; {cure}")
            say(
                f"--beam {name}: is not one of Beam's own options, so it goes to the runner unchecked"
            )

    def _complete(self, do: Callable[[Batch], None], batches: list[Batch]) -> None:
        for _ in range(_ATTEMPTS):
            if batches:
                self._run(do, batches)
            batches = [batch for batch in batches if not os.path.exists(batch[0])]
        if batches:
            count = sum(len(songs) for _, songs in batches)
            raise MerError(
                f"the results of {count} files, such as {batches[0][1][0]}, never arrived; check that "
                f"every worker can write to {self.folder}"
            )

    def _run(self, do: Callable[[Batch], None], batches: list[Batch]) -> None:
        import apache_beam as beam
        from apache_beam.options.pipeline_options import DirectOptions

        options = self._pipeline_options()
        if self._class == _LOCAL:
            # Beam's local processes are loud, and listen on every network. Ours take their place.
            direct = options.view_as(DirectOptions)
            if (
                any(x.startswith("--direct_num_workers") for x in self.options)
                and direct.direct_num_workers
            ):
                os.environ[parallel.WORKERS] = str(direct.direct_num_workers)
            direct.direct_num_workers, direct.direct_running_mode = 1, "in_memory"
        try:
            pipeline = beam.Pipeline(options=options)
        except (ValueError, ImportError) as error:
            raise UsageError(f"--runner {self.runner}: {str(error).splitlines()[0]}") from error
        pipeline | beam.Create(batches, reshuffle=True) | beam.Map(do)
        try:
            result = pipeline.run()
            with getattr(result, "client", contextlib.nullcontext()):
                state = result.wait_until_finish()
        except Exception as error:
            cause = (str(error).strip() or repr(error)).splitlines()[-1]
            raise MerError(f"the Beam job failed: {cause}") from error
        if state not in (None, "DONE"):
            raise MerError(f"the Beam job ended as {state}; see the runner's logs")


def lists_failures(path: Path) -> bool:
    with path.open(errors="replace") as file:
        return file.read(len(_FAILURES)) == _FAILURES


@contextlib.contextmanager
def _open_to_workers(parent: Path) -> Iterator[Path]:
    """Workers may run as another user. Anyone can write to this folder, but only they are told its name."""
    with files.drafting(parent) as draft:
        draft.chmod(0o711)
        (folder := draft / secrets.token_hex(16)).mkdir()
        folder.chmod(0o777)
        yield folder


def _do_batch(
    work: Work, cache: Path, needed: Sequence[Path], is_local: bool, batch: Batch
) -> None:
    for folder in needed:
        if not folder.is_dir():
            raise MerError(
                f"a worker does not see {folder.parent}; mount it there at the same path"
            )
    if not is_local:
        # The runner does the spreading, so a worker starts no processes of its own.
        os.environ.update({parallel.WORKERS: "1", "MER_TF_CACHE": str(cache)})
    lines = [
        f"!{json.dumps(str(x))}\n" if isinstance(x, AudioError) else f"{x and journal.encoded(x)}\n"
        for x in work([Path(song) for song in batch[1]])
    ]
    # A runner may give one batch to two workers.
    (draft := Path(f"{batch[0]}.{secrets.token_hex(4)}")).write_text("".join(lines))
    draft.chmod(0o644)
    draft.replace(batch[0])


def _results(batches: Sequence[Batch]) -> Iterator[str]:
    """A line for each song. That of an error begins with `!`."""
    return (line for name, _ in batches for line in Path(name).read_text().splitlines())
