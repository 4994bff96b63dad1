"""What a model keeps of the ratings that adapted it, so that a later round can add to them."""

import dataclasses
import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mer_tf.conventions import FloatArray, IntArray


@dataclass(frozen=True)
class KeptRatings:
    """The first five arrays have a row for each rated clip, and the next four for each listener's rating."""

    keys: np.ndarray
    """The content key of the clip, which may be an excerpt."""
    names: np.ndarray
    embedding: FloatArray
    """(clips, width)."""
    emotion: FloatArray
    """(clips, 2): the model's answer before it learnt from these ratings."""
    left_out: FloatArray
    """(clips, 2): its answer afterwards, but without that clip's ratings."""
    clip: IntArray
    listener: np.ndarray
    """A hash of the name, as a model may be passed on."""
    round: IntArray
    rating: FloatArray
    """(ratings, 2)."""
    earlier: FloatArray
    """(width + 3, 2): the kernel and the bias of a correction from before these ratings, or zeros."""

    @classmethod
    def from_bytes(cls, data: bytes) -> KeptRatings:
        with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
            return cls(**arrays)

    def save(self, path: Path) -> None:
        np.savez(path, **dataclasses.asdict(self))

    def means(self, counted: np.ndarray) -> tuple[IntArray, FloatArray]:
        """Of the ratings `counted`, (ratings,): their clips, (n,), and each one's mean, (n, 2)."""
        clips, places = np.unique(self.clip[counted], return_inverse=True)
        sums = np.zeros((len(clips), self.rating.shape[1]))
        np.add.at(sums, places, self.rating[counted])
        return clips, sums / np.bincount(places)[:, None]
