"""How well listeners agree, and the best scores that their mean ratings leave to any model.

A rating is its song's true value, plus its listener's offset, plus noise. The mean of a few listeners keeps
some of both, and no model can predict that part. Where everybody rates every song, the reliability of the
mean is Cronbach's alpha, and that of one listener is ICC(2,1) of Shrout and Fleiss (1979).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mer_tf.conventions import AXES, FloatArray, IntArray
from mer_tf.datasets import Song
from mer_tf.evaluation import metrics

_LEAST_SONGS = 3


class Panel(NamedTuple):
    """A row for each rating. Songs and listeners are numbered from 0, without gaps."""

    song: IntArray
    listener: IntArray
    values: FloatArray
    """(ratings, columns)."""

    @classmethod
    def numbered(cls, songs: object, listeners: object, values: object) -> Panel:
        """From three sequences, in which anything sortable names a song or a listener."""
        song, listener = (
            np.unique(np.asarray(x), return_inverse=True)[1] for x in (songs, listeners)
        )
        return cls(song, listener, np.asarray(values, float))

    @classmethod
    def of(cls, songs: Sequence[Song]) -> Panel:
        given = [(n, *one[:2]) for n, song in enumerate(songs) for one in song.responses]
        return cls.numbered(*(zip(*given, strict=True) if given else ([], [], [])))

    def means(self) -> FloatArray:
        """(songs, columns)."""
        sums = np.column_stack([np.bincount(self.song, column) for column in self.values.T])
        return np.asarray(sums / np.bincount(self.song)[:, None])


def agreement(panel: Panel, columns: Sequence[str] = AXES) -> metrics.Scores:
    """The `agreement` and `ceiling` that join a `metrics.score`. It is empty without several listeners."""
    counts = np.bincount(panel.song)
    if np.sum(counts > 1) < _LEAST_SONGS:
        return {}
    means = panel.means()
    within = np.square(panel.values - means[panel.song]).sum(axis=0) / np.sum(counts - 1)
    noise = np.fmin(within, _residual_variance(panel))
    # Offsets differ between songs only as far as their listeners do.
    usual = np.bincount(panel.listener, 1 / counts[panel.song]) / len(counts)
    each = np.mean(1 / counts)
    error = noise * each + (within - noise) * (each - usual @ usual)
    between = means.var(axis=0, ddof=1)
    true = np.maximum(0, between - error)
    with np.errstate(invalid="ignore"):
        alone, together = true / (true + within), true / between
    ceiling = {
        "r2": together,
        "pearson_r": np.sqrt(together),
        "squared_r": together,
        "rmse": np.sqrt(error),
        "ccc": 2 * together / (1 + together),
    }
    size = {"listeners": int(panel.listener.max()) + 1, "ratings_per_song": float(counts.mean())}

    def by_column(named: dict[str, FloatArray]) -> metrics.Scores:
        return {
            column: {name: metrics.number(values[index]) for name, values in named.items()}
            for index, column in enumerate(columns)
        }

    return {
        "agreement": size | by_column({"one_listener": alone, "mean": together}),
        "ceiling": by_column(ceiling),
    }


def _residual_variance(panel: Panel) -> FloatArray:
    """(columns,): what a value for each song and one for each listener leave. NaN if they fit anything."""
    from scipy import sparse

    rows, songs = np.arange(len(panel.song)), panel.song.max() + 1
    places = np.tile(rows, 2), np.concatenate([panel.song, songs + panel.listener])
    design = sparse.csr_array((np.ones(2 * len(rows)), places))
    islands = sparse.csgraph.connected_components(design.T @ design, return_labels=False)
    freedom = len(rows) - design.shape[1] + islands
    left = [sparse.linalg.lsqr(design, x, atol=1e-10, btol=1e-10)[3] for x in panel.values.T]
    return np.asarray(np.square(left) / (freedom or np.nan))
