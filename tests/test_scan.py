"""`mer-tf scan`: what it scores, follows, drops and keeps."""

import contextlib
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time

import numpy as np
import pytest
from helpers import ROOT, mer_tf_command, music, python, rows_of, write_tagged, write_wav

import mer_tf
from mer_tf.inference.model import Model
from mer_tf.library import database, places, songs


@pytest.fixture
def folder(tmp_path, source):
    for number, path in enumerate(sorted(source.rglob("*.flac"))[:4]):
        (album := tmp_path / "music" / f"album{number // 2}").mkdir(parents=True, exist_ok=True)
        shutil.copy(path, album / f"{number}.flac")
    return tmp_path / "music"


@pytest.fixture
def db(tmp_path):
    return tmp_path / "my library?.db"


@pytest.fixture
def scan(db):
    return lambda *arguments: mer_tf_command("scan", *arguments, "--library", db)


@pytest.fixture
def scanned(folder, scan):
    assert "4 scored" in scan(folder).succeeded().out
    return folder


def content(db, *options):
    found = mer_tf_command("find", "--library", db, "--format", "csv", "--count", 999, *options)
    return {row.pop("file"): row for row in rows_of(found.succeeded().out)}


@pytest.mark.parametrize("listeners", [None, "deam"])
@pytest.mark.parametrize("seconds", [3.3, 20, 53.8])
def test_one_pass_gives_what_predict_and_timeline_do(seconds, listeners):
    model, samples = mer_tf.load(listeners=listeners), np.pad(music(seconds), (30_000, 0))
    song, timeline = model.analyse(samples, 22_050)
    assert song == model.predict(samples, 22_050)
    np.testing.assert_array_equal(timeline.emotion, model.timeline(samples, 22_050).emotion)


def test_the_library_holds_what_predict_gives(scanned, db):
    held = content(db, "--emotions")
    for row in rows_of(mer_tf_command("predict", scanned, "--format", "csv", "--emotions").out):
        assert row.items() - {("file", row["file"])} <= held[row["file"]].items()
    with database.reading(db) as opened:
        (song,) = songs.read(opened, [1])
        wanted, timeline = mer_tf.load().analyse(song.path)
        np.testing.assert_allclose(
            songs.timeline_of(opened, 1).emotion, timeline.emotion, atol=1e-3
        )
        np.testing.assert_array_equal(songs.embedding_of(opened, 1), wanted.embedding)
    assert [path.name for path in db.parent.iterdir() if path.is_file()] == [db.name]


@pytest.mark.parametrize("ending", [".flac", ".mp3", ".m4a", ".opus", ".wma"])
def test_title_and_artist_come_from_the_tags(tmp_path, scan, db, ending):
    write_tagged(tmp_path / "music" / f"a{ending}", music(4), title="夜の歌", artist="Björk")
    scan(tmp_path / "music").succeeded()
    assert [(row["title"], row["artist"]) for row in content(db).values()] == [("夜の歌", "Björk")]


def test_only_what_is_new_or_changed_is_scored_and_what_is_gone_is_dropped(scanned, scan, db):
    before = content(db)
    write_wav(scanned / "new.wav", music(4))
    write_tagged(changed := scanned / "album0/0.flac", music(5, 7))
    (scanned / "album0/1.flac").unlink()
    assert "2 scored, 2 unchanged, 1 dropped" in scan().succeeded().out
    after = content(db)
    assert set(after) == set(map(str, mer_tf.audio.find_audio(scanned)))
    assert after[str(changed)] != before[str(changed)]


