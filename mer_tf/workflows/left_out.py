"""The one record of the songs that a command could not read."""

from typing import Protocol

from mer_tf.datasets import Dataset, Unreadable
from mer_tf.system.console import Problems


class _Result(Protocol):
    @property
    def unreadable(self) -> Unreadable: ...


class LeftOut:
    """Gathers what each step could not read, and tells the user of each song once."""

    def __init__(self, *datasets: Dataset | None) -> None:
        self.songs: Unreadable = {}
        self.problems = Problems()
        self._datasets = [dataset for dataset in datasets if dataset]
        for dataset in self._datasets:
            self.add(dataset.unreadable)

    def add(self, unreadable: Unreadable) -> None:
        for path, cause in unreadable.items():
            self.problems.add(f"Left out: {self.songs.setdefault(path, cause)}")

    def after[Result: _Result](self, result: Result) -> Result:
        """A step's result, once its unreadable songs are on record."""
        self.add(result.unreadable)
        return result

    def all_problems(self) -> list[str]:
        """The datasets' own problems, and then these."""
        every = [*(dataset.problems for dataset in self._datasets), self.problems]
        return [problem for problems in every for problem in problems]
