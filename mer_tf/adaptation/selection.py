"""Choosing a checkpoint without the target's ratings. The model before training is always a candidate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from mer_tf.adaptation.domain_gap import domain_distance
from mer_tf.backend import keras
from mer_tf.conventions import FloatArray
from mer_tf.settings import Adaptation

_SMALLEST_GAIN = 0.01
"""In `domain_distance`. Less than this may be sampling noise."""


@dataclass(frozen=True)
class Choice:
    step: int
    """The chosen iteration; 0 is the model before training."""
    shortfall: float
    """How far it leaves the target from where adaptation aimed to bring it."""
    reason: str


class CheckpointSelector:
    """Measures candidates by their representations of the target, and picks one."""

    def __init__(
        self, aim: FloatArray, target: FloatArray, regressor: keras.Model, settings: Adaptation
    ) -> None:
        """`target`, (windows, ...), is the representation before training, which should become like `aim`."""
        self.aim, self.target = aim, target
        self._regressor, self._settings = regressor, settings
        self._ranks = self._ranked(target)
        self.start = self.measure(target)

    def measure(self, moved: FloatArray) -> dict[str, float]:
        """For (windows, ...): the distance to `aim`, and the worse axis's rank agreement with before."""
        gaps = ((self._ranked(moved) - self._ranks) ** 2).sum(axis=0)
        # Spearman's formula, which stays finite where a constant answer has no correlation.
        agreement = 1 - 6 * gaps.max() / (len(moved) * (len(moved) ** 2 - 1))
        return {"shortfall": domain_distance(self.aim, moved), "agreement": float(agreement)}

    def choose(self, candidates: Sequence[dict[str, float]]) -> Choice:
        if not candidates:
            return Choice(
                0, self.start["shortfall"], "The settings ask for no adaptation without ratings."
            )
        if self._settings.selection == "last":
            return self._chosen(candidates[-1], "the settings ask for the last one, unchecked")
        closer = [
            x for x in candidates if x["shortfall"] <= self.start["shortfall"] - _SMALLEST_GAIN
        ]
        sound = [x for x in closer if x["agreement"] >= self._settings.min_agreement]
        if not closer:
            return self._none("no candidate brought the target clearly closer to the source")
        if not sound:
            return self._none("the candidates that came closer to the source reordered the songs")
        why = "it brings the target closest to the source without reordering the songs much"
        return self._chosen(min(sound, key=lambda logs: logs["shortfall"]), why)

    def _none(self, why: str) -> Choice:
        return Choice(0, self.start["shortfall"], f"Training added nothing, because {why}.")

    def _chosen(self, logs: dict[str, float], why: str) -> Choice:
        step = int(logs["step"])
        which = f"checkpoint of iteration {step}" if step > 1 else "adapted model"
        return Choice(step, logs["shortfall"], f"The {which} was chosen, because {why}.")

    def _ranked(self, representation: FloatArray) -> FloatArray:
        """(windows, ...) to the ranks of their emotion, (windows, axes)."""
        return np.asarray(stats.rankdata(self._regressor(representation, training=False), axis=0))
