"""Adapting a whole model to a target: first without ratings, then with the few that a user gave."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mer_tf.adaptation import domain_gap, few_shot
from mer_tf.adaptation.methods import Task, Watcher, adapt_branch, represent
from mer_tf.cache.windows import Examples, Extractor, extract_all
from mer_tf.conventions import AXES, FloatArray
from mer_tf.datasets import Dataset, Song, require_ratings, sample
from mer_tf.errors import DatasetError
from mer_tf.evaluation import metrics
from mer_tf.inference.model_folder import SongId
from mer_tf.inference.source_memory import Source
from mer_tf.models.network import Network
from mer_tf.models.trained import Trained
from mer_tf.settings import Settings
from mer_tf.training.loop import Session
from mer_tf.training.pretraining import measure_properties

MIN_SONGS = 5
_WINDOWS_OF_A_RATED_CLIP = 64


@dataclass(frozen=True)
class Transfer:
    model: Trained
    examples: Examples
    before: FloatArray
    """The embedding of each window of `examples` by the model that adaptation started from."""
    after: FloatArray
    results: dict[str, Any]
    notes: list[str]


def transfer(
    base: Trained,
    target: Dataset,
    ratings: Dataset | None,
    settings: Settings,
    session: Session,
    watcher: Watcher | None = None,
) -> Transfer:
    """Adapt `base` to `target`'s audio, and to `ratings`. The target's own ratings are not read."""
    songs = sample(target.songs, settings.data.target_songs, settings.seed)
    notes = []
    if len(songs) < len(target.songs):
        notes.append(
            f"Adaptation used a random {len(songs)} of the target's {len(target.songs)} songs."
        )
    examples = cached(base, target, songs, settings.data.windows_per_song)
    if len(examples[0].songs) < MIN_SONGS:
        raise DatasetError(
            f"{target.folder}: {len(examples[0].songs)} readable songs are too few to adapt to; give "
            f"at least {MIN_SONGS}"
        )

    branches, choices, before, after = [], [], [], []
    for task in tasks(base, examples):
        branch, unadapted = task.branch, task.target
        label = [branch.name, *branch.axes] if len(examples) > 1 else []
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
    properties = measure_properties(examples[0], base.card.window_samples)
    memory = base.memory
    results = {
        "method": settings.adaptation.method,
        "songs": len(examples[0].songs),
        "choices": choices,
        "distance": {
            name: domain_gap.domain_distance(memory.embedding, x) for name, x in embeddings.items()
        },
        "changes": domain_gap.what_changed(
            (memory.embedding, memory.properties), properties, **embeddings
        ),
    }
    rated = base.card.known.rated
    if ratings is not None:
        network, used, estimate = _learn_ratings(
            dataclasses.replace(base, network=network), examples, ratings
        )
        rated = [*rated, *(SongId.of(song.path) for song in used)]
        results["leave_one_out"] = estimate
        errors = " and ".join(f"{estimate[axis]['rmse']:.2f} in {axis}" for axis in AXES)
        notes.append(
            f"The model then learnt from {len(used)} of your ratings. Predicting each from the "
            f"others (leave-one-out) gives an RMSE of {errors}."
        )
    card = dataclasses.replace(
        base.card,
        settings=base.card.settings | {"adaptation": settings.adaptation.model_dump(mode="json")},
        songs=base.card.known._replace(rated=rated).to_json(),
        notes=notes,
    )
    model = dataclasses.replace(base, network=network, card=card)
    return Transfer(model, examples[0], **embeddings, results=results, notes=notes)


def tasks(model: Trained, examples: list[Examples]) -> list[Task]:
    """What adapting each branch takes, from the target's `examples` for each."""
    network, memory = model.network, model.memory
    targets = [
        represent(branch, own) for branch, own in zip(network.branches, examples, strict=True)
    ]
    embedding = np.hstack([x.reshape(len(x), -1) for x in targets])
    familiarity = float(memory.compare(embedding[:: 1 + len(embedding) // 1000])[0].mean())
    return [
        Task(
            branch,
            Source(
                memory.embedding[:, span].reshape(-1, *branch.shape),
                memory.channels[:, span],
                familiarity,
            ),
            target,
            own,
        )
        for branch, span, target, own in zip(
            network.branches, network.spans(), targets, examples, strict=True
        )
    ]


def cached(model: Trained, dataset: Dataset, songs: Sequence[Song], most: int) -> list[Examples]:
    """The features that each branch of `model` takes, for up to `most` windows of each song."""
    window = model.card.window_samples
    extractors = [Extractor(b.front_end, window, b.minimum, most) for b in model.network.branches]
    return extract_all(dataset, songs, extractors)


def _learn_ratings(
    model: Trained, target: list[Examples], ratings: Dataset
) -> tuple[Network, list[Song], metrics.Scores]:
    network = model.network

    def by_song(examples: list[Examples]) -> list[FloatArray]:
        encoded = [
            own.apply(branch.encoder)
            for branch, own in zip(network.branches, examples, strict=True)
        ]
        return [examples[0].song_means(x) for x in network.from_representations(encoded)]

    rated = cached(model, ratings, ratings.songs, _WINDOWS_OF_A_RATED_CLIP)
    require_ratings(ratings, len(rated[0].songs))
    given = np.array([song.rating for song in rated[0].songs])
    embedding, emotion = by_song(target)
    basis = few_shot.Basis(embedding, emotion, model.card.blocks)
    embedding, emotion = by_song(rated)
    fit = few_shot.fit_correction(basis, embedding, emotion, given)
    return (
        network.corrected(fit.kernel, fit.bias),
        rated[0].songs,
        metrics.score(given, fit.left_out),
    )