def test_moved_copied_and_touched_files_are_not_scored(scanned, scan, db, monkeypatch):
    before = {os.path.basename(path): row["valence"] for path, row in content(db).items()}
    monkeypatch.setattr(Model, "analyse", None)
    (scanned / "album0/0.flac").rename(scanned / "moved.flac")
    os.utime(scanned / "album0/1.flac", (1, 1))
    shutil.copy(scanned / "album1/2.flac", scanned / "copy.flac")
    assert "0 scored, 1 moved, 1 copied, 3 unchanged" in scan(scanned).succeeded().out
    after = content(db)
    assert after[str(scanned / "moved.flac")]["valence"] == before["0.flac"]
    assert after[str(scanned / "copy.flac")]["valence"] == before["2.flac"]
    scanned.rename(elsewhere := scanned.with_name("elsewhere"))
    assert "5 songs: 0 scored, 5 moved" in scan(elsewhere).succeeded().out
    assert scan().succeeded().err == ""


@pytest.mark.parametrize("how", ["missing", "empty", "link", "mount"])
def test_an_unplugged_drive_empties_nothing(folder, scan, db, tmp_path, monkeypatch, how):
    drive, away = folder / "album0" if how == "mount" else folder, tmp_path / "away"
    if how == "link":
        drive = (folder / "album0").rename(tmp_path / "drive")
        (folder / "album0").symlink_to(drive)
    with monkeypatch.context() as patch:
        patch.setattr(os.path, "ismount", lambda path: how == "mount" and path == str(drive))
        scan(folder).succeeded()
    before = content(db)
    drive.rename(away)
    if how in ("empty", "mount"):
        drive.mkdir()
    assert "unplugged" in scan(folder).succeeded().err
    assert content(db) == before
    away.replace(drive)
    assert "0 scored, 4 unchanged" in scan(folder).succeeded().out


def test_a_drive_that_is_back_before_the_scan_ends_loses_nothing(scanned, scan, db, monkeypatch):
    before, look, away = content(db), places.look, scanned.rename(scanned.with_name("away"))
    monkeypatch.setattr(places, "look", lambda *x: (look(*x), away.rename(scanned))[0])
    assert "4 out of reach" in scan(scanned).succeeded().out
    assert content(db) == before


def test_a_copy_takes_no_song_from_an_unplugged_drive(folder, scan, db):
    scan(folder / "album0", folder / "album1").succeeded()
    shutil.copy(folder / "album0/0.flac", folder / "album1")
    (folder / "album0").rename(folder / "away")
    assert "5 songs: 0 scored, 1 copied, 2 unchanged, 2 out of reach" in scan().succeeded().out


@pytest.mark.parametrize("first", [0, 1])
def test_a_folder_that_a_link_leads_to_has_one_name(folder, scan, db, tmp_path, first):
    drive = (folder / "album0").rename(tmp_path / "drive")
    (folder / "album0").symlink_to(drive)
    for given in ([folder, drive][first], folder, drive, folder / "album0"):
        scan(given).succeeded()
    assert len(content(db)) == 4
    drive.rename(tmp_path / "away")
    assert "2 dropped" in scan(folder / "album0", "--forget").succeeded().out


def test_a_deleted_album_goes_and_other_folders_stay(scanned, scan, db):
    write_wav(scanned.with_name("music2") / "a.wav", music(4))
    scan(scanned.with_name("music2")).succeeded()
    shutil.rmtree(scanned / "album1")
    assert "3 songs: 0 scored, 2 unchanged, 2 dropped" in scan(scanned).succeeded().out
    scan(scanned, "--forget").succeeded()
    scan().succeeded()
    assert list(content(db)) == [str(scanned.with_name("music2") / "a.wav")]


def test_a_new_model_scores_again_and_is_remembered(scanned, scan, db):
    other = ROOT / "tests" / "format_2"
    assert "4 scored" in scan(scanned / "album0", "--model", other).succeeded().out
    path, row = content(db).popitem()
    assert float(row["valence"]) == pytest.approx(
        mer_tf.load(other).predict(path).valence, abs=1e-6
    )
    assert "0 scored" in scan(scanned).succeeded().out
    assert len(content(db, "--like", write_wav(db.with_name("new.wav"), music(4)))) == 4
    assert "4 scored" in scan("--model", "bundled").succeeded().out
    assert "4 scored" in scan("--listeners", "deam").succeeded().out


