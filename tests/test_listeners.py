"""One model from several sets. The sets are synthetic, and one's listeners call minor music happy."""

import json
import shutil

import numpy as np
import pytest
from helpers import RATE, mer_tf_command, music, recipe, rows_of
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import r2_score

import mer_tf
from mer_tf.datasets import read_dataset, synthetic
from mer_tf.evaluation import metrics
from mer_tf.training.shared_ridge import Penalties, SharedRidge


@pytest.mark.parametrize("without", [None, 1])
def test_shared_ridge_is_kernel_ridge_with_a_further_part_within_each_set(without):
    rng = np.random.default_rng(0)
    sets = np.repeat([0, 1, 2], [30, 12, 4])
    x, y, new = rng.normal(size=(46, 8)), rng.normal(size=(46, 2)), rng.normal(size=(5, 8))
    ridge = SharedRidge([(x[sets == k], y[sets == k]) for k in range(3)])
    parts = ridge.solve(Penalties(common=2, own=5), without)
    x, y, sets = (values[sets != without] for values in (x, y, sets))
    oracle = KernelRidge(1, kernel="precomputed").fit(
        x @ x.T * (1 / 2 + (sets[:, None] == sets) / 5), y
    )
    for k in range(3):
        expected = oracle.predict(new @ x.T * (1 / 2 + (sets == k) / 5))
        np.testing.assert_allclose(new @ (parts.common + parts.own[k]), expected, atol=1e-9)


def test_a_margin_covers_four_new_ratings_in_five():
    errors = np.random.default_rng(0).standard_t(3, (4000, 20, 1)) / 10
    covered = [abs(draw[-1]) <= metrics.margin(draw[:-1], 0 * draw[:-1]) for draw in errors]
    assert np.mean(covered) == pytest.approx(0.8, abs=0.02)


@pytest.fixture(scope="module")
def run(once, source):
    def build(path):
        plain = shutil.copytree(source, path / "sets" / "plain")
        contrary = synthetic.write_corpus(path / "sets" / "contrary", "keys", 30, seconds=6, seed=1)
        rows = [
            f"{s.path.name},{5 - 4 * s.rating[0]},{5 + 4 * s.rating[1]}"
            for s in read_dataset(contrary).songs
        ]
        (contrary / "labels.csv").write_text("\n".join(["file,valence,arousal", *rows]))
        (contrary / "timeline.csv").unlink()
        sources = ["--source", plain, "--source", contrary, "--source-scale", "contrary=1:9"]
        recipe("cross_cultural", *sources, "--out", path / "run").succeeded()

    return once("listeners", build) / "run"


@pytest.mark.trains
def test_each_sets_listeners_answer_in_their_own_way(run):
    major = music(6, 5)
    plain, contrary, default = (
        mer_tf.load(run / "model", listeners=name).predict(major, RATE)
        for name in ("plain", "CONTRARY", None)
    )
    assert contrary.valence < -0.2
    assert plain.valence > 0.2
    assert contrary.valence < default.valence < plain.valence
    assert default.valence_high - default.valence_low > 2 * (plain.valence_high - plain.valence_low)
    assert plain.valence_low < plain.valence < plain.valence_high
    sets = json.loads((run / "metrics.json").read_text())["sets"]
    assert min(sets[name]["own"]["valence"]["r2"] for name in ("plain", "contrary")) > 0.5


@pytest.mark.trains
def test_each_timeline_lies_around_its_listeners_song_value(run):
    song = np.concatenate([music(5, 5, tempo=-1), music(5, 6, tempo=1)])
    for name in (None, "plain", "contrary"):
        model = mer_tf.load(run / "model", listeners=name)
        found, emotion = model.predict(song, RATE), model.timeline(song, RATE).emotion
        assert emotion.mean(axis=0) == pytest.approx([found.valence, found.arousal], abs=0.01)
        assert emotion[-1, 1] > emotion[0, 1] + 0.2


@pytest.mark.trains
@pytest.mark.usefixtures("hurried")
def test_a_model_adapted_as_some_listeners_answers_as_they_do(run, source, tmp_path):
    (tmp_path / "none.toml").write_text('[adaptation]\nmethod = "none"')
    chosen = ["--model", run / "model", "--listeners", "contrary"]
    mer_tf_command(
        "adapt", source, *chosen, "--config", tmp_path / "none.toml", "--out", tmp_path / "model"
    ).succeeded()
    theirs, adapted = (
        [
            [float(row[name]) for name in ("valence", "arousal_low")]
            for row in rows_of(mer_tf_command("predict", source, *options, "--format", "csv").out)
        ]
        for options in (chosen, ["--model", tmp_path / "model"])
    )
    np.testing.assert_allclose(adapted, theirs, atol=1e-3)
    reversed_ = [-song.rating[0] for song in read_dataset(source).songs]
    assert r2_score(reversed_, np.array(theirs)[:, 0]) > 0.5
