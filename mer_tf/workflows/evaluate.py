"""The steps of `mer-tf evaluate`: score the songs, then each group of them, and tell the result."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mer_tf.conventions import AXES, EMOTIONS
from mer_tf.datasets import Dataset, Scale, Song, Unreadable, medleys, read_audio, read_dataset
from mer_tf.datasets.groups import divide
from mer_tf.datasets.ratings import read_scored_ratings
from mer_tf.errors import UsageError
from mer_tf.evaluation import assessment, metrics, quadrants, timelines
from mer_tf.inference.model import Model
from mer_tf.system.console import printable

_LEAST_SONGS = 3
"""Of a group that is scored."""
_GROUPS_SHOWN = 8


class Evaluation(NamedTuple):
    scores: metrics.Scores | None
    notes: list[str]
    unreadable: Unreadable

    def lines(self) -> Iterator[str]:
        scores = self.scores or {}
        yield from self._table(scores, "Scores")
        if "one_value" in scores:
            yield from metrics.table(scores["one_value"], "One value for each song", intervals=True)
        groups = list(scores.get("groups", {}).items())
        for name, own in groups[:_GROUPS_SHOWN]:
            yield from ["", *self._table(own, printable(f"{scores['by']}: {name}"))]
        if len(groups) > _GROUPS_SHOWN:
            yield from ["", f"--format json has {len(groups) - _GROUPS_SHOWN} smaller groups too."]
        for pair in scores.get("differences", []):
            from mer_tf.evaluation import differences

            yield from ["", *differences.table(pair)]

    def _table(self, scores: metrics.Scores, title: str) -> Iterator[str]:
        yield from metrics.table(scores, title, intervals=True)
        if "tied" in scores.get("quadrant", {}):
            yield from quadrants.table(scores["quadrant"])


def rated_songs(
    folder: Path, scale: Scale, ratings: Sequence[Path], over_time: bool
) -> tuple[Dataset, list[Song]]:
    """A dataset, and those of its songs that have the kind of rating to score against."""
    if ratings:
        music = read_scored_ratings(ratings, scale, read_audio(folder))
    else:
        music = read_dataset(folder, scale, timelines=over_time)
    if over_time:
        return music, medleys.with_timelines(music)
    if named := [song for song in music.songs if song.emotions]:
        return music, named
    music.require_ratings()
    return music, music.rated


def of_timelines(model: Model, songs: Sequence[Song]) -> Evaluation:
    return _checked(Evaluation(*timelines.assess_timelines(model, songs)))


def of_songs(model: Model, songs: Sequence[Song], by: str | None) -> Evaluation:
    """Against valence and arousal, or against named emotions where the songs have only those."""
    columns: Sequence[str] = EMOTIONS if any(song.emotions for song in songs) else AXES
    if columns == EMOTIONS and not model.card.emotions:
        raise UsageError(
            f"{model.folder}: names no emotions, and these songs are rated with no others; leave out --model"
        )
    if by is not None:
        # A wrong column is refused before any song is scored.
        divide(songs, by)
    found = assessment.assess(model, songs, every_song=columns == EMOTIONS)
    answers = {
        song.clip: [getattr(one, column) for column in columns]
        for song, one in zip(found.songs, found.predictions, strict=True)
    }

    def score(some: Sequence[Song], known: metrics.Scores | None = None) -> metrics.Scores:
        estimate = np.array([answers[song.clip] for song in some])
        scores = known or assessment.score_songs(some, estimate, columns)
        if columns == AXES:
            scores["quadrant"] = quadrants.score_songs(some, estimate)
        return scores

    scored = [found.songs[index] for index in found.scored]
    if not scored:
        return Evaluation(None, found.notes, found.unreadable)
    scores, notes = score(scored, found.scores) | {"overlap": found.overlap}, found.notes
    if by is not None:
        groups = divide(scored, by)
        large = {name: own for name, own in groups.songs.items() if len(own) >= _LEAST_SONGS}
        if small := len(groups.songs) - len(large):
            notes.append(
                f"Groups of fewer than {_LEAST_SONGS} songs are not scored: {small} of them."
            )
        scores |= {"by": by, "groups": {name: score(own) for name, own in large.items()}}
        if groups.are_listeners:
            scores["differences"] = _differences(large, columns, notes)
    return _checked(Evaluation(scores, notes, found.unreadable))


def _differences(
    groups: dict[str, list[Song]], columns: Sequence[str], notes: list[str]
) -> list[metrics.Scores]:
    from mer_tf.evaluation import differences

    pairs = differences.compare(groups, columns)
    if not pairs:
        notes.append(
            "No two groups are compared: that takes two listeners in each, and three shared songs."
        )
    elif others := len(groups) - len({name for pair in pairs for name in pair["groups"]}):
        notes.append(f"The groups with the most ratings are compared, and {others} others are not.")
    return pairs


def _checked(found: Evaluation) -> Evaluation:
    scores = found.scores
    if scores and metrics.are_own_answers(max(scores[x]["rmse"] for x in scores["intervals"])):
        found.notes.append(
            "These ratings are this model's own predictions, so the scores say nothing."
        )
    return found
