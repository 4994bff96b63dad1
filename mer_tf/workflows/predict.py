"""Scoring files and folders into the outputs of `mer-tf predict`."""

import collections
import contextlib
import functools
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from mer_tf.audio import folders, pipes
from mer_tf.conventions import SAMPLE_RATE
from mer_tf.errors import AudioError, UsageError
from mer_tf.inference import journal, sheets
from mer_tf.inference.model import Model
from mer_tf.inference.results import Prediction, Timeline
from mer_tf.system import parallel
from mer_tf.system.console import progress, say
from mer_tf.workflows.outputs import STDIN, Outputs, Scored, is_piped

if TYPE_CHECKING:
    from mer_tf.inference.beam import Cluster


def expand(arguments: Sequence[str]) -> tuple[list[str], int, collections.Counter[str]]:
    """The files that the arguments name, spelt as given; how many inputs failed; what was passed over."""
    names, problems, passed_over = list[str](), list[str](), collections.Counter[str]()
    for argument in arguments:
        _require_piped(argument)
        if argument == STDIN:
            names.append(argument)
        elif os.path.isdir(argument):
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


def _require_piped(argument: str) -> None:
    if argument in (STDIN, "/dev/stdin") and (sys.stdin is None or sys.stdin.isatty()):
        raise UsageError(f"{argument}: nothing is piped in; pipe audio in, or name a file")


def follow(model: Model, name: str, outputs: Outputs) -> None:
    """Write each step of one stream's timeline as soon as it is known."""
    _require_piped(name)
    if outputs.style in sheets.WRITERS:
        raise UsageError(
            f"--live: {outputs.style} is written only at the end; write .csv or .jsonl"
        )
    live = model.live(SAMPLE_RATE)

    def parts(pipe: BinaryIO) -> Iterator[Timeline]:
        yield from map(live.push, pipes.stream_live(pipe, name))
        yield (last := live.close())
        if not len(last.time):
            raise AudioError(f"{name}: ended too soon; give at least 1 s of audio")

    with outputs.claimed([name]), contextlib.ExitStack() as stack:
        pipe = sys.stdin.buffer if name == STDIN else stack.enter_context(open(name, "rb"))
        outputs.write((name, part) for part in parts(pipe) if len(part.time))


def score(
    model: Model, arguments: Sequence[str], outputs: Outputs, cluster: Cluster | None = None
) -> int:
    """Write each file's result as it comes, in input order. Returns how many inputs failed."""
    model.require(timeline=outputs.timeline)
    if outputs.emotions and not model.card.emotions:
        say(f"{model.folder}: has learnt no named emotions, so their columns are empty")
    names, failed, passed_over = expand(arguments)

    def scored() -> Iterator[Scored]:
        nonlocal failed
        results = progress(_results(model, names, outputs, cluster), "Scoring", len(names))
        for name, result in zip(names, results, strict=True):
            if isinstance(result, AudioError):
                say(str(result))
                failed += 1
                continue
            if result.reason:
                say(f"{name}: {result.reason}")
            yield name, result

    with outputs.claimed(names):
        outputs.write(scored())
        if outputs.journal and names:
            outputs.journal.unlink(missing_ok=True)
    if passed_over:
        say(folders.summary(passed_over))
    return failed


def _results(
    model: Model, names: Sequence[str], outputs: Outputs, cluster: Cluster | None
) -> Iterator[Any]:
    """Each one's result or error. A pipe is read here, and never resumed."""
    kind, method = (Timeline, model.timeline) if outputs.timeline else (Prediction, model.predict)
    piped = set(filter(is_piped, names))
    paths = [Path(name) for name in names if name not in piped]
    work: Any = functools.partial(parallel.map_files, method)
    if cluster:
        work = functools.partial(cluster.map_files, work, kind)
    if outputs.journal:
        work = functools.partial(
            journal.resumed, work, kind, journal=outputs.journal, model_key=model.key
        )
    with contextlib.closing(work(paths)) as of_files:
        for name in names:
            if name in piped:
                yield parallel.attempt(method, sys.stdin.buffer if name == STDIN else name)
            else:
                yield next(of_files)
