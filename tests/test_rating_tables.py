"""Several listeners' tables, and tables that travel."""

import shutil

import pytest
from helpers import mer_tf_command, recipe, rows_of, tone, write_wav

from mer_tf.datasets import Scale, read_audio, read_ratings
from mer_tf.errors import DatasetError
from mer_tf.reports.rating_kit import write_kit

PLAIN = "file,valence,arousal"
SAVED = f"{PLAIN},start,end,listener,kit"


@pytest.fixture
def music(tmp_path):
    (folder := tmp_path / "music").mkdir()
    for number in range(8):
        (folder / f"{number}.wav").touch()
    return folder


def table(path, numbers, header=PLAIN, rest="", shift=0.0, prefix=""):
    rows = [f"{prefix}{n}.wav,{n / 10 - 0.3 + shift:.2f},{0.3 - n / 10:.2f}{rest}" for n in numbers]
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join([header, *rows]))
    return path


def read(music, *paths, **options):
    return read_ratings(paths, Scale(), read_audio(music), **options)


def votes(song):
    return {name: (round(v, 6), round(a, 6)) for name, (v, a), *_ in song.responses}


@pytest.mark.parametrize("column", ["listener", "Rater", "participant", "SUBJECT"])
def test_a_clips_rating_is_the_mean_of_its_listeners(music, tmp_path, column):
    header = f"{PLAIN},{column}"
    tables = [
        table(tmp_path / "a.csv", range(3), header, ",Zoë B"),
        table(tmp_path / "b.csv", range(2, 5), header, ",ZOE\u0308  b"),
        table(tmp_path / "c.csv", range(2), header, ",'=Ben", shift=0.2),
    ]
    songs = read(music, *tables).songs
    assert votes(songs[0]) == {"zoë b": (-0.3, 0.3), "=ben": (-0.1, 0.3)}
    assert songs[0].rating == pytest.approx((-0.2, 0.3))
    assert [list(votes(song)) for song in songs[2:]] == [["zoë b"]] * 3
    rows = [row for path in tables for row in path.read_text().splitlines()]
    (tmp_path / "all.csv").write_text("\n".join(rows))
    assert list(map(votes, read(music, tmp_path / "all.csv").songs)) == list(map(votes, songs))


def test_unnamed_tables_are_one_listener_until_they_disagree(music, tmp_path):
    first, more = table(tmp_path / "a.csv", range(3)), table(tmp_path / "b.csv", range(3, 6))
    copy = shutil.copy(first, tmp_path / "copy.csv")
    found = read(music, first, more, first, copy)
    assert [list(votes(song)) for song in found.songs] == [[""]] * 6
    assert not list(found.problems)
    found = read(music, first, more, table(tmp_path / "c.csv", [0], shift=0.2))
    assert votes(found.songs[0]) == {"": (-0.3, 0.3), " unnamed 2": (-0.1, 0.3)}
    assert "two listeners" in next(iter(found.problems))


def test_an_older_and_a_newer_save_are_both_named(music, tmp_path):
    old = table(tmp_path / "old.csv", range(5), f"{PLAIN},listener", ",Ana")
    new = table(tmp_path / "new.csv", range(6), f"{PLAIN},listener", ",ana", shift=0.1)
    both = ["--ratings", old, "--ratings", new, "--out", tmp_path / "out"]
    mer_tf_command("adapt", music, *both).failed(1, old, new, "Ana", "only the newer")
    recipe("cross_cultural", "--target", music, *both).failed(1, old, new)


def test_each_table_has_its_own_scale_check_and_may_hold_quadrants(music, tmp_path):
    (quadrants := tmp_path / "q.csv").write_text("file,quadrant,rater\n0.wav,Q1,Ana\n7.wav,sad,Ana")
    numbers = table(tmp_path / "a.csv", range(5))
    songs = read(music, numbers, quadrants).songs
    assert (songs[0].rating, songs[-1].rating) == (pytest.approx((0.1, 0.4)), (-0.5, -0.5))
    (nine := tmp_path / "nine.csv").write_text(f"{PLAIN}\n5.wav,2,8\n6.wav,7,3")
    with pytest.raises(DatasetError, match=r"nine\.csv, row 2.*--ratings-scale"):
        read(music, numbers, nine)


