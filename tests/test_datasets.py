import csv
import io
import random

import numpy as np
import openpyxl
import pytest
from scipy.io import savemat

from mer_tf.audio import Clip
from mer_tf.datasets import Scale, Song, hold_out, medleys, read_audio, read_dataset, read_ratings
from mer_tf.errors import DatasetError, UsageError

ROWS = [["file", "valence", "arousal"], ["a.mp3", "0.25", "-0.5"], ["sub/é b.MP3", "-1", "0.125"]]
RATINGS = {"a.mp3": (0.25, -0.5), "é b.MP3": (-1, 0.125)}


def folder_with(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def text_of(rows, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    return text.getvalue()


def write_book(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    path.parent.mkdir(exist_ok=True)
    book.save(path)


def ratings_of(dataset):
    return {song.path.name: pytest.approx(song.rating) for song in dataset.rated}


@pytest.fixture
def folder(tmp_path):
    return folder_with(tmp_path, "a.mp3", "sub/é b.MP3", "cover.jpg", "._a.mp3", "list.m3u")


@pytest.mark.parametrize("seed", range(60))
def test_any_mix_of_the_ways_people_save_a_table(folder, seed):
    rng = random.Random(seed)
    order = rng.sample(range(3), 3)
    rows = [[row[index] for index in order] for row in ROWS]
    rows[0] = [rng.choice([str.upper, str.title, " {} ".format])(name) for name in rows[0]]
    if rng.random() < 0.5:
        rows = [
            [cell if "mp3" in cell.lower() else cell.replace(".", ",") for cell in row]
            for row in rows
        ]
    if rng.random() < 0.5:
        rows = [[cell.replace("/", "\\").replace("a.mp3", "A.Mp3") for cell in row] for row in rows]
    rows = [[*row, *[""] * rng.randrange(3)] for row in rows]
    rows.insert(rng.randrange(4), rng.choice([[], ["", "", ""]]))
    rows = rng.choice([[], [["Ratings; spring, 2026"], []], [["sep=;"]]]) + rows
    if seed % 5 == 0:
        write_book(folder / "Labels.XLSX", ratings=rows)
    else:
        text = text_of(rows, rng.choice(",;\t")).replace("\r\n", rng.choice(["\r\n", "\n", "\r"]))
        encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
        (folder / rng.choice(["labels.csv", "LABELS.tsv"])).write_bytes(text.encode(encoding))
    dataset = read_dataset(folder)
    assert ratings_of(dataset) == RATINGS
    assert list(dataset.problems) == []


def test_mismatches_are_reported_by_file_and_row(folder):
    folder_with(folder, "half.mp3")
    rows = [ROWS[0], ROWS[1], [], ["gone.mp3", 0, 0], ROWS[1], ["half.mp3", 0.1, ""]]
    (folder / "labels.csv").write_text(text_of(rows))
    dataset = read_dataset(folder)
    problems = "\n".join(dataset.problems)
    assert "labels.csv, row 4: gone.mp3 has a rating but no audio" in problems
    assert "labels.csv, row 5: a duplicate of" in problems
    assert "labels.csv, row 6: half.mp3 is rated on one axis only" in problems
    assert "é b.MP3: has audio but no rating" in problems
    assert list(ratings_of(dataset)) == ["a.mp3"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,valence,arousal\na.mp3,5,0", "row 2: valence 5 is outside -1..1.*--source-scale"),
        ("file,valence,arousal\na.mp3,0,0\n./a.mp3,1,0", "row 3: a duplicate of .*row 2"),
        ("file,valence,arousal\na.mp3,0,5,0,25", "row 2: 5 cells under 3"),
        ("file,valence,arousal\na.mp3,high,0", "row 2: valence is 'high'"),
        ("file,valence,arousal\na.mp3,inf,0", "row 2: valence is 'inf'"),
        ("file,valence,Valence,arousal\na.mp3,0,1,0", "two columns are named valence"),
        ("file,valence,arousal,split\na.mp3,0,0,holdout", "row 2: split is 'holdout'"),
        ('file,valence,arousal,artist\na.mp3,0,0,"Open\nsub/é b.MP3,0,0,B\n', "row 2: a quote"),
        ("title,valence,arousal\na.mp3,0,0", "no header with the columns file, valence, arousal"),
        ("", "no header"),
    ],
)
def test_an_ambiguous_table_gets_its_cause_named(folder, text, message):
    (folder / "labels.csv").write_text(text, encoding="utf-8")
    with pytest.raises(DatasetError, match=f"labels.csv.*{message}"):
        read_dataset(folder, Scale.parse(None, "--source-scale "))


def test_full_width_characters_and_a_no_break_space(folder):
    wide = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}
    rows = [
        [cell if "." in cell and cell[-1] == "3" else cell.translate(wide) for cell in row]
        for row in ROWS
    ]
    (folder / "labels.csv").write_text(
        text_of(rows).replace(" ", "\N{NO-BREAK SPACE}"), encoding="utf-8"
    )
    assert ratings_of(read_dataset(folder)) == RATINGS


def test_a_table_past_the_limit_is_refused(folder):
    with (folder / "labels.csv").open("wb") as file:
        file.truncate(513 * 2**20)
    with pytest.raises(DatasetError, match="larger than 512 MB"):
        read_dataset(folder)


def test_a_declared_scale_and_an_absolute_path(folder, tmp_path_factory):
    outside = folder_with(tmp_path_factory.mktemp("elsewhere"), "c.wav") / "c.wav"
    (folder / "labels.csv").write_text(text_of([ROWS[0], ["a.mp3", 1, 7], [outside, 9, 5]]))
    assert ratings_of(read_dataset(folder, Scale.parse("1:9"))) == {
        "a.mp3": (-1, 0.5),
        "c.wav": (1, 0),
    }
    with pytest.raises(UsageError, match="1:9"):
        Scale.parse("9-1")


def test_ratings_skip_blank_rows_and_name_excerpts(tmp_path):
    music = read_audio(folder_with(tmp_path / "music", *(f"{n}.mp3" for n in range(7))))
    rows = [
        [*ROWS[0], "start", "end"],
        *([f"{n}.mp3", n / 10, -n / 10, 30, 50] for n in range(5)),
        ["5.mp3"],
    ]
    (tmp_path / "ratings.csv").write_text(text_of(rows))
    ratings = read_ratings([tmp_path / "ratings.csv"], Scale(), music)
    assert [song.clip for song in ratings.songs] == [
        Clip(song.path, 30, 50) for song in music.songs[:5]
    ]
    (tmp_path / "ratings.csv").write_text(text_of(rows[:5]))
    with pytest.raises(DatasetError, match="4 usable ratings; give at least 5"):
        read_ratings([tmp_path / "ratings.csv"], Scale(), music)


def test_deam(tmp_path):
    folder_with(tmp_path, "deep/MEMD_audio/2.mp3", "deep/MEMD_audio/2001.mp3", "a/b/keep")
    tables = {
        "static_annotations_averaged_songs_1_2000": "song_id, valence_mean, arousal_mean\n2,3,7",
        "static_annotations_averaged_songs_2000_2058": (
            "song_id, valence_mean, valence_ max_mean, arousal_mean\n2001,9,1,5"
        ),
        "valence": "song_id,sample_15000ms,sample_15500ms,sample_16000ms\n2,0.1,0.2",
        "arousal": "song_id,sample_15000ms,sample_15500ms,sample_16000ms\n2,-0.1,-0.2,-0.3",
    }
    for name, text in tables.items():
        (tmp_path / "a" / "b" / f"{name}.csv").write_text(text)
    dataset = read_dataset(tmp_path, timelines=True)
    assert ratings_of(dataset) == {"2.mp3": (-0.5, 0.5), "2001.mp3": (1, 0)}
    assert dataset.songs[0].timeline == {
        15: pytest.approx((0.1, -0.1)),
        15.5: pytest.approx((0.2, -0.2)),
    }


def test_pmemo_has_arousal_first(tmp_path):
    folder_with(tmp_path, "chorus/1.mp3")
    (tmp_path / "static_annotations.csv").write_text(
        "musicId,Arousal(mean),Valence(mean)\n1,0.25,1"
    )
    (tmp_path / "dynamic_annotations.csv").write_text(
        "musicId,frameTime,Arousal(mean),Valence(mean)\n1,15.5,0,0.5"
    )
    dataset = read_dataset(tmp_path, timelines=True)
    assert ratings_of(dataset) == {"1.mp3": (1, -0.5)}
    assert dataset.songs[0].timeline == {15.5: (0, -1)}


def test_the_two_sets_of_soundtracks_have_different_scales(tmp_path):
    folder_with(tmp_path, "Set1/001.mp3", "Set2/001.mp3")
    for number in (1, 2):
        (tmp_path / f"mean_ratings_set{number}.csv").write_text("number,valence,energy\n001,7,1")
    assert [song.rating for song in read_dataset(tmp_path).songs] == [(1, -1), (0.5, -1)]


@pytest.mark.parametrize("gap", [np.nan, 0, -99])
def test_amg1608_however_a_gap_is_marked(tmp_path, gap):
    folder_with(tmp_path, "1.mp3", "0002.wav")
    labels = np.full((2, 9, 2), gap, float)
    labels[0, [1, 4]], labels[1, [0, 8]] = [[0.2, -1], [0.4, 0]], [[-0.5, 0.5], [0, 1]]
    savemat(
        tmp_path / "AMG1608.mat",
        {"song_label": labels, "song_info": np.array([["A", "x"], ["B", "y"]], object)},
    )
    dataset = read_dataset(tmp_path)
    assert ratings_of(dataset) == {"1.mp3": (0.3, -0.5), "0002.wav": (-0.25, 0.75)}
    assert [song.artist for song in dataset.songs] == ["B", "A"]


@pytest.mark.parametrize("title", [[], [["CH818", "2017"], []]])
def test_ch818(tmp_path, title):
    folder_with(tmp_path, "mp3/1=月亮.mp3", "mp3/2=b=c.MP3")
    header = [*title, [None, "r1", "r2", "r3"]]
    sheets = {
        "Arousal": [*header, [1, 10, 0, 5], [2, -4, None, -6]],
        "Valence": [*header, [1, 1, 2, 3], [2, 0, 0, 0]],
    }
    write_book(tmp_path / "label" / "CH818_Annotations.xlsx", **sheets)
    assert ratings_of(read_dataset(tmp_path)) == {"1=月亮.mp3": (0.2, 0.5), "2=b=c.MP3": (0, -0.5)}


def test_psic3839(tmp_path):
    folder_with(tmp_path, "7.mp3")
    write_book(
        tmp_path / "general_data.xlsx", Sheet1=[["id", "arousal_m", "valence_m"], [7, 2, -1]]
    )
    assert ratings_of(read_dataset(tmp_path)) == {"7.mp3": (-0.5, 1)}


@pytest.mark.parametrize(
    ("name", "songs", "rated", "timelines"),
    [
        ("deam-10s", 1532, 1532, 1485),
        ("deam-45s", 47, 47, 47),
        ("pmemo", 25, 24, 24),
        ("soundtracks", 180, 180, 0),
    ],
)
def test_the_real_sets(data, name, songs, rated, timelines):
    dataset = read_dataset(data / name, timelines=True)
    assert (len(dataset.songs), len(dataset.rated)) == (songs, rated)
    assert sum(bool(song.timeline) for song in dataset.songs) == timelines


@pytest.mark.parametrize(
    ("table", "number", "rating"),
    [
        ("psic3839_general_data.xlsx", 3, (0.75, 0.41666667)),
        ("static_annotations_averaged_songs_2000_2058.csv", 2001, (-0.45, 0.4)),
    ],
)
def test_real_label_files(data, tmp_path, table, number, rating):
    (folder_with(tmp_path, f"{number}.mp3") / table).symlink_to(data / "formats" / table)
    assert ratings_of(read_dataset(tmp_path)) == {f"{number}.mp3": rating}


@pytest.mark.parametrize("seed", range(10))
def test_an_artist_stays_on_one_side(tmp_path, seed):
    rng = random.Random(seed)
    songs = [Song(Clip(tmp_path / str(n)), artist=str(rng.randrange(25))) for n in range(80)]
    kept, held = hold_out(songs, 0.2, seed)
    assert len(kept) + len(held) == 80
    assert 16 <= len(held) < 32
    assert not {song.artist for song in kept} & {song.artist for song in held}


def test_a_medley_takes_each_songs_rated_stretch_and_invents_no_rating(tmp_path):
    first = Song(Clip(tmp_path / "a"), timeline={15.0: (0.1, 0.1), 16.0: (0.3, 0.3)})
    second = Song(Clip(tmp_path / "b"), timeline={0.5: (-1, -1), 1.0: (1, 1)})
    (medley,) = medleys.join_songs([first, second], seed=0)
    assert medley.clips == (Clip(first.path, 14.5, 16), Clip(second.path, 0, 1))
    np.testing.assert_allclose(medley.ratings(5)[:, 0], [0.1, np.nan, 0.3, -1, 1])
