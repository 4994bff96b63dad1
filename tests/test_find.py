"""`mer-tf find`, against sorting `predict`'s answers by hand."""

import json
import shutil

import numpy as np
import openpyxl
import pyarrow.parquet
import pytest
from helpers import mer_tf_command, music, rows_of, write_tagged, write_wav
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import NearestNeighbors

import mer_tf
from mer_tf.library import database, search, songs

AWKWARD = "=1+1 <img src=x onerror=a()>\n#EXT"


@pytest.fixture(scope="module")
def find(library):
    return lambda *options: mer_tf_command("find", "--library", library, *options)


@pytest.fixture(scope="module")
def truth(library):
    paths = mer_tf.audio.find_audio(library.parent / "music")
    return dict(zip(map(str, paths), map(mer_tf.load().predict, paths), strict=True))


def rows(find, *options):
    return json.loads(find(*options, "--format", "json").succeeded().out)


def files(find, *options):
    return [row["file"] for row in rows(find, *options)]


@pytest.mark.parametrize(
    "text", ["-0.2,0.5", " (-.2, +0.5) ", "-0,2;0,5", "-0,2 0,5", "\u22120,2,0,5"]
)
def test_near_a_point_however_it_is_typed(find, truth, text):
    wanted = sorted(truth, key=lambda x: np.hypot(truth[x].valence + 0.2, truth[x].arousal - 0.5))
    assert files(find, "--near", text, "--count", 5) == wanted[:5]


def test_by_mood_emotion_and_title(find, truth):
    for mood in ("happy", "tense", "sad", "calm", "neutral"):
        wanted = {path for path, song in truth.items() if song.mood == mood}
        assert set(files(find, "--mood", mood.upper(), "--count", 99)) == wanted
    wanted = sorted(truth, key=lambda x: -truth[x].joyful_activation)
    assert files(find, "--emotion", "Joyful activation") == wanted[:20]
    sad = [path for path in wanted if truth[path].mood == "sad"]
    assert files(find, "--emotion", "joyful_activation", "--mood", "sad", "--count", 99) == sad
    assert [row["title"] for row in rows(find, "--title", "energy CAFE")] == ["Café del Mar"]
    assert rows(find, "--title", "%") == []
    assert songs.searchable("Łódź DON\u2019T Straße") == "lodz don't strasse"


def test_like_a_song_inside_or_outside(find, truth, tmp_path):
    paths = list(truth)
    oracle = NearestNeighbors(n_neighbors=6).fit([song.embedding for song in truth.values()])
    copy, new = shutil.copy(paths[0], tmp_path), write_wav(tmp_path / "new.wav", music(8, 99))
    for song, first in ((paths[0], 1), (copy, 1), (new, 0)):
        nearest = oracle.kneighbors([mer_tf.load().predict(song).embedding])[1][0]
        assert files(find, "--like", song, "--count", 5) == [paths[i] for i in nearest[first:][:5]]


def test_like_keeps_its_order_within_a_mood(find, truth):
    like = "--like", next(iter(truth)), "--count", 99
    every = files(find, *like)
    for mood in ("happy", "sad"):
        assert (
            files(find, *like, "--mood", mood) == [x for x in every if truth[x].mood == mood] != []
        )


POINTS = st.tuples(*[st.floats(-1, 1)] * 2)


@given(start=POINTS, end=POINTS, count=st.integers(1, 60))
def test_a_journey_begins_at_its_start_never_turns_back_and_repeats_nothing(
    library, start, end, count
):
    with database.reading(library) as opened:
        ids, plane, _ = search.points(opened)
        found = search.find(opened, search.Query(count, path=[start, end]))
    way = plane[np.searchsorted(ids, found)]
    assert len(set(found)) == len(found) == min(count, len(ids))
    assert np.linalg.norm(way[0] - start) == pytest.approx(
        np.linalg.norm(plane - start, axis=1).min(), abs=1e-5
    )
    assert (np.diff(way[1:-1] @ (way[-1] - way[0])) >= 0).all()


def test_a_journey_takes_a_song_once_though_it_is_in_several_files(tmp_path):
    for name in ("a.flac", "b.mp3"):
        write_tagged(tmp_path / name, music(4), title="One", artist="Us")
    shutil.copy(write_wav(tmp_path / "c.wav", music(4, 1)), tmp_path / "d.wav")
    option = "--library", tmp_path / "library.db"
    mer_tf_command("scan", tmp_path, *option).succeeded()
    found = mer_tf_command("find", *option, "--from", "-1,-1", "--to", "1,1", "--format", "csv")
    assert len(rows_of(found.out)) == 2
    assert "only 2 different songs" in found.err


def test_the_peak_is_the_most_intense_15_seconds():
    assert songs.peak_start(np.r_[np.zeros(41), np.ones(30), np.nan, np.zeros(9)]) == 20.5
    quiet, wild = music(30, tempo=-1, loudness=-1), music(16, tempo=1, loudness=1)
    timeline = mer_tf.load().timeline(np.concatenate([quiet, wild, quiet]), 22_050)
    assert songs.peak_start(timeline.arousal) == pytest.approx(31, abs=3)


def test_a_title_stays_text_in_every_format(find, tmp_path):
    def written(ending):
        find("--title", "bjork", "--output", path := tmp_path / f"a.{ending}").succeeded()
        return path

    (row,) = rows_of(written("csv").read_text())
    assert (row["title"], row["artist"]) == (f"'{AWKWARD}", "'@Björk")
    assert "\t'@Björk\t" in written("tsv").read_text()
    assert json.loads(written("jsonl").read_text())["title"] == AWKWARD
    assert pyarrow.parquet.read_table(written("parquet"))["title"].to_pylist() == [AWKWARD]
    cells = openpyxl.load_workbook(written("xlsx")).active[2]
    assert [cell.data_type for cell in cells if cell.value == AWKWARD] == ["s"]
    assert len(written("txt").read_text().splitlines()) == 2
    header, about, path = written("m3u8").read_text().splitlines()
    assert (header, about) == ("#EXTM3U", "#EXTINF:20,@Björk - =1+1 <img src=x onerror=a()> #EXT")
    assert path.endswith("/music/a.flac")


def test_mistakes_get_their_cure_and_cost_nothing(find, library, tmp_path):
    find("--mood", "angry").failed(2, "tense")
    find("--emotion", "rage").failed(2, "nostalgia")
    find("--from", "0,0").failed(2, "--to")
    for text in ("5,5", "0.5", "nan,0", "0,5,1"):
        find("--near", text).failed(2, "from -1 to 1")
    find("--like", "nothing.mp3").failed(1, "no such file")
    (mine := tmp_path / "mine.m3u8").write_text("#EXTM3U\n")
    find("--output", mine).failed(2, "--overwrite")
    find("--output", library, "--format", "csv", "--overwrite").failed(2)
