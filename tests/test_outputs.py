"""`predict` replaces only what it wrote, and a name decides the format."""

import json
import os
import shutil
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from helpers import RATE, ROOT, mer_tf_command, music, recipe, rows_of, write_wav
from matplotlib import font_manager
from pyarrow import parquet

from mer_tf.audio.encode import encode
from mer_tf.datasets import read_dataset
from mer_tf.inference import sheets
from mer_tf.reports import fonts, plots

OUTPUTS = [
    ("--output", f"a.{x}") for x in ("csv", "tsv", "json", "jsonl", "txt", "xlsx", "parquet")
]
OUTPUTS += [("--plot", "a.png"), ("--plot", "a.svg"), ("--embeddings", "a.npz")]


@pytest.fixture(autouse=True)
def songs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for index, name in enumerate(["=1+1.wav", "b.wav", "音楽.wav"]):
        write_wav(tmp_path / "m" / name, music(3, index, tempo=index - 1))
    return tmp_path / "m"


def predict(*options):
    return mer_tf_command("predict", "m", *options)


@pytest.mark.parametrize(("option", "name"), OUTPUTS)
def test_only_its_own_unchanged_output_is_replaced_unasked(tmp_path, option, name):
    (path := tmp_path / name).write_text("file,valence,arousal\nb.wav,0.5,0.25\n")
    predict(option, name).failed(2, name, "--overwrite")
    assert path.read_text().endswith("0.25\n")
    predict(option, name, "--overwrite").succeeded()
    predict(option, name, "--listeners", "deam").succeeded()
    path.write_bytes(edited := path.read_bytes() + b" ")
    predict(option, name).failed(2, "changed")
    assert path.read_bytes() == edited
    assert sorted(os.listdir()) == [name, "m"]


@pytest.mark.parametrize("options", [[], ["--emotions"], ["--timeline"]])
@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.txt"])
def test_a_table_from_another_machine_is_known_by_its_lines(name, options):
    predict("--output", f"first-{name}", *options).succeeded()
    predict("--output", shutil.copy(f"first-{name}", name), *options).succeeded()


def test_ratings_that_resemble_our_tables_are_not_taken_for_them(songs):
    corrected = "file,valence,arousal,familiarity\nb.wav,0.100000,0.200000,0.300000\nc.wav,0.5,0.1,0.300000\n"
    (songs / "labels.csv").write_text(corrected)
    (songs / "timeline.csv").write_text("file,time,valence,arousal\nb.wav,0.5,0.100000,0.200000\n")
    predict("--output", "m/labels.csv").failed(2, "--overwrite")
    predict("--output", shutil.copy(songs / "labels.csv", "a.csv")).failed(2, "--overwrite")
    fresh = predict("--format", "csv").out
    for edited in (fresh.replace(",\n", ",keep this\n"), fresh.replace(",\n", ",,0.500000\n")):
        Path("a.csv").write_text(edited)
        predict("--output", "a.csv").failed(2, "--overwrite")
    predict("--timeline", "--output", "m/timeline.csv").failed(2, "--overwrite")


def test_an_input_or_a_models_file_is_never_written_over(tmp_path, songs):
    model = shutil.copytree(ROOT / "tests" / "format_2", tmp_path / "mod")
    (tmp_path / "song.mp4").write_bytes(encode(music(2), RATE, "mp4", "aac"))
    (tmp_path / "link.csv").symlink_to(songs / "b.wav")
    os.link(songs / "b.wav", "hard.png")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    for options in (
        ["song.mp4", "--output", "song.mp4", "--format", "csv"],
        ["--output", "link.csv"],
        ["--plot", "hard.png"],
        ["--embeddings", model / "source.npz"],
        ["--output", model / "model.json"],
    ):
        predict(*options, "--overwrite").failed(2)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_a_second_run_is_refused_and_a_killed_one_resumes(tmp_path):
    os.mkfifo("pipe")
    command = [sys.executable, "-m", "mer_tf", "predict", "m", "pipe", "--output", "a.csv"]
    with subprocess.Popen(command) as first:
        try:
            while (
                not (tmp_path / "a.csv").exists()
                or (tmp_path / "a.csv").read_text().count("\n") < 4
            ):
                assert first.poll() is None
                time.sleep(0.01)
            predict("--output", "a.csv", "--overwrite").failed(2, "another run")
        finally:
            first.kill()
    (tmp_path / "a.csv").write_text((left := (tmp_path / "a.csv").read_text()) + "mine\n")
    predict("--output", "a.csv").failed(2, "changed")
    (tmp_path / "a.csv").write_text(left)
    assert "Resuming: 3 of 3" in predict("--output", "a.csv").succeeded().err
    assert sorted(os.listdir()) == ["a.csv", "m", "pipe"]


