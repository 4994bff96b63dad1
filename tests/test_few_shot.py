"""Learning from a few ratings, round after round, and choosing the clips to rate."""

import json
import shutil

import numpy as np
import pytest
from helpers import ROOT, mer_tf_command, rows_of
from scipy import special
from sklearn import gaussian_process

import mer_tf
from mer_tf.adaptation import few_shot, rounds, suggest
from mer_tf.audio import Clip
from mer_tf.datasets import Song, read_dataset
from mer_tf.datasets.songs import Response
from mer_tf.evaluation import metrics
from mer_tf.inference.kept_ratings import KeptRatings


@pytest.fixture
def listener():
    """Someone who hears valence the other way round, and arousal in a part of the embedding."""
    rng = np.random.default_rng(0)
    embedding = rng.normal(size=(200, 8))
    emotion = 0.25 * embedding[:, :2]
    ratings = np.stack(
        [0.1 - emotion[:, 0], emotion[:, 1] + 0.2 * embedding[:, 6]], 1
    ) + rng.normal(0, 0.05, (200, 2))
    return (
        few_shot.Basis(embedding, emotion, {"a": [0, 5], "b": [5, 8]}),
        embedding,
        emotion,
        ratings,
    )


def corrected(fit, embedding, emotion):
    return emotion + np.hstack([embedding, emotion]) @ fit.kernel + fit.bias


def test_twenty_ratings_teach_another_listener(listener):
    basis, embedding, emotion, ratings = listener
    fit = few_shot.fit_correction(basis, embedding[:20], emotion[:20], ratings[:20])
    assert (metrics.r2(ratings[20:].T, corrected(fit, embedding, emotion)[20:].T) > 0.8).all()


def test_the_fit_is_an_average_of_gaussian_processes_by_their_evidence(listener):
    basis, embedding, emotion, ratings = listener
    x, residual = basis.coordinates(embedding, emotion), (ratings - emotion)[:9, 0]
    kernel = gaussian_process.kernels.DotProduct(0, "fixed")
    evidences, answers = [], []
    for prior in basis.priors():
        for noise in few_shot._NOISE:
            process = gaussian_process.GaussianProcessRegressor(kernel, alpha=noise**2).fit(
                x[:9] * prior, residual
            )
            evidences.append(process.log_marginal_likelihood_value_)
            answers.append(process.predict(x * prior))
    fit = few_shot.fit_correction(basis, embedding[:9], emotion[:9], ratings[:9])
    assert fit.kept[0] > 0.5
    expected = emotion[:, 0] + fit.kept[0] * special.softmax(evidences) @ answers
    np.testing.assert_allclose(corrected(fit, embedding, emotion)[:, 0], expected, atol=1e-6)


@pytest.mark.parametrize("count", [6, 12])
def test_leave_one_out_is_a_fit_without_that_rating(listener, count):
    basis, *rated = listener
    embedding, emotion, ratings = (x[:count] for x in rated)
    fit = few_shot.fit_correction(basis, embedding, emotion, ratings)
    for clip in range(count):
        without = few_shot.fit_correction(basis, *(np.delete(x[:count], clip, 0) for x in rated))
        expected = corrected(without, embedding, emotion)[clip]
        np.testing.assert_allclose(fit.left_out[clip], expected, atol=1e-6)


@pytest.mark.parametrize("kind", ["close", "meaningless"])
def test_ratings_that_do_not_help_seldom_change_anything(listener, kind):
    basis, embedding, emotion, _ = listener
    changes = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        clips = rng.choice(200, 10, replace=False)
        given = {
            "close": emotion[clips] + rng.normal(0, 0.05, (10, 2)),
            "meaningless": rng.uniform(-1, 1, (10, 2)),
        }[kind]
        fit = few_shot.fit_correction(basis, embedding[clips], emotion[clips], given)
        changes.append(np.abs(corrected(fit, embedding, emotion) - emotion).mean())
    assert np.mean(np.equal(changes, 0)) > 0.9
    assert np.mean(changes) < 0.01


@pytest.fixture
def rate(listener, tmp_path):
    """Gives the lesson of one more round, in which each named listener rates these clips."""
    basis, embedding, emotion, _ = listener

    def rate(kept, clips, votes, content="a"):
        songs = []
        for clip in clips:
            (path := tmp_path / f"{clip}.mp3").write_text(f"{content}{clip}")
            given = [Response(name.casefold(), x[clip]) for name, x in votes.items()]
            songs.append(Song(Clip(path), responses=given))
        new = rounds.Round(songs, embedding[clips], emotion[clips], emotion[clips])
        return rounds.learn(basis, rounds.add_round(kept, new, np.zeros((11, 2)), 8))

    return rate


def test_two_rounds_teach_what_one_round_of_both_does(listener, rate):
    votes = {"Ana": listener[3]}
    first = rate(None, range(10), votes)
    second, together = rate(first.kept, range(10, 20), votes), rate(None, range(20), votes)
    np.testing.assert_allclose(second.fit.kernel, together.fit.kernel)
    np.testing.assert_allclose(second.rated.after, together.rated.after)
    np.testing.assert_allclose(second.rated.before[:10], first.rated.after)
    assert "20 clips, from 2 rounds" in second.notes[0]


@pytest.mark.parametrize("content", ["a", "with new tags"])
def test_ratings_given_again_count_once(listener, rate, content):
    first = rate(None, range(10), {"Ana": listener[3]})
    again = rate(first.kept, range(10), {"ANA": listener[3]}, content)
    np.testing.assert_allclose(again.rated.after, first.rated.after)
    assert again.notes == first.notes


