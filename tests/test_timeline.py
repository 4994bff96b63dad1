"""The bundled timeline."""

import json

import numpy as np
import pytest
from helpers import RATE, mer_tf_command, music, rows_of, tone, write_wav

import mer_tf
from mer_tf.audio import windows
from mer_tf.inference import model as inference


@pytest.fixture(scope="module")
def model():
    return mer_tf.load()


@pytest.mark.parametrize(
    ("seconds", "steps"), [(1, 2), (1.49, 2), (9.99, 19), (10, 20), (10.6, 21), (27.3, 54)]
)
def test_times_run_in_half_seconds_up_to_the_duration(model, seconds, steps):
    timeline = model.timeline(music(seconds), RATE)
    np.testing.assert_array_equal(timeline.time, np.arange(1, steps + 1) / 2)
    assert np.abs(timeline.emotion).max() <= 1


def test_steady_music_has_no_jumps_at_window_edges(model):
    steady = np.tile(music(0.5) + tone(330, 0.5) / 10, 80)
    assert np.abs(np.diff(model.timeline(steady, RATE).emotion[8:-8], axis=0)).max() < 0.01


def test_a_change_is_followed_within_three_seconds(model):
    song = np.concatenate(
        [music(21, tempo=-1, loudness=-1, major=False), music(20, tempo=1, loudness=1)]
    )
    arousal = model.timeline(song, RATE).arousal
    before, after = np.median(arousal[:42]), np.median(arousal[42:])
    assert after > before + 0.15
    assert (arousal[:36] < (before + after) / 2).all()
    assert (arousal[48:] > (before + after) / 2).all()


def test_its_mean_is_the_songs_value(model):
    song = np.concatenate([music(13.2, n, tempo=np.sin(2 * n), major=n % 2 == 0) for n in range(4)])
    found = model.predict(song, RATE)
    assert model.timeline(song, RATE).emotion.mean(axis=0) == pytest.approx(
        [found.valence, found.arousal], abs=0.005
    )


def test_a_passage_that_gets_louder_rises_in_arousal(model):
    same = np.tile(music(10), 4)
    arousal = model.timeline(same * np.geomspace(0.2, 2, len(same)), RATE).arousal
    assert np.diff(arousal.reshape(4, -1).mean(axis=1)).min() > 0.05


def test_silence_has_no_value(model):
    timeline = model.timeline(np.concatenate([music(6), np.zeros(25 * RATE, "f4"), music(6)]), RATE)
    assert np.isnan(timeline.valence[14:60]).all()
    assert np.isfinite(timeline.valence[:12]).all()
    assert np.isfinite(timeline.valence[62:]).all()
    assert model.timeline(np.zeros(3 * RATE), RATE).reason


@pytest.mark.parametrize("listeners", [None, "deam"])
def test_streaming_gives_what_one_pass_gives(listeners, monkeypatch):
    model = mer_tf.load(listeners=listeners)
    song = np.concatenate([music(15, n, tempo=np.sin(n)) for n in range(5)])
    monkeypatch.setattr(inference, "_STEPS_AT_A_TIME", 10_000)
    whole = model.timeline(song, RATE).emotion
    monkeypatch.setattr(inference, "_STEPS_AT_A_TIME", 5)
    np.testing.assert_allclose(model.timeline(song, RATE).emotion, whole, atol=1e-4)


def test_overlapping_windows_fade_linearly():
    runs = [(0, np.zeros((20, 1), "f4")), (16, np.ones((20, 1), "f4"))]
    faded = np.concatenate(list(windows.cross_faded(runs)))[:, 0]
    np.testing.assert_allclose(faded, [0] * 16 + [1 / 8, 3 / 8, 5 / 8, 7 / 8] + [1] * 16)


def test_predict_writes_a_timeline_that_evaluate_reads(model, tmp_path):
    path = write_wav(tmp_path / "a.wav", np.concatenate([music(4), music(4, tempo=1)]))
    mer_tf_command(
        "predict",
        path,
        "--timeline",
        "--output",
        tmp_path / "timeline.csv",
        "--plot",
        tmp_path / "a.svg",
    ).succeeded()
    rows = rows_of((tmp_path / "timeline.csv").read_text())
    assert list(rows[0].items())[:2] == [("file", "a.wav"), ("time", "0.5")]
    np.testing.assert_allclose(
        [float(row["arousal"]) for row in rows], model.timeline(path).arousal, atol=1e-6
    )
    assert "<svg" in (tmp_path / "a.svg").read_text()
    scores = json.loads(
        mer_tf_command("evaluate", tmp_path, "--timeline", "--format", "json").succeeded().out
    )
    assert scores["arousal"] == pytest.approx({"rmse": 0, "pearson_r": 1, "ccc": 1}, abs=1e-4)


def test_a_model_without_a_timeline_says_so(timbre_run, target):
    mer_tf_command("predict", target, "--timeline", "--model", timbre_run / "model").failed(
        2, "has no timeline"
    )
