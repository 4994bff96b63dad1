"""`mer_tf.load()` and `mer-tf predict` with the bundled model."""

import json
import os
import pickle
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
from helpers import RATE, mer_tf_command, music, python, rows_of, write_wav

import mer_tf
from mer_tf.audio.encode import encode
from mer_tf.datasets import read_dataset
from mer_tf.errors import AudioError, ModelError
from mer_tf.inference import model_folder
from mer_tf.inference.model import Model
from mer_tf.inference.results import MOODS, Prediction

NAMES = ["=SUM(A1).wav", "LOUD.WAV", 'a, "b".wav', "sub/月亮代表我的心 🎵.wav"]


@pytest.fixture(scope="module")
def model():
    return mer_tf.load()


@pytest.fixture
def songs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for index, name in enumerate(NAMES):
        write_wav(tmp_path / "music" / name, music(1 + index, index))
    for name in ("cover.jpg", "album.m3u", "._LOUD.WAV", ".git/a.mp3"):
        (tmp_path / "music" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "music" / name).write_text("not audio")
    return tmp_path / "music"


def pair(prediction):
    return np.array([prediction.valence, prediction.arousal])


@pytest.mark.parametrize(
    ("style", "song", "tenth_second"),
    [
        ({}, [0.251, -0.023, 0.005], [0.245, -0.024]),
        ({"tempo": 1, "loudness": 1}, [0.146, 0.111, 0.001], [0.146, 0.112]),
        ({"tempo": -1, "loudness": -1, "major": False}, [-0.03, -0.198, 0.007], [-0.037, -0.195]),
    ],
)
def test_the_bundled_models_golden_values(model, style, song, tenth_second):
    """These change only with the shipped weights: not with the code, nor with a library."""
    samples = music(23, **style)
    found = model.predict(samples, RATE)
    assert [found.valence, found.arousal, found.familiarity] == pytest.approx(song, abs=2e-3)
    assert model.timeline(samples, RATE).emotion[20] == pytest.approx(tenth_second, abs=2e-3)


def test_the_bundled_model_hears_tempo_and_mode(model):
    lively, slow = (
        model.predict(music(10, tempo=t, loudness=t, major=t > 0), RATE) for t in (1, -1)
    )
    assert (pair(lively) > pair(slow) + 0.1).all()


def test_the_bundled_files_fit_in_sixteen_megabytes():
    assert sum(path.stat().st_size for path in model_folder.BUNDLED.rglob("*")) < 16_000_000


def test_a_path_and_its_samples_give_the_same_answer(model, tmp_path):
    stereo = np.stack([music(8, 1), music(8, 2)], axis=1)
    soundfile.write(tmp_path / "a.flac", stereo, 44_100)
    samples = soundfile.read(tmp_path / "a.flac", dtype="int16")[0]
    for array in (samples, samples.T, samples / 2**15):
        np.testing.assert_allclose(
            pair(model.predict(array, sample_rate=44_100)),
            pair(model.predict(tmp_path / "a.flac")),
            atol=1e-5,
        )
    with pytest.raises(AudioError, match="sample_rate"):
        model.predict(samples)


def test_the_whole_song_counts_by_the_time_each_window_adds(model):
    first, last = music(10, tempo=1, loudness=1), music(14, tempo=-1, major=False)
    windows = [first, last[: 10 * RATE], last[-10 * RATE :]]
    expected = np.average(
        [pair(model.predict(x, RATE)) for x in windows], axis=0, weights=[10, 10, 4]
    )
    song = np.concatenate([first, np.zeros(10 * RATE, "f4"), last])
    np.testing.assert_allclose(pair(model.predict(song, RATE)), expected, atol=1e-5)


def test_silence_around_a_song_changes_nothing(model):
    alone, padded = (model.predict(np.pad(music(10), seconds * RATE), RATE) for seconds in (0, 7))
    assert [*pair(padded), padded.music] == pytest.approx([*pair(alone), alone.music], abs=1e-5)


