"""Ratings that would train a wrong or an empty model are stopped, and named."""

import numpy as np
import pytest
from helpers import RATE, mer_tf_command, music, recipe, write_wav
from hypothesis import given
from hypothesis import strategies as st

from mer_tf.audio import Clip
from mer_tf.audio.encode import encode
from mer_tf.datasets import Scale, read_dataset, read_ratings
from mer_tf.datasets.tables import Row
from mer_tf.errors import DatasetError
from mer_tf.system.console import Problems

SHARES = np.random.default_rng(0).beta(3, 3, (12, 2))


def table(folder, values, name="labels.csv", header="file,valence,arousal", prefix=""):
    for index in range(len(values)):
        (folder / f"{index}.wav").touch()
    rows = [f"{prefix}{index}.wav,{v:.3f},{a:.3f}" for index, (v, a) in enumerate(values)]
    (folder / name).write_text("\n".join([header, *rows]))
    return folder / name


def test_an_undeclared_scale_is_named_and_declaring_one_settles_it(tmp_path):
    table(tmp_path, SHARES)
    mer_tf_command("evaluate", tmp_path).failed(1, "labels.csv", "--scale 0:1", "--scale -1:1")
    recipe("cross_cultural", "--source", tmp_path).failed(1, "--source-scale 0:1")
    assert not list(read_dataset(tmp_path, Scale.parse("0:1")).problems)
    as_given = read_dataset(tmp_path, Scale.parse("-1:1"))
    assert as_given.songs[0].rating == pytest.approx(SHARES[0], abs=1e-3)
    assert "fits 0..1" in next(iter(as_given.problems))


def test_a_strange_declared_scale_is_pointed_out(tmp_path):
    table(tmp_path, 1 + 8 * SHARES)
    assert "--scale 1:9" in next(iter(read_dataset(tmp_path, Scale.parse("0:100")).problems))
    with pytest.raises(DatasetError, match="such as --scale 1:9"):
        read_dataset(tmp_path)


def test_a_timeline_is_checked_too(tmp_path):
    table(tmp_path, 2 * SHARES - 1)
    rows = [f"{n}.wav,{t},{v},{a}" for n, (v, a) in enumerate(SHARES) for t in (1, 2)]
    (tmp_path / "timeline.csv").write_text("\n".join(["file,time,valence,arousal", *rows]))
    with pytest.raises(DatasetError, match=r"timeline\.csv.*0:1"):
        read_dataset(tmp_path, timelines=True)


@given(
    st.sampled_from([(-1, 1), (0, 1), (1, 5), (1, 9), (0, 100), (-10, 10)]),
    st.integers(1, 200),
    st.floats(-0.2, 0.2),
)
def test_ratings_that_use_their_scale_raise_no_doubt(ends, count, lean):
    shares = np.random.default_rng(count).normal(0.5 + lean / 2, 0.2, (count, 2)).clip(0, 1)
    cells = (ends[0] + (ends[1] - ends[0]) * shares).round(4).astype(str).tolist()
    rows = [Row("a.csv", 1, {"valence": 0, "arousal": 1}, row) for row in cells]
    Scale(*ends, declared=True).check(rows, problems := Problems())
    assert not list(problems)


@pytest.mark.parametrize("of_the_folder", [None, "1:9", "0:1"])
def test_the_rating_pages_table_needs_no_declaring(tmp_path, of_the_folder):
    path = table(tmp_path, SHARES, "ratings.csv", "file,valence,arousal,start,end", f"{tmp_path}/")
    ratings = read_ratings([path], Scale.parse(of_the_folder), read_dataset(tmp_path))
    assert ratings.songs[0].rating == pytest.approx(SHARES[0], abs=1e-3)
    assert not list(ratings.problems)


