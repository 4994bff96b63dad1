"""Several sets at once, quadrant labels, and the layouts of 4Q and Emotify."""

import pytest
from helpers import music, write_wav
from test_datasets import folder_with, ratings_of

from mer_tf.datasets import medleys, read_dataset, split_source
from mer_tf.datasets.sources import read_sources
from mer_tf.errors import DatasetError, UsageError

HAPPY, TENSE, SAD, CALM = (0.5, 0.5), (-0.5, 0.5), (-0.5, -0.5), (0.5, -0.5)


def rated_set(folder, *values):
    folder_with(folder, *(f"{n}.mp3" for n in range(len(values))))
    rows = [f"{n}.mp3,{value},{value}" for n, value in enumerate(values)]
    (folder / "labels.csv").write_text("\n".join(["file,valence,arousal", *rows]))
    return str(folder)


def valences(dataset):
    return [(song.listeners, song.rating[0]) for song in dataset.songs]


@pytest.mark.parametrize("scales", [["1:9", "0:10"], ["b=0:10", "A=1:9"]])
def test_each_source_has_its_own_scale(tmp_path, scales):
    sources = [rated_set(tmp_path / "a", 9), rated_set(tmp_path / "b", 5)]
    assert valences(read_sources(sources, scales)) == [("a", 1), ("b", 0)]


@pytest.mark.parametrize(
    ("scales", "message"),
    [
        (["1:9"], "1 given for 2 sources.*NAME=1:9, with one of a, b"),
        (["c=1:9"], "no set has that name; use one of a, b"),
    ],
)
def test_a_scale_that_fits_no_one_set_is_refused(tmp_path, scales, message):
    with pytest.raises(UsageError, match=message):
        read_sources([rated_set(tmp_path / "a", 1), rated_set(tmp_path / "b", 1)], scales)


def test_a_rating_off_the_scale_names_its_set(tmp_path):
    with pytest.raises(DatasetError, match="--source-scale b=LOW:HIGH"):
        read_sources([rated_set(tmp_path / "a", 1), rated_set(tmp_path / "b", 7)])


def test_a_folder_of_sets(tmp_path, capsys):
    rated_set(tmp_path / "mine", 9)
    folder_with(
        tmp_path, "moods/Happy/a.mp3", "moods/sad/b.mp3", "film/Set1/001.mp3", "loose/c.mp3"
    )
    (tmp_path / "film" / "mean_ratings_set1.csv").write_text("number,valence,energy\n1,4,7")
    found = valences(read_sources([str(tmp_path)], ["1:9"]))
    assert found == [("film", 0), ("mine", 1), ("moods", 0.5), ("moods", -0.5)]
    assert "loose: is no rated set" in capsys.readouterr().err


def test_names(tmp_path):
    first, second = (rated_set(tmp_path / place / "music", 0, 1) for place in ("east", "west"))
    assert read_sources([first, second]).name == "east-music, west-music"
    assert read_sources([f"mine={first}", second]).name == "mine, music"
    for sources in ([first, first], [f"x={first}", f"X={second}"], [f"default={first}"]):
        with pytest.raises(UsageError):
            read_sources(sources)


def test_each_set_is_split_by_its_own_rule(tmp_path):
    rated_set(tmp_path / "a", *[-1, 1] * 5)
    rated_set(tmp_path / "b", 0, 0)
    (tmp_path / "b" / "labels.csv").write_text(
        "file,valence,arousal,split\n0.mp3,0,0,train\n1.mp3,1,1,val"
    )
    _, scored = split_source(read_sources([str(tmp_path)]).rated, 0.2, 0)
    assert [song.listeners for song in scored] == ["a", "a", "b"]


@pytest.mark.parametrize(
    ("label", "rating"),
    [
        ("Q1", HAPPY),
        (" q 2 ", TENSE),
        ("3", SAD),
        ("4.0", CALM),
        ("Angry", TENSE),
        ("Q4 (relaxed)", CALM),
    ],
)
def test_a_quadrant_column(tmp_path, label, rating):
    (folder_with(tmp_path, "a.mp3", "b.mp3") / "labels.csv").write_text(
        f"File;Quadrant\na.mp3;{label}\nb.mp3;"
    )
    assert ratings_of(read_dataset(tmp_path)) == {"a.mp3": rating}


