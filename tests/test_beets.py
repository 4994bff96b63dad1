"""The plugin, in the real beets."""

import os

import mutagen
import pytest
from helpers import music, python, write_tagged

import mer_tf


@pytest.fixture
def beet(tmp_path):
    for number, ending in enumerate(["mp3", "flac", "m4a"]):
        samples = music(6, number, tempo=1 - number, major=not number)
        write_tagged(
            tmp_path / "new" / f"{number}.{ending}", samples, title=ending, artist="Us", album="It"
        )
    write_tagged(tmp_path / "new" / "3.flac", 0 * samples, title="silent", artist="Us", album="It")

    def run(*arguments, settings=""):
        (tmp_path / "config.yaml").write_text(
            f"directory: {tmp_path}/music\nplugins: mer_tf\n{settings}"
        )
        environment = os.environ | {"BEETSDIR": str(tmp_path)}
        return python("-m", "beets", *arguments, env=environment).succeeded()

    return run


def tags(folder):
    return {
        path.suffix: mutagen.File(path).pprint().upper()
        for path in sorted(folder.rglob("*.*"), reverse=True)
    }


def test_an_import_scores_makes_queryable_and_writes_to_beets_copies(beet, tmp_path):
    songs = {x.suffix[1:]: mer_tf.load().predict(x) for x in (tmp_path / "new").glob("[0-2].*")}
    beet("import", "-A", tmp_path / "new")
    found = beet(
        "ls", "-f", "$title $mer_valence $mer_mood", "mer_valence:-1..1", "mer_valence+"
    ).out
    ranked = sorted(songs.items(), key=lambda pair: pair[1].valence)
    assert found.splitlines() == [f"{name} {song.valence:.2f} {song.mood}" for name, song in ranked]
    for name, song in songs.items():
        (written,) = (
            mutagen.File(x).pprint() for x in (tmp_path / "music").rglob(f"*{name}.{name}")
        )
        assert "MER_VALENCE" in written
        assert f"{song.valence:.4f}" in written
    assert not any("MER_" in text for text in tags(tmp_path / "new").values())


def test_the_command_scores_what_is_left_and_beets_writes_it_later(beet, tmp_path):
    beet("import", "-A", tmp_path / "new", settings="mer_tf: {auto: no}")
    assert beet("ls", "mer_arousal:-1..1").out == ""
    assert len(beet("mer-tf", "-W", "title:mp3").err.splitlines()) == 1
    assert len(beet("mer-tf", "-W").err.splitlines()) == 3
    assert not any("MER_" in text for text in tags(tmp_path / "music").values())
    beet("update")
    assert len(beet("ls", "mer_arousal:-1..1").out.splitlines()) == 3
    beet("mer-tf", "-w")
    assert "MER_NOSTALGIA" in tags(tmp_path / "music")[".mp3"]