@pytest.mark.parametrize("options", [[], ["--timeline"]])
def test_every_format_holds_the_same_rows(tmp_path, options):
    for suffix in ("csv", "TSV", "json", "xlsx", "parquet"):
        predict("--output", f"m/a.{suffix}", *options).succeeded()
    text, expected = (
        (tmp_path / "m/a.csv").read_text(),
        json.loads((tmp_path / "m/a.json").read_text()),
    )
    assert [float(row["valence"]) for row in rows_of(text)] == [row["valence"] for row in expected]
    assert (tmp_path / "m/a.TSV").read_text() == text.replace(",", "\t")
    assert parquet.read_table("m/a.parquet").to_pylist() == expected
    header, *rows = openpyxl.load_workbook("m/a.xlsx").active.values
    assert [dict(zip(header, row, strict=True)) for row in rows] == expected


def test_a_workbook_holds_any_name_as_text_and_refuses_too_many_rows(tmp_path, monkeypatch):
    sheets.write_xlsx(tmp_path / "a.xlsx", ["valence"], [("=A1\x07", [{"valence": 0.5}])])
    cell = openpyxl.load_workbook("a.xlsx").active["A2"]
    assert (cell.value, cell.data_type) == ("=A1\\x07", "s")
    monkeypatch.setattr(sheets, "EXCEL_ROWS", 3)
    predict("--output", "b.xlsx").failed(2, ".parquet")
    assert not (tmp_path / "b.xlsx").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--output .", "is a folder"),
        ("--output a.xls", ".xlsx"),
        ("--output a.feather", ".parquet"),
        ("--output a.csv.gz --format csv", "end the name"),
        ("--output a.json --format csv", "leave one out"),
        ("--embeddings a.npy", ".npz"),
        ("--output a.png --plot ./m/../a.png", "two outputs"),
        ("--output a.csv --output b.csv", "--output is given 2 times"),
        ("--listeners deam --listeners=pmemo", "--listeners is given 2 times"),
    ],
)
def test_names_that_mislead_are_refused(options, cause):
    predict(*options.split()).failed(2, cause)
    assert os.listdir() == ["m"]


@pytest.mark.parametrize("name", ["cross_cultural", "dynamic", "distill"])
def test_a_recipes_option_given_twice(name):
    recipe(name, "--out", "a", "--out", "b").failed(2, "--out is given 2 times")


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_name_that_is_not_utf_8_is_found_again_and_spoils_no_other(songs, suffix):
    for name in (b"m/Caf\xe9.wav", "m/Björk.wav".encode()):
        shutil.copy(b"m/b.wav", name)
    predict("--output", f"m/labels.{suffix}").succeeded()
    assert len(read_dataset(songs).rated) == 5


def test_evaluate_says_when_the_ratings_are_predictions(songs):
    predict("--output", "m/labels.csv").succeeded()
    assert "own predictions" in mer_tf_command("evaluate", "m", "--listeners", "deam").err
    predict("--timeline", "--output", "m/timeline.csv").succeeded()
    (songs / "labels.csv").unlink()
    assert "own predictions" in mer_tf_command("evaluate", "m", "--timeline").err


def test_a_plot_draws_chinese_and_japanese_with_a_font_of_the_system():
    if not any(
        font_manager.get_font(x).get_char_index(ord("楽"))
        for x in font_manager.findSystemFonts()
        if "Emoji" not in x
    ):
        pytest.skip("the system has no such font")
    fonts.cover(figure := plots.plane(np.zeros((2, 2)), ["月亮代表我的心", "さくら 音楽"]))
    with warnings.catch_warnings(action="error"):
        figure.savefig("a.png")
