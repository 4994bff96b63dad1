"""No artist and no excerpt is on both sides of a split."""

from pathlib import Path

import pytest

from mer_tf.audio import Clip
from mer_tf.datasets import Song, cross_validation, split_source
from mer_tf.datasets.sources import read_sources


def songs_by(artists):
    return [Song(Clip(Path(f"{n}.mp3")), artist=artist) for n, artist in enumerate(artists)]


@pytest.mark.parametrize("largest", [1, 30])
def test_folds_keep_an_artist_together_and_differ_by_seed(largest):
    songs = songs_by([f"band {n % 23}" for n in range(70)] + ["BAND 0"] * largest)
    drawn = [cross_validation(songs, 5, seed) for seed in (0, 1)]
    assert drawn[0] != drawn[1]
    for kept, held in drawn[0]:
        assert not {x.artist.lower() for x in kept} & {x.artist.lower() for x in held}
    assert sorted(x.path for _, held in drawn[0] for x in held) == sorted(x.path for x in songs)


def test_one_artists_music_is_split_by_song_with_a_word(capsys):
    assert [len(held) for _, held in cross_validation(songs_by("a" * 10), 5, 0)] == [2] * 5
    assert "cannot keep artists apart" in capsys.readouterr().err


@pytest.mark.parametrize("places", [("both", "both"), ("one", "two")])
@pytest.mark.parametrize("seed", range(3))
def test_an_excerpt_that_soundtracks_rates_twice_stays_on_one_side(tmp_path, places, seed):
    """File n of Set 2 is excerpt n + 10 of Set 1."""
    for number, count, place in zip((1, 2), (40, 20), places, strict=True):
        (folder := tmp_path / place / f"Set{number}").mkdir(parents=True)
        rows = ["number,valence,energy" + ",link" * (number == 2)]
        for n in range(1, count + 1):
            (folder / f"{n:03}.mp3").touch()
            rows.append(f"{n:03},{1 + n % 7},{7 - n % 6}" + f",{n + 10}" * (number == 2))
        (folder.parent / f"mean_ratings_set{number}.csv").write_text("\n".join(rows))
    songs = read_sources([str(tmp_path / place) for place in dict.fromkeys(places)]).songs
    for split in (split_source(songs, 0.2, seed), *cross_validation(songs, 3, seed)):
        kept, held = (
            {int(x.path.stem) + 10 * ("Set2" in x.path.parts) for x in xs} for xs in split
        )
        assert kept
        assert held
        assert not kept & held
