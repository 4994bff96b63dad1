"""The verdict, and report.html with its tables and figures."""

import csv
import json
import re
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import browser
import numpy as np
import pytest
from scipy import stats

from mer_tf.adaptation import domain_gap
from mer_tf.datasets import Song
from mer_tf.errors import UsageError
from mer_tf.evaluation import comparison, metrics, timelines
from mer_tf.evaluation.assessment import Assessment
from mer_tf.evaluation.comparison import Answers
from mer_tf.evaluation.verdict import judge
from mer_tf.papers.chen2018 import tables as thesis
from mer_tf.reports import charts, plots, tables
from mer_tf.reports.report import Report
from mer_tf.settings import Settings
from mer_tf.workflows import run_folder
from mer_tf.workflows.folder_record import MARKER

NAMES = ["=1+1.mp3", "<img src=x onerror=alert(1)>.mp3", "a\tb\n.mp3", "月亮" + "x" * 150 + ".mp3"]


def answers(songs, before, after):
    """Ratings, and answers that lie these amounts above them, on each axis or on both."""
    rng = np.random.default_rng(songs)
    ratings = rng.uniform(-0.5, 0.5, (songs, 2))
    return Answers(ratings, *(rng.normal(ratings + offset, 0.02) for offset in (before, after)))


def assessed(found, *, labelled=True, trained_on=0):
    songs = [Song(Path(f"{n}.mp3"), rating=tuple(x)) for n, x in enumerate(found.ratings)]
    return [
        Assessment(
            songs,
            [SimpleNamespace(valence=v, arousal=a) for v, a in emotion],
            list(range(len(songs))) if labelled else [],
            trained_on=list(range(trained_on)),
        )
        for emotion in (found.before, found.after)
    ]


def test_ratings_of_songs_that_the_start_model_trained_on_come_with_a_warning():
    given = answers(20, 0.3, 0)
    verdict = judge(*assessed(given, labelled=False), given, trained_on=18)
    assert "on songs that it already knew" in verdict.headline
    assert "trained on 18 of these songs" in verdict.paragraphs[0]


def test_a_change_worked_by_hand():
    """The squared errors change by -.16, -.16, -.16, -.08 and .16: a mean of -.08, give or take .172."""
    before, after = (
        np.repeat([x], 2, 0).T for x in ([0.5, 0.5, 0.5, 0.3, 0], [0.3] * 3 + [0.1, 0.4])
    )
    change = comparison.compare(Answers(np.zeros((5, 2)), before, after))["both"]
    was, now = 0.168**0.5, 0.088**0.5
    expected = [was, now, now - was, -0.252 / (was + now), 0.092 / (was + now)]
    assert change[:5] == pytest.approx(expected, abs=1e-3)
    assert change.outcome == "no clear difference"


@pytest.mark.parametrize("gain", [0.5, 0.8, 1, 1.3, 2])
def test_the_outcome_is_that_of_scipys_paired_test(gain):
    errors = np.random.default_rng(1).normal(0, 0.3, (2, 40, 2)) * [[[1]], [[gain]]]
    change = comparison.compare(Answers(np.zeros((40, 2)), *errors))["arousal"]
    test = stats.ttest_rel(errors[1, :, 1] ** 2, errors[0, :, 1] ** 2)
    ends = np.array([change.low, change.high]) * (change.before + change.after)
    assert ends == pytest.approx(test.confidence_interval())
    clear = "better" if test.statistic < 0 else "worse"
    assert change.outcome == (clear if test.pvalue < 0.05 else "no clear difference")


@pytest.mark.parametrize("songs", [5, 10, 20])
def test_without_a_true_gain_better_is_rare(songs):
    """Against an equally good model, and one that learns an offset worth just what its estimate costs."""
    rng, claims = np.random.default_rng(0), []
    for _ in range(200):
        ratings = rng.normal(0.25 / songs**0.5, 0.25, (songs, 2))
        left_out = (ratings.sum(axis=0) - ratings) / (songs - 1)
        pairs = [rng.normal(0, 0.2, (2, songs, 2)), (0 * ratings, left_out)]
        claims.append([comparison.compare(Answers(ratings, *x))["both"].outcome for x in pairs])
    assert (np.array(claims) == "better").mean(axis=0).max() <= 0.05


