"""How two domains differ: as a distance between representations, and in musical terms."""

from typing import Any

import numpy as np
from scipy import stats
from sklearn.linear_model import RidgeCV
from sklearn.metrics import pairwise_distances

from mer_tf.conventions import FloatArray
from mer_tf.descriptors.properties import PROPERTIES

_MOST_ROWS = 2000
"""Distances are between all pairs, so more rows are thinned out."""
_TRACKED_R2 = 0.2
"""A probe that explains less of a property does not follow it."""
_NOTABLE_GAP, _SIGNIFICANCE = 0.3, 0.05
"""Domains differ from this many standard deviations of the source, if Welch's test agrees."""
_RESPONSES = {
    -0.2: "adaptation widened the gap",
    0.2: "adaptation left that as it was",
    0.6: "adaptation responded: it closed part of the gap",
    0.9: "adaptation responded: it closed most of the gap",
    1.2: "adaptation responded: it closed about all of the gap",
    np.inf: "adaptation responded too strongly: it overshot",
}
"""By the share of a gap that was closed, up to. A probe's reading is too rough for a percentage."""


def domain_distance(source: FloatArray, target: FloatArray) -> float:
    """The energy distance (Székely and Rizzo) of two (rows, ...) sets, over the source's own spread.

    It is 0 for equal distributions, but for sampling noise.
    """
    source, target = (x.reshape(len(x), -1)[:: 1 + len(x) // _MOST_ROWS] for x in (source, target))
    spreads = [
        pairwise_distances(x).sum() / max(1, len(x) * (len(x) - 1)) for x in (source, target)
    ]
    return float(
        (2 * pairwise_distances(source, target).mean() - sum(spreads)) / (spreads[0] + 1e-12)
    )


def what_changed(
    source: tuple[FloatArray, FloatArray],
    properties: FloatArray,
    before: FloatArray,
    after: FloatArray,
) -> list[dict[str, Any]]:
    """For each musical property: how the domains differ in it, and whether adaptation responded.

    A linear probe learns to read the property from the source's (embedding, properties). Its
    readings of the target's embeddings `before` and `after` tell how much of the gap was closed.
    Embeddings have the shape (windows, width), and properties (windows, 4), NaN where unmeasured.
    """
    known, measured = (~np.isnan(values[:, 0]) for values in (source[1], properties))
    embedding, values = source[0][known].astype(float), source[1][known]
    rows = []
    for (name, unit), own, other in zip(
        PROPERTIES.items(), values.T, properties[measured].T, strict=True
    ):
        spread = own.std() + 1e-9
        penalties = np.geomspace(1e-3, 1e3, 7) * embedding.var(axis=0).sum()
        probe = RidgeCV(penalties).fit(embedding, (own - own.mean()) / spread)
        was, now = (float(probe.predict(x[measured]).mean()) for x in (before, after))
        gap = float((other.mean() - own.mean()) / spread)
        # From the moments, as a property that all songs share is no cause for a warning.
        moments = [(x.mean(), x.std(ddof=1) + 1e-9, len(x)) for x in (own, other)]
        test = stats.ttest_ind_from_stats(*moments[0], *moments[1], equal_var=False)
        differs = abs(gap) >= _NOTABLE_GAP and test.pvalue < _SIGNIFICANCE
        closed = (
            float((was - now) / gap) if differs and 1 + probe.best_score_ >= _TRACKED_R2 else None
        )
        rows.append(
            {
                "property": name,
                "unit": unit,
                "source": float(own.mean()),
                "target": float(other.mean()),
                "gap": gap,
                "closed": closed,
                "verdict": _verdict(bool(differs), closed),
            }
        )
    return rows


def _verdict(differs: bool, closed: float | None) -> str:
    if not differs:
        return "They are alike in this."
    if closed is None:
        return "They differ, but the model hardly follows this."
    return f"They differ, and {next(words for most, words in _RESPONSES.items() if closed < most)}."
