"""Adaptation without ratings, on real targets, genres and recording shifts.

python -m benchmarks.shift_suite [--develop] [--seeds 3]

--develop uses other shifts and other genres, inside the training split. Only those may guide settings.
"""

import argparse
import dataclasses
import functools
import json
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import common, shifts
from mer_tf.adaptation.methods import adapt_branch
from mer_tf.adaptation.pipeline import tasks
from mer_tf.audio import Clip
from mer_tf.backend import keras
from mer_tf.conventions import FloatArray
from mer_tf.datasets import Dataset, Song, hold_out, read_dataset, split_source
from mer_tf.evaluation import metrics
from mer_tf.inference.source_memory import Source
from mer_tf.models.network import copy_of, weights_key
from mer_tf.models.trained import Trained
from mer_tf.settings import Adaptation, Settings, load_settings
from mer_tf.system import files, parallel
from mer_tf.training.inputs import for_model, for_training
from mer_tf.training.kernel_ridge import KernelPath
from mer_tf.training.loop import Session
from mer_tf.training.pretraining import pretrain

GENRES = {
    False: ["International", "Classical", "Electronic"],
    True: ["Rock", "Folk", "Hip-Hop", "Experimental"],
}
PEER_RATE, PEER_EPOCHS = 1e-4, 10
SETTINGS = Settings().changed(data={"window_seconds": 10})


class Shift(NamedTuple):
    name: str
    model: Trained
    dataset: Dataset
    songs: list[Song]


def trained_on(dataset: Dataset, songs: list[Song]) -> Trained:
    return pretrain(for_training(dataset, songs, SETTINGS), SETTINGS, Session("", 0))


def suite(develop: bool) -> Iterator[Shift]:
    deam = read_dataset(common.data("deam-10s"))
    training, held = split_source(deam.rated, 0.2, 0)
    pool = training if develop else deam.rated
    if develop:
        training, held = hold_out(training, 0.2, 0)
    twin = trained_on(deam, training)
    yield Shift("No shift", twin, deam, held)
    for name in shifts.DEVELOPMENT if develop else shifts.SUITE:
        folder = files.cache_folder() / "shifted" / files.fingerprint([name, held])
        paths = [folder / f"{index}.wav" for index in range(len(held))]
        if not folder.exists():
            with files.atomic(folder) as draft:
                draft.mkdir()
                jobs = [(name, song.path, draft / paths[n].name, n) for n, song in enumerate(held)]
                list(parallel.map_files(shifts.write_shifted, jobs))
        songs = [
            dataclasses.replace(song, clip=Clip(path))
            for song, path in zip(held, paths, strict=True)
        ]
        yield Shift(name, twin, Dataset(folder, "generic", songs), songs)
    for name in [] if develop else ["soundtracks", "world-song"]:
        dataset = read_dataset(common.data(name))
        yield Shift(name, twin, dataset, dataset.rated)
    for genre in GENRES[develop]:
        songs = [song for song in pool if genre in song.genre]
        artists = {song.artist for song in songs}
        rest = [song for song in pool if song.artist not in artists]
        yield Shift(genre, trained_on(deam, rest), deam, songs)


