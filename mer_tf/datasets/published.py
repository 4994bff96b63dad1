"""Published datasets as their makers distribute them. Each is known by the name of its table."""

import math
import re
import statistics
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mer_tf.conventions import AXES, EMOTIONS
from mer_tf.datasets import quadrants
from mer_tf.datasets.scales import Scale
from mer_tf.datasets.songs import Dataset, Response, Song
from mer_tf.datasets.tables import MissingHeader, Row, normalised, read_table
from mer_tf.errors import DatasetError

_TABLE = r"\.(csv|tsv|txt|xlsx)"
_EMOTIFY_GENRES = ("classical", "rock", "electronic", "pop")
_EMOTIFY_LISTENER = ("age", "gender", "mothertongue", "mood")
"""It names no listeners, so rows that agree in all of these count as one listener's."""


class Context(NamedTuple):
    dataset: Dataset
    tables: list[Path]
    """The files that identified the layout."""
    files: list[Path]
    scale: Scale
    timelines: bool

    def own_scale(self, low: float, high: float) -> Scale:
        """The set's published scale, unless the user declared one."""
        own = self.scale.moved_to(low, high)
        if self.scale.declared and self.scale != own:
            self.dataset.problems.add(
                f"{self.dataset.folder}: {self.scale.declaration} overrides {self.dataset.layout}'s "
                f"own scale, {own}; leave it out unless you rescaled the ratings"
            )
        return self.scale if self.scale.declared else own


def _deam(context: Context) -> None:
    songs = _by_number(context.dataset, "memd_audio")
    rows = [row for table in context.tables for row in read_table(table, ["songid", "valencemean"])]
    _rate(context, rows, songs, ["songid", "valencemean", "arousalmean"], (1, 9))
    tables = [matching(context.files, axis + _TABLE) for axis in AXES]
    if not context.timelines or not all(tables):
        return
    valence, arousal = (read_table(found[0], ["songid", "sample15000ms"]) for found in tables)
    arousal_by_song = {row.value("songid"): row for row in arousal}
    scale = Scale(option=context.scale.option)

    def points(row: Row) -> Iterator[tuple[float, tuple[float, float]]]:
        other = arousal_by_song.get(row.value("songid"))
        for column in row.columns:
            if other and (match := re.fullmatch(r"sample(\d+)ms", column)):
                first, second = (scale.convert(r.value(column), r, column) for r in (row, other))
                yield int(match[1]) / 1000, (first, second)

    context.dataset.add_timeline(valence, lambda row: songs.get(row.value("songid")), points)


def _pmemo(context: Context) -> None:
    songs = _by_number(context.dataset, "chorus")
    columns = ["musicid", "valencemean", "arousalmean"]
    _rate(context, read_table(context.tables[0], columns), songs, columns, (0, 1))
    if context.timelines and (tables := matching(context.files, "dynamic_annotations" + _TABLE)):
        scale = context.own_scale(0, 1)
        context.dataset.add_timeline(
            read_table(tables[0], [*columns, "frametime"]),
            lambda row: songs.get(row.value("musicid")),
            lambda row: [(row.value("frametime"), scale.pair(row, columns[1:]))],
        )


def _soundtracks(context: Context) -> None:
    columns = ["number", "valence", "energy"]
    for table in context.tables:
        name = table.stem.lower().removeprefix("mean_ratings_")
        # Set 1's notes say 1..9, but its valence and energy run over 1..7.
        scale = (1, 7) if name == "set1" else (1, 9)
        songs = _by_number(context.dataset, name, only_there=len(context.tables) > 1)
        _rate(context, rows := read_table(table, columns), songs, columns, scale)
        for row in rows:
            # Set 2 rates excerpts of Set 1 again, and its `link` is their number there.
            number = row.value("number" if name == "set1" else "link")
            if (song := songs.get(row.value("number"))) and not math.isnan(number):
                song.excerpt = f"Soundtracks {number:g}"


def _psic3839(context: Context) -> None:
    columns = ["id", "valencem", "arousalm"]
    rows = read_table(context.tables[0], columns)
    _rate(context, rows, _by_number(context.dataset), columns, (-2, 2))


