"""Finding the audio below a folder, and accounting for everything else there."""

import collections
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

_AUDIO = (
    "mp3 mp2 mpa wav wave w64 rf64 bwf flac ogg oga opus spx m4a m4b m4r aac aif aiff aifc caf au "
    "wma wv ape tta tak mpc dsf dff mka weba ac3 eac3 dts amr ra"
)
_VIDEO = "mp4 m4v mov 3gp 3g2 mkv webm ogv avi wmv asf flv mpg mpeg vob ts mts m2ts"
EXTENSIONS = frozenset(f".{name}" for name in f"{_AUDIO} {_VIDEO}".split())

_LITTER = re.compile(
    r"""\._.* | \.DS_Store | __MACOSX | \.AppleDouble | \.Spotlight-V100 | \.fseventsd
    | \.TemporaryItems | \.DocumentRevisions-V100 | System[ ]Volume[ ]Information | lost\+found
    | \.Trash(es|-\d+)? | \.trashed-.* | \$RECYCLE\.BIN | [#@]recycle
    | \.git | \.hg | \.svn | @eaDir | \.@__thumb | \.snapshots? | \.stversions
    | \.ipynb_checkpoints | \.draft-[0-9a-f]{8}.*""",
    re.VERBOSE | re.IGNORECASE,
)
"""What file managers, version control, network drives and our own unfinished writes leave about."""
_KINDS_SHOWN = 8


@dataclass
class Found:
    audio: list[Path] = field(default_factory=list)
    """Sorted, as are the others."""
    others: list[Path] = field(default_factory=list)
    """Files of other kinds, but no litter."""
    passed_over: collections.Counter[str] = field(default_factory=collections.Counter)
    unreadable: dict[Path, str] = field(default_factory=dict)
    """Folders, and what to tell the user of each."""


def search(folder: Path) -> Found:
    found = Found()
    for entry in walk(folder, found):
        (found.audio if is_audio(entry.name) else found.others).append(Path(entry))
    found.audio.sort()
    found.others.sort()
    return found


def walk(
    folder: Path, found: Found, enters: Callable[[str], bool] = lambda _: True
) -> Iterator[os.DirEntry[str]]:
    """Each file that is no litter. What is passed over or unreadable is noted in `found`.

    Links are followed, and a folder that several lead to is searched once. `enters` may refuse one.
    """
    seen, waiting = set(), collections.deque([os.fspath(folder)])
    while waiting:
        parent = waiting.popleft()
        try:
            if (real := os.path.realpath(parent)) in seen or not enters(parent):
                continue
            seen.add(real)
            entries = sorted(os.scandir(parent), key=lambda entry: entry.name)
        except OSError as error:
            problem = f"{parent}: {error.strerror}; check the folder's permissions"
            found.unreadable[Path(parent)] = problem
            continue
        for entry in entries:
            if is_litter(entry):
                found.passed_over["litter"] += 1
            elif os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():
                # Real folders come first, so that a song is named by its own place.
                (waiting.append if entry.is_symlink() else waiting.appendleft)(entry.path)
            elif _is_listed(entry, found):
                yield entry


def is_litter(path: Path | os.DirEntry[str]) -> bool:
    return bool(_LITTER.fullmatch(name := path.name)) or (
        name == "Trash" and Path(path).parent.name == "share"
    )


def is_audio(name: str) -> bool:
    return _ending(name) in EXTENSIONS


def _ending(name: str) -> str:
    return os.path.splitext(name)[1].lower()


def _is_listed(entry: os.DirEntry[str], found: Found) -> bool:
    """A broken link to a song is listed too, so that it fails by name."""
    is_file = os.path.isfile(entry) if entry.is_symlink() else entry.is_file()
    if not is_file and os.path.exists(entry):
        found.passed_over["pipe or device"] += 1
        return False
    if not is_audio(entry.name):
        found.passed_over[
            (_ending(entry.name) or "without an ending") if is_file else "broken link"
        ] += 1
    return True


def find_audio(folder: Path) -> list[Path]:
    return search(folder).audio


def summary(passed_over: collections.Counter[str]) -> str:
    shown = dict(passed_over.most_common(_KINDS_SHOWN))
    if rest := passed_over.total() - sum(shown.values()):
        shown["of other kinds"] = rest
    return "Passed over: " + ", ".join(f"{count} {kind}" for kind, count in shown.items())