def by_peer(
    name: str,
    regressor: keras.Model,
    source: Source,
    ratings: FloatArray,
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
        peer.fit(source.representations, ratings, epochs=PEER_EPOCHS, batch_size=64, verbose=0)
    return peer.task_(peer.encoder_(target)).numpy()


def estimates(task: Shift, seeds: int) -> dict[str, list[FloatArray]]:
    """Each method's (songs, 2) estimates, for each seed."""
    (work,) = tasks(task.model, for_model(task.model, task.dataset, task.songs, 4))
    branch, source, target, examples = work
    thesis = load_settings(Settings, common.ROOT / "recipes/thesis-timbre.toml", None).adaptation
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

    peer = {
        "regressor": branch.regressor,
        "source": source,
        "ratings": task.model.memory.ratings,
        "target": target,
    }
    methods = {
        "Unadapted": lambda seed: branch.regressor(target).numpy(),
        "Thesis's settings": functools.partial(ours, thesis),
        "Our default": functools.partial(ours, Adaptation()),
        "adapt: ADDA": functools.partial(by_peer, "ADDA", **peer),
        "adapt: DeepCORAL": functools.partial(by_peer, "DeepCORAL", **peer),
    }
    found = {
        name: [examples.song_means(method(seed=seed).clip(-1, 1)) for seed in range(seeds)]
        for name, method in methods.items()
    }
    ratings = examples.song_means(examples.ratings)
    return found | {
        "Trained on the target": [
            ceiling(examples.song_means(target), ratings, seed) for seed in range(seeds)
        ]
    }


def ceiling(x: FloatArray, y: FloatArray, seed: int) -> FloatArray:
    """Ten-fold cross-validation of the same kind of head within the target."""
    found = np.zeros_like(y)
    for held in np.array_split(np.random.default_rng(seed).permutation(len(y)), 10):
        kept = np.setdiff1d(np.arange(len(y)), held)
        path = KernelPath(x[kept], y[kept], kept, width=2, centres=640)
        inputs = keras.Input(x.shape[1:])
        found[held] = keras.Model(inputs, path.apply(path.best(lambda logs: None, "va"), inputs))(
            x[held]
        )
    return found


def mean_score(metric: metrics.Metric, reference: FloatArray, by_seed: FloatArray) -> FloatArray:
    return np.mean([metric(reference, estimate) for estimate in by_seed], axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--develop", action="store_true")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument(
        "--out", type=Path, default=Path("runs/shift_suite"), help="Finished tasks are kept here."
    )
    arguments = parser.parse_args()
    results = {}
    for task in suite(arguments.develop):
        encoder = weights_key(task.model.network.branches[0].encoder.get_weights())
        key = files.fingerprint([task.name, arguments.develop, arguments.seeds, SETTINGS, encoder])
        path = arguments.out / f"{key}.json"
        if not path.exists():
            files.write_json(
                path,
                {
                    name: np.array(x).tolist()
                    for name, x in estimates(task, arguments.seeds).items()
                },
            )
        found = {
            name: np.transpose(x, (0, 2, 1)) for name, x in json.loads(path.read_text()).items()
        }
        results[f"{task.name} ({len(task.songs)})"] = (
            np.array([song.rating for song in task.songs]).T,
            found,
        )

    for metric in (metrics.r2, metrics.pearson_r):
        print(f"{metric.__name__}, valence / arousal, mean of {arguments.seeds} seeds\n")
        table = np.array(
            [[mean_score(metric, y, x) for x in found.values()] for y, found in results.values()]
        )
        rows = [[name, *map(common.pair, row)] for name, row in zip(results, table, strict=True)]
        common.print_table(
            ["Task (songs)", *found],
            [*rows, ["Mean", *(f"{x:.3f}" for x in table.mean(axis=(0, 2)))]],
        )

    print("Our default less the unadapted model, with the paired 95% bootstrap interval\n")
    rows = []
    for name, (reference, found) in results.items():
        rows.append(row := [name])
        for metric in (metrics.r2, metrics.pearson_r):

            def gain(
                y: FloatArray,
                before: FloatArray,
                after: FloatArray,
                metric: metrics.Metric = metric,
            ) -> FloatArray:
                return mean_score(metric, y, after) - mean_score(metric, y, before)

            for axis in range(2):
                series = reference[axis], found["Unadapted"][:, axis], found["Our default"][:, axis]
                row.append(
                    "{:+.2f} ({:+.2f} to {:+.2f})".format(
                        gain(*series), *metrics.interval(gain, *series)
                    )
                )
    common.print_table(
        ["Task (songs)", "R², valence", "R², arousal", "r, valence", "r, arousal"], rows
    )


if __name__ == "__main__":
    main()