def _ch818(context: Context) -> None:
    """A song's number is its row. After the first column, each column is one rater."""
    table, scale = context.tables[0], context.own_scale(-10, 10)
    valence, arousal = (read_table(table, [], sheet=axis) for axis in AXES)
    if len(valence) != len(arousal):
        raise DatasetError(f"{table}: the two sheets differ in length; give each a row per song")

    def values(row: Row, axis: str) -> list[float]:
        return [scale.convert(row.value(name), row, axis) for name in list(row.columns)[1:]]

    rows = zip(valence, arousal, strict=True)
    _rate_by_raters(
        context.dataset,
        _by_number(context.dataset),
        [(first, values(first, "valence"), values(second, "arousal")) for first, second in rows],
    )


def _rate_by_raters(
    dataset: Dataset,
    songs: dict[float, Song],
    rows: Sequence[tuple[object, list[float], list[float]]],
) -> None:
    """Row n is song n: where it stands, and each rater's valence and arousal, which may be NaN."""
    entries = []
    for n, (where, *axes) in enumerate(rows, 1):
        valence, arousal = (
            statistics.fmean([x for x in values if not math.isnan(x)] or [math.nan])
            for values in axes
        )
        entries.append((where, f"song {n}", songs.get(n), (valence, arousal)))
    dataset.rate(entries)
    for n, (_, *axes) in enumerate(rows, 1):
        if n in songs:
            pairs = enumerate(zip(*axes, strict=False), 1)
            songs[n].responses = [Response(str(k), x) for k, x in pairs if not math.isnan(sum(x))]


def _amg1608(context: Context) -> None:
    """`song_label` is (songs, raters, 2), and most raters did not hear most songs."""
    from scipy import io

    table, scale = context.tables[0], context.own_scale(-1, 1)
    try:
        content = io.loadmat(table, variable_names=["song_label", "song_info"], squeeze_me=True)
        labels = np.asarray(content["song_label"], float)
        labels = labels.reshape(len(labels), -1, 2)
    except (OSError, ValueError, KeyError, NotImplementedError, io.matlab.MatReadError) as error:
        raise DatasetError(f"{table}: no readable song_label; save it with MATLAB's -v7") from error
    # A gap is NaN, or else the one pair of values that fills most of the array.
    usual = np.all(labels == np.median(labels, axis=(0, 1)), axis=2)
    given = ~np.isnan(labels).any(axis=2) & ~(usual & (usual.mean() > 0.5))
    songs = _by_number(context.dataset)
    rows = []
    for n, pairs in enumerate(np.where(given[..., None], labels, np.nan).transpose(0, 2, 1), 1):
        where = f"{table}, row {n}"
        valence, arousal = (
            [scale.convert(value, where, axis) for value in values]
            for axis, values in zip(AXES, pairs.tolist(), strict=True)
        )
        rows.append((where, valence, arousal))
    _rate_by_raters(context.dataset, songs, rows)
    info = np.asarray(content.get("song_info", []))
    if info.shape == (len(labels), 2):
        for n, artist in enumerate(info[:, 0], 1):
            if n in songs:
                songs[n].artist = str(artist).strip()


def _four_quadrants(context: Context) -> None:
    """4Q (Panda, Malheiro and Paiva 2018). Either table gives the quadrants, and the metadata the artists."""
    songs = {song.path.stem.casefold(): song for song in context.dataset.songs}
    rows = read_table(context.tables[0], ["song", "quadrant"])
    context.dataset.rate(
        (row, row.text("song"), songs.get(row.text("song").casefold()), quadrants.of_row(row))
        for row in rows
    )
    for table in matching(context.tables, ".*metadata.*"):
        for row in read_table(table, ["song", "artist"]):
            if song := songs.get(row.text("song").casefold()):
                song.artist, song.genre = row.text("artist"), row.text("genresstr")


