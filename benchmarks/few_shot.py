"""R² on a target's other clips after learning from a few of its ratings.

python -m benchmarks.few_shot
"""

import numpy as np

from benchmarks import common
from benchmarks.shift_suite import trained_on
from mer_tf.adaptation import few_shot
from mer_tf.adaptation.pipeline import by_song, prepare_target, transfer
from mer_tf.datasets import read_dataset
from mer_tf.evaluation import metrics
from mer_tf.models.trained import Trained
from mer_tf.settings import Settings
from mer_tf.training.loop import Session

DRAWS = 20


def measure(base: Trained, name: str) -> dict[str, list[str]]:
    target, settings = read_dataset(common.data(name)), Settings()
    # As `mer-tf adapt` does: first without ratings, then the correction on top.
    done = transfer(base, prepare_target(base, target, None, settings), settings, Session("", 0))
    embedding, emotion = by_song(done.model.network, done.inputs)
    ratings, basis = (
        np.array([song.rating for song in target.songs]),
        few_shot.Basis(embedding, emotion, base.card.blocks),
    )

    def scores(rated: np.ndarray) -> np.ndarray:
        fit = few_shot.fit_correction(basis, embedding[rated], emotion[rated], ratings[rated])
        corrected = np.clip(
            emotion + np.hstack([embedding, emotion]) @ fit.kernel + fit.bias, -1, 1
        )
        rest = np.delete(ratings, rated, 0).T, np.delete(corrected, rated, 0).T
        return np.array([metrics.r2(*rest), metrics.rmse(*rest)])

    def cells(draws: list[np.ndarray]) -> list[str]:
        r2, rmse = np.mean(draws, axis=0)
        spread = f" (± {common.pair(np.std(draws, axis=0)[0])})" if len(draws) > 1 else ""
        return [common.pair(r2) + spread, common.pair(rmse, 3)]

    found = {
        "None": cells([np.array([f(ratings.T, emotion.T) for f in (metrics.r2, metrics.rmse)])])
    }
    for count in (5, 10, 20, 40):
        draws = [
            scores(np.random.default_rng(seed).permutation(len(ratings))[:count])
            for seed in range(DRAWS)
        ]
        found[f"{count} at random"] = cells(draws)
    unadapted = by_song(base.network, done.inputs)
    chosen = few_shot.most_informative(few_shot.Basis(*unadapted, base.card.blocks), *unadapted, 20)
    return found | {"20 suggested": cells([scores(np.array(chosen))])}


if __name__ == "__main__":
    # The bundled heads know both targets, so this starts from heads that know DEAM alone.
    deam = read_dataset(common.data("deam-10s"))
    start = trained_on(deam, deam.rated)
    results = {name: measure(start, name) for name in ("soundtracks", "world-song")}
    print(f"Valence / arousal: the mean (and standard deviation) of {DRAWS} draws\n")
    rows = [
        [ratings, *(cell for found in results.values() for cell in found[ratings])]
        for ratings in results["soundtracks"]
    ]
    common.print_table(
        ["Ratings", *(f"{name}, {metric}" for name in results for metric in ("R²", "RMSE"))], rows
    )
