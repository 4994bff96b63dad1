"""Adapting a whole model to a target: first without ratings, then with the few that a user gave."""

import dataclasses
import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from mer_tf.adaptation import domain_gap, rounds
from mer_tf.adaptation.methods import Task, Watcher, adapt_branch, represent
from mer_tf.adaptation.rated import learn_ratings
from mer_tf.conventions import FloatArray
from mer_tf.datasets import MIN_RATINGS, Dataset, Unreadable, require_ratings, sample
from mer_tf.errors import DatasetError
from mer_tf.evaluation import metrics
from mer_tf.evaluation.agreement import agreement
from mer_tf.inference.model_folder import SongId
from mer_tf.models.trained import Trained
from mer_tf.settings import Settings
from mer_tf.training.inputs import Inputs, for_model
from mer_tf.training.loop import Session
from mer_tf.training.source_summary import measure_properties

MIN_SONGS = 5
_WINDOWS_OF_A_RATED_CLIP = 64
_SONGS_MEASURED = 150
"""Enough to see a gap of 0.3 standard deviations in a property."""
_ADAPTED_BEFORE = "The model was adapted to this music before, so only ratings can change it."


@dataclass(frozen=True)
class Target:
    """What adaptation learns from. The target's own ratings are no part of it."""

    inputs: Inputs
    rated: Inputs | None
    """The clips of `--ratings`."""
    notes: list[str]
    is_known: bool = False
    """Whether the model keeps ratings of this music, and so was adapted to it before."""

    @property
    def unreadable(self) -> Unreadable:
        return self.inputs.unreadable | (self.rated.unreadable if self.rated else {})


@dataclass(frozen=True)
class Transfer:
    model: Trained
    inputs: Inputs
    before: FloatArray
    """(windows, width): the embedding of `inputs` by the model that adaptation started from."""
    after: FloatArray
    results: dict[str, Any]
    notes: list[str]
    rated: rounds.RatedClips | None
    is_changed: bool
    """False if every answer is the start model's."""


def prepare_target(
    base: Trained, music: Dataset, ratings: Dataset | None, settings: Settings
) -> Target:
    """Cache the features of a sample of `music`, and of the rated clips."""
    songs = sample(music.songs, settings.data.target_songs, settings.seed)
    note = f"Adaptation used a random {len(songs)} of the target's {len(music.songs)} songs."
    rated = base.card.known.rated if base.ratings else []
    keys, stems = {song.key for song in rated}, {song.stem for song in rated}
    alike = (song.path for song in music.songs if song.path.stem.casefold() in stems)
    return Target(
        for_model(base, music, songs, settings.data.windows_per_song),
        for_model(base, ratings, ratings.songs, _WINDOWS_OF_A_RATED_CLIP) if ratings else None,
        [note] if len(songs) < len(music.songs) else [],
        any(SongId.of(path).key in keys for path in alike if os.access(path, os.R_OK)),
    )


def transfer(
    base: Trained,
    target: Target,
    settings: Settings,
    session: Session,
    watcher: Watcher | None = None,
) -> Transfer:
    """Adapt `base` to the target's audio, and then to the rated clips."""
    inputs, notes = target.inputs, list(target.notes)
    if len(inputs.songs) < MIN_SONGS:
        raise DatasetError(
            f"{inputs.origin}: {len(inputs.songs)} readable songs are too few to adapt to; give "
            f"at least {MIN_SONGS}"
        )
    inputs.require_distinct(MIN_SONGS, "to adapt to")
    if target.rated:
        earlier = len(base.ratings.keys) if base.ratings else 0
        require_ratings(target.rated.origin, len(target.rated.songs), earlier)
        target.rated.require_distinct(max(1, MIN_RATINGS - earlier), "to learn from")
    # The kept ratings belong to the representation as it is now.
    options = settings.adaptation.changed(method="none") if target.is_known else settings.adaptation

    branches, choices, before, after = [], [], [], []
    for task in tasks(base, inputs):
        branch, unadapted = task.branch, task.target
        label = [branch.name, *branch.axes] if len(inputs.by_branch) > 1 else []
        stage = session.stage("_".join(["adaptation", *label]))
        adapted, moved, choice = adapt_branch(task, options, stage, watcher)
        branches.append(adapted)
        reason = _ADAPTED_BEFORE if target.is_known else choice.reason
        choices.append(
            {
                "step": choice.step,
                "reason": reason,
                "encoder": branch.name,
                "axes": list(branch.axes),
            }
        )
        notes.append(f"{', '.join(label).capitalize()}: {reason}" if label else reason)
        before.append(unadapted.reshape(len(moved), -1))
        after.append(moved.reshape(len(moved), -1))
    embeddings, memory = {"before": np.hstack(before), "after": np.hstack(after)}, base.memory
    results = {
        "method": options.method,
        "songs": len(inputs.songs),
        "choices": choices,
        "distance": {
            name: domain_gap.domain_distance(memory.embedding, x) for name, x in embeddings.items()
        },
        "changes": domain_gap.what_changed(
            (memory.embedding, memory.properties),
            measure_properties(inputs, _SONGS_MEASURED),
            **embeddings,
        ),
    }
    network = dataclasses.replace(base.network, branches=tuple(branches))
    model, rated = dataclasses.replace(base, network=network), None
    if target.rated:
        model, lesson = learn_ratings(model, base.network, inputs, target.rated)
        rated, notes = lesson.rated, notes + lesson.notes
        results["leave_one_out"] = metrics.score(rated.ratings, rated.after) | agreement(
            rated.panel
        )
    card = dataclasses.replace(
        model.card,
        settings=base.card.settings | {"adaptation": options.model_dump(mode="json")},
        scores={},
        notes=notes,
    )
    model = dataclasses.replace(model, card=card)
    is_changed = rated is not None or tuple(branches) != base.network.branches
    return Transfer(
        model, inputs, embeddings["before"], embeddings["after"], results, notes, rated, is_changed
    )


def tasks(model: Trained, inputs: Inputs) -> list[Task]:
    """What adapting each branch to the target's `inputs` takes."""
    branches = zip(model.network.branches, model.network.spans(), inputs.by_branch, strict=True)
    return [
        Task(branch, model.memory.source(span, branch.shape), represent(branch, examples), examples)
        for branch, span, examples in branches
    ]
