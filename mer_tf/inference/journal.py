"""The results of an unfinished `predict`, kept beside its output so that a rerun carries on."""

import base64
import contextlib
import dataclasses
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mer_tf.errors import AudioError
from mer_tf.system import files
from mer_tf.system.console import say


def resumed[Result](
    score: Callable[[Sequence[Path]], Iterator[Result | AudioError]],
    kind: type[Result],
    paths: Sequence[Path],
    journal: Path,
    model_key: object,
) -> Iterator[Result | AudioError]:
    """What `score(paths)` gives, less the work that `journal` holds. `kind` is a dataclass.

    An entry counts only for the same model and an unchanged file. The caller removes the journal.
    """
    keys = [_key(path, model_key, kind) for path in paths]
    with journal.open("a+b") as file:
        file.seek(0)
        offsets, size = {}, 0
        for entry in file:
            if entry.endswith(b"\n"):
                offsets[entry.partition(b" ")[0]] = size
                size += len(entry)
        file.truncate(size)
        remaining = [path for path, key in zip(paths, keys, strict=True) if key not in offsets]
        if done := len(paths) - len(remaining):
            say(f"Resuming: {done} of {len(paths)} files were scored before")
        fresh = score(remaining)
        for key in keys:
            if key in offsets:
                file.seek(offsets[key])
                yield decoded(kind, file.readline().partition(b" ")[2])
                continue
            result: Any = next(fresh)
            if not isinstance(result, AudioError):
                file.write(b"%s %s\n" % (key, encoded(result).encode()))
                file.flush()
            yield result


def encoded(result: Any) -> str:
    """A dataclass of numbers and arrays as one line of JSON."""
    return json.dumps(dataclasses.asdict(result), default=_packed)


def decoded[Result](kind: type[Result], line: str | bytes) -> Result:
    return kind(**json.loads(line, object_hook=_array))


def _key(path: Path, model_key: object, kind: type) -> bytes:
    version = None
    with contextlib.suppress(OSError):
        status = path.stat()
        version = (status.st_size, status.st_mtime_ns)
    return files.fingerprint([model_key, kind.__name__, path.absolute(), version]).encode()


def _packed(value: np.ndarray | bytes) -> dict[str, str]:
    """Bytes or an array of shape (n,), for JSON."""
    kind, data = ("", value) if isinstance(value, bytes) else (value.dtype.str, value.tobytes())
    return {"type": kind, "bytes": base64.b64encode(data).decode()}


def _array(value: dict[str, Any]) -> Any:
    if "bytes" not in value:
        return value
    data = base64.b64decode(value["bytes"])
    return np.frombuffer(data, value["type"]) if value["type"] else data
