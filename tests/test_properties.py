"""What must hold for any table, any stream of audio and any ratings. Hypothesis draws them, seeded."""

import csv
import io
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as sk

from mer_tf.audio import windows
from mer_tf.datasets.tables import read_table
from mer_tf.errors import DatasetError
from mer_tf.evaluation import metrics

RATING = st.integers(-1000, 1000).map(lambda thousandths: thousandths / 1000)
NAME = st.text(
    st.characters(categories=["L", "N", "P", "S"]) | st.sampled_from(' ,;"|'), min_size=1
)


def read(content):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "labels.csv").write_bytes(content)
        rows = read_table(Path(folder, "labels.csv"), ["file", "valence"])
    return [(row.text("file"), row.value("valence")) for row in rows]


@given(
    st.lists(st.tuples(NAME.map(lambda name: f"{name.strip()}.mp3"), RATING), max_size=8),
    st.sampled_from(",;\t|"),
    st.sampled_from(".,"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([[], [["My ratings"], []]]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_a_table_reads_back_as_it_was_written(
    rows, separator, point, ending, encoding, title, quoting
):
    text = io.StringIO()
    cells = [[name, str(value).replace(".", point)] for name, value in rows]
    writer = csv.writer(text, delimiter=separator, lineterminator=ending, quoting=quoting)
    writer.writerows([*title, ["File", "Valence"], *cells])
    assert read(text.getvalue().encode(encoding)) == rows


@given(st.binary(max_size=60) | st.text('a0.,;-e"\n\r\t\0 ', max_size=60).map(str.encode))
def test_any_bytes_give_rows_or_an_error_that_names_the_file(junk):
    try:
        outcome = read(b"file,valence\nfirst.mp3,1\n" + junk)[0]
    except DatasetError as error:
        outcome = str(error)
    assert outcome == ("first.mp3", 1) or "labels.csv" in outcome


def in_blocks(array, ends):
    return np.split(array, sorted(min(end, len(array)) for end in ends))


ENDS = st.lists(st.integers(0, 400), max_size=8)


@given(st.integers(1, 400), st.integers(1, 60), st.integers(0, 60), ENDS)
def test_windows_cover_every_sample_once_however_the_audio_arrives(total, length, hop, ends):
    samples = np.arange(total, dtype=np.float32)
    cuts = list(windows.cut(in_blocks(samples, ends), length, hop=min(hop, length)))
    for cut in cuts:
        np.testing.assert_array_equal(cut.samples, samples[cut.start :][: min(length, total)])
    np.testing.assert_array_equal(
        np.concatenate([cut.samples[-cut.added :] for cut in cuts]), samples
    )


@given(st.integers(0, 9), st.integers(0, 9), st.lists(st.integers(0, 100_000), max_size=5))
def test_opening_silence_is_skipped_in_half_seconds_but_a_second_stays(silent, sounding, ends):
    samples = np.pad(np.resize([1, -1], 7000 * sounding), (7000 * silent, 0)).astype("f4")
    skipped, rest = windows.after_silence(in_blocks(samples, ends))
    assert skipped == max(0, min(7000 * silent + 1102, len(samples) - 22_050) // 11_025)
    np.testing.assert_array_equal(np.concatenate(list(rest)), samples[11_025 * skipped :])


@given(st.integers(1, 150))
def test_fading_windows_that_agree_changes_nothing(steps):
    frames = np.arange(steps, dtype=np.float32)
    cuts = windows.cut([frames], windows.OVERLAPPING.length, hop=windows.OVERLAPPING.hop)
    faded = windows.cross_faded((cut.start, cut.samples[:, None]) for cut in cuts)
    np.testing.assert_allclose(np.concatenate(list(faded))[:, 0], frames, atol=1e-4)


@given(st.integers(1, 400), st.integers(1, 80), ENDS)
def test_every_step_is_kept_once_and_has_all_its_context(steps, size, ends):
    parts = list(windows.with_context(in_blocks(np.arange(steps), ends), size))
    np.testing.assert_array_equal(np.concatenate([x[kept] for x, kept in parts]), np.arange(steps))
    for x, kept in parts:
        assert x[0] <= max(0, x[kept][0] - windows.CONTEXT_STEPS)
        assert x[-1] >= min(steps - 1, x[kept][-1] + windows.CONTEXT_STEPS)


PAIRS = st.lists(st.tuples(RATING, RATING), min_size=3, max_size=40).map(np.transpose)


@given(PAIRS)
def test_the_metrics_agree_with_scikit_learn_and_scipy(pairs):
    assume(pairs.std(axis=1).min() > 1e-3)
    assert metrics.r2(*pairs) == pytest.approx(sk.r2_score(*pairs), abs=1e-6)
    assert metrics.rmse(*pairs) == pytest.approx(sk.root_mean_squared_error(*pairs))
    assert metrics.pearson_r(*pairs) == pytest.approx(stats.pearsonr(*pairs).statistic, abs=1e-6)


@given(PAIRS, st.floats(0.1, 10), RATING)
def test_correlation_ignores_scale_and_bounds_the_stricter_scores(pairs, factor, offset):
    assume(pairs.std(axis=1).min() > 1e-3)
    reference, estimate = pairs
    r = metrics.pearson_r(reference, estimate)
    assert metrics.pearson_r(reference, factor * estimate + offset) == pytest.approx(r, abs=1e-6)
    assert abs(metrics.ccc(reference, estimate)) <= abs(r) + 1e-9
    assert metrics.r2(reference, estimate) <= metrics.squared_r(reference, estimate) + 1e-9
    assert metrics.ccc(reference, reference) == pytest.approx(1)
