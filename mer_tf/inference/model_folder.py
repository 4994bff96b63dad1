"""The model folder: `model.json`, and reading the files that it vouches for."""

import contextlib
import dataclasses
import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from mer_tf.audio import Clip, content_key, gaps, windows
from mer_tf.conventions import DEFAULT, FloatArray
from mer_tf.errors import ModelError

FORMAT = 2
BUNDLED = Path(__file__).parents[1] / "pretrained"

CARD, KERAS, TFLITE, SOURCE = "model.json", "model.keras", "model.tflite", "source.npz"
TIMELINE, WEIGHTS, SAVED_MODEL = "timeline.tflite", "weights.npz", "saved_model"
RATINGS = "ratings.npz"
FILES = (CARD, KERAS, TFLITE, SOURCE, TIMELINE, WEIGHTS, RATINGS, SAVED_MODEL)
DEVICE = "device"
"""The kind of the folder that `export --tflite` writes, which is no model folder."""


class SongId(NamedTuple):
    """How a model knows a song."""

    key: str
    """The content key of the whole file."""
    name: str

    @classmethod
    def of(cls, path: Path) -> SongId:
        return cls(content_key(Clip(path)), path.name)

    @property
    def stem(self) -> str:
        """What another encoding of the song keeps of its name."""
        return self.name.rpartition(".")[0].casefold()


class KnownSongs(NamedTuple):
    """The songs that a model learnt from."""

    trained: Sequence[SongId] = ()
    rated: Sequence[SongId] = ()
    """Through `--ratings`."""
    heard: Sequence[SongId] = ()
    """By the encoder, without their ratings."""

    @classmethod
    def from_json(cls, songs: dict[str, list[str]]) -> KnownSongs:
        return cls(*([SongId(*song.split(" ", 1)) for song in songs[role]] for role in cls._fields))

    def to_json(self) -> dict[str, list[str]]:
        """As `model.json` lists them: a key, a space and a name."""
        return {role: list(map(" ".join, songs)) for role, songs in self._asdict().items()}


@dataclass
class Card:
    """The content of `model.json`. docs/formats.md describes each field."""

    kind: str
    id: str = ""
    format: int = FORMAT
    features: list[str] = field(default_factory=list)
    sample_rate: int = 22_050
    window_samples: int = 0
    skips_silence: bool = True
    branches: list[dict[str, Any]] = field(default_factory=list)
    listeners: list[str] = field(default_factory=list)
    margins: dict[str, list[float]] = field(default_factory=dict)
    timelines: list[str] = field(default_factory=list)
    emotions: list[str] = field(default_factory=list)
    blocks: dict[str, list[int]] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    scores: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    checksums: dict[str, str] = field(default_factory=dict)
    songs: dict[str, list[str]] = field(default_factory=dict)

    @property
    def known(self) -> KnownSongs:
        return KnownSongs.from_json(self.songs)

    def heard(self, blocks: Iterable[FloatArray]) -> tuple[int, Iterable[FloatArray]]:
        """The half seconds that the model skips at the start of (samples,) blocks, and the rest."""
        return windows.after_silence(gaps.silenced(blocks)) if self.skips_silence else (0, blocks)

    def cut(self, blocks: Iterable[FloatArray]) -> Iterable[windows.Window]:
        """The windows of a song's value, from the (samples,) blocks that `heard` gives."""
        return windows.cut(blocks, self.window_samples, least=windows.LEAST_TAIL)

    def layout(self, has_head: bool) -> windows.Layout:
        """The windows of a timeline that has a head of its own, or else lies around the song's value."""
        return (
            windows.OVERLAPPING if has_head else windows.Layout.of_song_value(self.window_samples)
        )

    def weight(self, window: windows.Window) -> int:
        """In the song's score, in samples."""
        return window.sound_added if self.skips_silence else window.added

    @classmethod
    def read(cls, folder: Path) -> Card:
        path = folder / CARD
        if not path.is_file():
            cure = f"name {folder / 'model'}" if (folder / "model" / CARD).is_file() else "name one"
            raise ModelError(f"{folder}: is not a model folder, as it has no {CARD}; {cure}")
        try:
            content = json.loads(path.read_bytes())
            if "format" not in content and content["kind"] == DEVICE:
                raise ModelError(
                    f"{folder}: holds files for a device; name the model that they came from"
                )
            if content["format"] > FORMAT:
                raise ModelError(
                    f"{path}: has format {content['format']}, and this version reads up to "
                    f"{FORMAT}; upgrade mer_tf"
                )
            if content["format"] == 1:
                followed = [DEFAULT] if TIMELINE in content["checksums"] else []
                content |= {"listeners": [], "margins": {}, "timelines": followed, "emotions": []}
                content["skips_silence"] = False
            return cls(**{entry.name: content[entry.name] for entry in dataclasses.fields(cls)})
        except (ValueError, KeyError, TypeError) as error:
            raise ModelError(f"{path}: is damaged ({error!r}); restore it from a copy") from error

    def write(self, folder: Path) -> None:
        """Write the card last, with a checksum of each file that is in the folder by then."""
        self.checksums = {
            path.name: _checksum(path.read_bytes())
            for path in sorted(folder.iterdir())
            if path.suffix in (".keras", ".tflite", ".npz")
        }
        (folder / CARD).write_text(json.dumps(dataclasses.asdict(self), indent=1) + "\n")

    def content(self, folder: Path, name: str) -> bytes:
        """The bytes of one of the folder's files, if they are the ones that were saved."""
        path = folder / name
        if not path.is_file() or _checksum(data := path.read_bytes()) != self.checksums.get(name):
            raise ModelError(f"{path}: is missing or damaged; restore the folder from a copy")
        return data


def versions(base: Path) -> list[int]:
    """The numbers of the SavedModels in a folder that TF Serving watches."""
    return [int(path.name) for path in base.glob("*") if path.name.isdecimal()]


def device_id(folder: Path) -> str:
    """The id of the model whose files for a device are there, if any are."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        card = json.loads((folder / CARD).read_bytes())
        return card["id"] if card["kind"] == DEVICE else ""
    return ""


def holds(path: Path) -> bool:
    """Whether a resolved path is one of some model's own files."""
    return path.is_relative_to(BUNDLED.resolve()) or any(
        own.name in FILES and (own.parent / CARD).is_file() and not device_id(own.parent)
        for own in (path, *path.parents)
    )


def _checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
