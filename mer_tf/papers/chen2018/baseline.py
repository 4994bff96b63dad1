"""The thesis's baseline (section 5.3): Hu and Yang's support vector regression on clip statistics."""

import functools
import itertools
from collections.abc import Sequence

import numpy as np

from mer_tf.cache import sequences
from mer_tf.cache.windows import Extractor
from mer_tf.conventions import FloatArray
from mer_tf.datasets import Song
from mer_tf.datasets.medleys import Medley
from mer_tf.features.tempogram import TEMPI, Tempogram
from mer_tf.models import encoders
from mer_tf.papers.chen2018 import hu_yang
from mer_tf.papers.chen2018.tables import BASELINE_FEATURES, Estimates
from mer_tf.training.support_vectors import support_vectors


def estimate(training: Sequence[Song], scored: Sequence[Song], window: int) -> Estimates:
    """The scored songs' emotion by every combination of features, from their first `window` samples."""
    ratings = np.array([song.rating for song in training])
    known, new = _statistics(training, window), _statistics(scored, window)
    return {name: support_vectors(x, ratings)(new[name]).numpy() for name, x in known.items()}


def _statistics(songs: Sequence[Song], window: int) -> dict[str, FloatArray]:
    """(songs, n) for each feature, and for each combination side by side."""
    compute = functools.partial(hu_yang.of_first_window, window)
    describer = sequences.Describer("hu_yang", window, hu_yang.WIDTHS, compute)
    series = sequences.describe([Medley.of(song) for song in songs], describer).series
    found = {
        name: np.concatenate([one.features[name] for one in series]) for name in hu_yang.WIDTHS
    }
    front_end = Tempogram()
    extractor = Extractor(front_end, window, encoders.minimum_samples("rhythm", front_end), most=1)
    tempograms = extractor(songs).features().as_numpy_iterator()
    found["rhythm"] = np.concatenate([hu_yang.rhythm(x, TEMPI) for x in tempograms])
    every = (c for size in (1, 2, 3) for c in itertools.combinations(BASELINE_FEATURES, size))
    return {"+".join(names): np.hstack([found[name] for name in names]) for names in every}
