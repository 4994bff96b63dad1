"""Promises about the bundled model that only real music can check."""

import json

import numpy as np
import pytest
from helpers import mer_tf_command

import mer_tf
from benchmarks import stability
from mer_tf import audio
from mer_tf.adaptation import few_shot
from mer_tf.datasets import read_dataset
from mer_tf.evaluation import metrics


@pytest.mark.trains
def test_the_twin_is_reproduced_and_reaches_its_accuracy(data, tmp_path):
    from mer_tf.adaptation.methods import represent
    from mer_tf.datasets import split_source
    from mer_tf.settings import Settings
    from mer_tf.training.inputs import for_model, for_training
    from mer_tf.training.loop import Session
    from mer_tf.training.pretraining import pretrain

    deam = read_dataset(data / "deam-10s")
    training, scored = split_source(deam.rated, 0.2, 0)
    settings = Settings().changed(data={"window_seconds": 10})
    twin = pretrain(for_training(deam, training, settings), settings, Session("", 0))
    (branch,), (examples,) = twin.network.branches, for_model(twin, deam, scored, 1).by_branch
    found = metrics.r2(examples.ratings.T, branch.regressor(represent(branch, examples)).numpy().T)
    assert (found > [0.45, 0.51]).all()
    published = mer_tf.load().card.scores["twin"]
    assert found == pytest.approx(
        [published[axis]["r2"] for axis in ("valence", "arousal")], abs=0.005
    )
    assert {song.name for song in twin.card.known.heard} == {song.path.name for song in training}


def test_other_excerpts_of_training_songs_count_as_overlap(data):
    overlaps = [
        json.loads(mer_tf_command("evaluate", data / name, "--format", "json").out)["overlap"]
        for name in ("deam-45s", "world-song")
    ]
    assert overlaps[0] >= 45
    assert overlaps[1] == 0


def test_the_same_music_scores_the_same(data):
    assert (
        stability.changes(audio.find_audio(data / "stereo-60s"), 20, 10).mean(axis=0).max() < 0.05
    )


@pytest.mark.parametrize(
    ("name", "least"), [("soundtracks", [0.33, 0.53]), ("world-song", [0.35, 0.35])]
)
@pytest.mark.trains
def test_twenty_ratings(data, name, least):
    model, songs = mer_tf.load(), read_dataset(data / name).songs
    found = list(model.predict_all([song.path for song in songs]))
    embedding, emotion = (
        np.array([p.embedding for p in found]),
        np.array([(p.valence, p.arousal) for p in found]),
    )
    ratings, basis = (
        np.array([song.rating for song in songs]),
        few_shot.Basis(embedding, emotion, model.card.blocks),
    )
    scores = []
    for seed in range(20):
        rated, rest = np.split(np.random.default_rng(seed).permutation(len(songs)), [20])
        fit = few_shot.fit_correction(basis, embedding[rated], emotion[rated], ratings[rated])
        corrected = emotion + np.hstack([embedding, emotion]) @ fit.kernel + fit.bias
        scores.append(metrics.r2(ratings[rest].T, corrected[rest].T))
    assert (np.mean(scores, axis=0) > least).all()
    if name == "world-song":
        assert np.mean([p.familiarity for p in found]) < 0.25
