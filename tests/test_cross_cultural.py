"""The recipe from end to end, on synthetic music."""

import json
import shutil
import signal
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import browser
import numpy as np
import pytest
from helpers import (
    QUICK_TIMBRE,
    RATE,
    ROOT,
    mer_tf_command,
    music,
    python,
    recipe,
    rows_of,
    weights_of,
)
from sklearn.metrics import r2_score

import mer_tf
from mer_tf.datasets import read_dataset
from mer_tf.settings import PRESETS, Distillation, Dynamic, Settings, load_settings


def test_the_run_folder(timbre_run):
    names = {path.name for path in timbre_run.iterdir() if not path.name.startswith(".")}
    assert names == {
        "model",
        "source_model",
        "predictions.csv",
        "metrics.json",
        "report.html",
        "tables",
        "figures",
        "config.toml",
        "tensorboard",
    }
    for name in ("model.json", "model.keras", "model.tflite", "saved_model/1/saved_model.pb"):
        assert (timbre_run / "model" / name).is_file()
    resolved = tomllib.loads((timbre_run / "config.toml").read_text())
    assert resolved == Settings().changed(**tomllib.loads(QUICK_TIMBRE)).model_dump(mode="json")


def test_the_scores_are_those_of_the_exported_models(timbre_run, target):
    scores = json.loads((timbre_run / "metrics.json").read_text())["target"]
    written = rows_of((timbre_run / "predictions.csv").read_text())
    songs = read_dataset(target).songs
    assert [(timbre_run / row["file"]).resolve() for row in written] == [
        song.path for song in songs
    ]
    for when, model, column in (
        ("after", "model", "arousal"),
        ("before", "source_model", "arousal_before"),
    ):
        expected = r2_score(
            [song.rating[1] for song in songs], [float(row[column]) for row in written]
        )
        assert scores[when]["arousal"]["r2"] == pytest.approx(expected, abs=1e-4)
        again = mer_tf_command(
            "evaluate", target, "--model", timbre_run / model, "--format", "json"
        )
        assert json.loads(again.succeeded().out)["arousal"] == scores[when]["arousal"]


def test_it_learns_and_brings_the_domains_closer(timbre_run):
    found = json.loads((timbre_run / "metrics.json").read_text())
    assert found["source"]["arousal"]["pearson_r"] > 0.5
    assert found["source"]["overlap"] == 0
    assert found["adaptation"]["distance"]["after"] < found["adaptation"]["distance"]["before"]


def test_evaluate_says_when_the_model_trained_on_the_songs(timbre_run, source):
    assert (
        "trained on 32 of the 40"
        in mer_tf_command("evaluate", source, "--model", timbre_run / "model").err
    )


def test_tensorboard(timbre_run):
    from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

    events = EventAccumulator(str(timbre_run / "tensorboard")).Reload()
    scalars = set(events.PluginTagToContent("scalars"))
    assert {
        "pretraining/loss",
        "pretraining/validation_r2_valence",
        "adaptation/wasserstein",
        "adaptation/critic_loss",
    } <= scalars
    assert "adaptation/critic/1/kernel" in events.PluginTagToContent("histograms")
    assert events.PluginTagToContent("hparams")
    assert "after.tsv" in (timbre_run / "tensorboard" / "projector_config.pbtxt").read_text()
    domains = [
        line.split("\t")[0]
        for line in (timbre_run / "tensorboard" / "after-metadata.tsv").read_text().splitlines()
    ]
    assert domains == ["domain"] + ["source"] * 32 + ["target"] * 24
    assert np.loadtxt(timbre_run / "tensorboard" / "after.tsv").shape == (56, 384)


def test_the_report_is_one_page_that_a_browser_shows(timbre_run, tmp_path):
    shutil.copy(timbre_run / "report.html", tmp_path)
    with browser.opened(tmp_path / "report.html") as page:
        assert (
            page.evaluate("[...document.images].map(image => image.naturalWidth > 300)")
            == [True] * 14
        )
        assert "scoring only" in page.inner_text("body")


def test_the_saved_model_scores_as_predict_does_without_mer_tf(timbre_run, tmp_path):
    """Clips below the encoder's minimum, of one window, of several with a silent one, and silence."""
    long = np.concatenate([music(6), np.zeros(6 * RATE, "f4"), music(8.3, 1, tempo=1)])
    clips = [music(1), music(6), long, np.zeros(2 * RATE, "f4")]
    np.savez(tmp_path / "clips.npz", *clips)
    script = """
import json, sys
sys.modules["mer_tf"] = None
import numpy as np, tensorflow as tf
model = tf.saved_model.load(sys.argv[1])
rows = [np.stack([x, np.sign(x[::-1])]) for x in np.load(sys.argv[2]).values()]
answers = [model.signatures["serving_default"](audio=tf.constant(x)) for x in rows]
print(json.dumps([[float(answer[axis][0]) for axis in ("valence", "arousal")] for answer in answers]))
"""
    served = python(
        "-c", script, timbre_run / "model" / "saved_model" / "1", tmp_path / "clips.npz"
    ).succeeded()
    found = [mer_tf.load(timbre_run / "model").predict(clip, RATE) for clip in clips]
    np.testing.assert_allclose(
        json.loads(served.out), [[p.valence, p.arousal] for p in found], atol=1e-3
    )
    assert np.isnan(found[-1].valence)