def _emotify(context: Context) -> None:
    """A row for each listener and track. Track n of a genre has the id n, plus 100 for each earlier genre."""
    dataset, columns = context.dataset, [normalised(name) for name in EMOTIONS]
    by_genre = {genre: _by_number(dataset, genre, only_there=True) for genre in _EMOTIFY_GENRES}
    rows_of: dict[float, list[Row]] = {}
    for row in read_table(context.tables[0], ["trackid", "genre", *columns]):
        rows_of.setdefault(row.value("trackid"), []).append(row)
    artists = {
        row.value("trackid"): row.text("artist")
        for table in matching(context.files, "tracks" + _TABLE)
        for row in read_table(table, ["trackid", "artist"])
    }
    felt = Scale(0, 1, context.scale.option)
    for track, rows in rows_of.items():
        genre = normalised(rows[0].text("genre"))
        if (song := by_genre.get(genre, {}).get((track - 1) % 100 + 1)) is None:
            dataset.problems.add(
                f"{rows[0]}: track {rows[0].text('trackid')} has ratings but no audio"
            )
            continue
        marks = np.array(
            [[felt.convert(row.value(name), row, name) for name in columns] for row in rows]
        )
        # A blank is an emotion that the listener did not mark.
        marks = (np.nan_to_num(marks, nan=-1) + 1) / 2
        song.emotions = tuple(marks.mean(axis=0).tolist())
        song.responses = [
            Response(" ".join(map(row.text, _EMOTIFY_LISTENER)), tuple(own), row)
            for row, own in zip(rows, marks.tolist(), strict=True)
        ]
        song.artist, song.genre = artists.get(track, ""), genre


def identify(files: Sequence[Path]) -> dict[str, list[Path]]:
    """The layouts whose tables are among `files`, with those tables."""
    found = {name: matching(files, pattern) for name, (pattern, _) in LAYOUTS.items()}
    # Anybody may call a table data.csv, but only Emotify's names this emotion.
    found["Emotify"] = [
        path for path in found["Emotify"] if _has_columns(path, ["trackid", "amazement"])
    ]
    return {name: tables for name, tables in found.items() if tables}


def _has_columns(path: Path, columns: list[str]) -> bool:
    try:
        read_table(path, columns)
    except MissingHeader:
        return False
    return True


LAYOUTS: dict[str, tuple[str, Callable[[Context], None]]] = {
    "DEAM": (r"static_annotations_averaged_songs_[\d_]+" + _TABLE, _deam),
    "PMEmo": ("static_annotations" + _TABLE, _pmemo),
    "Soundtracks": ("mean_ratings_set[12]" + _TABLE, _soundtracks),
    "AMG1608": (r"amg1608\.mat", _amg1608),
    "CH818": (r"ch818_annotations\.xlsx", _ch818),
    "PSIC3839": (r"(psic3839_)?general_data" + _TABLE, _psic3839),
    "4Q": ("panda_dataset_taffc_(annotations|metadata)" + _TABLE, _four_quadrants),
    "Emotify": ("data" + _TABLE, _emotify),
}


def matching(files: Sequence[Path], pattern: str) -> list[Path]:
    return [path for path in files if re.fullmatch(pattern, path.name, re.IGNORECASE)]


def _by_number(
    dataset: Dataset, folder: str = "", *, only_there: bool = False
) -> dict[float, Song]:
    """Songs by the number that starts their name: those below `folder`, if there are any."""
    inside = [
        song
        for song in dataset.songs
        if folder in map(str.lower, song.path.relative_to(dataset.folder).parts)
    ]
    songs: dict[float, Song] = {}
    for song in inside if inside or only_there else dataset.songs:
        match = re.fullmatch(r"(\d+)(=.*)?", song.path.stem)
        if match and (first := songs.setdefault(int(match[1]), song)) is not song:
            raise DatasetError(f"{song.path}: a duplicate of {first.path} by its number; keep one")
    return songs


def _rate(
    context: Context,
    rows: list[Row],
    songs: dict[float, Song],
    columns: list[str],
    limits: tuple[float, float],
) -> None:
    """`columns` are the song's number, valence and arousal."""
    number, *axes = columns
    scale = context.own_scale(*limits)
    scale.check(rows, context.dataset.problems, axes)
    context.dataset.rate(
        (row, f"song {row.text(number)}", songs.get(row.value(number)), scale.pair(row, axes))
        for row in rows
    )
