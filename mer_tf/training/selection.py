"""Choosing a checkpoint without the target's ratings. The unadapted model is always a candidate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from mer_tf.backend import keras
from mer_tf.conventions import FloatArray
from mer_tf.evaluation.changes import domain_distance
from mer_tf.settings import Adaptation

_SMALLEST_GAIN = 0.01


@dataclass(frozen=True)
class Choice:
    step: int
    """The chosen iteration; 0 is the unadapted model."""
    distance: float
    unadapted_distance: float
    agreement: float
    reason: str


class Judge:
    """Measures candidates by their representations of the target, and picks one."""

    def __init__(
        self, source: FloatArray, target: FloatArray, regressor: keras.Model, settings: Adaptation
    ) -> None:
        self.source, self.target = source, target
        self.weights = None
        self._regressor, self._settings = regressor, settings
        self._ranks = self._ranked(target)
        self.unadapted = self.measure(target)

    def measure(self, moved: FloatArray) -> dict[str, float]:
        """The distance to the source, and the rank correlation with the unadapted model on its worse axis."""
        gaps = ((self._ranked(moved) - self._ranks) ** 2).sum(axis=0)
        agreement = 1 - 6 * gaps.max() / (len(moved) * (len(moved) ** 2 - 1))
        return {
            "distance": domain_distance(self.source, moved, self.weights),
            "agreement": float(agreement),
        }

    def choose(self, candidates: Sequence[dict[str, float]]) -> Choice:
        start, least = self.unadapted["distance"], self._settings.min_agreement
        if not candidates:
            return Choice(
                0, start, start, 1.0, "The settings ask for no adaptation without ratings."
            )
        if self._settings.selection == "last":
            best, why = candidates[-1], "the settings ask for the last one, unchecked"
        else:
            sound = [logs for logs in candidates if logs["agreement"] >= least]
            best = min(sound, key=lambda logs: logs["distance"], default={"distance": start})
            if best["distance"] > start - _SMALLEST_GAIN:
                why = "the target is already as close to the source as adaptation can bring it"
                if len(sound) < len(candidates):
                    why = "no candidate came closer to the source without reordering the target's songs"
                return Choice(0, start, start, 1.0, f"The unadapted model was kept, because {why}.")
            why = "it brings the target closest to the source while keeping the songs in nearly the same order"
        which = (
            f"The checkpoint of iteration {best['step']:g}"
            if len(candidates) > 1 or best["step"] > 1
            else "The adapted model"
        )
        reason = (
            f"{which} was chosen, because {why}. The distance went from {start:.3f} to "
            f"{best['distance']:.3f}, and the agreement in rank with the unadapted model is {best['agreement']:.3f}."
        )
        return Choice(int(best["step"]), best["distance"], start, best["agreement"], reason)

    def _ranked(self, representation: FloatArray) -> FloatArray:
        return np.asarray(stats.rankdata(self._regressor(representation, training=False), axis=0))
