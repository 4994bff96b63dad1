"""Metrics, kernel ridge regression, CORAL and the few-shot fit, against scikit-learn and SciPy."""

import numpy as np
import pytest
from helpers import RATE, music, tone
from scipy import stats
from sklearn import kernel_ridge
from sklearn import metrics as sk

from mer_tf.adaptation import domain_gap
from mer_tf.adaptation.coral import coral
from mer_tf.backend import keras
from mer_tf.datasets.splits import grouped_folds
from mer_tf.descriptors.properties import measure
from mer_tf.evaluation import metrics, timelines
from mer_tf.inference.source_memory import SourceMemory
from mer_tf.training import batch_norm
from mer_tf.training.kernel_ridge import KernelPath


@pytest.mark.parametrize("seed", range(5))
def test_scores(seed):
    rng = np.random.default_rng(seed)
    reference = rng.uniform(-1, 1, (80, 2))
    estimate = rng.normal() * reference + rng.normal(0.1, 0.3, (80, 2))
    scores = metrics.score(reference, estimate)
    x, y = reference[:, 1], estimate[:, 1]
    r = stats.pearsonr(x, y).statistic
    lin = 2 * r * x.std() * y.std() / (x.var() + y.var() + (x.mean() - y.mean()) ** 2)
    expected = {
        "r2": sk.r2_score(x, y),
        "pearson_r": r,
        "squared_r": r**2,
        "rmse": sk.root_mean_squared_error(x, y),
        "ccc": lin,
    }
    assert scores["arousal"] == pytest.approx(expected, abs=1e-5)
    oracle = stats.bootstrap(
        (x, y), metrics_rmse, paired=True, method="percentile", n_resamples=3000, rng=rng
    )
    assert scores["intervals"]["arousal"]["rmse"] == pytest.approx(
        list(oracle.confidence_interval), rel=0.03
    )


def metrics_rmse(x, y, axis):
    return np.sqrt(np.mean((x - y) ** 2, axis=axis))


def test_an_undefined_score_is_null():
    scores = metrics.score(np.array([[0.1, 0.2], [0.3, 0.4]]), np.full((2, 2), 0.1))
    assert scores["valence"]["pearson_r"] is None
    assert scores["intervals"]["valence"]["pearson_r"] == [None, None]


def test_timelines_are_scored_song_by_song_on_rated_steps():
    rising = np.array([[np.nan] * 2, [0, 0], [1, 1]])
    scores = timelines.score_timelines(
        [rising, rising], [np.array([[9, 9], [0, 0], [1, 1]]), np.array([[9, 9], [1, 1], [0, 0]])]
    )
    assert scores["valence"] == pytest.approx({"rmse": 0.5, "pearson_r": 0, "ccc": 0})


def test_the_domain_distance_is_the_energy_distance():
    rng = np.random.default_rng(0)
    source, target = rng.normal(size=(1500, 1)), rng.normal(1, 2, (1500, 1))
    expected = (
        stats.energy_distance(source[:, 0], target[:, 0]) ** 2 / np.abs(source - source.T).mean()
    )
    assert domain_gap.domain_distance(source, target) == pytest.approx(expected, abs=0.005)
    assert abs(domain_gap.domain_distance(source, rng.normal(size=(1500, 1)))) < 0.005


def test_the_kernel_regressor_is_kernel_ridge_regression():
    rng = np.random.default_rng(0)
    x, new = rng.normal(size=(60, 12)), rng.normal(size=(9, 12))
    y = np.tanh(x[:, :2]) + rng.normal(0.3, 0.2, (60, 2))
    path = KernelPath(x, y, np.arange(60), width=1, centres=100)
    ridge, inputs = list(path)[8], keras.Input((12,))
    oracle = kernel_ridge.KernelRidge(ridge.penalty, kernel="rbf", gamma=path.basis.gamma)
    mean, held = y.mean(axis=0), np.isin(np.arange(60), grouped_folds(np.arange(60))[0][1])
    found = keras.Model(inputs, path.apply(ridge, inputs))(new)
    np.testing.assert_allclose(found, oracle.fit(x, y - mean).predict(new) + mean, atol=1e-4)
    np.testing.assert_allclose(
        ridge.held_out[held],
        oracle.fit(x[~held], y[~held] - mean).predict(x[held]) + mean,
        atol=1e-4,
    )


def test_coral_gives_the_target_the_sources_mean_and_moves_its_covariance_there():
    rng = np.random.default_rng(0)
    source, target = (
        rng.normal(size=(2000, 4)) * [3, 1, 1, 1],
        rng.normal(5, 1, (2000, 4)) * [1, 1, 1, 3],
    )
    moved = coral(source, target)(target).numpy()
    np.testing.assert_allclose(moved.mean(axis=0), source.mean(axis=0), atol=1e-3)
    gaps = [np.linalg.norm(np.cov(x.T) - np.cov(source.T)) for x in (target, moved)]
    assert gaps[1] < 0.7 * gaps[0]


def test_batch_norm_statistics_become_the_targets():
    import tensorflow as tf

    encoder = keras.Sequential([keras.Input((5, 3)), keras.layers.BatchNormalization()])
    windows = np.random.default_rng(0).normal(4, 2, (70, 5, 3)).astype("f4")
    batch_norm.reestimate_statistics(encoder, tf.data.Dataset.from_tensor_slices(windows).batch(32))
    np.testing.assert_allclose(encoder.get_weights()[2], windows.mean(axis=(0, 1)), atol=1e-4)
    np.testing.assert_allclose(encoder.get_weights()[3], windows.var(axis=(0, 1)), rtol=0.03)


def test_musical_properties():
    assert measure(tone(1000, 3))[:2] == pytest.approx(
        [20 * np.log10(0.3 / np.sqrt(2)), 1000], rel=0.03
    )
    assert measure(music(8, tempo=0.5))[2] == pytest.approx(105 * 1.6**0.5, rel=0.03)
    assert measure(music(8, major=True))[3] > 0 > measure(music(8, major=False))[3]
    assert np.isfinite(measure(np.ones(RATE, "f4"))).all()


def test_what_changed_names_the_property_that_adaptation_moved():
    rng = np.random.default_rng(0)
    source, target = rng.normal(size=(200, 4)), rng.normal([2, 2, 0, 2], 1, (100, 4))
    before = target[:, :3]
    rows = domain_gap.what_changed((source[:, :3], source), target, before, before - [1.5, 0, 0])
    assert rows[0]["closed"] == pytest.approx(0.75, abs=0.1)
    verdicts = [row["verdict"] for row in rows]
    for verdict, words in zip(
        verdicts, ["responded", "left that", "alike", "hardly follows"], strict=True
    ):
        assert words in verdict


def test_large_effects_of_a_channel_survive_saving(tmp_path):
    rows, channels = np.eye(8), np.full((2, 8), 1e6)
    memory = SourceMemory.remember(
        rows, rows[:, :2], np.arange(8), rows[:, :4], np.arange(8), channels=channels
    )
    memory.save(tmp_path / "a.npz")
    np.testing.assert_array_equal(
        SourceMemory.from_bytes((tmp_path / "a.npz").read_bytes()).channels, channels
    )
