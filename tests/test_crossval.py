"""`mer-tf crossval`, and the tutorial that leads to it."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, mer_tf_command, rows_of
from sklearn.metrics import r2_score

from mer_tf.adaptation import learners
from mer_tf.audio import Clip
from mer_tf.datasets import Song, read_dataset
from mer_tf.datasets.embeddings import read_embeddings
from mer_tf.errors import DatasetError
from mer_tf.evaluation import transfer_scores
from mer_tf.evaluation.crossval import Plan
from mer_tf.evaluation.transfer_scores import CONSTANT, Condition
from mer_tf.models.trained import Trained
from mer_tf.reports.latex import latex
from mer_tf.reports.tables import Table
from mer_tf.settings import Settings
from mer_tf.system.console import Problems


def code_in(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def r2_of(folder, name="scores.csv", **wanted):
    rows = rows_of((folder / name).read_text())
    (row,) = (x for x in rows if (wanted | {"metric": "r2"}).items() <= x.items())
    return {
        key: float(row[key] or "nan") for key in ("value", "low", "high", "ceiling") if key in row
    }


@pytest.mark.trains
def test_the_tutorial(source, tmp_path, monkeypatch):
    """Synthetic listeners: the second culture hears valence the other way round."""
    monkeypatch.chdir(tmp_path)
    rng, rows = np.random.default_rng(0), ["Participant,Culture,Stimulus,Artist,Valence,Arousal"]
    Path("clips").mkdir()
    for number, song in enumerate(read_dataset(source).songs):
        shutil.copy(song.path, f"clips/{number:03}.flac")
        for n, (culture, sign) in enumerate([("Korean", 1), ("Dutch", -1)] * 5):
            given = (5 + 4 * np.multiply(song.rating, [sign, 1]) + rng.normal(size=2)).round()
            rows.append(
                "P{},{},{},Band {},{},{}".format(n, culture, number, number // 2, *given.clip(1, 9))
            )
    Path("responses.csv").write_text("\n".join(rows))
    # Twenty trainings of the critic would take a minute.
    Path("quick.toml").write_text('[adaptation]\nmethod = "coral"')
    told = ""
    for line in "".join(code_in("listening-test.md", "sh")).strip().splitlines():
        program, *arguments = shlex.split(line)
        if program == "cp":
            shutil.copy(*arguments)
        else:
            quick = ["--config", "quick.toml", "--seeds", 1] * (arguments[0] == "crossval")
            told += mer_tf_command(*arguments, *quick).succeeded().out
    assert "ceiling" in told
    assert re.search(r"They clearly differ on:\n +valence", told)
    cell = {"scored_on": "Dutch", "encoder": "bundled", "adapted": "no", "axis": "valence"}
    within, across = (r2_of(Path("transfer"), trained_on=x, **cell) for x in ("Dutch", "Korean"))
    assert across["high"] < 0 < within["low"] < within["value"] < within["ceiling"] < 1
    assert "Transfer matrix: bundled, adapted" in Path("transfer/report.html").read_text()
    assert "Valence: Korean & " in Path("transfer/scores.tex").read_text()


@pytest.mark.trains
def test_other_vectors_get_the_same_folds_and_a_stopped_run_resumes(
    source, target, tmp_path, monkeypatch
):
    same, noise, out = tmp_path / "same.npz", tmp_path / "noise.npz", tmp_path / "out"
    mer_tf_command("predict", source, target, "--any-sound", "--embeddings", same).succeeded()
    names = np.load(same)["files"][1:]
    np.savez(noise, files=names, embeddings=np.random.default_rng(0).normal(size=(len(names), 600)))
    command = [
        "crossval",
        source,
        target,
        "--embeddings",
        same,
        "--embeddings",
        noise,
        "--out",
        out,
    ]
    command += ["--no-adaptation", "--folds", 3, "--seeds", 2]
    with monkeypatch.context() as stopped:
        stopped.setattr(
            transfer_scores, "score", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt)
        )
        assert mer_tf_command(*command).code == 130
    monkeypatch.setattr(learners.OnVectors, "answers", None)
    assert "has no vector for 1 songs" in mer_tf_command(*command).succeeded().err
    cell = {
        "trained_on": "source",
        "scored_on": "source",
        "less_encoder": "bundled",
        "axis": "arousal",
    }
    alike = r2_of(out, "differences.csv", encoder="same", **cell)
    assert list(alike.values()) == pytest.approx([0, 0, 0], abs=1e-3)
    assert r2_of(out, "differences.csv", encoder="noise", **cell)["high"] < 0


@pytest.mark.trains
def test_another_encoders_vectors_are_adapted_too():
    memory = Trained.load().memory
    clean, rng = memory.embedding[::10], np.random.default_rng(0)
    channel = memory.channels[np.argsort(np.linalg.norm(memory.channels, axis=1))[-20]]
    ours, effect = np.vstack([clean[::2], clean[1::2] + channel]), channel / np.linalg.norm(channel)
    ratings = np.vstack([clean[::2], clean[1::2]]) @ np.column_stack([effect, -effect])
    songs = [Song(Clip(Path(str(n))), tuple(x)) for n, x in enumerate(ratings)]
    settings = Settings().changed(adaptation={"iterations": 1})
    theirs = 50 * ours @ rng.normal(size=(208, 300))
    learner = learners.OnVectors(songs, ours, memory.channels, settings).with_other(theirs)
    train, held = np.array_split(np.arange(len(songs)), 2)
    before, after = (r2_score(ratings[held], x) for x in learner.answers(train, held, held, 0))
    assert before < 0.5 < after


def test_no_artist_and_no_copy_is_on_both_sides(tmp_path):
    """Set b rates a's very files, and c has other encodings of some, half of them renamed."""
    rng, songs = np.random.default_rng(0), []
    embedding = rng.normal(size=(30, 20))
    for name, folder, count in (("a", "a", 30), ("b", "a", 30), ("c", "c", 12)):
        (tmp_path / folder).mkdir(exist_ok=True)
        for n in range(count):
            stem = f"{n:03}" if name == "c" and n % 2 else n
            (path := tmp_path / folder / f"{stem}.mp3").write_text(str(path))
            songs.append(Song(Clip(path), artist=f"band {n // 3}" * (name == "a"), listeners=name))
    numbers = np.array([int(song.path.stem) for song in songs])
    plan = Plan(songs, embedding[numbers] + rng.normal(0, 0.03, (len(songs), 20)), 3)
    assert len(plan.cells()) == 12
    for cell in plan.cells():
        folds = plan.folds(*cell, seed=0)
        assert sorted(np.concatenate([fold.held for fold in folds])) == list(plan.sets[cell[1]])
        for train, held in folds:
            assert not set(numbers[train] // 3) & set(numbers[held] // 3)


def test_scores_are_the_mean_over_seeds_and_intervals_count_an_artist_once():
    rng, cell = np.random.default_rng(0), ("a", "a")
    ratings = rng.normal(size=(30, 2))
    answers = {
        Condition(*cell, CONSTANT): np.zeros((2, 30, 2)),
        Condition(*cell, "x"): ratings + rng.normal(0, 0.5, (2, 30, 2)),
    }
    once = transfer_scores.score(ratings, np.arange(30), answers)
    constant, model = (
        np.mean([r2_score(ratings[:, 0], x[:, 0]) for x in own]) for own in answers.values()
    )
    (gain,) = once.differences.values()
    assert gain.at("r2", "valence")[0] == pytest.approx(model - constant, abs=1e-6)
    copies = {one: x.repeat(5, axis=1) for one, x in answers.items()}
    again = transfer_scores.score(ratings.repeat(5, axis=0), np.arange(30).repeat(5), copies)
    np.testing.assert_allclose(list(again.scores.values()), list(once.scores.values()), atol=1e-9)


def test_vectors_from_another_machine_and_files_that_are_no_vectors(tmp_path):
    songs = [Song(Clip(tmp_path / folder / "1.mp3")) for folder in "ab"]
    problems = Problems()
    np.savez(
        path := tmp_path / "x.npz", files=["/gpu/b/1.mp3", r"D:\a\1.mp3"], embeddings=[[2], [1]]
    )
    assert read_embeddings(path, songs, problems) == {songs[0].path: [1], songs[1].path: [2]}
    assert not list(problems)
    np.savez(path, files=["/other/1.mp3"], embeddings=[[3]])
    assert read_embeddings(path, songs[:1], problems) == {songs[0].path: [3]}
    assert "by file name alone" in next(iter(problems))
    for arrays, cause in (
        ({"files": ["1.mp3"], "embeddings": [[1]]}, "could be"),
        ({"files": ["2.mp3"], "embeddings": [[1]]}, "names none"),
        ({"files": ["a/1.mp3"], "embeddings": [[1], [2]]}, "one vector for each"),
        ({"files": np.array(["a/1.mp3"], object), "embeddings": [[1]]}, "has no arrays"),
    ):
        np.savez(path, **arrays)
        with pytest.raises(DatasetError, match=cause):
            read_embeddings(path, songs, problems)


def test_a_sets_name_stays_text_in_csv_and_latex():
    assert Table("", "", ["a", "=1+1"], []).csv().strip() == "a,./=1+1"
    text = latex(Table("", "R²", [r"\input{x}"], [["[50%] & $_"], [-0.5]]))
    assert "$-$0.50" in text
    assert r"\textbackslash{}input\{x\} \\" in text
    assert r"{[}50\%] \& \$\_ \\" in text


@pytest.mark.trains
def test_the_docs_lines_make_vectors_of_whisper(target, tmp_path):
    torch = os.environ.get("MER_TF_TORCH") or pytest.skip(
        "MER_TF_TORCH names no Python with PyTorch"
    )
    (script,) = code_in("comparing.md", "python")
    subprocess.run([torch, "-c", script, *target.glob("*.flac")], cwd=tmp_path, check=True)
    options = ["--embeddings", tmp_path / "whisper.npz", "--out", tmp_path / "out"]
    mer_tf_command("crossval", target, *options).succeeded()
    assert r2_of(tmp_path / "out", encoder="whisper", axis="arousal")["value"] > 0.3