def test_the_minimum_counts_clips_over_all_tables_and_earlier_rounds(music, tmp_path):
    three = table(tmp_path / "a.csv", range(3))
    with pytest.raises(DatasetError, match=r"a\.csv, .*b\.csv: has 3 usable.*at least 5"):
        read(music, three, table(tmp_path / "b.csv", range(3), shift=0.1))
    with pytest.raises(DatasetError, match="at least 4"):
        read(music, three, earlier=1)
    (same := tmp_path / "same.csv").write_text(f"{PLAIN}\n0.wav,0,0\n1.wav,0,0")
    assert len(read(music, same, earlier=3).songs) == 2
    (half := tmp_path / "half.csv").write_text(f"{PLAIN}\n0.wav,0,")
    with pytest.raises(DatasetError, match="at least 1"):
        read(music, half, earlier=20)


def test_a_blank_table_and_one_of_other_music_say_what_to_do(music, tmp_path):
    (blank := tmp_path / "ratings.csv").write_text(f"{PLAIN},start,end\n0.wav,,,0,")
    with pytest.raises(DatasetError, match=r"ratings\.csv: is blank; fill in.*rating page saved"):
        read(music, blank)
    with pytest.raises(
        DatasetError, match=r"such as 10\.wav, is in .*music; name the music folder"
    ):
        read(music, table(tmp_path / "other.csv", [10, 11]))
    (problem,) = read(music, blank, table(tmp_path / "a.csv", range(5))).problems
    assert "is blank" in problem


def test_a_name_that_is_both_beside_the_table_and_in_the_music(music, tmp_path):
    saved = table(tmp_path / "Downloads" / "saved.csv", range(5), SAVED, ",0,,Ana,kit-0123abcd")
    (beside := saved.with_name("0.wav")).touch()
    found = read(music, saved)
    assert {song.path.parent for song in found.songs} == {music}
    assert not list(found.problems)
    found = read(music, table(saved.with_name("typed.csv"), range(5)))
    assert found.songs[0].path == beside
    assert f"if you mean {music / '0.wav'}" in next(iter(found.problems))


@pytest.mark.parametrize("of_the_folder", [None, "1:9", "0:1"])
def test_the_pages_table_is_known_by_its_kit_column(music, tmp_path, of_the_folder):
    rows = [f"{n}.wav,{0.2 + n / 10},{0.9 - n / 10},0,,Ana,kit-0123abcd" for n in range(8)]
    (saved := tmp_path / "renamed.csv").write_text("\n".join([SAVED, *rows]))
    found = read_ratings([saved], Scale.parse(of_the_folder), read_audio(music))
    assert found.songs[0].rating == pytest.approx((0.2, 0.9))
    assert not list(found.problems)


def test_the_blank_table_leads_to_its_songs_before_and_after_both_move(tmp_path):
    music = tmp_path / "music"
    paths = [write_wav(music / f"disc {n}" / "=caf\udce9.wav", tone(220, 1)) for n in range(6)]
    write_kit(paths, music, tmp_path / "kit")
    text = (tmp_path / "kit" / "ratings.csv").read_text()
    found = [(tmp_path / "kit" / row["file"]).resolve().parent for row in rows_of(text)]
    assert found == [path.parent for path in paths]
    for number in range(6):
        text = text.replace(",,,", f",{0.3 + number / 10},{0.8 - number / 10},", 1)
    (filled := tmp_path / "mailed.csv").write_text(text + "a note of mine")
    moved = music.rename(tmp_path / "elsewhere")
    songs = read(moved, filled).songs
    assert [song.path for song in songs] == [moved / path.relative_to(music) for path in paths]
    assert songs[0].rating == pytest.approx((0.3, 0.8))


def test_a_folder_gives_each_listeners_newest_table_of_the_newest_kit(music, tmp_path, capsys):
    table((downloads := tmp_path / "Downloads") / "ratings.csv", range(8))
    with pytest.raises(DatasetError, match="Downloads: holds no table that the rating page saved"):
        read(music, downloads)
    for name, time, kit, shift in [
        ("Ana", "20270102-090000 (1)", 1, 0.2),
        ("ana", "20270101-235959", 1, 0.4),
        ("Ben", "20270101-120000", 1, 0.0),
        ("Cy", "20261224-120000", 2, 0.4),
    ]:
        path = downloads / f"ratings-{name}-{time}.csv"
        table(path, range(5), SAVED, f",0,,{name},kit-{kit:08}", shift)
    assert votes(read(music, downloads).songs[0]) == {"ana": (-0.1, 0.3), "ben": (-0.3, 0.3)}
    assert "ratings-Ben-20270101-120000.csv" in capsys.readouterr().err
