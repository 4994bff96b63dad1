"""Whether an adapted model is better than the one it started from, in numbers and in plain words."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mer_tf.conventions import AXES, FloatArray
from mer_tf.evaluation import comparison, metrics
from mer_tf.evaluation.assessment import Assessment
from mer_tf.evaluation.comparison import BOTH, LEAST_SONGS, Answers, Change

UNKNOWN = "unknown"
_ENOUGH_SONGS = 10
"""Fewer labelled songs are called few, and give way to the user's ratings."""
_SLIGHT = 0.03
"""A change of less than this share of the error is called slight."""
_START = "the model you started from"
_KNOWN = (
    "The starting model trained on {} of these songs, so this does not tell how either does "
    "on new music."
)
_HOW_TO_FIND_OUT = (
    "To find out, rate twenty clips with mer-tf suggest and give them to mer-tf adapt as --ratings, "
    "or put a labels.csv with your music and adapt again."
)


class Evidence(NamedTuple):
    """The two models' errors on one set of ratings."""

    kind: str
    """`labels` or `ratings`."""
    songs: int
    changes: dict[str, Change]
    known_to_start_model: bool = False
    caveat: str = ""

    @property
    def name(self) -> str:
        return "the target's labels" if self.kind == "labels" else "your ratings"

    @property
    def worse_axes(self) -> list[str]:
        """Those that the change on both together would hide."""
        hidden = self.changes[BOTH].outcome != "worse"
        return [axis for axis in AXES if hidden and self.changes[axis].outcome == "worse"]


@dataclass(frozen=True)
class Verdict:
    outcome: str
    """A `comparison.Outcome`, or `UNKNOWN`."""
    evidence: list[Evidence]
    """The best first."""
    songs: int
    moved: dict[str, dict[str, float | None]]
    """The `comparison.movement` of the exported model's answers, on that many of the target's songs."""

    @property
    def is_plain(self) -> bool:
        """Whether it is better or worse, with nothing said against that."""
        is_clear = self.outcome in ("better", "worse")
        return is_clear and not self.evidence[0].known_to_start_model and not self._buts()

    @property
    def headline(self) -> str:
        if self.outcome == UNKNOWN:
            return f"Nobody can tell yet whether this is better than {_START}."
        if self.outcome == "unchanged":
            return f"Unchanged from {_START}."
        best = self.evidence[0]
        both = best.changes[BOTH]
        degree = "slightly " * (abs(both.change) < _SLIGHT * both.before)
        is_clear = self.outcome in ("better", "worse")
        words = f"{degree}{self.outcome} than" if is_clear else "no clear difference from"
        where = ", on songs that it already knew" * best.known_to_start_model
        but = f", but {' and '.join(buts)}" if (buts := self._buts()) else ""
        return f"{words.capitalize()} {_START}{where}{but}."

    @property
    def paragraphs(self) -> list[str]:
        if self.outcome == "unchanged":
            errors = (
                f"On {one.name}, its error (RMSE) is {one.changes[BOTH].before:.3f}."
                for one in self.evidence
            )
            same = f"It gives the same answers for all {self.songs} of the target's songs."
            return [" ".join([same, *errors])]
        if self.outcome == UNKNOWN:
            why = f"That takes at least {LEAST_SONGS} rated songs to check the two models against."
            return [f"{why} {_HOW_TO_FIND_OUT}", self._movement()]
        return [*map(_told, self.evidence), self._movement()]

    def to_json(self) -> dict[str, Any]:
        found: dict[str, Any] = {
            "outcome": self.outcome,
            "text": " ".join([self.headline, *self.paragraphs]),
            "based_on": self.evidence[0].kind if self.evidence else None,
            "moved": {"songs": self.songs} | self.moved,
        }
        for one in self.evidence:
            found[one.kind] = {"songs": one.songs, "known_to_start_model": one.known_to_start_model}
            for name, change in one.changes.items():
                found[one.kind][name] = {
                    key: value if isinstance(value, str) else metrics.number(value)
                    for key, value in change._asdict().items()
                }
        return found

    def _buts(self) -> list[str]:
        """The clear findings that the outcome alone would hide."""
        best, *others = self.evidence
        buts = [f"worse in {axis}" for axis in best.worse_axes]
        for other in others:
            if (outcome := other.changes[BOTH].outcome) in {"better", "worse"} - {self.outcome}:
                buts.append(f"{outcome} on {other.name}")
            buts += [f"worse in {axis} on {other.name}" for axis in other.worse_axes]
        return buts

    def _movement(self) -> str:
        def on_each_axis(key: str) -> str:
            return " and ".join(f"{self.moved[axis][key]:z.3f} in {axis}" for axis in AXES)

        text = (
            f"On the target's {self.songs} songs, the answers moved by {on_each_axis('mean_move')} "
            "on average."
        )
        if any(self.moved[axis]["rank_correlation"] is None for axis in AXES):
            return text
        ranks = on_each_axis("rank_correlation")
        return f"{text} Their rank correlation with the starting model's is {ranks}."