def test_a_listener_replaces_their_own_rating_and_joins_anothers(listener, rate):
    y = listener[3]
    first = rate(None, range(10), {"Ana": y})
    np.testing.assert_allclose(
        rate(first.kept, range(10), {"Ana": y + 0.1}).rated.ratings, y[:10] + 0.1
    )
    both = rate(first.kept, range(10), {"Bo": y + 0.1})
    np.testing.assert_allclose(both.rated.ratings, y[:10] + 0.05)
    assert not {"Ana", "ana"} & set(both.kept.listener)


@pytest.mark.parametrize("order", [1, -1])
def test_a_meaningless_round_is_set_aside_with_a_word(listener, rate, order):
    good = range(15), {"": listener[3]}
    bad = range(15, 35), {"": np.random.default_rng(0).uniform(-1, 1, (200, 2))}
    first, second = [good, bad][::order]
    both = rate(rate(None, *first).kept, *second)
    np.testing.assert_allclose(both.fit.kernel, rate(None, *good).fit.kernel)
    assert "20 ratings of round" in both.notes[1]
    assert "were not learnt" in rate(None, *bad).notes[0]


def test_the_kept_ratings_of_format_2_take_another_round(listener, rate):
    kept = KeptRatings.from_bytes((ROOT / "tests" / "format_2_ratings.npz").read_bytes())
    votes = {"Ana": listener[3]}
    np.testing.assert_allclose(
        rate(kept, range(5, 20), votes).rated.after, rate(None, range(20), votes).rated.after
    )


def test_suggestions_cover_the_music_and_pass_over_what_is_rated():
    kinds = np.repeat(np.arange(4), [40, 30, 20, 10])
    embedding = np.eye(4)[kinds] + np.random.default_rng(0).normal(0, 0.01, (100, 4))
    assert list(kinds[suggest.spread(embedding, np.zeros(100, bool), 4)]) == [0, 1, 2, 3]
    assert list(kinds[suggest.spread(embedding, np.arange(100) == 0, 3)]) == [1, 2, 3]
    assert sorted(suggest.spread(np.ones((6, 4)), np.arange(6) < 2, 20)) == [2, 3, 4, 5]


def contrary_ratings(path, songs):
    rows = [f"{song.path},{-song.rating[0]},{song.rating[1]}" for song in songs]
    path.write_text("\n".join(["file,valence,arousal", *rows]))
    return path


@pytest.mark.trains
@pytest.mark.usefixtures("hurried")
def test_a_second_round_adds_to_the_first_and_its_error_is_that_of_new_songs(target, tmp_path):
    folder = shutil.copytree(
        target, tmp_path / "songs", ignore=shutil.ignore_patterns("timeline.*")
    )
    songs = read_dataset(folder).songs
    contrary_ratings(folder / "labels.csv", songs)
    first = ["--ratings", contrary_ratings(tmp_path / "1.csv", songs[:10])]
    mer_tf_command("adapt", folder, *first, "--out", tmp_path / "a").succeeded()

    mer_tf_command(
        "suggest", folder, "--model", tmp_path / "a", "--out", tmp_path / "kit"
    ).succeeded()
    offered = {
        row["file"].rpartition("/")[2]
        for row in rows_of((tmp_path / "kit" / "ratings.csv").read_text())
    }
    assert offered == {song.path.name for song in songs[10:]}

    second = [
        "--ratings",
        contrary_ratings(tmp_path / "2.csv", songs[2:13]),
        "--model",
        tmp_path / "a",
    ]
    told = mer_tf_command("adapt", folder, *second, "--out", tmp_path / "b").succeeded().err
    assert "13 clips, from 2 rounds" in told
    assert "adapted to this music before" in told
    found = json.loads((tmp_path / "b" / "metrics.json").read_text())
    estimate, true = found["adaptation"]["leave_one_out"], found["target"]["after"]
    assert (estimate["songs"], true["songs"]) == (13, 11)
    assert 0.5 < estimate["valence"]["rmse"] / true["valence"]["rmse"] < 2
    assert true["valence"]["r2"] > 0.5
    card = mer_tf.load(tmp_path / "b").card
    assert card.scores == {"target": true}
    assert len(card.known.rated) == 13


@pytest.mark.trains
def test_a_model_that_kept_no_ratings_is_not_scored_on_clips_that_it_learnt(target):
    from mer_tf.adaptation.pipeline import prepare_target, transfer
    from mer_tf.datasets import Dataset
    from mer_tf.errors import DatasetError
    from mer_tf.inference.model_folder import SongId
    from mer_tf.models.trained import Trained
    from mer_tf.settings import Settings
    from mer_tf.training.loop import Session

    base, music = Trained.load(ROOT / "tests" / "format_1"), read_dataset(target)
    base.card.songs = base.card.known._replace(
        rated=[SongId.of(x.path) for x in music.songs[:6]]
    ).to_json()
    settings = Settings().changed(adaptation={"method": "none"})

    def adapted(songs):
        given = Dataset(
            target, "ratings", [Song(x.clip, x.rating, responses=x.responses) for x in songs]
        )
        return transfer(
            base, prepare_target(base, music, given, settings), settings, Session("", 0)
        )

    on_top, afresh = adapted(music.songs[3:12]), adapted(music.songs[:12])
    assert on_top.rated.names == [song.path.name for song in music.songs[6:12]]
    np.testing.assert_array_equal(on_top.model.ratings.earlier, np.vstack(base.network.correction))
    assert len(afresh.rated.names) == 12
    assert not afresh.model.ratings.earlier.any()
    with pytest.raises(DatasetError, match="give all its earlier ratings again"):
        adapted(music.songs[1:8])
