"""The steps of `mer-tf scan` and `mer-tf find`."""

import dataclasses
import itertools
import os
import sqlite3
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mer_tf.conventions import FloatArray
from mer_tf.errors import AudioError, LibraryError, UsageError
from mer_tf.inference import output
from mer_tf.library import database, playlists, scorer, search, songs
from mer_tf.system import files
from mer_tf.system.console import say
from mer_tf.workflows.outputs import STDIN, Outputs

if TYPE_CHECKING:
    from mer_tf.inference.beam import Cluster


class FoundSongs(Outputs):
    """What `find` writes: a library's songs, which have further columns and may form a playlist."""

    formats = Outputs.formats | {".m3u8": "m3u8", ".m3u": "m3u8"}

    @property
    def columns(self) -> list[str]:
        further = ["peak_start", *output.TAGS] if self.style == "table" else songs.FURTHER
        return [*super().columns, *further]

    def write_songs(self, found: Iterable[songs.Song]) -> None:
        if self.style == "m3u8":
            texts = itertools.chain([playlists.HEADER], map(playlists.entry, found))
            self._write_text(map("".join, itertools.batched(texts, 1000, strict=False)))
        else:
            self._write_table((self._name(song.path), self._rows(song)) for song in found)


def update(
    library: Path,
    folders: Sequence[Path],
    model_folder: Path | None,
    listeners: str | None,
    any_sound: bool | None,
    cluster: Cluster | None,
) -> int:
    """Scan these folders, or else all that the library knows. Returns how many inputs failed."""
    from mer_tf.library import places, scan

    for root in filter(Path.is_file, folders):
        raise UsageError(f"{root}: is a file; name the folder that holds it")
    if not library.exists() and not any(map(Path.is_dir, folders)):
        raise (
            _no_folder(folders)
            if folders
            else UsageError(f"{library}: is new; name a folder to scan")
        )
    with database.writing(library) as opened:
        roots = list(dict.fromkeys(places.name_of(opened, folder) for folder in folders))
        if unknown := [x for x in roots if not x.exists() and not places.count_songs(opened, x)]:
            raise _no_folder(unknown)
        model = scorer.load(opened, model_folder, listeners, any_sound)
        model.require(timeline=False)
        if is_new := scorer.current_key(opened) not in ("", scorer.key_of(model)):
            say(
                "The model is another than before, so all of the library's folders are scored again."
            )
        if is_new or not roots:
            known = places.known(opened, given=True)
            roots += [
                x for x in known if x not in roots and (x.exists() or places.count_songs(opened, x))
            ]
        tally = scan.scan(opened, roots, model, cluster)
        count, unscored = opened.execute(
            "SELECT count(valence), count(reason) FROM songs"
        ).fetchone()
    outcomes = ", ".join(f"{tally[x]} {x}" for x in scan.OUTCOMES if tally[x] or x == "scored")
    but = f" and {unscored} without music" * bool(unscored)
    print(f"{library} has {count} song{'s' * (count != 1)}{but}: {outcomes}")
    return tally["failed"]


def _no_folder(roots: Sequence[Path]) -> AudioError:
    return AudioError(f"{roots[0]}: no such folder; check the path")


def forget(library: Path, folders: Sequence[Path]) -> None:
    from mer_tf.library import places

    if not folders:
        raise UsageError("--forget needs the folders whose songs are to go")
    with database.reading(library):
        pass
    with database.writing(library) as opened:
        for folder in folders:
            print(f"{folder}: {places.forget(opened, places.name_of(opened, folder))} dropped")


def find(library: Path, query: search.Query, like: str | None, outputs: FoundSongs) -> None:
    with outputs.claimed([str(library), *filter(None, [like])]):
        # The library is closed before any row is written, as a pager could keep a scan from starting.
        with database.reading(library) as opened:
            if like is not None:
                query = dataclasses.replace(query, like=_embedding(opened, like))
            found = list(songs.read(opened, search.find(opened, query)))
            (stale,) = opened.execute(f"SELECT count(*) FROM ({scorer.STALE})").fetchone()
        if stale:
            say(f"{stale} songs have an earlier model's scores, so --like skips them; scan again")
        if not found:
            say(f"{library}: no song matches")
        elif query.path and len(found) < query.count:
            say(f"{library}: has only {len(found)} different songs for this journey")
        outputs.write_songs(found)


def _embedding(opened: sqlite3.Connection, name: str) -> FloatArray:
    """(width,): the library's own for that file, unless it has changed. Any other file is scored."""
    key, path = scorer.current_key(opened), Path(name)
    for number, *stamp in opened.execute(
        "SELECT id, size, modified FROM songs WHERE path IN (?, ?) AND model = ? AND valence NOT NULL",
        [os.fsencode(os.path.abspath(name)), os.fsencode(files.real(path)), key],
    ):
        if not path.exists() or stamp == [path.stat().st_size, path.stat().st_mtime_ns]:
            return songs.embedding_of(opened, number)
    if name != STDIN and not path.exists():
        raise AudioError(
            f"--like {name}: no such file, and none that this model has scored; check the path"
        )
    model = scorer.load(opened)
    if scorer.key_of(model) != key:
        raise LibraryError(
            f"{model.folder}: has changed since it scored the library; run mer-tf scan"
        )
    song = model.predict(sys.stdin.buffer if name == STDIN else name)
    if song.reason:
        raise AudioError(f"--like {name}: {song.reason.partition(';')[0]}; name another song")
    return song.embedding
