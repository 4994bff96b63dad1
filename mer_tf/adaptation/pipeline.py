"""Adapting a whole model to a target: first without ratings, then with the few that a user gave."""

import dataclasses
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mer_tf.adaptation import domain_gap, few_shot
from mer_tf.adaptation.methods import Task, Watcher, adapt_branch, represent
from mer_tf.conventions import AXES, DEFAULT, FloatArray
from mer_tf.datasets import MIN_RATINGS, Dataset, Unreadable, require_ratings, sample
from mer_tf.errors import DatasetError
from mer_tf.evaluation import metrics
from mer_tf.inference.model_folder import SongId
from mer_tf.inference.source_memory import Source
from mer_tf.models.network import Network
from mer_tf.models.trained import Trained
from mer_tf.settings import Settings
from mer_tf.training.inputs import Inputs, for_model
from mer_tf.training.loop import Session
from mer_tf.training.source_summary import measure_properties

MIN_SONGS = 5
_WINDOWS_OF_A_RATED_CLIP = 64
_WINDOWS_FOR_FAMILIARITY = 1000


@dataclass(frozen=True)
class Target:
    """What adaptation learns from. The target's own ratings are no part of it."""

    inputs: Inputs
    rated: Inputs | None
    """The clips of `--ratings`."""
    notes: list[str]

    @property
    def unreadable(self) -> Unreadable:
        return self.inputs.unreadable | (self.rated.unreadable if self.rated else {})


class RatedClips(NamedTuple):
    """The user's ratings beside two answers that did not know them. Each array is (clips, 2)."""

    names: list[str]
    ratings: FloatArray
    before: FloatArray
    """By the model that adaptation started from."""
    after: FloatArray
    """By the adapted model, with that clip's own rating left out."""


@dataclass(frozen=True)
class Transfer:
    model: Trained
    inputs: Inputs
    before: FloatArray
    """(windows, width): the embedding of `inputs` by the model that adaptation started from."""
    after: FloatArray
    results: dict[str, Any]
    notes: list[str]
    rated: RatedClips | None = None


def prepare_target(
    base: Trained, music: Dataset, ratings: Dataset | None, settings: Settings
) -> Target:
    """Cache the features of a sample of `music`, and of the rated clips."""
    songs = sample(music.songs, settings.data.target_songs, settings.seed)
    note = f"Adaptation used a random {len(songs)} of the target's {len(music.songs)} songs."
    return Target(
        for_model(base, music, songs, settings.data.windows_per_song),
        for_model(base, ratings, ratings.songs, _WINDOWS_OF_A_RATED_CLIP) if ratings else None,
        [note] if len(songs) < len(music.songs) else [],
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
        require_ratings(target.rated.origin, len(target.rated.songs))
        target.rated.require_distinct(MIN_RATINGS, "to learn from")

    branches, choices, before, after = [], [], [], []
    for task in tasks(base, inputs):
        branch, unadapted = task.branch, task.target
        label = [branch.name, *branch.axes] if len(inputs.by_branch) > 1 else []
        stage = session.stage("_".join(["adaptation", *label]))
        adapted, moved, choice = adapt_branch(task, settings.adaptation, stage, watcher)
        branches.append(adapted)
        choices.append(
            dataclasses.asdict(choice) | {"encoder": branch.name, "axes": list(branch.axes)}
        )
        notes.append(
            f"{', '.join(label).capitalize()}: {choice.reason}" if label else choice.reason
        )
        before.append(unadapted.reshape(len(moved), -1))
        after.append(moved.reshape(len(moved), -1))
    network = dataclasses.replace(base.network, branches=tuple(branches))
    embeddings = {"before": np.hstack(before), "after": np.hstack(after)}
    memory, known = base.memory, base.card.known
    results = {
        "method": settings.adaptation.method,
        "songs": len(inputs.songs),
        "choices": choices,
        "distance": {
            name: domain_gap.domain_distance(memory.embedding, x) for name, x in embeddings.items()
        },
        "changes": domain_gap.what_changed(
            (memory.embedding, memory.properties), measure_properties(inputs), **embeddings
        ),
    }
    rated = None
    if target.rated:
        network, given, left_out = _learn_ratings(network, base.card.blocks, inputs, target.rated)
        names = [song.path.name for song in target.rated.songs]
        start = by_song(base.network, target.rated)[1].clip(-1, 1)
        rated, estimate = RatedClips(names, given, start, left_out), metrics.score(given, left_out)
        used = [SongId.of(song.path) for song in target.rated.songs]
        known = known._replace(rated=[*known.rated, *used])
        results["leave_one_out"] = estimate
        errors = " and ".join(f"{estimate[axis]['rmse']:.2f} in {axis}" for axis in AXES)
        notes.append(
            f"The model then learnt from {len(used)} of your ratings. Predicting each from the "
            f"others (leave-one-out) gives an RMSE of {errors}."
        )
    card = dataclasses.replace(
        base.card,
        settings=base.card.settings | {"adaptation": settings.adaptation.model_dump(mode="json")},
        songs=known.to_json(),
        notes=notes,
    )
    model = dataclasses.replace(base, network=network, card=card)
    return Transfer(model, inputs, **embeddings, results=results, notes=notes, rated=rated)


def tasks(model: Trained, inputs: Inputs) -> list[Task]:
    """What adapting each branch to the target's `inputs` takes."""
    network, memory = model.network, model.memory
    targets = list(map(represent, network.branches, inputs.by_branch, strict=True))
    embedding = np.hstack([x.reshape(len(x), -1) for x in targets])
    some = embedding[:: 1 + len(embedding) // _WINDOWS_FOR_FAMILIARITY]
    familiarity = float(memory.compare(some)[0].mean())
    sources = [
        Source(
            memory.embedding[:, span].reshape(-1, *branch.shape),
            memory.channels[:, span],
            familiarity,
        )
        for branch, span in zip(network.branches, network.spans(), strict=True)
    ]
    return list(map(Task, network.branches, sources, targets, inputs.by_branch, strict=True))


def by_song(network: Network, inputs: Inputs) -> tuple[FloatArray, FloatArray]:
    """Each song's embedding, (songs, width), and its emotion before clipping, (songs, 2)."""
    pairs = zip(network.branches, inputs.by_branch, strict=True)
    embedding, emotion = network.from_representations(
        [own.apply(branch.encoder) for branch, own in pairs]
    )
    return inputs.windows.song_means(embedding), inputs.windows.song_means(emotion)


def _learn_ratings(
    network: Network, blocks: dict[str, list[int]], target: Inputs, rated: Inputs
) -> tuple[Network, FloatArray, FloatArray]:
    """The corrected network, the ratings and their leave-one-out estimates, both (clips, 2)."""
    given = np.array([song.rating for song in rated.songs])
    basis = few_shot.Basis(*by_song(network, target), blocks)
    fit = few_shot.fit_correction(basis, *by_song(network, rated), given)
    margins = {DEFAULT: metrics.margin(given, fit.left_out)}
    corrected = dataclasses.replace(network.corrected(fit.kernel, fit.bias), margins=margins)
    return corrected, given, fit.left_out
