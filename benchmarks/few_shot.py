"""Learning from a few of a target's ratings, scored on its other clips.

python -m benchmarks.few_shot [--develop]

The targets are those of `benchmarks.targets`. As in `mer-tf adapt`, adaptation without ratings comes first.
"""

import argparse
import collections

import numpy as np

from benchmarks import common, targets
from mer_tf.adaptation import few_shot, suggest
from mer_tf.adaptation.methods import adapt_branch
from mer_tf.adaptation.pipeline import tasks
from mer_tf.conventions import FloatArray, IntArray
from mer_tf.evaluation import metrics
from mer_tf.settings import Adaptation
from mer_tf.training.loop import Session

DRAWS = 20
RANDOM, SUGGESTED = "20 at random", "20 suggested"
CLOSE, MEANINGLESS = "10 close to the model's own", "10 meaningless"


def measure(target: targets.Target) -> dict[str, FloatArray]:
    """For each kind of ratings, (draws, 4, 2): R², RMSE, that by leave-one-out, and right quadrants."""
    (task,) = tasks(target.model, target.inputs)
    branch, moved, _ = adapt_branch(task, Adaptation(), Session("", 0).stage("adaptation"))
    unadapted, embedding, emotion = (
        task.examples.song_means(x) for x in (task.target, moved, branch.regressor(moved).numpy())
    )
    y, found = target.ratings, collections.defaultdict(list)
    basis = few_shot.Basis(embedding, emotion, target.model.card.blocks)

    def scores(rated: IntArray, given: FloatArray, scored: IntArray) -> list[FloatArray]:
        answers, told = emotion, np.full(2, np.nan)
        if len(rated):
            fit = few_shot.fit_correction(basis, embedding[rated], emotion[rated], given[rated])
            answers = emotion + np.hstack([embedding, emotion]) @ fit.kernel + fit.bias
            told = metrics.rmse(given[rated].T, fit.left_out.T)
        pair = y[scored].T, answers[scored].clip(-1, 1).T
        right = np.equal(*(x > 0 for x in pair)).all(axis=0).mean()
        return [metrics.r2(*pair), metrics.rmse(*pair), told, np.full(2, right)]

    for seed in range(DRAWS):
        rng = np.random.default_rng(seed)
        # All kinds are scored on the same half, from which none may choose.
        pool, scored = np.array_split(rng.permutation(len(y)), 2)
        spread = pool[suggest.spread(unadapted[pool], np.zeros(len(pool), bool), 20)]
        kinds = {"None": (pool[:0], y)} | {f"{n} at random": (pool[:n], y) for n in (5, 10, 20, 40)}
        kinds |= {
            SUGGESTED: (spread, y),
            "20 quadrants": (pool[:20], np.where(y < 0, -0.5, 0.5)),
            CLOSE: (pool[:10], emotion + rng.normal(0, 0.1, y.shape)),
            MEANINGLESS: (pool[:10], rng.uniform(-1, 1, y.shape)),
        }
        for name, (rated, given) in kinds.items():
            found[name].append(scores(rated, given, scored))
    return {name: np.array(draws) for name, draws in found.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--develop", action="store_true")
    chosen = targets.development() if parser.parse_args().develop else targets.suite()
    results = {target.name: measure(target) for target in chosen}
    kinds = list(next(iter(results.values())))
    print(f"R², valence / arousal, the mean of {DRAWS} draws\n")
    common.print_table(
        ["Target", *kinds],
        [
            [name, *(common.pair(x[:, 0].mean(axis=0)) for x in own.values())]
            for name, own in results.items()
        ],
    )
    # (targets, draws, 4) for each kind, as the mean of both axes.
    every = {x: np.array([own[x] for own in results.values()]).mean(axis=3) for x in kinds}
    common.print_table(
        [
            "Ratings",
            "Mean R²",
            "Draws that lose 0.02",
            "RMSE",
            "RMSE by leave-one-out",
            "Right quadrant",
        ],
        [
            [
                name,
                f"{x[..., 0].mean():.3f}",
                f"{np.mean(x[..., 0] < every['None'][..., 0] - 0.02):.0%}",
            ]
            + [f"{x[..., column].mean():.3f}" for column in (1, 2, 3)]
            for name, x in every.items()
        ],
    )
    gains = (every[SUGGESTED] - every[RANDOM])[..., 0].mean(axis=1)
    low, high = metrics.interval(lambda x: x.mean(axis=-1), gains)
    print(f"Suggested less random, over targets: {gains.mean():+.3f} ({low:+.3f} to {high:+.3f})")


if __name__ == "__main__":
    main()
