"""Features at 2 Hz for pieces, through the cache, beside their ratings."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from mer_tf.audio import Clip, content_key
from mer_tf.cache import records
from mer_tf.conventions import FloatArray
from mer_tf.datasets import Dataset
from mer_tf.datasets.medleys import Piece
from mer_tf.errors import AudioError
from mer_tf.system import parallel
from mer_tf.system.console import progress, say


class Describer(NamedTuple):
    """Works out named (rows, width) arrays from a piece's clips, in a worker process."""

    name: str
    settings: object
    widths: dict[str, int]
    compute: Callable[[Sequence[Clip]], records.Record]


class Series(NamedTuple):
    piece: Piece
    features: records.Record

    @property
    def ratings(self) -> FloatArray:
        return self.piece.ratings(max(map(len, self.features.values())))


def describe(dataset: Dataset, pieces: Sequence[Piece], describer: Describer) -> list[Series]:
    """The pieces that can be read, with their features. The others are reported and left out."""
    cache = records.Cache(describer.name, [describer.settings, describer.widths])
    key_of = functools.cache(content_key)
    keyed = []
    for piece in pieces:
        try:
            if not any(song.path in dataset.failed for song in piece.songs):
                keyed.append(("+".join(map(key_of, piece.clips)), piece))
        except AudioError as error:
            dataset.leave_out(piece.songs[0], error)
    missing = {key: piece for key, piece in keyed if key not in cache.locations}

    def computed() -> Iterator[tuple[str, list[records.Record]]]:
        say(
            f"{dataset.folder}: extracting {describer.name} from {len(missing)} of {len(pieces)} pieces"
        )
        results = parallel.map_files(describer.compute, [piece.clips for piece in missing.values()])
        for (key, piece), result in zip(
            missing.items(), progress(results, "Extracting", len(missing)), strict=True
        ):
            if not isinstance(result, AudioError):
                yield key, [result]
            elif piece.spans:
                dataset.report(f"A medley is left out: {result}")
            else:
                dataset.leave_out(piece.songs[0], result)

    if missing:
        cache.fill(computed())
    found = [(piece, cache.locations[key][0]) for key, piece in keyed if key in cache.locations]
    stored = records.read([location for _, location in found], describer.widths).as_numpy_iterator()
    return [Series(piece, features) for (piece, _), features in zip(found, stored, strict=True)]
