"""The thesis's protocol, on synthetic stand-ins in the layouts of AMG1608 and CH818."""

import csv
import json
import shutil
import tomllib

import numpy as np
import openpyxl
import pytest
import tomli_w
from helpers import ROOT, recipe, tone
from scipy.io import savemat

import mer_tf
from mer_tf.datasets import read_dataset
from mer_tf.papers.chen2018 import experiments, hu_yang
from mer_tf.papers.chen2018 import tables as tables


@pytest.fixture
def stand_ins(source, target, tmp_path):
    amg, ch = tmp_path / "AMG1608", tmp_path / "CH818"
    for path in (amg, ch / "mp3", ch / "label"):
        path.mkdir(parents=True)
    labels = np.full((20, 5, 2), np.nan)
    for index, song in enumerate(read_dataset(source).songs[:20]):
        shutil.copy(song.path, amg / f"{index + 1}.flac")
        labels[index, index % 5] = song.rating
    savemat(amg / "AMG1608.mat", {"song_label": labels})
    book = openpyxl.Workbook()
    sheets = [book.create_sheet(name) for name in ("Valence", "Arousal")]
    for sheet in sheets:
        sheet.append(["song", "first", "second"])
    for index, song in enumerate(read_dataset(target).songs[:12], 1):
        shutil.copy(song.path, ch / "mp3" / f"{index}=歌.flac")
        for sheet, value in zip(sheets, song.rating, strict=True):
            sheet.append([index, 10 * value, 10 * value])
    book.save(ch / "label" / "CH818_Annotations.xlsx")
    return amg, ch


@pytest.mark.trains
@pytest.mark.usefixtures("hurried")
def test_one_command_gives_every_table_and_resumes_fold_by_fold(stand_ins, tmp_path, monkeypatch):
    settings = tomllib.loads((ROOT / "recipes" / "thesis-short.toml").read_text())
    settings["model"]["encoder"] = {
        "valence": ["timbre", "pitch", "rhythm"],
        "arousal": ["timbre", "pitch"],
    }
    settings["pretraining"]["epochs"] = 1
    settings["adaptation"] |= {
        "iterations": 2,
        "checkpoint_every": 1,
        "batch_size": 2,
        "critic_steps": 1,
    }
    settings["protocol"] |= {"folds": 2, "parts": 3}
    (tmp_path / "tiny.toml").write_text(tomli_w.dumps(settings))
    out = tmp_path / "run"
    arguments = [
        "--source",
        stand_ins[0],
        "--target",
        stand_ins[1],
        "--config",
        tmp_path / "tiny.toml",
        "--out",
        out,
    ]
    within = experiments.within_source

    def twice(source, settings, session):
        first = within(source, settings, session)
        monkeypatch.setattr(experiments, "fit_network", None)
        np.testing.assert_equal(within(source, settings, session).methods, first.methods)
        return first

    monkeypatch.setattr(experiments, "within_source", twice)
    recipe("cross_cultural", *arguments).succeeded()

    page = (out / "report.html").read_text()
    for number in range(1, 11):
        assert f"Table 6.{number}. " in page
        assert r"\begin{tabular}" in (out / "tables" / f"table-6.{number}.tex").read_text()
    assert "Figure 6.1" in page
    assert "Figure 6.2" in page

    def table(name):
        return {
            row["Method"]: row
            for row in csv.DictReader((out / "tables" / f"table-{name}.csv").open())
        }

    single = table("6.5")
    assert {tables.BASELINE, tables.BATCH_NORM, tables.RATING_FREE, tables.ORACLE} <= set(single)
    assert float(single[tables.ORACLE]["pitch"]) >= float(single[tables.LAST]["pitch"])
    # The export fuses another subset on each axis, and is scored in LiteRT; the tables in Keras.
    exported = json.loads((out / "metrics.json").read_text())["target"]["after"]
    for name, axis, subset in (
        ("6.7", "valence", "timbre+pitch+rhythm"),
        ("6.10", "arousal", "timbre+pitch"),
    ):
        assert float(table(name)[tables.RATING_FREE][subset]) == pytest.approx(
            exported[axis]["rmse"], abs=1e-3
        )
    assert mer_tf.load(out / "model").card.features == ["log_mel", "fast_salience", "tempogram"]


def test_a_semitone_is_rougher_than_a_fifth():
    semitone, fifth = (
        hu_yang.timbre_and_pitch(tone(440, 2) + tone(440 * 2 ** (n / 12), 2)) for n in (1, 7)
    )
    assert semitone["timbre"][0, 0] > 5 * fifth["timbre"][0, 0]
    assert set(np.argsort(fifth["pitch"][0, :12])[-2:]) == {9, 4}


def test_the_cyclic_tempogram_takes_a_tempo_and_its_double_as_one():
    tempi = np.arange(30, 601)
    slow, fast, other = (
        hu_yang.rhythm(1.0 * (tempi == tempo)[None], tempi).argmax() for tempo in (70, 140, 100)
    )
    assert slow == fast != other


@pytest.mark.parametrize(
    ("features", "rmse"), [(("bundled",), 3), (("pitch", "timbre"), 2), (("pitch",), 1)]
)
def test_hu_and_yang_have_a_score_beside_any_encoder(features, rmse):
    names = ["pitch", "timbre+pitch", "timbre+pitch+rhythm"]
    baseline = {name: np.full((4, 2), n) for n, name in enumerate(names, 1)}
    experiment = tables.Experiment(np.zeros((4, 2)), {tables.BASELINE: baseline}, [])
    assert experiment.score(tables.BASELINE, features, 0, "rmse") == rmse


def test_the_mean_of_parts_is_not_the_pooled_score():
    reference = np.array([[0.0, 0], [1, 1], [0, 0], [1, 1]])
    estimates = {"a": np.array([[0.0, 0], [1, 1], [1, 1], [0, 0]])}
    experiment = tables.Experiment(
        reference, {tables.UNADAPTED: estimates}, [np.array([0, 1]), np.array([2, 3])]
    )
    scores = [
        experiment.score(tables.UNADAPTED, ("a",), 0, "squared_r", pooled=p) for p in (True, False)
    ]
    assert scores == [0, 1]
