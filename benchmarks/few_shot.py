"""R² on a target's other clips after learning from a few of its ratings.

python -m benchmarks.few_shot
"""

import numpy as np

from benchmarks import common
from mer_tf.datasets import read_dataset
from mer_tf.evaluation import metrics
from mer_tf.evaluation.assessment import predict_songs
from mer_tf.export.trained import Trained
from mer_tf.inference import Model
from mer_tf.settings import Settings
from mer_tf.training import few_shot
from mer_tf.training.loop import Session
from mer_tf.training.transfer import transfer

DRAWS = 20


def measure(name: str) -> dict[str, str]:
    target, bundled = read_dataset(common.data(name)), Model()
    # As `mer-tf adapt` does: first without ratings, then the correction on top.
    done = transfer(Trained.load(), target, None, Settings(), Session("", 0))
    encoded = done.examples.apply(done.model.network.branches[0].encoder)
    embedding, emotion = map(
        done.examples.song_means, done.model.network.from_representations([encoded])
    )
    ratings, basis = (
        np.array([song.rating for song in target.songs]),
        few_shot.Basis(embedding, emotion, bundled.card.blocks),
    )

    def r2(rated: np.ndarray) -> np.ndarray:
        fit = few_shot.fit_correction(basis, embedding[rated], emotion[rated], ratings[rated])
        corrected = np.clip(
            emotion + np.hstack([embedding, emotion]) @ fit.kernel + fit.bias, -1, 1
        )
        return metrics.r2(np.delete(ratings, rated, 0).T, np.delete(corrected, rated, 0).T)

    found = {"None": common.pair(metrics.r2(ratings.T, emotion.T))}
    for count in (5, 10, 20, 40):
        draws = [
            r2(np.random.default_rng(seed).permutation(len(ratings))[:count])
            for seed in range(DRAWS)
        ]
        found[f"{count} at random"] = (
            f"{common.pair(np.mean(draws, 0))} (± {common.pair(np.std(draws, 0))})"
        )
    plain = predict_songs(bundled, target, target.songs)
    vectors = np.stack([prediction.embedding for prediction in plain.predictions])
    chosen = few_shot.most_informative(
        few_shot.Basis(vectors, plain.emotion, bundled.card.blocks), vectors, plain.emotion, 20
    )
    return found | {"20 suggested": common.pair(r2(np.array(chosen)))}


if __name__ == "__main__":
    results = {name: measure(name) for name in ("soundtracks", "world-song")}
    print(f"R², valence / arousal: the mean (and standard deviation) of {DRAWS} draws\n")
    rows = [
        [ratings, *(found[ratings] for found in results.values())]
        for ratings in results["soundtracks"]
    ]
    common.print_table(["Ratings", *results], rows)
