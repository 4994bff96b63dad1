"""Adaptation without ratings, on the targets of `benchmarks.targets`.

python -m benchmarks.shift_suite [--develop] [--seeds 3] [--config FILE] [--ours]

Only --develop may guide settings. No result is kept from run to run.
"""

import argparse
import functools
import warnings
from pathlib import Path

import numpy as np

from benchmarks import common, targets
from benchmarks.one_offset import one_offset
from mer_tf.adaptation.methods import adapt_branch
from mer_tf.adaptation.pipeline import tasks
from mer_tf.backend import keras
from mer_tf.conventions import FloatArray
from mer_tf.evaluation import metrics
from mer_tf.inference.source_memory import Source
from mer_tf.models.network import copy_of
from mer_tf.settings import Adaptation, Settings, load_settings
from mer_tf.training.loop import Session

PEER_RATE, PEER_EPOCHS = 1e-4, 10


def by_peer(
    name: str,
    regressor: keras.Model,
    source: Source,
    target: FloatArray,
    seed: int,
) -> FloatArray:
    """The `adapt` package's method, from the same start: our regressor between identity layers."""
    from adapt import feature_based

    width = target.shape[1]
    encoder = keras.Sequential(
        [keras.Input((width,)), keras.layers.Dense(width, kernel_initializer="identity")]
    )
    task = keras.Sequential(
        [
            keras.Input((width,)),
            copy_of(regressor),
            keras.layers.Dense(2, kernel_initializer="identity"),
        ]
    )
    options = {"pretrain": False} if name == "ADDA" else {}
    peer = getattr(feature_based, name)(
        encoder,
        task,
        Xt=target,
        loss="mse",
        optimizer=keras.optimizers.Adam(PEER_RATE),
        copy=False,
        verbose=0,
        random_state=seed,
        **options,
    )
    with warnings.catch_warnings(action="ignore"):
        peer.fit(
            source.representations, source.ratings, epochs=PEER_EPOCHS, batch_size=64, verbose=0
        )
    return peer.task_(peer.encoder_(target)).numpy()


def estimates(
    task: targets.Target, default: Adaptation, seeds: int, with_others: bool
) -> dict[str, list[FloatArray]]:
    """Each method's (songs, 2) estimates, for each seed."""
    (work,) = tasks(task.model, task.inputs)
    branch, source, target, examples = work
    thesis = load_settings(Settings, Path("thesis-timbre"), None).adaptation
    # The thesis's rates, schedule and losses. Its own critic is made for a (128, 3) representation.
    thesis = thesis.changed(
        train="adapter",
        critic="dense",
        adapter_rate=thesis.encoder_rate,
        checkpoint_every=thesis.iterations,
    )

    def ours(settings: Adaptation, seed: int) -> FloatArray:
        session = Session("", seed).stage("adaptation")
        return branch.regressor(adapt_branch(work, settings, session)[1]).numpy()

    peer = {"regressor": branch.regressor, "source": source, "target": target}
    exact = {
        "Unadapted": branch.regressor(target).numpy(),
        "One offset": branch.regressor(target - one_offset(source, target)).numpy(),
        "No critic": ours(default.changed(iterations=1, adapter_rate=1e-9, encoder_rate=1e-9), 0),
    }
    methods = {"Our default": functools.partial(ours, default)}
    if with_others:
        methods["Thesis's settings"] = functools.partial(ours, thesis)
        methods |= {
            f"adapt: {x}": functools.partial(by_peer, x, **peer) for x in ("ADDA", "DeepCORAL")
        }
    found = {name: [x] for name, x in exact.items()}
    found |= {
        name: [method(seed=seed) for seed in range(seeds)] for name, method in methods.items()
    }
    return {name: [examples.song_means(x.clip(-1, 1)) for x in own] for name, own in found.items()}


def mean_score(metric: metrics.Metric, reference: FloatArray, by_seed: FloatArray) -> FloatArray:
    return np.mean([metric(reference, estimate) for estimate in by_seed], axis=0)


def gain(reference: FloatArray, before: FloatArray, after: FloatArray) -> str:
    """In R², with its paired 95% interval, from (2, songs) and two (seeds, 2, songs)."""

    def change(y: FloatArray, old: FloatArray, new: FloatArray) -> FloatArray:
        return (mean_score(metrics.r2, y, new) - mean_score(metrics.r2, y, old)).mean(axis=0)

    series = reference, before, after
    return "{:+z.2f} ({:+z.2f} to {:+z.2f})".format(
        change(*series), *metrics.interval(change, *series)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--develop", action="store_true")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--config", type=Path, help="Settings to take for our default.")
    parser.add_argument("--ours", action="store_true", help="Leave out the thesis and the peer.")
    arguments = parser.parse_args()
    default, results = load_settings(Settings, arguments.config, None).adaptation, {}
    chosen = list(targets.development() if arguments.develop else targets.suite())
    for task in chosen:
        found = estimates(task, default, arguments.seeds, not arguments.ours)
        found = {name: np.transpose(x, (0, 2, 1)) for name, x in found.items()}
        results[f"{task.name} ({len(task.songs)})"] = task.ratings.T, found

    mixed = [task.is_mixed for task in chosen]
    for metric in (metrics.r2, metrics.pearson_r):
        print(f"{metric.__name__}, valence / arousal, mean of {arguments.seeds} seeds\n")
        table = np.array(
            [[mean_score(metric, y, x) for x in found.values()] for y, found in results.values()]
        )
        rows = [[name, *map(common.pair, row)] for name, row in zip(results, table, strict=True)]
        for name, part in (("Mean", table), ("Mean of the mixed targets", table[mixed])):
            rows.append([name, *(f"{x:.3f}" for x in part.mean(axis=(0, 2)))])
        common.print_table(["Target (songs)", *found], rows)

    others = ["Unadapted", "One offset"]
    print(
        "Our default's gain in R², the mean of both axes, with its paired 95% bootstrap interval\n"
    )
    common.print_table(
        ["Target (songs)", *(f"Over: {name}" for name in others)],
        [
            [name, *(gain(y, found[other], found["Our default"]) for other in others)]
            for name, (y, found) in results.items()
        ],
    )


if __name__ == "__main__":
    main()