@pytest.mark.parametrize(
    ("labels", "trained_on", "rated", "based_on", "words"),
    [
        (
            (30, 0.3, 0.1),
            0,
            None,
            "labels",
            "^Better than the model you started from\\. On 30 .* fell",
        ),
        ((30, 0.1, 0.3), 0, None, "labels", "^Worse than .* rose"),
        ((30, 0.2, -0.2), 0, None, "labels", "^No clear difference .* may be chance"),
        ((30, [0.5, 0], [0, 0.2]), 0, None, "labels", "^Better .*, but worse in arousal\\."),
        ((30, 0.3, 0.1), 0, (8, 0.1, 0.3), "labels", "^Better .*, but worse on your ratings\\."),
        ((30, 0.1, 0.3), 30, None, "labels", "^Worse .* already knew.* trained on 30 of these"),
        ((30, 0.1, 0.3), 30, (8, 0.3, 0.1), "ratings", "^Better .* your 8 ratings.* trained on 30"),
        ((30, 0.3, 0.1), 12, None, "labels", "On 18 labelled .* leaves out 12 more"),
        ((6, 0.3, 0.1), 0, (20, 0.3, 0.1), "ratings", "your 20 ratings.* On 6 .* few songs"),
        ((4, 0.3, 0.1), 0, None, None, "^Nobody can tell .* mer-tf suggest .* moved by 0\\.[12]"),
    ],
)
def test_the_verdict_takes_the_best_evidence(labels, trained_on, rated, based_on, words):
    pair = assessed(answers(*labels), trained_on=trained_on)
    found = judge(*pair, rated and answers(*rated)).to_json()
    assert found["based_on"] == based_on
    assert re.search(words, found["text"])


def test_a_model_that_answers_as_before_is_unchanged():
    found = answers(12, 0.2, 0.2)
    pair = assessed(found._replace(after=found.before + 1e-4), labelled=False)
    for rated in (None, answers(8, 0.2, 0.25)):
        assert judge(*pair, rated).headline.startswith("Unchanged")


def test_constant_answers_have_no_rank_correlation():
    pair = assessed(answers(12, 0.2, 0.2)._replace(after=np.ones((12, 2))))
    assert (
        "rank" not in json.loads(json.dumps(judge(*pair, None).to_json(), allow_nan=False))["text"]
    )


@pytest.mark.parametrize(
    ("share", "words"), [(-0.5, "widened"), (1.01, "about all"), (1.6, "overshot")]
)
def test_a_share_of_a_gap_is_told_in_words(share, words):
    rng = np.random.default_rng(0)
    source, target = rng.normal(size=(200, 4)), rng.normal(2, 1, (100, 4))
    row = domain_gap.what_changed((source, source), target, target, target - 2 * share)[0]
    assert words in row["verdict"]
    assert "%" not in row["verdict"]


@pytest.fixture(scope="module")
def written(once):
    """One report with the widest tables of `adapt`, the dynamic recipe and the thesis."""

    def build(folder):
        rng, rated = np.random.default_rng(0), answers(5, 0.9, 0.1)
        report = Report("Adapting to <b>" + "y" * 90, "seed = 0", ["A note."], ["z" * 200])
        report.add_verdict(judge(*assessed(answers(30, 0.3, 0.1)), rated))
        report.evidence += [charts.each_rating(rated), tables.each_rating([*NAMES, "-5"], rated)]
        report.scores["Your ratings, before adaptation"] = metrics.score(*rated[:2])
        report.scores["Medleys of held-out songs: one value for each song"] = (
            timelines.score_timelines(*rng.uniform(-1, 1, (2, 6, 20, 2)))
        )
        sets = {"@four-quadrants": {"default": metrics.score(*rated[:2])}}
        report.sections += [tables.each_set(sets), tables.distance({"before": 0.4, "after": 0.1})]
        features = {name: rng.normal(size=(12, 2)) for name in ("timbre", "pitch", "rhythm")}
        methods = {thesis.UNADAPTED: features, thesis.RATING_FREE: features}
        experiment = thesis.Experiment(
            rng.normal(size=(12, 2)), methods, np.split(np.arange(12), 2)
        )
        thesis.add_to_report(report, experiment, experiment, folder / "tables")
        report.write(folder)

    return once("report", build)


@pytest.fixture(scope="module")
def page(written, tmp_path_factory):
    alone = Path(shutil.copy(written / "report.html", tmp_path_factory.mktemp("alone")))
    with browser.opened(alone) as opened:
        yield opened


def test_the_page_opens_with_the_verdict_and_explains_itself(page):
    assert page.locator("h2").first.inner_text() == "Better than the model you started from."
    terms = page.locator("dt").all_inner_texts()
    assert len(terms) == len(set(terms))
    wanted = ["source", "target", "valence", "arousal", "interval", "leave-one-out"]
    for term in (*wanted, *tables.METRIC_NAMES.values()):
        assert f"{term.lower()}." in map(str.lower, terms)
    assert not re.search("pearson_r|squared_r", page.inner_text("body"))
    assert page.locator("figure").count() == page.locator("figcaption").count() == 3
    assert page.evaluate("[...document.images].every(x => x.naturalWidth && x.alt.length > 30)")


