"""Labels that name a quadrant of the plane, in a column or as a folder. Each is the quadrant's middle."""

import math
import re
from collections.abc import Mapping

from mer_tf.datasets.songs import Dataset
from mer_tf.datasets.tables import BLANKS, Row, normalised
from mer_tf.errors import DatasetError

_MIDDLES = {1: (0.5, 0.5), 2: (-0.5, 0.5), 3: (-0.5, -0.5), 4: (0.5, -0.5)}
_MOODS = {"happy": 1, "tense": 2, "angry": 2, "sad": 3, "calm": 4, "relaxed": 4, "relax": 4}
_LABEL = re.compile(rf"(?:(?:q|quadrant)?([1-4]))?({'|'.join(_MOODS)})?")


def middle(label: str) -> tuple[float, float] | None:
    """The rating for "Q2", "2", "tense" or "Q2 (tense)"; None for any other text."""
    match = _LABEL.fullmatch(normalised(re.sub(r"[.,]0+$", "", label)))
    if match is None or label.lstrip("'").startswith(("-", "\N{MINUS SIGN}")):
        return None
    named = {int(match[1] or 0), _MOODS.get(match[2], 0)} - {0}
    return _MIDDLES[named.pop()] if len(named) == 1 else None


def of_row(row: Row) -> tuple[float, float]:
    """The rating in the `quadrant` column; NaN where it is blank."""
    label = row.text("quadrant")
    if label.lower() in BLANKS:
        return math.nan, math.nan
    if (rating := middle(label)) is None:
        raise DatasetError(
            f"{row}: quadrant is {label!r}; write Q1 to Q4, or happy, tense, sad or calm"
        )
    return rating


def of_folder(name: str) -> tuple[float, float] | None:
    """A bare number is a disc or a year far more often than a quadrant."""
    return middle(name) if any(map(str.isalpha, name)) else None


def read_folders(dataset: Dataset, splits: Mapping[str, str]) -> None:
    """Rate each song by the nearest folder above it that names a quadrant, if two quadrants have one.

    A top folder with one of the names of `splits` is the split of the songs below it.
    """
    above = [song.path.relative_to(dataset.folder).parts[:-1] for song in dataset.songs]
    found = [next(filter(None, map(of_folder, reversed(names))), None) for names in above]
    if len(set(found) - {None}) > 1:
        dataset.layout = "quadrant folders"
        for song, names, rating in zip(dataset.songs, above, found, strict=True):
            song.rating, song.split = rating, splits.get(normalised(names[0]), "") if names else ""
