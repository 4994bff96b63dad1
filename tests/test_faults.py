"""Kills, a full disk and a diverging loss leave nothing that passes for complete."""

import random
import resource
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from helpers import RATE, mer_tf_command, music, python, recipe

import mer_tf
from mer_tf.backend import keras, tf
from mer_tf.errors import ModelError
from mer_tf.export import tflite, trained
from mer_tf.system import files
from mer_tf.training.loop import Session


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_killed_export_adds_no_version_and_the_rerun_does(timbre_run, tmp_path):
    command = ["export", "--model", timbre_run / "model", "--out", tmp_path]
    with subprocess.Popen([sys.executable, "-m", "mer_tf", *command]) as process:
        while process.poll() is None and not list(tmp_path.glob(".draft-*/version/variables")):
            time.sleep(0.005)
        time.sleep(random.Random(0).uniform(0, 0.2))
        process.send_signal(signal.SIGKILL)
    assert not list(tmp_path.glob("[0-9]*"))
    assert mer_tf_command(*command).succeeded().out.strip() == str(tmp_path / "1")


@pytest.mark.parametrize("stop", [1, 3])
@pytest.mark.trains
def test_training_stopped_at_any_round_ends_as_if_it_had_not_been(tmp_path, stop):
    def train(folder, stop=None):
        session = Session("", 0, checkpoints=folder).stage("test")
        model = keras.Sequential(
            [keras.Input((3,)), keras.layers.Dropout(0.5), keras.layers.Dense(1)]
        )
        model.compile(keras.optimizers.Adam(0.1), "mse")
        model.optimizer.build(model.trainable_variables)

        def review(state):
            if len(state.history) - 1 == stop:
                raise KeyboardInterrupt

        session.fit(
            model,
            lambda rng: tf.data.Dataset.from_tensors((rng.normal(size=(8, 3)), np.ones(8))),
            review,
            rounds=4,
        )
        return model.get_weights()[0]

    with pytest.raises(KeyboardInterrupt):
        train(tmp_path, stop)
    if stop == 3:
        (tmp_path / "test.npz").write_bytes((tmp_path / "test.npz").read_bytes()[:200])
    np.testing.assert_array_equal(train(tmp_path), train(None))


def test_a_loss_that_turns_nan_leaves_the_last_good_model(timbre_run, source, tmp_path):
    run = shutil.copytree(timbre_run, tmp_path / "run")
    before = snapshot(run)
    (tmp_path / "wild.toml").write_text(
        '[model]\nencoder = "timbre"\n[pretraining]\nlearning_rate = 1e30\nbatch_size = 4'
    )
    recipe(
        "cross_cultural", "--source", source, "--config", tmp_path / "wild.toml", "--out", run
    ).failed(1, "NaN", "learning rate")
    assert snapshot(run).items() >= before.items()


@pytest.mark.parametrize("command", ["features", "export", "adapt"])
def test_a_full_disk_gets_one_clear_line_and_leaves_the_model_whole(
    timbre_run, target, tmp_path, monkeypatch, command
):
    """A limit on the size of files stands in for the full disk."""
    model = shutil.copytree(timbre_run / "model", tmp_path / "model")
    before = snapshot(model)
    arguments = {
        "features": [target],
        "export": ["--model", model],
        "adapt": [
            target,
            "--model",
            timbre_run / "source_model",
            "--config",
            tmp_path / "none.toml",
            "--out",
            model,
            "--overwrite",
        ],
    }[command]
    (tmp_path / "none.toml").write_text('[adaptation]\nmethod = "none"')
    if command == "adapt":
        mer_tf_command("features", target, "--config", timbre_run / "config.toml").succeeded()
    else:
        monkeypatch.setenv("MER_TF_CACHE", str(tmp_path / "cache"))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, limits[1]))
    try:
        result = mer_tf_command(command, *arguments)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    result.failed(1, "free space")
    assert snapshot(model) == before
    assert not list(tmp_path.rglob(".draft-*"))


def test_an_export_that_differs_from_keras_is_not_kept(timbre_run, tmp_path, monkeypatch):
    exact = tflite.window_outputs

    def off(outputs):
        return exact(outputs | {"emotion": outputs["emotion"] + 0.002})

    monkeypatch.setattr(tflite, "window_outputs", off)
    with (
        pytest.raises(ModelError, match="differs from Keras"),
        files.atomic(tmp_path / "model") as draft,
    ):
        trained.write_folder(trained.Trained.load(timbre_run / "model"), draft, music(3))
    assert not list(tmp_path.iterdir())


def test_a_new_process_knows_every_layer_that_a_model_folder_may_hold():
    script = """
import importlib, pkgutil, mer_tf.export.trained
from mer_tf import features, models
from mer_tf.backend import keras
known = set(keras.saving.get_custom_objects())
for package in (features, models):
    for module in pkgutil.iter_modules(package.__path__, package.__name__ + "."):
        importlib.import_module(module.name)
print(sorted(set(keras.saving.get_custom_objects()) - known))
"""
    assert python("-c", script).succeeded().out.strip() == "[]"


def test_the_documented_way_to_the_keras_model():
    from mer_tf.export.trained import Trained

    found = Trained.load().network.assemble()(music(10)[None])
    expected = mer_tf.load().predict(music(10), RATE)
    np.testing.assert_allclose(found["emotion"][0], [expected.valence, expected.arousal], atol=1e-3)
    np.testing.assert_allclose(found["embedding"][0], expected.embedding, atol=1e-3)