def test_overriding_a_published_scale_is_said(tmp_path):
    (tmp_path / "1.mp3").touch()
    (tmp_path / "static_annotations.csv").write_text(
        "musicId,Arousal(mean),Valence(mean)\n1,0.5,0.5"
    )
    assert not list(read_dataset(tmp_path, Scale.parse("0:1")).problems)
    (problem,) = read_dataset(tmp_path, Scale.parse("-1:1")).problems
    assert "--scale -1:1 overrides PMEmo's own scale, 0..1" in problem


def test_a_rating_goes_to_the_excerpt_on_its_own_row(tmp_path):
    path = table(tmp_path, 2 * SHARES[:4] - 1, "ratings.csv", "file,valence,arousal,start,end")
    (tmp_path / "long.wav").touch()
    path.write_text(
        path.read_text() + "\nlong.wav,,,0,20\nlong.wav,1,0,100,120\nlong.wav,0,1,200,220"
    )
    found = {
        s.clip: s.rating for s in read_ratings([path], Scale(), read_dataset(tmp_path)).songs[4:]
    }
    long = tmp_path / "long.wav"
    assert found == {Clip(long, 100, 120): (1, 0), Clip(long, 200, 220): (0, 1)}


@pytest.mark.parametrize("varying", [(0, 0), (1, 0)])
def test_constant_ratings_teach_nothing(tmp_path, varying):
    path = table(tmp_path, (2 * SHARES - 1) * varying + 0.1)
    recipe("cross_cultural", "--source", tmp_path).failed(1, "every rating has the same")
    mer_tf_command("adapt", tmp_path, "--ratings", path, "--out", tmp_path / "a").failed(
        1, "the same"
    )


@pytest.mark.trains
def test_copies_of_one_song_are_too_few_whatever_their_encoding(tmp_path, target):
    (copies := tmp_path / "copies").mkdir()
    labels, song = table(copies, 2 * SHARES - 1), music(4)
    for index in range(len(SHARES)):
        write_wav(copies / f"{index}.wav", song / (1 + index))
    (copies / "0.wav").write_bytes(encode(song, RATE, "mp3", "libmp3lame", 96_000))
    out = ["--out", tmp_path / "out"]
    mer_tf_command("adapt", copies, *out).failed(1, "copies of only")
    mer_tf_command("adapt", target, "--ratings", labels, *out).failed(
        1, "labels.csv", "copies of only"
    )
    recipe("cross_cultural", "--source", copies, *out).failed(1, "copies of only")


@pytest.mark.parametrize(
    ("values", "doubted"),
    [
        (SHARES.round(), True),
        (2 * SHARES.round() - 1, False),
        (SHARES / 3, False),
        (SHARES[:3], False),
    ],
)
def test_two_levels_mild_ratings_and_too_few_to_tell(tmp_path, values, doubted):
    table(tmp_path, values)
    assert bool(list(read_dataset(tmp_path, Scale.parse("-1:1")).problems)) == doubted


def test_excerpts_on_another_scale_are_not_taken_for_our_table(tmp_path):
    path = table(tmp_path, SHARES, "ratings.csv", "file,valence,arousal,start,end")
    with pytest.raises(DatasetError, match="--ratings-scale 0:1"):
        read_ratings([path], Scale(), read_dataset(tmp_path))
    (tmp_path / "rate.html").touch()
    assert len(read_ratings([path], Scale(), read_dataset(tmp_path)).songs) == len(SHARES)


def test_constant_timelines_and_one_constant_set_among_several(tmp_path, source):
    table(tmp_path, 0 * SHARES)
    recipe("cross_cultural", "--source", source, "--source", tmp_path).failed(
        1, tmp_path, "the same"
    )
    table(tmp_path, 2 * SHARES - 1)
    (tmp_path / "timeline.csv").write_text(
        "file,time,valence,arousal\n0.wav,1,0.2,0.2\n1.wav,1,0.2,0.2"
    )
    recipe("dynamic", "--source", tmp_path).failed(1, "every rating over time has the same")
