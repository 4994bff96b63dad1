"""The range of a table's ratings: converting from it, and noticing when it is the wrong one."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mer_tf.conventions import AXES, FloatArray
from mer_tf.datasets.tables import Row
from mer_tf.errors import DatasetError, UsageError
from mer_tf.system.console import Problems

_COMMON = [(0, top) for top in (1, 10, 100)] + [(1, top) for top in (5, 7, 9, 10)]
_COMMON += [(-top, top) for top in (1, 2, 3, 4, 5, 10, 50, 100)]
_SPREAD = 0.2
"""How far a set's mean may well lie from the middle of its scale, as a share of that."""
_BETTER_EACH, _BETTER_IN_ALL = 0.5, math.log(1000)
"""How much more probable another scale must make the ratings, as a logarithm: for one song, and for all."""


@dataclass(frozen=True)
class Scale:
    low: float = -1
    high: float = 1
    option: str = "--scale "
    """What a user types before another scale."""
    declared: bool = False

    @classmethod
    def parse(cls, text: str | None, option: str = "--scale ") -> Scale:
        if text is None:
            return cls(option=option)
        try:
            low, high = map(float, text.split(":"))
        except ValueError:
            low = high = math.nan
        if not (low < high and math.isfinite(high - low)):
            raise UsageError(f"{option}{text}: write the lowest and the highest rating, as in 1:9")
        return cls(low, high, option, declared=True)

    def __str__(self) -> str:
        return f"{self.low:g}..{self.high:g}"

    @property
    def declaration(self) -> str:
        return f"{self.option}{self.low:g}:{self.high:g}"

    def moved_to(self, low: float, high: float) -> Scale:
        return dataclasses.replace(self, low=low, high=high, declared=True)

    def holds(self, values: FloatArray) -> bool:
        """Of any shape."""
        return not np.any((values < self.low) | (values > self.high))

    def convert(self, value: float, where: object, axis: str, likely: Scale | None = None) -> float:
        """A rating on -1..1. NaN stays NaN."""
        if value < self.low or value > self.high:
            example = f", such as {likely.declaration}, which fits them all" if likely else ""
            raise DatasetError(
                f"{where}: {axis} {value:g} is outside {self}; mend it, or declare the scale with "
                f"{self.option}LOW:HIGH{example}"
            )
        return (2 * value - self.low - self.high) / (self.high - self.low)

    def pair(self, row: Row, columns: Sequence[str] = AXES) -> tuple[float, float]:
        valence, arousal = (self.convert(row.value(name), row, name) for name in columns)
        return valence, arousal

    def check(
        self, rows: Sequence[Row], problems: Problems, columns: Sequence[str] = AXES, songs: int = 0
    ) -> None:
        """Stop if the rows fit another common scale far better. Of a declared one, only say so.

        A song's ratings over time are much alike, so they weigh as one: give the number of `songs`.
        """
        table = values_of(rows, columns)
        if not len(values := table[~np.isnan(table)]):
            return
        fitting = [scale for ends in _COMMON if (scale := self.moved_to(*ends)).holds(values)]
        likely = max(fitting, key=lambda scale: scale._likelihood(values), default=None)
        if not self.holds(values):
            for row in rows:
                for name in columns:
                    self.convert(row.value(name), row, name, likely)
        if likely is None or not np.ptp(values):
            return
        gain = likely._likelihood(values) - self._likelihood(values)
        if gain < _BETTER_EACH or gain * (songs or len(values) / len(columns)) < _BETTER_IN_ALL:
            return
        finding = (
            f"{rows[0].path}: the ratings run from {values.min():g} to {values.max():g}, which fits "
            f"{likely} far better than {self}"
        )
        if not self.declared:
            raise DatasetError(f"{finding}; give {likely.declaration}, or else {self.declaration}")
        problems.add(
            f"{finding}. They are read as {self}; if that is wrong, give {likely.declaration}"
        )

    def _likelihood(self, values: FloatArray) -> float:
        """As a logarithm, for one of (n,) ratings: high on a narrow scale whose middle is near their mean."""
        width = self.high - self.low
        distance = (values.mean() - (self.low + self.high) / 2) / (_SPREAD * width)
        return -math.log(width) - float(distance) ** 2 / 2


def values_of(rows: Sequence[Row], columns: Sequence[str] = AXES) -> FloatArray:
    """(rows, columns), as they are written."""
    return np.array([[row.value(name) for name in columns] for row in rows])
