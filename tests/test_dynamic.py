"""The dynamic recipe, and the parts of Xu et al. (2015)."""

import json
import shutil
import sys

import numpy as np
import pytest
from helpers import RATE, ROOT, mer_tf_command, music, recipe, tone
from scipy import signal
from sklearn.svm import SVR

import mer_tf
from mer_tf.audio import Clip
from mer_tf.backend import keras, tf
from mer_tf.cache import sequences
from mer_tf.datasets import Song
from mer_tf.datasets.medleys import Medley
from mer_tf.papers.xu2015 import (
    blstm,
    dbn,
    ensemble,
    feature_sets,
    fusion,
    group_d,
    multiscale,
    runs,
)
from mer_tf.settings import Dynamic, load_settings
from mer_tf.training.loop import Session
from mer_tf.training.support_vectors import support_vectors

TINY = """
runs = ["ours", "baseline", "run2", "run3", "run4"]
[blstm]
scales = [20, 6]
depth = 1
units = 8
per_axis = false
optimizer = "adam"
learning_rate = 0.02
batch_size = 4
epochs = 3
pretraining_epochs = 1
partitions = 1
trials = 2
[belief]
units = [16]
code = 16
epochs = 2
"""


@pytest.mark.trains
@pytest.mark.usefixtures("hurried")
def test_every_run_is_saved_and_gives_predict_the_timeline_that_was_scored(
    source, target, tmp_path
):
    """One artist made all the training songs. Run 1 is run 2's networks, fused as run 3's are."""
    source = shutil.copytree(source, tmp_path / "set")
    header, *rows = (source / "labels.csv").read_text().splitlines()
    (source / "labels.csv").write_text("\n".join([f"{header},artist", *(f"{x},Me" for x in rows)]))
    few = shutil.ignore_patterns("*-00[4-9].flac", "*-0[12]?.flac")
    target = shutil.copytree(target, tmp_path / "test", ignore=few)
    (tmp_path / "tiny.toml").write_text(TINY)
    out = tmp_path / "run"
    recipe(
        "dynamic",
        "--train",
        source,
        "--test",
        target,
        "--config",
        tmp_path / "tiny.toml",
        "--out",
        out,
    ).succeeded()
    found = json.loads((out / "metrics.json").read_text())
    assert found["medleys"]["ours"]["arousal"]["pearson_r"] > 0.7
    assert found["heads"]["arousal"]["pearson_r"] > 0.9
    for run in ("ours", "baseline", "run2", "run3", "run4"):
        model = out / "model" if run == "ours" else out / "models" / run
        again = mer_tf_command(
            "evaluate", target, "--timeline", "--model", model, "--format", "json"
        ).succeeded()
        assert json.loads(again.out)["arousal"]["rmse"] == pytest.approx(
            found["test"][run]["arousal"]["rmse"], abs=1e-3
        )
    assert len(mer_tf.load(out / "models" / "run2").timeline(music(23), RATE).time) == 46
    mer_tf_command("predict", target, "--model", out / "models" / "run4").failed(2, "--timeline")


@pytest.mark.trains
@pytest.mark.usefixtures("hurried")
def test_cross_validation_scores_each_song_once_from_deams_own_features(source, tmp_path):
    """The features are the ratings themselves, so the linear baseline must be exact."""
    rng = np.random.default_rng(0)
    (tmp_path / "set" / "features").mkdir(parents=True)
    lines = ["file,time,valence,arousal"]
    for number, path in enumerate(sorted(source.glob("*.flac"))[:31]):
        (tmp_path / "set" / f"{number}.flac").symlink_to(path)
        table = np.column_stack(
            [np.arange(12) / 2, rng.uniform(-1, 1, (12, 2)), np.zeros((12, 258))]
        )
        header = ";".join(["frameTime", *(f"f{n}" for n in range(260))])
        np.savetxt(
            tmp_path / "set" / "features" / f"{number}.csv",
            table,
            delimiter=";",
            header=header,
            comments="",
        )
        lines += [f"{number}.flac,{time + 0.5},{v},{a}" for time, v, a in table[3:, :3] if number]
    (tmp_path / "set" / "timeline.csv").write_text("\n".join(lines))
    (tmp_path / "linear.toml").write_text('runs = ["baseline"]\nfeatures = "deam"')
    result = recipe(
        "dynamic",
        "--train",
        tmp_path / "set",
        "--folds",
        3,
        "--config",
        tmp_path / "linear.toml",
        "--out",
        tmp_path / "run",
    )
    assert result.succeeded().err.count("1 of 31 songs have no timeline") == 1
    scores = json.loads((tmp_path / "run" / "metrics.json").read_text())["validation"]["baseline"]
    assert scores["songs"] == 30
    assert scores["valence"]["rmse"] < 1e-4

    song, describer = (
        Medley.of(Song(Clip(tmp_path / "set" / "1.flac"))),
        runs.describer(load_settings(Dynamic, tmp_path / "linear.toml", None)),
    )
    table = tmp_path / "set" / "features" / "1.csv"
    header, *rows = table.read_text().splitlines()
    table.write_text("\n".join([header, *(row.partition(";")[0] + ";7" * 260 for row in rows)]))
    assert (sequences.describe([song], describer).series[0].features["deam"] == 7).all()


