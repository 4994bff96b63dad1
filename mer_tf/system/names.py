"""A file's name as text that a table can hold."""

import os
from pathlib import Path


def table_name(path: Path | str, folder: Path | None = None) -> str:
    """A path for a table's `file` column: relative to `folder`, and never read as a formula."""
    name = str(path)
    if folder is not None:
        audio_folder, audio_name = os.path.split(path)
        name = os.path.relpath(Path(audio_folder).resolve() / audio_name, folder.resolve())
    is_formula = name != "-" and (name[:1] in "=+-@" or name[:1].isspace())
    return as_text(f"./{name}" if is_formula else name)


def as_text(name: str) -> str:
    """A file's name with any byte that is not UTF-8 written out, as in `Caf\\xe9.mp3`."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")
