"""Running `fit` in rounds, with a checkpoint after each, so that a killed run carries on."""

import contextlib
import json
import math
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from mer_tf.backend import keras, tf
from mer_tf.conventions import FloatArray
from mer_tf.errors import TrainingError
from mer_tf.system import files
from mer_tf.system.console import progress, say
from mer_tf.training.monitor import Monitor

type Logs = dict[str, float]


@dataclass
class State:
    """What a run has found so far, beside its variables."""

    history: list[Logs] = field(default_factory=list)
    best: list[FloatArray] = field(default_factory=list)
    """The weights to end with."""
    finished: bool = False

    @property
    def lowest_loss(self) -> float:
        return min(logs["validation_loss"] for logs in self.history)

    def keep_best(self, model: keras.Model, patience: int) -> None:
        """Early stopping on the logs' `validation_loss`."""
        rounds_since = (
            len(self.history) - 1 - np.argmin([x["validation_loss"] for x in self.history])
        )
        if rounds_since == 0:
            self.best = model.get_weights()
        self.finished = bool(rounds_since >= patience)


@dataclass(frozen=True)
class Session:
    """Where one stage of training logs and keeps its checkpoint, and its seed."""

    name: str
    seed: int
    monitor: Monitor = field(default_factory=Monitor)
    checkpoints: Path | None = None
    strategy: tf.distribute.Strategy = field(default_factory=tf.distribute.get_strategy)

    def stage(self, name: str) -> Session:
        """A part of this stage, with random numbers of its own from here on."""
        stage = replace(self, name=f"{self.name}/{name}".lstrip("/"))
        keras.utils.set_random_seed(stage.seed_for("start"))
        return stage

    def log(self, logs: Logs) -> None:
        self.monitor.scalars(self.name, logs)

    def at_once(self, steps: int) -> int:
        """Keras's `steps_per_execution`. Its loop over steps does not work across devices."""
        return steps if self.strategy.num_replicas_in_sync == 1 else 1

    def seed_for(self, what: object) -> int:
        return int(files.fingerprint([self.seed, self.name, what]), 16) % 2**31

    def fit(
        self,
        model: keras.Model,
        data: Callable[[np.random.Generator], tf.data.Dataset],
        review: Callable[[State], None],
        *,
        rounds: int,
        steps_per_round: int = 1,
    ) -> State:
        """Fit a compiled model, with built optimisers, on `data(rng)` once in each round.

        `review` sees the state after each round. It adds to the last logs, and may set `best` and
        `finished`. Each round's random numbers follow from the seed and the round alone, so a
        resumed run ends exactly as an unbroken one does.
        """
        variables = _all_variables(model)
        path = self.checkpoints and self.checkpoints / f"{self.name.replace('/', '-')}.npz"
        state = _restore(path, variables) if path else State()
        if state.history and not state.finished:
            say(f"Resuming {self.name} from its checkpoint, after round {len(state.history)}")
        for logs in state.history:
            self.log(logs)

        def numbers() -> Iterator[int]:
            while not state.finished and len(state.history) < rounds:
                yield len(state.history)

        for number in progress(numbers(), self.name.capitalize(), rounds - len(state.history)):
            # TensorFlow's global seed is left alone: setting it discards every optimised graph.
            fitted = model.fit(
                data(np.random.default_rng(self.seed_for(number))), verbose=0, shuffle=False
            )
            logs = {name: float(values[-1]) for name, values in fitted.history.items()}
            if not all(map(math.isfinite, logs.values())):
                raise TrainingError(
                    f"{self.name}: the loss became NaN or infinite in round {number + 1}; lower the "
                    "learning rate in --config. No saved model was changed."
                )
            state.history.append({"step": (number + 1) * steps_per_round} | logs)
            review(state)
            self.log(state.history[-1])
            if path:
                _save(path, variables, state)
        return state


def mirrored() -> tf.distribute.Strategy:
    """Training on all GPUs at once, or on all logical CPU devices if there is none."""
    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    return tf.distribute.MirroredStrategy([device.name for device in devices])


def _all_variables(model: keras.Model) -> list[keras.Variable]:
    optimizers = getattr(model, "optimizers", [model.optimizer])
    metrics = {id(variable) for variable in model.metrics_variables}
    own = [variable for variable in model.variables if id(variable) not in metrics]
    return own + [variable for optimizer in optimizers for variable in optimizer.variables]


def _save(path: Path, variables: list[keras.Variable], state: State) -> None:
    arrays = [variable.numpy() for variable in variables] + state.best
    with files.atomic(path) as draft:
        np.savez(draft, *arrays, state=json.dumps([state.history, state.finished]))


def _restore(path: Path, variables: list[keras.Variable]) -> State:
    # Without a whole checkpoint, the stage starts again and reaches the same result.
    with contextlib.suppress(OSError, zipfile.BadZipFile, EOFError), np.load(path) as stored:
        history, finished = json.loads(str(stored["state"]))
        arrays = [stored[f"arr_{index}"] for index in range(len(stored) - 1)]
        for variable, array in zip(variables, arrays, strict=False):
            variable.assign(array)
        return State(history, arrays[len(variables) :], finished)
    return State()