def test_threads_and_processes_can_share_a_model(model):
    clips = [music(1 + n % 3, n) for n in range(9)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(model.predict, clips, [RATE] * 9)) == [
            model.predict(x, RATE) for x in clips
        ]
    assert pickle.loads(pickle.dumps(model)).card.id == model.card.id


def test_a_folder_in_each_format(model, songs):
    expected = [model.predict(songs / name) for name in NAMES]
    rows = rows_of(mer_tf_command("predict", "./music", "--format", "csv").succeeded().out)
    assert [row["file"] for row in rows] == [f"./music/{name}" for name in NAMES]
    np.testing.assert_allclose(
        [float(row["familiarity"]) for row in rows], [p.familiarity for p in expected], atol=1e-5
    )
    lines = mer_tf_command("predict", "music", "--format", "jsonl").succeeded().out.splitlines()
    assert [json.loads(line)["arousal"] for line in lines] == pytest.approx(
        [p.arousal for p in expected], abs=1e-5
    )
    table = mer_tf_command("predict", "music").succeeded().out.splitlines()
    assert table[0].split() == ["valence", "arousal", "familiarity", "mood", "file"]
    assert [line.split()[3] for line in table[1:]] == [p.mood for p in expected]


def test_the_columns(model, songs):
    path, expected = songs / NAMES[3], model.predict(songs / NAMES[3])
    (row,) = rows_of(
        mer_tf_command("predict", path, "--emotions", "--format", "csv").succeeded().out
    )
    assert ",".join(row) == (
        "file,valence,arousal,familiarity,mood,valence_low,valence_high,arousal_low,arousal_high,music,reason,"
        "amazement,solemnity,tenderness,nostalgia,calmness,power,joyful_activation,tension,sadness"
    )
    assert (row["mood"], row["reason"]) == (expected.mood, "")
    for name in row.keys() - {"file", "mood", "reason"}:
        assert float(row[name]) == pytest.approx(getattr(expected, name), abs=1e-5)
    assert expected.valence_low < expected.valence < expected.valence_high
    strongest = max(list(row)[-9:], key=lambda name: float(row[name]))
    assert strongest in mer_tf_command("predict", path, "--emotions").out


@pytest.mark.parametrize(
    ("valence", "arousal", "mood"),
    [
        (0.05, -0.05, "neutral"),
        (0.3, 0.01, "happy"),
        (-0.08, 0.08, "tense"),
        (-1, -1, "sad"),
        (0, -0.2, "calm"),
    ],
)
def test_the_mood(valence, arousal, mood):
    assert Prediction(valence, arousal, 0.5, np.zeros(1)).mood == mood


def test_listeners_reach_every_worker_and_an_unknown_name_lists_the_known(tmp_path):
    paths = [write_wav(tmp_path / f"{n}.wav", music(2, n)) for n in range(9)]
    rows = rows_of(
        mer_tf_command("predict", tmp_path, "--listeners", "Deam", "--format", "csv").out
    )
    deam = mer_tf.load(listeners="deam")
    assert [float(row["valence"]) for row in rows] == pytest.approx(
        [deam.predict(path).valence for path in paths], abs=1e-5
    )
    assert abs(deam.predict(paths[0]).valence - mer_tf.load().predict(paths[0]).valence) > 0.005
    mer_tf_command("predict", tmp_path, "--listeners", "me").failed(
        2, "soundtracks", "four-quadrants"
    )


def test_the_csv_is_a_dataset_and_holds_no_formula(songs):
    mer_tf_command("predict", songs, "--output", songs / "labels.csv").succeeded()
    assert rows_of((songs / "labels.csv").read_text())[0]["file"] == "./=SUM(A1).wav"
    assert len(read_dataset(songs).rated) == len(NAMES)
    os.chdir(songs)
    assert (
        rows_of(mer_tf_command("predict", NAMES[0], "--format", "csv").out)[0]["file"]
        == "./=SUM(A1).wav"
    )