@pytest.mark.parametrize("label", ["Q5", "0", "-1", "Q1 sad", "joyful", "?"])
def test_a_label_that_names_no_one_quadrant_is_refused(tmp_path, label):
    (folder_with(tmp_path, "a.mp3") / "labels.csv").write_text(f"file,quadrant\na.mp3,{label}")
    with pytest.raises(DatasetError, match="row 2: quadrant is"):
        read_dataset(tmp_path)


def test_folders_named_for_moods(tmp_path):
    folder_with(
        tmp_path, "Q1/a.mp3", "more/RELAXED/album/b.mp3", "angry/c.mp3", "1/d.mp3", "sad.mp3"
    )
    assert ratings_of(read_dataset(tmp_path)) == {"a.mp3": HAPPY, "b.mp3": CALM, "c.mp3": TENSE}


def test_mood_folders_below_train_and_test_are_one_set_with_a_split(tmp_path):
    folder_with(
        tmp_path,
        *(f"{split}/{mood}/a.mp3" for split in ("Train", "test") for mood in ("happy", "sad")),
    )
    songs = read_sources([str(tmp_path)]).songs
    assert [(song.listeners, song.split) for song in songs] == [
        (tmp_path.name, x) for x in ["train"] * 2 + ["test"] * 2
    ]


def test_mood_folders_beside_a_set_are_not_dropped_in_silence(tmp_path):
    rated_set(folder_with(tmp_path, "happy/a.mp3", "sad/b.mp3") / "extra", 0)
    with pytest.raises(DatasetError, match="both mood folders and sets"):
        read_sources([str(tmp_path)])


def test_one_album_called_happy_is_no_rating(tmp_path):
    folder_with(tmp_path, "Happy/a.mp3", "1/b.mp3", "2/c.mp3")
    (tmp_path / "data.csv").write_text("title,plays\nHappy,3")
    assert not read_dataset(tmp_path).rated


def test_four_quadrants(tmp_path):
    folder_with(tmp_path, "Q1/MT01.mp3", "Q3/MT02.mp3")
    (tmp_path / "panda_dataset_taffc_annotations.csv").write_text("Song,Quadrant\nMT01,Q1\nMT02,Q3")
    (tmp_path / "panda_dataset_taffc_metadata.csv").write_text(
        "Song,Artist,Quadrant\nMT02,Someone,Q3"
    )
    dataset = read_dataset(tmp_path)
    assert ratings_of(dataset) == {"MT01.mp3": HAPPY, "MT02.mp3": SAD}
    assert [song.artist for song in dataset.songs] == ["", "Someone"]


def test_emotify(tmp_path):
    folder_with(tmp_path, "emotifymusic/classical/100.mp3", "emotifymusic/rock/100.mp3")
    (tmp_path / "data.csv").write_text(
        "track id, genre, amazement, solemnity, tenderness, nostalgia, calmness, power, "
        "joyful_activation, tension, sadness, mother tongue\n"
        "100,classical,0,0,0,0,0,0,0,0,1,Dutch\n"
        "200,rock,0,0,0,0,0,1,1,0,0,Dutch\n200,rock,0,0,0,0,0,0,1,0,0,English\n"
        "201,electronic,0,0,0,0,0,0,1,0,0,English\n"
    )
    dataset = read_dataset(tmp_path)
    assert dataset.songs[1].emotions == (0, 0, 0, 0, 0, 0.5, 1, 0, 0)
    assert not dataset.rated
    assert "row 5: track 201 has ratings but no audio" in next(iter(dataset.problems))
    sad, joyful = read_sources([str(tmp_path)]).songs
    assert max(sad.rating) < 0 < min(joyful.rating)
    assert not sad.is_rated_by_listeners


def test_the_real_sets(data):
    songs = read_sources([str(data / name) for name in ("four-quadrants", "emotify")]).songs
    assert sum(song.is_rated_by_listeners and bool(song.artist) for song in songs) == 594
    assert sum(song.emotions is not None and bool(song.artist) for song in songs) == 274


def test_skipped_seconds_do_not_count_in_a_rating_that_is_the_timelines_mean(tmp_path):
    write_wav(tmp_path / "a.wav", music(2))
    (tmp_path / "timeline.csv").write_text("file,time,valence,arousal\na.wav,0.5,0,0\na.wav,2,1,-1")
    (song,) = medleys.with_timelines(read_sources([str(tmp_path)], timelines=True), skip_seconds=1)
    assert song.rating == (1, -1)
