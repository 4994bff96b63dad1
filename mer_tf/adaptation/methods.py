"""Adapting one branch to unrated music, by any method. No rating of the target comes in here."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mer_tf.adaptation.adda import WassersteinADDA
from mer_tf.adaptation.coral import coral
from mer_tf.adaptation.recordings import find_recordings
from mer_tf.adaptation.selection import CheckpointSelector, Choice
from mer_tf.backend import Tensor, keras, tf
from mer_tf.cache.windows import Examples
from mer_tf.conventions import FloatArray, IntArray
from mer_tf.inference.source_memory import Source
from mer_tf.models import adapter, thesis
from mer_tf.models.network import Branch, copy_of
from mer_tf.settings import Adaptation
from mer_tf.training import augmentation, batch_norm
from mer_tf.training.loop import Session, State

_STATISTICS_BATCH = 32

type Watcher = Callable[[Branch, int, FloatArray], None]
"""Is shown each checkpoint's iteration and its representations of the target, and has no say."""


class Task(NamedTuple):
    branch: Branch
    source: Source
    target: FloatArray
    """The branch's representation, so far, of each window of `examples`."""
    examples: Examples


class _Trainee(NamedTuple):
    """The part of a branch that adversarial training changes."""

    frozen: keras.Model
    model: keras.Model
    inputs: Callable[[IntArray, np.random.Generator], tf.data.Dataset]
    """From (steps, clips) indices of the target to a dataset of (clips, ...) inputs."""
    represent: Callable[[], FloatArray]


def adapt_branch(
    task: Task, settings: Adaptation, session: Session, watcher: Watcher | None = None
) -> tuple[Branch, FloatArray, Choice]:
    """The adapted branch, its (windows, ...) representations of the target, and what was chosen."""
    branch, source, target, examples = task
    aim, finding = source.representations, ""
    if settings.keep_content and settings.method != "none":
        found = find_recordings(source, target)
        undo = adapter.build_gated_adapter(branch.shape, found.kernel, found.bias, found.offsets)
        undone = undo(target).numpy()
        # What then sets the target's mean apart is its music.
        aim = aim + (undone.mean(axis=0) - aim.mean(axis=0))
        if settings.method in ("wasserstein", "gradient_penalty"):
            finding = found.describe()
            if found.changed.any():
                branch, target = _with_adapter(branch, undo), undone
    selector = CheckpointSelector(aim, target, branch.regressor, settings)
    branch, target, choice = _by_method(branch, examples, selector, settings, session, watcher)
    return branch, target, dataclasses.replace(choice, reason=f"{finding} {choice.reason}".strip())


def _by_method(
    branch: Branch,
    examples: Examples,
    selector: CheckpointSelector,
    settings: Adaptation,
    session: Session,
    watcher: Watcher | None,
) -> tuple[Branch, FloatArray, Choice]:
    target = selector.target
    if settings.method == "none":
        return branch, target, selector.choose([])
    if settings.method == "batch_norm":
        candidate = dataclasses.replace(branch, encoder=copy_of(branch.encoder))
        rng = np.random.default_rng(session.seed)
        windows = augmentation.equally_long(examples, rng.permutation(len(target)), rng)
        batch_norm.reestimate_statistics(candidate.encoder, windows.batch(_STATISTICS_BATCH))
        moved = represent(candidate, examples)
        choice = selector.choose([{"step": 1} | selector.measure(moved)])
    elif settings.method == "coral":
        change = coral(selector.aim, target)
        candidate, moved = _with_adapter(branch, change), change(target).numpy()
        choice = selector.choose([{"step": 1} | selector.measure(moved)])
    else:
        if settings.train == "adapter":
            trainee = _adapter_trainee(target)
        else:
            candidate = dataclasses.replace(branch, encoder=copy_of(branch.encoder))
            trainee = _encoder_trainee(branch, candidate, examples)
        choice = _train(trainee, branch, selector, settings, session, watcher)
        moved = trainee.represent()
        if settings.train == "adapter":
            candidate = _with_adapter(branch, trainee.model)
    return (candidate, moved, choice) if choice.step else (branch, target, choice)


def represent(branch: Branch, examples: Examples) -> FloatArray:
    """(windows, ...): the branch's representation of each, through its adapter if it has one."""
    return np.asarray(branch.adapted(examples.apply(branch.encoder)))


def _with_adapter(branch: Branch, change: keras.Model) -> Branch:
    earlier = branch.adapter and copy_of(branch.adapter)
    return dataclasses.replace(branch, adapter=adapter.chained(earlier, change))