def test_bad_files_are_named_and_the_rest_is_scored(songs):
    (songs / "empty.mp3").touch()
    (songs / "text.flac").write_text("words")
    (songs / "cut.mp3").write_bytes(encode(music(8), RATE, "mp3", "libmp3lame")[:15_001])
    write_wav(songs / "short.wav", music(0.6))
    write_wav(songs / "nan.wav", np.full(2 * RATE, np.nan))
    result = mer_tf_command("predict", songs, "missing.mp3", "--format", "csv")
    result.failed(
        1,
        "empty.mp3",
        "text.flac",
        "cut.mp3",
        "short.wav: 0.60 s is too short",
        "nan.wav",
        "missing.mp3",
    )
    assert len(result.err.splitlines()) == 7
    assert len(rows_of(result.out)) == len(NAMES)


def test_silence_gets_no_score_and_a_reason(model, tmp_path):
    path = write_wav(tmp_path / "silence.wav", np.zeros(12 * RATE))
    assert np.isnan(pair(model.predict(path))).all()
    result = mer_tf_command("predict", path, "--format", "csv").succeeded()
    assert rows_of(result.out)[0]["valence"] == ""
    assert "silence.wav: is silent" in result.err
    assert json.loads(mer_tf_command("predict", path, "--format", "jsonl").out)["valence"] is None


def test_plot_and_embeddings(model, songs):
    mer_tf_command(
        "predict", "music", "--plot", "plane.png", "--embeddings", "out/e.npz"
    ).succeeded()
    with np.load("out/e.npz") as saved:
        assert saved["files"].tolist() == [f"music/{name}" for name in NAMES]
        np.testing.assert_allclose(
            saved["embeddings"][1], model.predict(songs / NAMES[1]).embedding
        )
    assert (songs.parent / "plane.png").read_bytes().startswith(b"\x89PNG")


def test_wrong_usage_loses_nothing(songs):
    (table := songs.parent / "kept.csv").write_text("kept")
    mer_tf_command("predict", "missing.mp3", "--output", table, "--overwrite").failed(
        1, "missing.mp3"
    )
    mer_tf_command("predict", songs, "--output", songs / "LOUD.WAV").failed(2, "LOUD.WAV")
    mer_tf_command("predict", songs, "--plot", "plane.doc").failed(2, ".png")
    mer_tf_command("predict", songs, "--format", "xml").failed(2)
    assert table.read_text() == "kept"


@pytest.mark.parametrize("method", ["predict", "timeline"])
def test_an_interrupted_run_carries_on(songs, monkeypatch, method):
    command = ["predict", songs, *(["--timeline"] if method == "timeline" else [])]
    mer_tf_command(*command, "--output", "whole.csv").succeeded()
    scored, original = [], getattr(Model, method)

    def interrupted_once(self, path):
        scored.append(path.name)
        if len(scored) == 3:
            raise KeyboardInterrupt
        return original(self, path)

    monkeypatch.setattr(Model, method, interrupted_once)
    assert mer_tf_command(*command, "--output", "out.csv").code
    with open(".out.csv.journal", "a") as journal:
        journal.write('0123 {"torn')
    assert "Resuming: 2 of 4" in mer_tf_command(*command, "--output", "out.csv").succeeded().err
    assert len(scored) == 5
    assert (songs.parent / "out.csv").read_text() == (songs.parent / "whole.csv").read_text()
    assert not list(songs.parent.glob(".*journal"))


def test_many_files_keep_their_order_on_all_cores(model, tmp_path):
    paths = [write_wav(tmp_path / f"{n}.wav", music(1 + 7 * (n % 4 == 0), n)) for n in range(12)][
        ::-1
    ]
    assert list(model.predict_all(paths)) == [model.predict(path) for path in paths]


