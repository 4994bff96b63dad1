"""Writing that a crash cannot leave half done, and the keys that name content."""

import contextlib
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path

import platformdirs


@contextlib.contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A hidden path to write a file or a folder to. It takes the place of `path` once complete."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield draft
        if draft.is_dir() and path.is_dir():
            # A folder cannot be renamed over another, so the old one steps aside first.
            old = path.rename(draft.with_name(draft.name.replace("draft", "previous", 1)))
            draft.rename(path)
            shutil.rmtree(old)
        else:
            draft.replace(path)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        else:
            draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="replace")


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=1, allow_nan=False) + "\n")


def fingerprint(value: object) -> str:
    """A short key for settings or anything else that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


def cache_folder() -> Path:
    return Path(os.environ.get("MER_TF_CACHE") or platformdirs.user_cache_dir("mer_tf"))