def test_a_missing_extra_gets_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "opensmile", None)
    recipe("dynamic", "--config", ROOT / "recipes" / "mediaeval2015.toml").failed(
        2, "pip install '.[paper]'"
    )


def test_the_feature_sets():
    import opensmile

    samples = music(4)
    found = feature_sets.describe(samples, ["organisers", "groups", "song"])
    assert {name: x.shape for name, x in found.items()} == {
        "organisers": (8, 260),
        "groups": (8, 616),
        "song": (1, 6373),
    }
    assert 7 * len(group_d.describe(samples)) == feature_sets.GROUPS["D"]
    smile = opensmile.Smile(
        opensmile.FeatureSet.ComParE_2016, opensmile.FeatureLevel.LowLevelDescriptors_Deltas
    )
    deltas = smile.process_signal(samples, RATE).to_numpy()[100:200].std(axis=0)
    np.testing.assert_allclose(found["organisers"][2, 195:], deltas, rtol=1e-3, atol=1e-6)


def test_a_late_sound_is_described_at_its_own_time():
    """The drift would be a tenth of a step here."""
    samples = np.zeros(32 * RATE, "f4")
    samples[30 * RATE :] = tone(440, 2)
    names, frames, *_ = feature_sets._open_smile(samples)
    level = frames[:, names.index("pcm_RMSenergy_sma")]
    assert np.argmax(level > level.max() / 2) == pytest.approx(3000, abs=2)


def test_the_seven_functionals_of_a_ramp():
    found = feature_sets.functionals(np.arange(400.0)[:, None], 7)[2]
    np.testing.assert_allclose(
        found, [149.5, np.arange(100).std(), 1, np.log(10), 0, 0, 0], atol=1e-6
    )


def test_group_d_tells_a_tone_from_noise():
    noise = np.random.default_rng(0).normal(0, 0.2, 2 * RATE).astype("f4")
    pure, rough = (
        {k: np.median(x) for k, x in group_d.describe(y).items()} for y in (tone(1000, 2), noise)
    )
    assert pure["centre_of_mass"] == pytest.approx(1000, rel=0.01)
    assert pure["zero_crossing_rate"] == pytest.approx(2000, rel=0.03)
    assert rough["centroid"] == pytest.approx(RATE / 4, rel=0.03)
    for name in ("compressibility", "flatness", "entropy", "brightness", "median_band_energy"):
        assert rough[name] > pure[name]


def test_padding_and_unrated_steps_have_no_weight_and_no_effect():
    x, y = np.ones((3, 2), "f4"), np.array([[np.nan], [0.5], [0.5]], "f4")
    (inputs, present), _, weights = blstm.cut([(x, y), (x, y * np.nan)], 5, None)
    np.testing.assert_array_equal(present, [[1, 1, 1, 0, 0]])
    np.testing.assert_array_equal(weights, [[0, 1, 1, 0, 0]])
    network = multiscale.build_blstm(2, 1, depth=2, units=3, noise=0.6)
    np.testing.assert_allclose(
        network([inputs, present])[0, :3], network([x[None], present[:, :3]])[0], atol=1e-6
    )


