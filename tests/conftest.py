"""Fixtures. Trained models are built once and shared, also between pytest-xdist's workers."""

import os
import shutil
import tempfile
from pathlib import Path

import filelock
import hypothesis
import pytest
from helpers import QUICK_TIMBRE, mer_tf_command, music, recipe, write_tagged

from mer_tf.datasets import synthetic

os.environ["MER_TF_CACHE"] = tempfile.mkdtemp(prefix="mer_tf-tests-")
os.environ["XDG_STATE_HOME"] = os.path.join(os.environ["MER_TF_CACHE"], "state")
os.environ["XDG_DATA_HOME"] = os.path.join(os.environ["MER_TF_CACHE"], "data")
# Two test processes fill two cores, so further threads would only wait for each other.
os.environ |= {"TF_NUM_INTRAOP_THREADS": "1", "TF_NUM_INTEROP_THREADS": "1"}
hypothesis.settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60
)
hypothesis.settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    # These take minutes. Started last, they would leave the other worker idle.
    slow = ("distill", "dynamic", "thesis", "scale_out", "real_music", "rating_page", "predict")
    items.sort(key=lambda item: item.path.stem.removeprefix("test_") not in slow)
    for item in items:
        if "timbre_run" in item.fixturenames:
            item.add_marker("trains")


def pytest_unconfigure():
    shutil.rmtree(os.environ["MER_TF_CACHE"], ignore_errors=True)


@pytest.fixture
def hurried(monkeypatch):
    """For a short run that is not about serving: it writes no SavedModel, and optimises no graph."""
    from mer_tf.backend import tf
    from mer_tf.export import saved_model

    monkeypatch.setattr(saved_model, "write_version", lambda *_: None)
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    yield
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": False})


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """`once(name, build)` calls `build(path)` in only one worker, and gives all the same path."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root

    def build_once(name, build):
        with filelock.FileLock(root / f"{name}.lock"):
            if not (root / f"{name}.done").exists():
                build(root / name)
                (root / f"{name}.done").touch()
        return root / name

    return build_once


@pytest.fixture(scope="session")
def source(once):
    return once("source", lambda path: synthetic.write_corpus(path, "keys", 40, seconds=6))


@pytest.fixture(scope="session")
def target(once):
    return once("target", lambda path: synthetic.write_corpus(path, "strings", 24, seconds=6))


@pytest.fixture(scope="session")
def library(once, source):
    """A library of `source` and three songs with awkward tags or formats. Its music lies beside it."""

    def build(path):
        shutil.copytree(source, folder := path / "music")
        write_tagged(
            folder / "a.flac",
            music(20, 1),
            title="=1+1 <img src=x onerror=a()>\n#EXT",
            artist="@Björk",
        )
        write_tagged(folder / "b.mp3", music(6, 2, tempo=1), title="Café del Mar", artist="Energy")
        write_tagged(folder / "c.wma", music(6, 3, tempo=-1), title="Old format")
        mer_tf_command("scan", folder, "--library", path / "library.db").succeeded()

    return once("library", build) / "library.db"


@pytest.fixture(scope="session")
def timbre_run(once, source, target):
    """The run folder of a short cross-cultural run from scratch."""

    def build(path):
        path.with_suffix(".toml").write_text(QUICK_TIMBRE)
        arguments = ["--source", source, "--target", target, "--config", path.with_suffix(".toml")]
        recipe("cross_cultural", *arguments, "--out", path).succeeded()

    return once("timbre_run", build)


@pytest.fixture(scope="session")
def data():
    if "MER_TF_DATA" not in os.environ:
        pytest.skip("MER_TF_DATA does not name the rated music")
    return Path(os.environ["MER_TF_DATA"]).resolve()
