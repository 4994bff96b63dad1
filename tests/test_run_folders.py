"""A command replaces only its own files in a folder, whatever else is there or happens meanwhile."""

import os
import shutil
import signal

import pytest
from helpers import mer_tf_command, python, recipe
from test_faults import snapshot

from mer_tf import graphs
from mer_tf.errors import UsageError
from mer_tf.reports import rating_kit
from mer_tf.settings import Settings
from mer_tf.system import files
from mer_tf.workflows import run_folder
from mer_tf.workflows.destination import exclusive_folder
from mer_tf.workflows.folder_record import MARKER

MODEL = ["model.json", "timeline.tflite", "saved_model/1/saved_model.pb", "report.html"]


def write(folder, names, text):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def texts(folder):
    found = {str(name): (folder / name).read_text() for name in files.below(folder)}
    return {name: text for name, text in found.items() if name not in (MARKER, "config.toml")}


@pytest.fixture(params=[run_folder.running, run_folder.one_model])
def command(request, tmp_path):
    def run(text, names=MODEL, *, during=lambda: None, name="adapt", overwrite=False, inputs=()):
        asked = run_folder.Request(name, tmp_path / "out", overwrite, inputs)
        with request.param(asked, Settings(), "key") as folder:
            write(folder.draft, names, text)
            during()

    return run


def test_its_earlier_files_go_and_all_others_stay(command, tmp_path):
    out = tmp_path / "out"
    command("old")
    write(out, ["saved_model/models.config"], "mine")
    names = [name for name in MODEL if name != "timeline.tflite"]
    command("new", names, during=lambda: write(out, ["notes.txt", "report.html"], "mine"))
    mine = ["saved_model/models.config", "notes.txt", "report-yours-1.html"]
    assert texts(out) == dict.fromkeys(names, "new") | dict.fromkeys(mine, "mine")
    assert os.listdir(tmp_path) == ["out"]


def test_exported_versions_stay_and_the_new_model_is_the_one_served(command, tmp_path):
    command("old")
    write(tmp_path / "out", ["saved_model/2/saved_model.pb"], "exported")
    command("new")
    command("newest")
    assert list(texts(tmp_path / "out" / "saved_model").values()) == [
        "old",
        "exported",
        "new",
        "newest",
    ]


@pytest.mark.parametrize(
    ("changed", "name", "cause"),
    [
        (["report.html"], "adapt", "changed"),
        (["notes.txt"], "adapt", "other files"),
        ([], "tune", "adapt"),
    ],
)
def test_anything_else_needs_overwrite(command, tmp_path, changed, name, cause):
    command("old")
    write(tmp_path / "out", changed, "mine")
    before = snapshot(tmp_path)
    with pytest.raises(UsageError, match=f"{cause}.*--overwrite"):
        command("new", name=name)
    assert snapshot(tmp_path) == before
    command("new", name=name, overwrite=True)
    assert texts(tmp_path / "out") == dict.fromkeys(changed, "mine") | dict.fromkeys(MODEL, "new")


def test_settings_that_were_edited_in_place_are_an_input(command, tmp_path):
    command("old")
    (config := tmp_path / "out" / "config.toml").write_text("seed = 7  # mine")
    command("new", inputs=[config])
    command("newer", inputs=[config])
    command("newest", inputs=[config], overwrite=True)
    assert config.read_text() == "seed = 7  # mine"


def test_a_second_run_is_refused_and_a_failed_one_changes_nothing(command, tmp_path):
    command("old")
    before = snapshot(tmp_path)
    with pytest.raises(UsageError, match="another run"):
        command("new", during=lambda: command("second"))
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(("prefix", "name"), [("", "adapt"), ("model/", "cross_cultural")])
def test_a_folder_that_has_no_list_of_its_files_is_known_by_their_names(
    command, tmp_path, prefix, name
):
    names = [prefix + one for one in MODEL[:-1]] + ["report.html"]
    write(tmp_path / "out", names + [MARKER] * bool(prefix), "")
    write(tmp_path / "out", [mine := f"{prefix}saved_model/models.config"], "mine")
    command("new", names, name=name)
    assert texts(tmp_path / "out") == dict.fromkeys(names, "new") | {mine: "mine"}


def test_other_logs_and_checkpoints_stay(command, tmp_path):
    command("old", [*MODEL, "tensorboard/events.out.tfevents.1.host.2.0.v2"])
    mine = ["tensorboard/baseline/events.out.tfevents.1.host.2.0.v2", ".checkpoints/my.ckpt"]
    write(tmp_path / "out", mine, "mine")
    command("new")
    assert texts(tmp_path / "out") == dict.fromkeys(MODEL, "new") | dict.fromkeys(mine, "mine")


def test_another_commands_failed_overwrite_leaves_the_folder_to_the_first(command):
    command("old")
    with pytest.raises(ZeroDivisionError):
        command("new", name="tune", overwrite=True, during=lambda: 1 / 0)
    with pytest.raises(UsageError, match="results of adapt"):
        command("new", name="tune")
    command("new")


def test_adapt_and_a_recipe_exclude_each_other(tmp_path):
    request = run_folder.Request("adapt", tmp_path / "out", overwrite=False)
    with (
        run_folder.one_model(request, Settings(), "key"),
        pytest.raises(UsageError, match="another run"),
    ):
        run_folder.running(request, Settings(), "key").__enter__()


def test_a_killed_processs_draft_goes_and_a_live_one_stays(tmp_path):
    script = """
import os, pathlib, sys
from mer_tf.system import files
with files.atomic(pathlib.Path(sys.argv[1], "a")) as draft:
    draft.write_text("half")
    os.kill(os.getpid(), 9)
"""
    write(tmp_path, [".draft-of-my-paper"], "mine")
    with files.atomic(tmp_path / "b") as draft:
        draft.write_text("whole")
        assert python("-c", script, tmp_path).code == -9
        assert len(list(tmp_path.glob(".draft-*/a"))) == 1
        files.write_text(tmp_path / "c", "whole")
    assert sorted(os.listdir(tmp_path)) == [".draft-of-my-paper", "b", "c"]


def test_a_ctrl_c_that_a_library_swallows_still_stops_an_export(timbre_run, tmp_path, monkeypatch):
    class Swallowing:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    save = graphs.save
    monkeypatch.setattr(graphs, "save", lambda *arguments: (Swallowing(), save(*arguments))[1])
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        mer_tf_command("export", "--model", timbre_run / "model", "--out", tmp_path).failed(130)
    finally:
        signal.signal(signal.SIGINT, earlier)
    assert not os.listdir(tmp_path)


def test_no_command_takes_anothers_folder(timbre_run, source, tmp_path):
    run = shutil.copytree(timbre_run, tmp_path / "run")
    before = snapshot(run)
    recipe("distill", "--source", source, "--keep-encoder", "--out", run).failed(
        2, "cross_cultural"
    )
    mer_tf_command("tune", "--source", source, "--out", run).failed(2, "cross_cultural")
    mer_tf_command("adapt", source, "--out", run / "model").failed(2, "--overwrite")
    assert snapshot(run) == before


def test_a_second_suggest_is_refused_and_a_kit_replaces_nothing(source, tmp_path, monkeypatch):
    with exclusive_folder(out := tmp_path / "kit"):
        mer_tf_command("suggest", source, "--out", out).failed(2, "another run")
    monkeypatch.setattr(
        rating_kit, "write_page", lambda *_, **__: write(out, ["ratings.csv"], "mine")
    )
    mer_tf_command("suggest", source, "--count", 2, "--out", out).failed(1, "ratings.csv")
    assert texts(out) == {"ratings.csv": "mine"}
