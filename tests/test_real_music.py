"""Promises about the bundled model that only real music can check."""

import json

import numpy as np
import pytest
from helpers import mer_tf_command

import mer_tf
from benchmarks import stability
from mer_tf import audio
from mer_tf.adaptation import few_shot
from mer_tf.adaptation.rated import by_song
from mer_tf.datasets import read_dataset, split_source
from mer_tf.evaluation import metrics
from mer_tf.settings import Settings
from mer_tf.training.inputs import for_training
from mer_tf.training.loop import Session
from mer_tf.training.pretraining import fit_network


@pytest.fixture(scope="module")
def from_deam(data):
    """A network with heads from DEAM's training split alone, and a function from songs to its answers."""
    deam, settings = (
        read_dataset(data / "deam-10s"),
        Settings().changed(data={"window_seconds": 10}),
    )
    training, scored = split_source(deam.rated, 0.2, 0)
    network = fit_network(for_training(deam, training, settings), settings, Session("", 0)).network
    return scored, lambda songs: by_song(network, for_training(deam, songs, settings))


@pytest.mark.trains
def test_heads_from_deam_reach_their_accuracy(from_deam):
    scored, answer = from_deam
    found = metrics.r2(np.array([song.rating for song in scored]).T, answer(scored)[1].T)
    assert (found > [0.45, 0.51]).all()


def test_the_two_axes_are_two_and_every_mood_occurs(data):
    """The model knows these tracks, so this guards against a collapse, and measures no accuracy."""
    found = list(mer_tf.load().predict_all(audio.find_audio(data / "emotify")[::3]))
    assert abs(metrics.pearson_r(*np.transpose([(p.valence, p.arousal) for p in found]))) < 0.65
    assert (
        min(sum(p.mood == mood for p in found) for mood in ("happy", "tense", "sad", "calm")) >= 5
    )


def test_other_excerpts_of_training_songs_count_as_overlap(data, target):
    overlaps = [
        json.loads(mer_tf_command("evaluate", data / name, "--format", "json").out)["overlap"]
        for name in ("deam-45s", target)
    ]
    assert overlaps[0] >= 42
    assert overlaps[1] == 0


def test_the_same_music_scores_the_same(data):
    assert (
        stability.changes(audio.find_audio(data / "stereo-60s"), 20, 10).mean(axis=0).max() < 0.05
    )


@pytest.mark.parametrize(
    ("name", "least"), [("soundtracks", [0.33, 0.53]), ("world-song", [0.35, 0.35])]
)
@pytest.mark.trains
def test_twenty_ratings(data, from_deam, name, least):
    model, songs = mer_tf.load(), read_dataset(data / name).songs
    embedding, emotion = from_deam[1](songs)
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
