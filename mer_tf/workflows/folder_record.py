"""Which files of an output folder a command wrote, and replacing those alone."""

import contextlib
import itertools
import json
import os
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from mer_tf.audio import folders
from mer_tf.errors import UsageError
from mer_tf.inference import model_folder
from mer_tf.system import files
from mer_tf.system.console import say

MARKER = ".mer_tf-run"
LOGS = re.compile(
    r"tensorboard/((pretraining|adaptation)-\d+/)?"
    r"(events\.out\.tfevents\.\d+\.[^/]*\.v2|projector_config\.pbtxt|(before|after)(-metadata)?\.tsv)"
)
_RESULTS = re.compile(
    r"""(((source_)?model|models/\w+)/)?
    (model\.(json|keras|tflite) | timeline\.tflite | (source|weights|ratings)\.npz
    | saved_model/1/(saved_model\.pb|fingerprint\.pb|variables/variables\..*
    | assets\.extra/tf_serving_warmup_requests))
    | report\.html | metrics\.json | predictions\.csv | (config|best)\.toml
    | tables/table-[^/]*\.(csv|tex)""",
    re.VERBOSE,
)
"""What a folder without a list of its files holds of ours. 0.1.0 kept no list."""
_LINK = re.compile(rb'<a href="((?:tables|figures)/[\w.-]+)"')
"""A report links to each of its own tables and figures."""
_ANY_RECIPE = "a recipe"


@dataclass
class Record:
    folder: Path
    command: str = ""
    """Empty unless one of our commands wrote the folder."""
    written: dict[str, str] = field(default_factory=dict)
    """Each file's checksum, by its path in the folder."""

    @classmethod
    def read(cls, folder: Path) -> Record:
        with contextlib.suppress(OSError, ValueError, TypeError):
            return cls(folder, **json.loads((folder / MARKER).read_bytes()))
        if (folder / MARKER).exists():
            command = "tune" if (folder / "best.toml").exists() else _ANY_RECIPE
        elif (folder / model_folder.CARD).exists() and (folder / "report.html").exists():
            command = "adapt"
        else:
            return cls(folder)
        names = [name.as_posix() for name in files.below(folder)]
        page = (folder / "report.html").read_bytes() if "report.html" in names else b""
        linked = {name.decode() for name in _LINK.findall(page)}
        ours = [
            name
            for name in names
            if _RESULTS.fullmatch(name)
            or name in linked
            or (command == "adapt" and LOGS.fullmatch(name))
        ]
        return cls(folder, command, {name: files.checksum(folder / name) for name in ours})

    def save(self) -> None:
        files.write_json(self.folder / MARKER, {"command": self.command, "written": self.written})

    def is_by(self, command: str) -> bool:
        return self.command == command or (
            self.command == _ANY_RECIPE
            and command != "adapt"
            and not (command == "tune" and (self.folder / "report.html").exists())
        )

    def unchanged(self) -> set[str]:
        return {
            name
            for name in {path.as_posix() for path in files.below(self.folder)} & self.written.keys()
            if (self.folder / name).is_file()
            and files.checksum(self.folder / name) == self.written[name]
        }

    def require_replaceable(
        self, command: str, expected: Collection[str], inputs: Collection[Path]
    ) -> None:
        """Refuse the folder unless it is empty, or `command` wrote it. `expected` may lie there too."""
        cure = "give --out a new folder, or give --overwrite"
        names = {path.name for path in self.folder.glob("*") if not folders.is_litter(path)}
        if self.command and not self.is_by(command):
            raise UsageError(f"{self.folder}: holds the results of {self.command}; {cure}")
        if others := names - {*expected, *(Path(name).parts[0] for name in self.written)}:
            raise UsageError(f"{self.folder}: holds other files, such as {min(others)}; {cure}")
        for name in sorted(self.written.keys() - self.unchanged()):
            path = self.folder / name
            if path.exists() and path.resolve() not in inputs:
                raise UsageError(f"{path}: has been changed since it was written; {cure}")

    def replace_with(self, draft: Path, *, overwrite: bool, inputs: Collection[Path]) -> None:
        """Move the draft's files in, and remove the earlier ones. Every other file stays."""
        earlier = self.unchanged()
        for base in list(draft.rglob(model_folder.SAVED_MODEL)):
            earlier -= self._join_versions(base, base.relative_to(draft), earlier)
        written = {}
        for name in files.below(draft):
            path = self.folder / name
            written[name.as_posix()] = files.checksum(draft / name)
            if path.resolve() in inputs:
                if files.checksum(path) != written[name.as_posix()]:
                    say(f"{path}: is an input, so it stays as it is")
                (draft / name).unlink()
            elif os.path.lexists(path) and name.as_posix() not in earlier and not overwrite:
                say(f"{path}: is yours, and is now {_set_aside(path).name}")
        Record(draft, self.command, written).save()
        files.move(draft, self.folder)
        remove(self.folder, earlier - written.keys())

    def _join_versions(self, draft: Path, name: Path, earlier: set[str]) -> set[str]:
        """Where `export` has added versions, all stay, and the new one is the newest, which is served."""
        if (numbers := model_folder.versions(self.folder / name)) in ([], [1]):
            return set()
        (draft / "1").rename(draft / str(max(numbers) + 1))
        say(f"{self.folder / name}: its versions stay, and the new model is {max(numbers) + 1}")
        return {path for path in earlier if Path(path).is_relative_to(name)}


def remove(folder: Path, names: Collection[str]) -> None:
    """These files, and the subfolders that they leave empty."""
    for name in names:
        (folder / name).unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            for parent in Path(name).parents[:-1]:
                (folder / parent).rmdir()


def _set_aside(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}-yours-{number}") for number in itertools.count(1))
    return path.rename(next(name for name in names if not os.path.lexists(name)))