@pytest.mark.parametrize("singly", [False, True])
def test_windows_overlap_by_half(singly):
    def window_mean(inputs, training):
        return tf.reduce_mean(inputs[0], axis=1, keepdims=True) + 0 * inputs[0]

    found = multiscale.in_windows(window_mean, tf.range(7.0)[:, None], 4, singly=singly)
    np.testing.assert_allclose(found[:, 0], [1.5, 1.5, 2.5, 19 / 6, 4, 4, 4.5], atol=1e-6)


def test_the_machines_inputs():
    answers = np.random.default_rng(0).normal(size=(120, 1)).astype("f4")
    found, triangle = multiscale.fusion_inputs(answers).numpy(), signal.windows.triang(50)
    np.testing.assert_allclose(found[1:-1, 1], np.gradient(answers[:, 0])[1:-1], atol=1e-6)
    assert found[60, 2] == pytest.approx(np.average(answers[36:86, 0], weights=triangle), abs=1e-6)


def test_an_extreme_learning_machine_learns_a_curve():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (2000, 3))
    machine = fusion.fit_extreme_learning_machine(
        x, x[:, 0] * x[:, 1], np.arange(2000) // 20, 100, rng
    )
    assert float(machine(np.array([[0.5, -0.6, 0]]))[0, 0]) == pytest.approx(-0.3, abs=0.05)


def test_both_selection_criteria():
    assert ensemble.select(np.array([[1, 2, 9], [1, 5, 4], [3, 9, 9.5]])) == ([0, 0, 0], [1, 2, 0])


def test_a_partition_follows_the_wanted_genres():
    genres = ["rock"] * 50 + ["jazz"] * 30 + ["folk"] * 20
    chosen = ensemble.partition(
        genres, ["jazz"] * 3 + ["rock", "opera"], 8, np.random.default_rng(0)
    )
    assert sorted(genres[index] for index in chosen) == ["jazz"] * 6 + ["rock"] * 2


@pytest.mark.trains
def test_one_step_of_contrastive_divergence_worked_by_hand():
    """The hidden unit is surely on for the data (1, 0), and dreams (.5, -.5), which keeps it on."""
    machine = dbn.RBM(2, 1, gaussian=True, seed=0)
    machine.set_weights([np.array([[0.5], [-0.5]]), np.zeros(2), np.array([50.0])])
    machine.compile(keras.optimizers.SGD(0.1), jit_compile=False)
    machine.fit(np.array([[1, 0]], "f4"), verbose=0)
    np.testing.assert_allclose(
        np.concatenate([w.ravel() for w in machine.get_weights()]),
        [0.55, -0.45, 0.05, 0.05, 50],
        atol=1e-6,
    )


def test_support_vectors_as_arrays_answer_as_scikit_learn_does():
    rng = np.random.default_rng(0)
    x, new = (
        rng.normal(3, 1e-9, (90, 4)) * [1, 1, 1, 0] + rng.normal(size=(90, 4)),
        rng.normal(2, 1, (5, 4)),
    )
    y = np.sin(x[:, :1])
    oracle = SVR(C=2, gamma=1 / 4).fit(
        (x - x.mean(0)) / x.std(0), ((y - y.mean()) / y.std()).ravel()
    )
    expected = oracle.predict((new - x.mean(0)) / x.std(0)) * y.std() + y.mean()
    np.testing.assert_allclose(support_vectors(x, y)(new)[:, 0], expected, atol=2e-3)


@pytest.mark.trains
def test_the_papers_full_size_builds_and_takes_a_step():
    settings = load_settings(Dynamic, ROOT / "recipes" / "mediaeval2015.toml", None).blstm
    songs = [(np.random.default_rng(0).normal(size=(60, 260)).astype("f4"), np.ones((60, 1), "f4"))]
    trainer = blstm.Trainer(260, 1, settings.depth, settings)
    start = trainer.build().get_weights()
    _, weights = trainer.fit(songs, songs, 60, start, 1, Session("", 0))
    assert sum(w.size for w in weights) == 2 * 4 * 250 * (511 + 4 * 751) + 501
    assert weights[-1] > start[-1]
