"""Folders, pipes, bytes, threads and the caller's own pools."""

import io
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from helpers import RATE, mer_tf_command, music, python, rows_of, write_wav

import mer_tf
from mer_tf.audio import decode
from mer_tf.audio.encode import encode
from mer_tf.errors import AudioError

MP4 = encode(music(3), RATE, "mp4", "aac")


@pytest.fixture(scope="module")
def model():
    return mer_tf.load()


def test_a_folder_passes_over_only_litter_and_other_kinds_and_counts_them(tmp_path):
    songs = ["...And More/a.mp4", ".38 Special.M4B", ".hidden/a.mov", "Trash/a.m4a"]
    others = ["._a.mp4", ".git/a.mp4", ".Trash-1000/a.mp4", "a.jpg", "b.JPG", "a.cue"]
    for name in songs + others:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(MP4)
    os.mkfifo(tmp_path / "waiting.mp3")
    (tmp_path / "a loop").symlink_to(tmp_path)
    (tmp_path / "Also trash").symlink_to(tmp_path / "Trash")
    result = mer_tf_command("predict", tmp_path, "--format", "csv").succeeded()
    assert [row["file"] for row in rows_of(result.out)] == [str(tmp_path / name) for name in songs]
    assert result.err == "Passed over: 3 litter, 2 .jpg, 1 .cue, 1 pipe or device\n"


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_an_unreadable_subfolder_is_named_and_fails_the_run(tmp_path, monkeypatch, command):
    for name in ("a", "b", "shut/c"):
        write_wav(tmp_path / f"{name}.wav", music(2, ord(name[0])))
    (tmp_path / "labels.csv").write_text("file,valence,arousal\na.wav,1,-1\nb.wav,-1,1")
    scandir = os.scandir

    def refusing(path):
        """Permissions do not bind the root user, whom tests often run as."""
        if str(path).endswith("shut"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    assert "valence" in mer_tf_command(command, tmp_path).failed(1, "shut: Permission denied").out


@pytest.mark.parametrize(
    ("name", "piped"), [("-", True), ("/dev/stdin", True), ("/dev/stdin", False)]
)
def test_standard_input_among_enough_files_for_a_pool(model, tmp_path, name, piped):
    (path := tmp_path / "a.mp4").write_bytes(MP4)
    command = [sys.executable, "-m", "mer_tf", "predict", *[path] * 8, name, "--output", "a.json"]
    with path.open("rb") as file:
        subprocess.run(
            command, cwd=tmp_path, check=True, **{"input": MP4} if piped else {"stdin": file}
        )
    *_, row = json.loads((tmp_path / "a.json").read_text())
    assert (row["file"], row["valence"]) == (
        name,
        pytest.approx(model.predict(path).valence, abs=1e-5),
    )


def test_bytes_and_open_files_score_as_their_path_does(model, tmp_path):
    (path := tmp_path / "a.mp4").write_bytes(MP4)
    expected = model.predict(path)
    with path.open("rb") as file, subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as cat:
        for source in (
            MP4,
            bytearray(MP4),
            memoryview(MP4),
            io.BytesIO(MP4),
            file,
            file,
            cat.stdout,
        ):
            assert model.predict(source) == expected
        assert list(model.predict_all(iter([*[MP4] * 9, file, path]))) == [expected] * 11
        np.testing.assert_array_equal(model.timeline(file).emotion, model.timeline(path).emotion)
    with path.open() as text, pytest.raises(AudioError, match='"rb"'):
        model.predict(text)
    with pytest.raises(AudioError, match="empty"):
        model.predict(b"")


def test_an_endless_pipe_is_refused(model, monkeypatch):
    monkeypatch.setattr(decode, "MAX_PIPED_GIGABYTES", 0)
    with (
        subprocess.Popen(["yes"], stdout=subprocess.PIPE) as yes,
        pytest.raises(AudioError, match="GB"),
    ):
        model.predict(yes.stdout)


def test_predict_all_is_lazy_follows_the_working_folder_and_refuses_one_file(
    model, tmp_path, monkeypatch
):
    for seed in (1, 2):
        path = write_wav(tmp_path / str(seed) / "a.wav", music(2, seed))
        monkeypatch.chdir(path.parent)
        endless = model.predict_all(iter(lambda: "a.wav", None))
        assert next(endless) == model.predict(path)
    assert len(list(model.predict_all([*os.scandir()] * 9))) == 9
    for one in ("a.wav", path, MP4):
        with pytest.raises(mer_tf.MerError, match="use predict"):
            model.predict_all(one)


def test_predict_all_inside_the_callers_own_pool(tmp_path):
    script = """
import multiprocessing, sys, mer_tf
def work(path):
    return len([song.valence for song in mer_tf.load().predict_all([path] * 9)])
work(sys.argv[1])
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(work, sys.argv[1:] * 2))
"""
    assert (
        python("-c", script, write_wav(tmp_path / "a.wav", music(1)), timeout=60).out == "[9, 9]\n"
    )


def test_threads_that_open_models_leave_standard_error_where_it_was(tmp_path):
    script = """
import os, sys, threading, time, mer_tf
from mer_tf.system.console import muted
def work(n):
    time.sleep(n / 100)
    with muted():
        time.sleep(0.05)
    mer_tf.load().timeline(sys.argv[1])
threads = [threading.Thread(target=work, args=[n]) for n in range(4)]
[thread.start() for thread in threads]
[thread.join() for thread in threads]
os.write(2, b"still here")
"""
    assert python("-c", script, write_wav(tmp_path / "a.wav", music(1))).err == "still here"