def test_a_killed_run_resumes_and_shuffled_target_ratings_change_no_weight(
    timbre_run, source, target, tmp_path, monkeypatch
):
    shuffled = shutil.copytree(target, tmp_path / "target")
    header, *rows = (target / "labels.csv").read_text().splitlines()
    names, values = zip(*(row.split(",", 1) for row in rows), strict=True)
    mixed = [f"{name},{value}" for name, value in zip(names[::-1], values, strict=True)]
    (shuffled / "labels.csv").write_text("\n".join([header, *mixed]))
    out = tmp_path / "run"
    arguments = [
        "--source",
        source,
        "--target",
        shuffled,
        "--config",
        timbre_run.with_suffix(".toml"),
        "--out",
        out,
    ]
    monkeypatch.setenv("MER_TF_CACHE", str(tmp_path / "cache"))
    command = [sys.executable, "-m", "mer_tf.recipes.cross_cultural", *arguments]
    # Killed while it extracts, while it trains, and while it exports.
    for sign in (
        "cache/*/.draft-*",
        "run/.checkpoints/*/pretraining.npz",
        "run/.draft-*/*/model.keras",
    ):
        with subprocess.Popen(command) as process:
            while process.poll() is None and not list(tmp_path.glob(sign)):
                time.sleep(0.005)
            process.send_signal(signal.SIGKILL)
        assert not {"model", "source_model", "metrics.json"} & {path.name for path in out.iterdir()}

    assert "Resuming pretraining" in recipe("cross_cultural", *arguments).succeeded().err
    assert not list(out.glob(".draft-*"))
    np.testing.assert_array_equal(weights_of(out / "model"), weights_of(timbre_run / "model"))
    scores = [json.loads((run / "metrics.json").read_text())["target"] for run in (out, timbre_run)]
    assert scores[0] != scores[1]


@pytest.mark.trains
@pytest.mark.usefixtures("hurried")
def test_the_default_starts_from_the_bundled_encoder_and_outlives_a_bad_song(source, tmp_path):
    copy = shutil.copytree(source, tmp_path / "source")
    (copy / "keys-003.flac").write_text("not audio")
    recipe("cross_cultural", "--source", copy, "--out", tmp_path / "run").failed(1, "keys-003.flac")
    found = json.loads((tmp_path / "run" / "metrics.json").read_text())
    assert min(found["source"][axis]["r2"] for axis in ("valence", "arousal")) > 0.4
    assert mer_tf.load(tmp_path / "run" / "model").card.features == ["spectra"]


def test_a_folder_with_other_files_is_never_overwritten(source, tmp_path):
    (tmp_path / "config.toml").write_text("mine")
    recipe("cross_cultural", "--source", source, "--out", tmp_path).failed(2, "holds other files")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[pretraining]\nepocs = 3", "did you mean epochs under [pretraining]?"),
        ("iterations = 3", "did you mean iterations under [adaptation]?"),
        ("[adaptation]\nclip = -1", "clip = -1"),
        ('[model]\nfeature = { bundled = "log_mel" }', "trained on spectra"),
        ("[model", "is not TOML"),
    ],
)
def test_a_wrong_setting_gets_one_line(tmp_path, text, words):
    (tmp_path / "bad.toml").write_text(text)
    result = recipe("cross_cultural", "--config", tmp_path / "bad.toml").failed(
        2, "bad.toml", words
    )
    assert len(result.err.splitlines()) == 1


@pytest.mark.parametrize("name", PRESETS)
def test_every_preset_loads_by_its_name_in_any_folder(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    kind = {"medi": Dynamic, "dist": Distillation}.get(name[:4], Settings)
    by_file = load_settings(kind, ROOT / "recipes" / f"{name}.toml", 7)
    assert load_settings(kind, Path(name), 7) == by_file != kind(seed=7)


@pytest.mark.parametrize("kind", [Settings, Dynamic, Distillation])
def test_every_setting_is_documented(kind):
    page = (ROOT / "docs" / "settings.md").read_text()
    for name, value in kind().model_dump().items():
        for setting in value if isinstance(value, dict) else [name]:
            assert f"`{setting}`" in page