@pytest.mark.parametrize(
    "arguments",
    [
        ["mer_tf", "predict", "music", "--plot", "a.png"],
        ["mer_tf", "predict", "music", "--timeline"],
        ["mer_tf", "adapt", "--help"],
        ["mer_tf", "adapt", "nowhere", "--out", "x"],
        ["mer_tf.recipes.cross_cultural", "--source", "nowhere"],
        ["mer_tf.recipes.dynamic", "--help"],
        ["mer_tf.recipes.distill"],
    ],
    ids=" ".join,
)
def test_scoring_help_and_usage_errors_import_no_tensorflow(songs, arguments):
    result = python("-X", "importtime", "-m", *arguments)
    assert result.code in (0, 2)
    imported = {line.rpartition("|")[2].strip() for line in result.err.splitlines()}
    assert "click" in imported
    assert not {"tensorflow", "keras"} & imported


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_a_two_hour_file_takes_under_400_megabytes(tmp_path):
    with soundfile.SoundFile(tmp_path / "long.wav", "w", 8000, 1, "PCM_U8") as file:
        minute = np.resize(music(10), 60 * 8000)
        for _ in range(120):
            file.write(minute)
    script = """
import mer_tf, sys
steps = len(mer_tf.load().analyse(sys.argv[1])[1].time)
print(steps, open("/proc/self/status").read().split("VmHWM:")[1])
"""
    steps, kilobytes, *_ = python("-c", script, tmp_path / "long.wav").succeeded().out.split()
    assert int(steps) == 14_400
    assert int(kilobytes) < 400_000


def test_a_spare_core_changes_no_answer_and_keeps_no_thread(model, monkeypatch):
    def answers():
        song, timeline = model.analyse(samples, RATE)
        return [*song.embedding, *timeline.valence, *model.timeline(samples, RATE).arousal]

    samples, threads = music(47), set(threading.enumerate())
    with_spare = answers()
    with pytest.raises(AudioError, match="NaN") as _kept_with_its_frames:
        model.analyse(np.append(samples, np.nan), RATE)
    assert set(threading.enumerate()) <= threads
    monkeypatch.setenv("MER_TF_WORKERS", "1")
    assert answers() == with_spare


def test_a_thread_that_outlives_the_main_one_still_scores(source):
    script = f"""
import threading, mer_tf
def score(model=mer_tf.load()):
    threading.main_thread().join()
    print(model.predict({str(next(source.glob("*.flac")))!r}).mood)
threading.Thread(target=score).start()
"""
    assert python("-c", script).succeeded().out.strip() in MOODS


def test_copies_of_a_process_give_what_new_workers_give(source):
    """This process has threads, and a command of its own has none."""
    arguments = "predict", source, "--format", "csv"
    assert python("-m", "mer_tf", *arguments).succeeded().out == mer_tf_command(*arguments).out


@pytest.mark.parametrize("end", ["pass", "results.throw(KeyboardInterrupt)", "results.close()"])
def test_workers_that_are_left_midway_end_quietly(source, end):
    script = f"""
import contextlib, mer_tf, pathlib
results = mer_tf.load().predict_all(list(pathlib.Path({str(source)!r}).glob("*.flac")) * 9)
next(results)
with contextlib.suppress(KeyboardInterrupt):
    {end}
"""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    assert not python("-c", script, env=environment, timeout=60).succeeded().err


def test_a_closed_pipe_ends_quietly(songs):
    command = [sys.executable, "-m", "mer_tf", "predict", "music"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: (path / "model.json").unlink(), "not a model folder"),
        (
            lambda path: (path / "model.json").write_text('{"format": 1, "ki'),
            "model.json: is damaged",
        ),
        (
            lambda path: (path / "model.json").write_text('{"format": 3}'),
            "format 3.*upgrade mer_tf",
        ),
        (
            lambda path: (path / "model.tflite").write_bytes(b"TFL3"),
            "model.tflite: is missing or damaged",
        ),
        (lambda path: (path / "source.npz").unlink(), "source.npz: is missing or damaged"),
    ],
)
def test_a_damaged_or_newer_model_folder(tmp_path, damage, message):
    damage(shutil.copytree(model_folder.BUNDLED, tmp_path / "model"))
    with pytest.raises(ModelError, match=message):
        mer_tf.load(tmp_path / "model")
    assert (
        len(
            mer_tf_command("predict", "a.mp3", "--model", tmp_path / "model")
            .failed(1)
            .err.splitlines()
        )
        == 1
    )


def test_the_version():
    assert mer_tf_command("--version").succeeded().out == f"mer-tf {mer_tf.__version__}\n"
