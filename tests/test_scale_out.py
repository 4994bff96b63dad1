"""Apache Beam on several local processes, and training on two logical devices."""

import shutil
import sys

import pytest
from helpers import mer_tf_command, python, rows_of

BEAM = ["--runner", "local", "--beam", "direct_num_workers=2"]


@pytest.fixture
def songs(target, tmp_path):
    copy = shutil.copytree(target, tmp_path / "songs")
    (copy / "strings-007.flac").write_text("not audio")
    return copy


def test_predict_on_beam_is_the_local_result(songs, tmp_path):
    mer_tf_command("predict", songs, "--output", tmp_path / "local.csv").failed(1)
    python("-m", "mer_tf", "predict", songs, "--output", tmp_path / "beam.csv", *BEAM).failed(
        1, "strings-007"
    )
    assert (tmp_path / "beam.csv").read_text() == (tmp_path / "local.csv").read_text()
    assert len(rows_of((tmp_path / "beam.csv").read_text())) == 23
    (failure,) = rows_of((tmp_path / "beam.failed.csv").read_text())
    assert failure["file"] == "songs/strings-007.flac"
    assert "not audio" in failure["error"]


def test_features_on_beam_fill_the_cache_that_training_reads(songs, tmp_path, monkeypatch):
    import numpy as np

    from mer_tf.datasets import read_audio
    from mer_tf.settings import Settings
    from mer_tf.training.inputs import for_training

    def features():
        music = read_audio(songs)
        return np.array(
            list(
                for_training(music, music.songs, Settings()).windows.features().as_numpy_iterator()
            )
        )

    local = features()
    monkeypatch.setenv("MER_TF_CACHE", str(tmp_path / "cache"))
    one_worker = ["--runner", "local", "--beam", "direct_num_workers=1"]
    mer_tf_command("features", songs, "--failed", tmp_path / "failed.csv", *one_worker).failed(
        1, "strings-007"
    )
    assert len(rows_of((tmp_path / "failed.csv").read_text())) == 1
    shards = set((tmp_path / "cache").rglob("*.tfrecord"))
    np.testing.assert_array_equal(features(), local)
    assert set((tmp_path / "cache").rglob("*.tfrecord")) == shards


def test_without_beam_the_install_command_is_given(songs, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "apache_beam", None)
    mer_tf_command("predict", songs, "--output", tmp_path / "a.csv", *BEAM).failed(
        2, "pip install '.[beam]'"
    )


MIRRORED = """
import sys
from pathlib import Path
import numpy as np
from mer_tf.backend import tf
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)
from mer_tf.datasets import read_dataset
from mer_tf.settings import Settings
from mer_tf.training.loop import Session, mirrored
from mer_tf.training.pretraining import pretrain
from mer_tf.training.inputs import for_training
from mer_tf.adaptation.pipeline import prepare_target, transfer

source, target = (read_dataset(Path(name)) for name in sys.argv[1:])
settings = Settings().changed(
    model={"encoder": "timbre"},
    pretraining={"epochs": 5, "batch_size": 16, "mixup": 0, "learning_rate": 3e-4},
    adaptation={"iterations": 4, "checkpoint_every": 2, "critic_steps": 1, "anchor": 0, "selection": "last"},
)
both = Session("", 0, strategy=mirrored())
assert both.strategy.num_replicas_in_sync == 2
model = pretrain(for_training(source, source.songs, settings), settings, both)
losses = [logs["loss"] for logs in both.monitor.curves["pretraining"]]
assert losses[-1] < losses[0], losses
target = prepare_target(model, target, None, settings)
two, one = (transfer(model, target, settings, session) for session in (both, Session("", 0)))
assert np.abs(one.after - one.before).max() > 1e-3
np.testing.assert_allclose(two.after, one.after, atol=1e-4)
"""


@pytest.mark.trains
def test_both_training_steps_run_mirrored_and_adapt_as_one_device_does(source, target):
    python("-c", MIRRORED, source, target).succeeded()