def test_a_bad_file_is_named_each_time_but_read_once(scanned, scan, db, monkeypatch):
    (scanned / "bad.mp3").write_bytes(b"no audio" * 500)
    write_wav(scanned / "silent.wav", np.zeros(44_100))
    assert "1 scored, 4 unchanged, 1 failed" in scan(scanned).failed(1, "bad.mp3", "silent").out
    monkeypatch.setattr(Model, "analyse", None)
    scan(scanned).failed(1, "bad.mp3")
    assert len(content(db)) == 4


def test_a_name_that_is_not_text_is_kept(folder, scan, db):
    (folder / "album0/0.flac").rename(os.fsdecode(os.fsencode(folder) + b"/caf\xe9.flac"))
    scan(folder).succeeded()
    assert "4 unchanged" in scan(folder).succeeded().out
    assert "caf%E9.flac\n" in mer_tf_command("find", "--library", db, "--format", "m3u8").out


def test_a_kill_loses_only_the_songs_in_flight_and_reading_works_meanwhile(
    source, scan, db, tmp_path
):
    (many := tmp_path / "many").mkdir()
    for number in range(120):
        (many / f"{number}.flac").write_bytes(
            next(source.rglob("*.flac")).read_bytes() + f"TAG{number}".encode().ljust(128, b"\0")
        )
    command = [sys.executable, "-m", "mer_tf", "scan", many, "--library", db]
    with subprocess.Popen(command) as running:
        while (
            running.poll() is None
            and len(mer_tf_command("find", "--library", db).out.splitlines()) < 9
        ):
            time.sleep(0.01)
        running.send_signal(signal.SIGSTOP)
        kept = len(content(db))
        scan(many).failed(1, "another scan")
        running.kill()
    assert 8 <= kept < 120
    assert f"120 songs: {120 - kept} scored, {kept} unchanged" in scan(many).succeeded().out


def test_a_file_that_is_no_library_is_left_as_it_is(scanned, scan, db):
    for change, cause in (
        ("user_version = 99", "upgrade"),
        ("application_id = 0", "another program"),
    ):
        with contextlib.closing(sqlite3.connect(db)) as opened:
            opened.execute(f"PRAGMA {change}")
        before = db.read_bytes()
        scan(scanned).failed(1, cause)
        assert db.read_bytes() == before
    db.write_text("my notes " * 99)
    scan(scanned).failed(1, "not a database")
    assert db.read_text() == "my notes " * 99


def test_a_mistyped_folder_makes_no_library(scan, db, tmp_path):
    scan(tmp_path / "musci").failed(1, "no such folder")
    mer_tf_command("find", "--library", db).failed(1, "mer-tf scan")
    assert not db.exists()


def test_a_library_of_version_1_opens_whole(db, folder, scan):
    """It was scanned from three synthetic songs."""
    shutil.copy(ROOT / "tests" / "library_1.db", db)
    assert [row["title"] for row in content(db).values()] == ["Calm", "Happy", "Tense"]
    assert len(content(db, "--like", "/music/calm.flac")) == 2
    with database.reading(db) as opened:
        assert songs.timeline_of(opened, 1).time[-1] == 20
    assert "7 songs: 4 scored" in scan(folder).succeeded().out


def test_the_default_library_is_in_the_data_folder_and_needs_no_tensorflow(folder, tmp_path):
    script = """
import sys
from mer_tf import cli
for sys.argv[1:] in (["scan", sys.argv[1]], ["find", "--mood", "sad"]):
    try:
        cli.main()
    except SystemExit as stop:
        assert not stop.code
import beetsplug.mer_tf, mer_tf.workflows.serve
assert not {"tensorflow", "keras"} & set(sys.modules)
"""
    python("-c", script, folder, env=os.environ | {"XDG_DATA_HOME": str(tmp_path)}).succeeded()
    assert (tmp_path / "mer_tf" / "library.db").is_file()