def judge(
    before: Assessment, after: Assessment, rated: Answers | None, trained_on: int = 0
) -> Verdict:
    """From both exports' answers for the target, and the leave-one-out answers for the user's ratings.

    `trained_on` counts the rated songs that the starting model trained on.
    """
    place = {song.clip: index for index, song in enumerate(after.songs)}
    old, new = before.emotion, after.emotion[[place[song.clip] for song in before.songs]]
    evidence = []
    if rated and len(rated.ratings) >= LEAST_SONGS:
        count, caveat = len(rated.ratings), _KNOWN.format(trained_on) if trained_on else ""
        known = 2 * trained_on > count
        evidence.append(Evidence("ratings", count, comparison.compare(rated), known, caveat))
    if labels := _on_labels(before, new):
        is_weak = labels.known_to_start_model or labels.songs < _ENOUGH_SONGS
        evidence.insert(len(evidence) if is_weak else 0, labels)
    outcome: str = evidence[0].changes[BOTH].outcome if evidence else UNKNOWN
    if comparison.are_same(old, new):
        outcome = "unchanged"
    elif outcome == "unchanged":
        # Other songs moved, though the rated ones did not.
        outcome = "no clear difference"
    return Verdict(outcome, evidence, len(old), comparison.movement(old, new))


def _on_labels(before: Assessment, new: FloatArray) -> Evidence | None:
    """`new` has the adapted model's answer for each of `before`'s songs."""
    fresh = sorted(set(before.scored) - set(before.trained_on))
    kept = fresh if len(fresh) >= _ENOUGH_SONGS else before.scored
    if len(kept) < LEAST_SONGS:
        return None
    ratings = np.array([before.songs[index].rating for index in kept])
    changes = comparison.compare(Answers(ratings, before.emotion[kept], new[kept]))
    seen, known, caveat = len(before.trained_on), False, ""
    if metrics.are_own_answers(changes[BOTH].before):
        known, caveat = (
            True,
            "These labels are the starting model's own answers, so they say nothing.",
        )
    elif len(kept) > len(fresh):
        known = True
        caveat = _KNOWN.format(seen)
    elif seen:
        caveat = f"This leaves out {seen} more that the starting model trained on."
    return Evidence("labels", len(kept), changes, known, caveat)


def _told(evidence: Evidence) -> str:
    both = evidence.changes[BOTH]
    which = (
        f"{evidence.songs} labelled songs of the target"
        if evidence.kind == "labels"
        else f"your {evidence.songs} ratings, each predicted from the others (leave-one-out)"
    )
    sentences = [f"On {which}, the error (RMSE) {_from_to(both)}."]
    if both.outcome == "no clear difference":
        sentences.append("That may be chance, and more rated songs would narrow the interval.")
    sentences += [
        f"{axis.capitalize()} got worse: its error {_from_to(evidence.changes[axis])}."
        for axis in evidence.worse_axes
    ]
    if evidence.songs < _ENOUGH_SONGS:
        sentences.append("So few songs give only a rough guide.")
    return " ".join([*sentences, evidence.caveat]).strip()


def _from_to(change: Change) -> str:
    if change.outcome == "unchanged":
        return f"stayed at {change.before:.3f}"
    verb = {"better": "fell", "worse": "rose"}.get(change.outcome, "went")
    share = -change.change / change.before if change.outcome == "better" else 0
    by = f", or by {share:.0%}" if share >= 0.01 else ""
    return (
        f"{verb} from {change.before:.3f} to {change.after:.3f}{by}: a change of {change.change:+z.3f}, "
        f"with a 95% interval of {change.low:+z.3f} to {change.high:+z.3f}"
    )
