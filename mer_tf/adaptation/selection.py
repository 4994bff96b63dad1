"""Choosing a checkpoint without the target's ratings. The unadapted model is always a candidate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from mer_tf.adaptation.domain_gap import domain_distance
from mer_tf.adaptation.shift import split_shift
from mer_tf.backend import keras
from mer_tf.conventions import FloatArray
from mer_tf.inference.source_memory import Source
from mer_tf.settings import Adaptation

_SMALLEST_GAIN = 0.01
"""In `domain_distance`. Less than this may be sampling noise."""


@dataclass(frozen=True)
class Choice:
    step: int
    """The chosen iteration; 0 is the unadapted model."""
    distance: float
    unadapted_distance: float
    agreement: float
    reason: str


class CheckpointSelector:
    """Measures candidates by their representations of the target, and picks one.

    Attributes:
        source: where adaptation should bring the target. With `keep_content`, that is the source
            moved by the part of the shift that is due to the music.
    """

    def __init__(
        self, source: Source, target: FloatArray, regressor: keras.Model, settings: Adaptation
    ) -> None:
        """`target` is the unadapted representation, (windows, ...)."""
        self.source, self.target = source.representations, target
        self._regressor, self._settings, self._finding = regressor, settings, ""
        if settings.keep_content and settings.method != "none":
            music, unwanted = split_shift(source, target)
            self.source = (self.source + music).astype(np.float32)
            sizes = np.linalg.norm(music), np.linalg.norm(unwanted)
            self._finding = (
                f"{sizes[1] / (sum(sizes) + 1e-12):.0%} of the shift from the source looks like another "
                "way of recording or is foreign to the source, and adaptation may undo it. The rest "
                "looks like different music and is left as it is: only ratings can tell how listeners "
                "hear that. "
            )
        self._ranks = self._ranked(target)
        self.unadapted = self.measure(target)

    def measure(self, moved: FloatArray) -> dict[str, float]:
        """For (windows, ...): the distance to `source`, and the worse axis's rank agreement with before."""
        gaps = ((self._ranked(moved) - self._ranks) ** 2).sum(axis=0)
        # Spearman's formula, which stays finite where a constant answer has no correlation.
        agreement = 1 - 6 * gaps.max() / (len(moved) * (len(moved) ** 2 - 1))
        return {"distance": domain_distance(self.source, moved), "agreement": float(agreement)}

    def choose(self, candidates: Sequence[dict[str, float]]) -> Choice:
        if not candidates:
            return self._unadapted("the settings ask for no adaptation without ratings")
        if self._settings.selection == "last":
            return self._adapted(candidates[-1], "the settings ask for the last one, unchecked")
        closer = [
            x for x in candidates if x["distance"] <= self.unadapted["distance"] - _SMALLEST_GAIN
        ]
        sound = [x for x in closer if x["agreement"] >= self._settings.min_agreement]
        if not closer:
            return self._unadapted("no candidate brought the target clearly closer to the source")
        if not sound:
            return self._unadapted(
                "the candidates that came closer to the source reordered the songs"
            )
        why = "it brings the target closest to the source, with its songs in nearly the same order"
        return self._adapted(min(sound, key=lambda logs: logs["distance"]), why)

    def _unadapted(self, why: str) -> Choice:
        start = self.unadapted["distance"]
        return Choice(
            0, start, start, 1.0, f"{self._finding}The unadapted model was kept, because {why}."
        )

    def _adapted(self, logs: dict[str, float], why: str) -> Choice:
        start, step = self.unadapted["distance"], int(logs["step"])
        which = f"checkpoint of iteration {step}" if step > 1 else "adapted model"
        reason = (
            f"{self._finding}The {which} was chosen, because "
            f"{why}. The distance to undo went from {start:.3f} to {logs['distance']:.3f}, and the "
            f"rank correlation with the unadapted model is {logs['agreement']:.3f}."
        )
        return Choice(step, logs["distance"], start, logs["agreement"], reason)

    def _ranked(self, representation: FloatArray) -> FloatArray:
        """(windows, ...) to the ranks of their emotion, (windows, axes)."""
        return np.asarray(stats.rankdata(self._regressor(representation, training=False), axis=0))
