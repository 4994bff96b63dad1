"""The steps of `mer-tf crossval`: embed, fit and answer for every cell, score, report."""

import functools
import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mer_tf.adaptation.learners import Learner, OnAudio, OnVectors
from mer_tf.cache import sequences
from mer_tf.conventions import FloatArray, IntArray
from mer_tf.datasets import Dataset, Song
from mer_tf.datasets.medleys import Medley
from mer_tf.datasets.splits import by_listeners
from mer_tf.evaluation import assessment, transfer_scores
from mer_tf.evaluation.agreement import Panel, agreement
from mer_tf.evaluation.crossval import Fold, Plan
from mer_tf.evaluation.transfer_scores import CONSTANT, Condition, Results
from mer_tf.inference.model import Model
from mer_tf.inference.model_folder import SongId
from mer_tf.reports.report import Report
from mer_tf.reports.transfer import Transfer
from mer_tf.settings import Settings
from mer_tf.system import files
from mer_tf.system.console import progress, say
from mer_tf.training.inputs import for_training
from mer_tf.workflows import crossval_sets
from mer_tf.workflows.left_out import LeftOut
from mer_tf.workflows.run_folder import RunFolder

type Answers = dict[Condition, FloatArray]
"""(seeds, songs of all sets, 2), filled for the scored set."""


def cross_validate(
    music: Dataset,
    songs: list[Song],
    vectors: crossval_sets.Vectors,
    settings: Settings,
    folder: RunFolder,
    *,
    folds: int,
    seeds: int,
) -> LeftOut:
    left_out, bundled = LeftOut(music), Model(any_sound=True)
    embedded = _embedded(bundled, songs, left_out)
    inputs = None
    if not _is_kernel_on_bundled(settings):
        inputs = left_out.after(for_training(music, songs, settings))
    songs = crossval_sets.usable(songs, embedded.keys() - left_out.songs, folds, "readable songs")
    embedding = np.array([embedded[song.path] for song in songs])
    ours = OnVectors(songs, embedding, bundled.memory.channels, settings)
    first: Learner = OnAudio(inputs.only(songs), settings) if inputs else ours
    learners = {crossval_sets.own_encoder(settings): first}
    for name, own in vectors.items():
        learners[name] = ours.with_other(np.array([own[song.path] for song in songs]))

    plan, ratings = Plan(songs, embedding, folds), np.array([song.rating for song in songs])
    answers = _answer(plan, learners, ratings, settings, seeds, folder.checkpoints)
    results, agreed = Results({}, {}), {}
    for name, rows in plan.sets.items():
        scored = {one: x[:, rows] for one, x in answers.items() if one.scored_on == name}
        found = transfer_scores.score(ratings[rows], plan.groups[name][rows], scored)
        results = Results(results.scores | found.scores, results.differences | found.differences)
        agreed[name] = agreement(Panel.of([songs[index] for index in rows]))

    notes = _notes(plan, songs, bundled if "bundled" in learners else None, settings, folds, seeds)
    report = Report(f"How far a model carries: {', '.join(plan.sets)}", settings.to_toml(), notes)
    report.problems = left_out.all_problems()
    transfer = Transfer(results, {name: len(rows) for name, rows in plan.sets.items()}, agreed)
    transfer.write(report, folder.draft)
    report.write(folder.draft)
    for note in notes:
        say(note)
    print(*transfer.lines(), sep="\n")
    return left_out


def _embedded(model: Model, songs: Sequence[Song], left_out: LeftOut) -> dict[Path, FloatArray]:
    """Each readable song's (width,) vector, as `predict --embeddings` gives it, through the cache."""
    widths = {"embedding": model.memory.embedding.shape[1]}
    describer = sequences.Describer(
        "embeddings", model.key, widths, functools.partial(assessment.embed, model)
    )
    each_once = {song.path: Medley.of(song) for song in songs}
    series = left_out.after(sequences.describe(list(each_once.values()), describer)).series
    return {one.medley.songs[0].path: one.features["embedding"][0] for one in series}


def _is_kernel_on_bundled(settings: Settings) -> bool:
    is_frozen = (
        crossval_sets.own_encoder(settings) == "bundled" and not settings.pretraining.fine_tune
    )
    return (
        is_frozen
        and settings.model.regressor != "convolutional"
        and crossval_sets.adapts_vectors(settings)
    )


def _answer(
    plan: Plan,
    learners: dict[str, Learner],
    ratings: FloatArray,
    settings: Settings,
    seeds: int,
    checkpoints: Path,
) -> Answers:
    """Each fold's answers are kept in `checkpoints`, so a stopped run resumes."""
    jobs = [
        (Condition(*cell, encoder), number, fold)
        for encoder, cell, number in itertools.product(
            [CONSTANT, *learners], plan.cells(), range(seeds)
        )
        for fold in plan.folds(*cell, settings.seed + number)
    ]

    def answered(condition: Condition, seed: int, fold: Fold) -> FloatArray:
        if condition.encoder == CONSTANT:
            return np.asarray(ratings[fold.train].mean(axis=0)[None, None])
        path = (
            checkpoints
            / f"{files.fingerprint([condition, seed, *map(np.ndarray.tolist, fold)])}.npy"
        )
        if not path.exists():
            found = learners[condition.encoder].answers(
                *fold, _target(plan, condition, settings), seed
            )
            with files.atomic(path) as draft:
                np.save(draft, found.clip(-1, 1))
        return np.asarray(np.load(path))

    if done := len(list(checkpoints.glob("[!.]*.npy"))):
        say(f"Resuming: {done} fits were done before")
    answers: Answers = {}
    for condition, number, fold in progress(jobs, "Fitting", len(jobs)):
        for adapted, found in enumerate(answered(condition, settings.seed + number, fold)):
            own = condition._replace(adapted=bool(adapted))
            answers.setdefault(own, np.zeros((seeds, *ratings.shape)))[number, fold.held] = found
    return answers


def _target(plan: Plan, condition: Condition, settings: Settings) -> IntArray | None:
    """The songs to adapt to, (songs,), if any."""
    if settings.adaptation.method == "none" or condition.trained_on == condition.scored_on:
        return None
    rows = np.random.default_rng(settings.seed).permutation(plan.sets[condition.scored_on])
    return np.sort(rows[: settings.data.target_songs])


def _notes(
    plan: Plan,
    songs: Sequence[Song],
    bundled: Model | None,
    settings: Settings,
    folds: int,
    seeds: int,
) -> list[str]:
    but = f", but for {', '.join(plan.ungrouped)}, of which one artist has over half" * bool(
        plan.ungrouped
    )
    notes = [
        f"Each set is scored within itself in up to {folds} folds, and from the other sets. Scores are the "
        f"mean over {seeds} seed{'s' * (seeds > 1)}.",
        f"No model is scored on a song that it trained on. Nor on such an artist{but}.",
    ]
    if settings.adaptation.method != "none" and len(plan.sets) > 1:
        notes.append("An adapted model heard the scored set's audio, but none of its ratings.")
    if nameless := [
        name for name, own in by_listeners(songs).items() if not any(x.artist for x in own)
    ]:
        notes.append(
            f"No artists are known for {', '.join(nameless)}, so each song counts as one artist."
        )
    if bundled:
        heard = {song.key for song in bundled.card.known.heard}
        if count := sum(SongId.of(path).key in heard for path in {song.path for song in songs}):
            notes.append(
                f"The bundled encoder heard the audio of {count} of these songs when it was made."
            )
    return notes
