"""Apache Beam on this machine and on a Dask cluster, and training on two logical devices."""

import os
import re
import shutil
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import ROOT, mer_tf_command, python, rows_of

from mer_tf.cli import common
from mer_tf.inference import beam

BEAM = ["--runner", "local", "--beam", "direct_num_workers=2"]


@pytest.fixture
def songs(target, tmp_path):
    copy = shutil.copytree(target, tmp_path / "songs")
    (copy / "strings-007.flac").write_text("not audio")
    return copy


def test_predict_on_beam_is_the_local_result(songs, tmp_path):
    mer_tf_command("predict", songs, "--output", tmp_path / "local.csv").failed(1)
    done = python("-m", "mer_tf", "predict", songs, "--output", tmp_path / "beam.csv", *BEAM)
    assert len(done.failed(1, "strings-007").err.splitlines()) == 2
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
    monkeypatch.setenv("MER_TF_WORKERS", "1")
    one_worker = ["--runner", "local", "--beam", "direct_num_workers=1"]
    mer_tf_command("features", songs, "--failed", tmp_path / "failed.csv", *one_worker).failed(
        1, "strings-007"
    )
    assert len(rows_of((tmp_path / "failed.csv").read_text())) == 1
    shards = set((tmp_path / "cache").rglob("*.tfrecord"))
    np.testing.assert_array_equal(features(), local)
    assert set((tmp_path / "cache").rglob("*.tfrecord")) == shards


def test_a_scan_on_dask_outlives_a_killed_worker(songs, tmp_path):
    from distributed import LocalCluster

    def scanned(name, *options):
        mer_tf_command("scan", songs, "--library", tmp_path / name, *options).failed(
            1, "strings-007"
        )
        return mer_tf_command(
            "find", "--library", tmp_path / name, "--count", 99, "--format", "csv"
        ).out

    def kill_a_busy_worker():
        while not (done.is_set() or list(tmp_path.glob(".draft-*/*/*"))):
            time.sleep(0.002)
        (address, *_), *_ = sorted(
            cluster.scheduler.workers.items(), key=lambda x: -len(x[1].processing)
        )
        worker = next(x for x in cluster.workers.values() if x.worker_address == address)
        os.kill(worker.pid, signal.SIGKILL)
        return done.is_set()

    done, local = threading.Event(), {"host": "127.0.0.1", "dashboard_address": None}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        ThreadPoolExecutor() as pool,
    ):
        killing = pool.submit(kill_a_busy_worker)
        try:
            found = scanned(
                "dask.db",
                "--runner",
                "dask",
                "--beam",
                f"dask_client_address={cluster.scheduler_address}",
            )
        finally:
            done.set()
        assert not killing.result()
    assert found == scanned("local.db")
    assert len(rows_of(found)) == 23


def test_results_that_never_arrive_are_an_error(songs, tmp_path, monkeypatch):
    def loses_all(_, do, batches):
        (folder,) = tmp_path.glob(".draft-*/*")
        assert [x.stat().st_mode & 0o007 for x in (folder.parent, folder)] == [0o1, 0o7]

    monkeypatch.setattr(beam.Cluster, "_run", loses_all)
    mer_tf_command("predict", songs, "--output", tmp_path / "a.csv", *BEAM).failed(
        1, "24 files", "never arrived"
    )
    assert not (tmp_path / "a.csv").exists()


def test_a_misspelt_option_is_refused_and_the_documented_ones_are_beams(songs, tmp_path, capsys):
    misspelt = "--runner", "local", "--beam", "direct_num_worker=2"
    mer_tf_command("predict", songs, "--output", tmp_path / "a.csv", *misspelt).failed(
        2, "write direct_num_workers"
    )
    for runner, options in re.findall(
        r"`--runner (\w+) (--beam .*?)`", (ROOT / "docs/scaling.md").read_text()
    ):
        assert common.cluster_in(tmp_path, runner, options.split()[1::2])
    assert "unchecked" not in capsys.readouterr().err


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
tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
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