@pytest.mark.parametrize("width", [390, 700])
def test_nothing_is_cut_on_a_small_screen(page, width):
    page.set_viewport_size({"width": width, "height": 844})
    assert page.evaluate("document.documentElement.scrollWidth") == width
    cut = """[...document.querySelectorAll("th, td, img")].filter(x =>
        x.scrollWidth > x.clientWidth + 1 || x.getBoundingClientRect().right > innerWidth
    ).map(x => x.textContent)"""
    assert page.evaluate(cut) == []
    assert page.evaluate("[...document.images].every(x => x.width >= x.naturalWidth)")


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="no Poppler")
def test_every_column_is_printed_on_a4(page, tmp_path):
    page.pdf(path=tmp_path / "a.pdf", format="A4")
    printed = subprocess.check_output(["pdftotext", "-layout", tmp_path / "a.pdf", "-"], text=True)
    rows = page.evaluate(
        """[...document.querySelectorAll("tbody tr")].map(row =>
        [...row.querySelectorAll(".number")].map(cell => cell.textContent))"""
    )
    assert max(map(len, rows)) == 7
    for row in rows:
        assert re.search(" .*".join(map(re.escape, filter(None, row))), printed)


def test_a_copied_table_is_its_csv(page, written):
    page.set_viewport_size({"width": 1200, "height": 800})
    copied = page.evaluate(
        """[...document.querySelectorAll("table")].map(table => {
        getSelection().selectAllChildren(table);
        return [table.parentNode.querySelector("a").getAttribute("href"), getSelection().toString()]})"""
    )
    assert {written / name for name, _ in copied} == set(written.glob("tables/*.csv"))
    for name, text in copied:
        rows = list(csv.reader((written / name).read_text("utf-8").splitlines()))
        for row, line in zip(rows, text.strip("\n").split("\n"), strict=True):
            for cell, shown in zip(row, line.split("\t"), strict=True):
                assert shown == cell or float(shown) == pytest.approx(float(cell), 1e-3, 1e-3)
            assert row[0][0] not in "=+-@"
    clips = (written / "tables" / "your-ratings.csv").read_text("utf-8")
    assert all(name in clips for name in ("./=1+1.mp3", NAMES[1], NAMES[3]))


def test_every_figure_is_linked_as_svg(page, written):
    links = page.eval_on_selector_all("figure a", "all => all.map(a => a.getAttribute('href'))")
    assert {written / name for name in links} == set(written.glob("figures/*"))
    assert len(links) == page.locator("img").count()
    for name in links:
        assert ElementTree.parse(written / name).getroot().tag.endswith("svg")


def test_a_figure_of_thousands_of_points_is_small():
    chart = charts.domains(*np.random.default_rng(0).normal(size=(3, 10_000, 8)))
    assert len(plots.svg(chart.panels[0].figure)) < 200_000


@pytest.mark.parametrize("has_list", [True, False])
def test_a_rerun_replaces_its_own_tables_and_figures_alone(written, tmp_path, has_list):
    def run(*dropped):
        request = run_folder.Request("adapt", tmp_path / "out", False)
        with run_folder.one_model(request, Settings(), "key") as folder:
            ignore = shutil.ignore_patterns(*dropped)
            shutil.copytree(written, folder.draft, ignore=ignore, dirs_exist_ok=True)
            (folder.draft / "model.json").touch()

    run()
    (mine := tmp_path / "out" / "figures" / "mine.svg").write_text("mine")
    if not has_list:
        (tmp_path / "out" / MARKER).unlink()
    run("your-ratings*")
    assert mine.read_text() == "mine"
    assert not list(tmp_path.glob("out/*/your-ratings*"))
    (tmp_path / "out" / "tables" / "verdict.csv").write_text("edited")
    with pytest.raises(UsageError, match="has been changed"):
        run()


def test_a_runs_verdict_is_that_of_its_exported_models(timbre_run):
    found = json.loads((timbre_run / "metrics.json").read_text())
    verdict, page = found["verdict"], (timbre_run / "report.html").read_text()
    rows = list(csv.DictReader((timbre_run / "predictions.csv").read_text().splitlines()))
    for axis in ("valence", "arousal"):
        pair = ([float(row[column]) for row in rows] for column in (axis, f"{axis}_before"))
        expected = stats.spearmanr(*pair).statistic
        assert verdict["moved"][axis]["rank_correlation"] == pytest.approx(expected, abs=1e-3)
        for when in ("before", "after"):
            expected = found["target"][when][axis]["rmse"]
            assert verdict["labels"][axis][when] == pytest.approx(expected, abs=1e-5)
    assert page.count('id="table-distance"') == 1
    assert f">{found['adaptation']['distance']['after']:.3f}<" in page