def _adapter_trainee(target: FloatArray) -> _Trainee:
    """A new adapter on the target's (windows, ...) representations."""
    unchanged = keras.Model(x := keras.Input(target.shape[1:]), keras.layers.Identity()(x))
    model, rows = adapter.build_adapter(target), tf.constant(target, tf.float32)

    def inputs(draws: IntArray, _: np.random.Generator) -> tf.data.Dataset:
        return _rows(rows, draws)

    return _Trainee(unchanged, model, inputs, lambda: model(target).numpy())


def _encoder_trainee(branch: Branch, candidate: Branch, examples: Examples) -> _Trainee:
    def whole(encoder: keras.Model) -> keras.Model:
        features = keras.Input((None, examples.bins))
        return keras.Model(features, branch.adapted(encoder(features)))

    def inputs(draws: IntArray, rng: np.random.Generator) -> tf.data.Dataset:
        windows = augmentation.equally_long(examples, draws.ravel(), rng)
        return windows.batch(draws.shape[1], drop_remainder=True)

    candidate.encoder.trainable = True
    if branch.adapter:
        branch.adapter.trainable = False
    model = whole(candidate.encoder)
    return _Trainee(whole(branch.encoder), model, inputs, lambda: examples.apply(model))


def _rows(rows: Tensor, draws: IntArray) -> tf.data.Dataset:
    """A batch of the (rows, ...) for each line of `draws`, (steps, clips)."""
    return tf.data.Dataset.from_tensor_slices(draws).map(lambda indices: tf.gather(rows, indices))


def _train(
    trainee: _Trainee,
    branch: Branch,
    selector: CheckpointSelector,
    settings: Adaptation,
    session: Session,
    watcher: Watcher | None,
) -> Choice:
    """Run ADDA, and leave the trainee at the checkpoint that the selector chose."""
    penalised = settings.method == "gradient_penalty"
    clip = None if penalised else settings.clip
    steps = min(settings.checkpoint_every, settings.iterations)
    with session.strategy.scope():
        if settings.critic == "dense":
            critic = adapter.build_dense_critic(selector.aim, clip=clip)
        else:
            critic = thesis.build_critic(selector.aim.shape[1:], clip=clip)
        adda = WassersteinADDA(
            copy_of(trainee.frozen),
            copy_of(trainee.model),
            copy_of(branch.regressor),
            critic,
            penalty=settings.penalty if penalised else 0.0,
            anchor=settings.anchor,
            update_statistics=settings.update_statistics,
            seed=session.seed,
        )
        # With averaging, each round of `fit` ends on the running mean of the encoder's weights.
        averaging = (
            {"use_ema": True, "ema_momentum": settings.averaging} if settings.averaging else {}
        )
        adda.compile(
            keras.optimizers.RMSprop(
                settings.adapter_rate if settings.train == "adapter" else settings.encoder_rate,
                **averaging,
            ),
            keras.optimizers.RMSprop(settings.critic_rate),
            steps_per_execution=session.at_once(steps),
        )
    clips, updates = settings.batch_size, settings.critic_steps
    known = tf.constant(selector.aim, tf.float32)

    def iterations(rng: np.random.Generator) -> tf.data.Dataset:
        source = rng.integers(len(selector.aim), size=(steps, clips, updates)).transpose(2, 0, 1)
        target = rng.integers(len(selector.target), size=(steps, clips, updates + 1)).transpose(
            2, 0, 1
        )
        # Separate batches, because one tensor for them all is slow to allocate and to slice.
        pairs = tf.data.Dataset.zip(
            tuple(_rows(known, draws) for draws in source),
            tuple(trainee.inputs(draws, rng) for draws in target),
        )
        return pairs.apply(tf.data.experimental.assert_cardinality(steps)).prefetch(1)

    def review(state: State) -> None:
        trainee.model.set_weights(adda.target_encoder.get_weights())
        moved, logs = trainee.represent(), state.history[-1]
        logs |= selector.measure(moved)
        if selector.choose(state.history).step == logs["step"]:
            state.best = trainee.model.get_weights()
        if watcher:
            watcher(branch, int(logs["step"]), moved)
        session.monitor.histograms(session.name, critic, int(logs["step"]))

    session.log({"step": 0} | selector.start)
    rounds = -(-settings.iterations // steps)
    state = session.fit(adda, iterations, review, rounds=rounds, steps_per_round=steps)
    if state.best:
        trainee.model.set_weights(state.best)
    return selector.choose(state.history)
