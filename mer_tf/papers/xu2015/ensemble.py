"""Training BLSTMs at every scale, and selecting among them (Xu et al. 2015, section 2.2)."""

import collections
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import optimize

from mer_tf.backend import Tensor, keras, tf
from mer_tf.cache.records import Record
from mer_tf.cache.sequences import Series
from mer_tf.conventions import AXES, Axis, FloatArray
from mer_tf.papers.xu2015 import multiscale
from mer_tf.papers.xu2015.blstm import Member, Trainer
from mer_tf.settings import Blstm
from mer_tf.training.loop import Session

_PRETRAINING_SCALE = 20
_WEIGHTS_IN_A_LAYER = 6
"""A kernel, a recurrent kernel and a bias, in each direction."""

type Answers = dict[str, Tensor]
"""Each member's (steps, outputs) for one song, by the member's name."""


class Committee(NamedTuple):
    """The networks that one of the paper's two criteria chose for one axis: one for each scale."""

    axis: Axis
    members: list[str]
    column: int
    """Which of those networks' outputs is this axis."""

    def votes(self, answers: Answers) -> Tensor:
        """(steps, members)."""
        return tf.stack([answers[name][:, self.column] for name in self.members], axis=1)


@dataclass(frozen=True)
class Ensemble:
    feature: str
    prepare: keras.Model
    """From the features to the networks' inputs."""
    trainer: Trainer
    members: dict[str, Member]
    committees: list[Committee]

    def committees_of(self, axis: Axis) -> list[Committee]:
        return [committee for committee in self.committees if committee.axis == axis]

    def answers(self, songs: Sequence[Record]) -> list[Answers]:
        prepare = tf.function(
            self.prepare, [tf.TensorSpec(self.prepare.input_shape)], autograph=False
        )
        inputs = [prepare(song[self.feature]) for song in songs]
        by_member = {
            name: self.trainer.predict(member, inputs) for name, member in self.members.items()
        }
        return [{name: own[song] for name, own in by_member.items()} for song in range(len(songs))]


def train_ensemble(
    songs: Sequence[Series],
    unrated: Sequence[Series],
    feature: str,
    prepare: keras.Model,
    settings: Blstm,
    session: Session,
) -> Ensemble:
    """Train a network for each scale and partition, and keep those that either criterion chooses.

    `unrated` are the songs to be scored: their genres guide the partitions, and their audio joins
    the pre-training if the settings say so.
    """

    def inputs_of(some: Sequence[Series]) -> list[FloatArray]:
        return [prepare(song.features[feature]).numpy() for song in some]

    inputs = inputs_of(songs)
    start = _pretrained(
        inputs + inputs_of(unrated if settings.pretrain_on_test else []), settings, session
    )
    partitions = _partitions(songs, unrated, settings, session.seed)
    outputs: list[Sequence[Axis]] = [[axis] for axis in AXES] if settings.per_axis else [AXES]
    trainer = _trainer(inputs[0].shape[1], len(outputs[0]), settings.depth, settings)

    def best_trial(axes: Sequence[Axis], scale: int, number: int) -> Member:
        columns, held = [AXES.index(axis) for axis in axes], partitions[number]
        pairs = [(x, song.ratings[:, columns]) for x, song in zip(inputs, songs, strict=True)]
        training = [pair for index, pair in enumerate(pairs) if index not in held]
        validation = [pair for index, pair in enumerate(pairs) if index in held]
        name = "_".join(map(str, [*axes, scale, number]))
        trials = (
            trainer.fit(
                training,
                validation,
                scale,
                start,
                settings.epochs,
                session.stage(f"{name}_{trial}"),
            )
            for trial in range(settings.trials)
        )
        return Member(name, scale, *min(trials, key=lambda result: result[0]))

    members: dict[str, Member] = {}
    committees = []
    for axes in outputs:
        by_scale = [
            [best_trial(axes, scale, number) for number in range(settings.partitions)]
            for scale in settings.scales
        ]
        errors = np.array([[member.error for member in candidates] for candidates in by_scale])
        for criterion in select(errors):
            chosen = [
                candidates[best] for candidates, best in zip(by_scale, criterion, strict=True)
            ]
            members |= {member.name: member for member in chosen}
            names = [member.name for member in chosen]
            committees += [Committee(axis, names, column) for column, axis in enumerate(axes)]
    return Ensemble(feature, prepare, trainer, members, committees)


def partition(
    genres: Sequence[str], wanted: Sequence[str], count: int, rng: np.random.Generator
) -> set[int]:
    """`count` songs whose genres follow those of `wanted` as closely as `genres` allows."""
    shares = collections.Counter(
        genre for genre in wanted if genre in set(genres)
    ) or collections.Counter(genres)
    taken: collections.Counter[str] = collections.Counter()
    priorities = {}
    # The highest-averages method: a genre's next song counts for less, the more it has had.
    for index in rng.permutation(len(genres)).tolist():
        priorities[index] = shares[genres[index]] / (taken[genres[index]] + 0.5)
        taken[genres[index]] += 1
    return set(sorted(priorities, key=lambda index: -priorities[index])[:count])


def select(errors: FloatArray) -> tuple[list[int], list[int]]:
    """From (scales, partitions) errors, each scale's partition by the paper's two criteria.

    The first takes the lowest error. The second takes the lowest sum with no partition used twice,
    or as seldom as there are partitions.
    """
    scales, partitions = errors.shape
    spread = (
        optimize.linear_sum_assignment(np.tile(errors, -(-scales // partitions)))[1] % partitions
    )
    return errors.argmin(axis=1).tolist(), spread.tolist()


def _pretrained(inputs: list[FloatArray], settings: Blstm, session: Session) -> list[FloatArray]:
    """The first layers' weights, from learning to denoise each song's (steps, width) inputs."""
    if not settings.pretraining_epochs:
        return []
    width, depth = inputs[0].shape[1], min(multiscale.PRETRAINED_LAYERS, settings.depth)
    copies, stage = [(x, x) for x in inputs], session.stage("pretraining")
    every_tenth = copies[::10]
    _, weights = _trainer(width, width, depth, settings).fit(
        copies, every_tenth, _PRETRAINING_SCALE, [], settings.pretraining_epochs, stage
    )
    return weights[: _WEIGHTS_IN_A_LAYER * depth]


def _partitions(
    songs: Sequence[Series], unrated: Sequence[Series], settings: Blstm, seed: int
) -> list[set[int]]:
    """The validation songs of each partition, as indices: at most a fifth of the songs."""
    genres, wanted = ([song.medley.songs[0].genre for song in some] for some in (songs, unrated))
    count = min(settings.validation_songs, max(1, len(songs) // 5))
    rng = np.random.default_rng(seed)
    return [partition(genres, wanted, count, rng) for _ in range(settings.partitions)]


_trainer = functools.lru_cache(maxsize=4)(Trainer)
