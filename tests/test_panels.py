"""Tables with a row for each listener: reading them, their agreement, and where groups differ."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import mer_tf_command
from scipy import stats
from sklearn import metrics as oracle

from mer_tf.audio import Clip
from mer_tf.conventions import AXES
from mer_tf.datasets import Song, read_dataset
from mer_tf.datasets.groups import divide
from mer_tf.datasets.medleys import Medley
from mer_tf.datasets.songs import Response
from mer_tf.errors import DatasetError, UsageError
from mer_tf.evaluation import differences, metrics, quadrants, timelines
from mer_tf.evaluation.agreement import Panel, agreement


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "audio").mkdir()
    for name in ("007.mp3", "Waltz.wav"):
        (tmp_path / "audio" / name).touch()
    return tmp_path


@pytest.mark.parametrize(
    "header",
    [
        "listener,file",
        "Rater,Clip",
        "participant_id,Stimulus",
        "SUBJECT,song ID",
        "rater,Track name",
    ],
)
def test_a_songs_rating_is_the_mean_of_its_listeners_under_the_usual_names(folder, header):
    rows = [
        "a,7,0.5,0,KR,Band",
        "b,audio/007.mp3,0,-0.4,NL,NA",
        "A,waltz,-1,1,kr,",
        "a,Waltz.wav,0,0,KR,",
    ]
    text = "\n".join([f"{header},valence,arousal,Home land,artist", *rows, "c,waltz,1,-1,NL,"])
    (folder / "labels.csv").write_text(text)
    dataset = read_dataset(folder)
    assert [song.rating for song in dataset.songs] == [(0.25, -0.2), (0.25, -0.25)]
    assert dataset.songs[0].artist == "Band"
    assert "row 5: its listener rated that song before" in next(iter(dataset.problems))
    groups = divide(dataset.songs, "home_land")
    assert groups.are_listeners
    assert {name: [song.rating for song in own] for name, own in groups.songs.items()} == {
        "KR": [(0.5, 0), (-0.5, 0.5)],
        "NL": [(0, -0.4), (1, -1)],
    }
    assert not divide(dataset.songs, "Artist").are_listeners
    with pytest.raises(UsageError, match=r"no such column.*homeland"):
        divide(dataset.songs, "age")


def test_two_groups_may_number_their_listeners_alike(folder):
    rows = ["subject,group,song,valence,arousal", "1,Dutch,7,1,0", "1,Thai,7,0,1", "2,dutch.,7,0,0"]
    (folder / "labels.csv").write_text("\n".join(rows))
    groups = divide(read_dataset(folder).rated, "group").songs
    assert {name: own[0].rating for name, own in groups.items()} == {
        "Dutch": (0.5, 0),
        "Thai": (0, 1),
    }


def test_two_excerpts_are_not_taken_for_a_repeated_rating(folder):
    (folder / "labels.csv").write_text("rater,clip,valence,arousal,start\na,7,0,0,0\na,7,1,0,30")
    with pytest.raises(DatasetError, match="row 3: start and end name a second excerpt"):
        read_dataset(folder)


def test_each_axis_may_have_a_row_of_its_own(folder):
    rows = ["rater,clip,valence,arousal", "a,7,1,", "b,7,,0.5", "a,7,,-1", "b,7,0,", "c,7,,1"]
    (folder / "labels.csv").write_text("\n".join(rows))
    dataset = read_dataset(folder)
    assert [one.values for one in dataset.songs[0].responses] == [(1, -1), (0, 0.5)]
    assert "row 6: 7 is rated on one axis only" in next(iter(dataset.problems))


def test_a_value_may_stand_in_a_listeners_or_a_songs_first_row_alone(folder):
    rows = ["a,7,1,0,Thai,old", "a,waltz,1,0,,new", "b,7,0,0,Dutch,", "b,waltz,0,0,,"]
    (folder / "labels.csv").write_text("\n".join(["rater,clip,valence,arousal,home,era", *rows]))
    by_home, by_era = (divide(read_dataset(folder).songs, x).songs for x in ("home", "era"))
    assert [song.rating for song in by_home["Dutch"]] == [(0, 0)] * 2
    assert [song.rating for song in by_era["new"]] == [(0.5, 0)]


def test_a_name_that_fits_two_songs_is_refused(folder):
    (folder / "7.flac").touch()
    (folder / "labels.csv").write_text("clip,valence,arousal\n7,0,0")
    with pytest.raises(DatasetError, match=r"row 2: 7 could be .*7\.flac or .*007\.mp3"):
        read_dataset(folder)


def test_a_timeline_with_listeners(folder):
    rng, moving = np.random.default_rng(0), 0.4 * np.sin(np.arange(200) / 5)
    given = moving + rng.normal(0, 0.1, (4, 200)).clip(-0.5, 0.5)
    rows = [f"{n},7,{(step + 1) / 2},{x},{-x}" for (n, step), x in np.ndenumerate(given)]
    (folder / "timeline.csv").write_text("\n".join(["rater,song,time,valence,arousal", *rows]))
    song = read_dataset(folder, timelines=True).songs[0]
    np.testing.assert_allclose([x for x, _ in song.timeline.values()], given.mean(axis=0))
    found = timelines.listeners_agreement([Medley.of(song)])
    assert found["ceiling"]["valence"]["rmse"] == pytest.approx(0.05, rel=0.1)
    joined = timelines.listeners_agreement([Medley((song, song), ((100, 200), (0, 100)))])
    assert joined["ceiling"]["valence"] == pytest.approx(found["ceiling"]["valence"], abs=1e-5)


def test_agreement_is_that_of_shrout_and_fleiss():
    """Their Table 2, for which they give ICC(2,1) = .29 and ICC(3,4) = .91."""
    table = np.array(
        [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
    )
    found = agreement(
        Panel.numbered(*np.indices(table.shape).reshape(2, -1), table.reshape(-1, 1)), "x"
    )
    assert found["agreement"]["x"] == pytest.approx({"one_listener": 0.29, "mean": 0.91}, abs=0.005)


@pytest.mark.parametrize("listeners", [4, 12, 3000])
def test_the_ceiling_is_the_score_of_the_true_values(listeners):
    rng = np.random.default_rng(0)
    true, offsets = rng.normal(0, 0.3, (2000, 2)), rng.normal(0, 0.25, (listeners, 2))
    song = np.repeat(np.arange(2000), 4)
    listener = np.concatenate([rng.choice(listeners, 4, replace=False) for _ in true])
    values = true[song] + (offsets - offsets.mean(axis=0))[listener] + rng.normal(0, 0.3, (8000, 2))
    panel = Panel.numbered(song, listener, values)
    for name, ceiling in agreement(panel)["ceiling"]["valence"].items():
        expected = metrics.METRICS[name](panel.means()[:, 0], true[:, 0])
        assert ceiling == pytest.approx(expected, abs=0.025)


def group_of(ratings, name):
    """From (songs, listeners, 2), with NaN for what a listener did not rate."""
    return [
        Song(
            Clip(Path(f"{n}.mp3")),
            responses=[Response(f"{name}{k}", x) for k, x in enumerate(own) if not np.isnan(x[0])],
        )
        for n, own in enumerate(ratings)
    ]


def test_two_groups_differ_as_welchs_test_says_and_on_the_right_song():
    rng = np.random.default_rng(0)
    songs = rng.normal(0, 0.3, (30, 1, 2))
    first, second = (songs + rng.normal(0, 0.2, (30, n, 2)) for n in (9, 14))
    first[..., 1] += 0.1
    first[4, :, 0] += 0.7
    (pair,) = differences.compare({"a": group_of(first, "a"), "b": group_of(second, "b")}, AXES)
    expected = stats.ttest_ind(first.mean(axis=0), second.mean(axis=0), equal_var=False)
    found = [[pair["overall"][axis][end] for axis in AXES] for end in ("low", "high")]
    np.testing.assert_allclose(found, expected.confidence_interval(), atol=1e-5)
    assert pair["overall"]["arousal"]["clear"]
    assert [(one["song"], one["on"]) for one in pair["songs"]] == [("4.mp3", "valence")]


def test_the_same_listeners_in_two_conditions_get_the_paired_test():
    rng = np.random.default_rng(0)
    first, second = rng.normal(0, 0.3, (1, 8, 2)) + rng.normal(0, 0.2, (2, 12, 8, 2))
    (pair,) = differences.compare({"a": group_of(first, "P"), "b": group_of(second, "P")}, AXES)
    expected = stats.ttest_rel(first.mean(axis=0), second.mean(axis=0)).pvalue
    assert [pair["overall"][axis]["p"] for axis in AXES] == pytest.approx(expected)


def test_groups_that_are_alike_are_seldom_told_apart():
    """Each listener has an offset of their own, and rates a third of the songs."""
    rng, claims = np.random.default_rng(0), []
    for _ in range(60):
        ratings = sum(rng.normal(0, 0.3, shape) for shape in ((20, 1, 2), (1, 30, 2), (20, 30, 2)))
        ratings[rng.random((20, 30)) > 1 / 3] = np.nan
        groups = {n: [x for x in group_of(ratings[:, n::2], n) if x.responses] for n in (0, 1)}
        (pair,) = differences.compare(groups, AXES)
        claims.append([any(one["clear"] for one in pair["overall"].values()), bool(pair["songs"])])
    assert (np.mean(claims, axis=0) <= 0.1).all()


def test_quadrants_are_scored_as_scikit_learn_does():
    rng, middles = np.random.default_rng(0), np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]]) / 2
    rated, answered = rng.integers(4, size=(2, 50))
    found = quadrants.score(middles[rated], 0.1 * middles[answered])
    assert found["confusion"] == oracle.confusion_matrix(rated, answered).tolist()
    assert found["f1"] == pytest.approx(oracle.f1_score(rated, answered, average="macro"), abs=1e-6)
    assert found["accuracy"] == pytest.approx(oracle.accuracy_score(rated, answered))


def test_the_commonest_of_the_listeners_quadrants_counts():
    """The first song's mean lies in Q2."""
    happy, tense, sad = (0.5, 0.5), (-0.5, 0.5), (-0.5, -0.5)
    songs = group_of([[happy] * 3 + [tense] * 2 + [sad] * 2, [happy, sad]], "")
    found = quadrants.score_songs(songs, np.array([happy, happy]))
    assert (found["accuracy"], found["songs"], found["tied"]) == (1, 1, 1)
    assert found["two_listeners_agree"] == pytest.approx(5 / 22, abs=1e-6)


@pytest.mark.parametrize("as_quadrants", [False, True])
def test_the_quadrants_ceiling_is_what_a_model_of_the_true_values_scores(as_quadrants):
    rng = np.random.default_rng(0)
    true = rng.normal(0, 0.3, (2000, 2))
    given = true[:, None] + rng.normal(0, 0.35, (2000, 5, 2))
    given = np.sign(given) / 2 if as_quadrants else given
    songs = group_of(given, "")
    for song, mean in zip(songs, given.mean(axis=1), strict=True):
        song.rating = tuple(mean)
    found = quadrants.score_songs(songs, true)
    assert found["accuracy"] < 0.85
    assert found["ceiling"] == pytest.approx(found["accuracy"], abs=0.04)


def test_evaluate_scores_another_table_of_quadrants_by_group(target, tmp_path):
    songs = read_dataset(target).songs[:8]
    rows = [
        f"{song.path.stem};Q{1 + n % 4};{'old' if n < 3 else 'new'}" for n, song in enumerate(songs)
    ]
    (tmp_path / "mine.csv").write_text("\n".join(["Song;Quadrant;Era", *rows]))
    command = ["evaluate", target, "--ratings", tmp_path / "mine.csv", "--by", "era"]
    found = json.loads(mer_tf_command(*command, "--format", "json").succeeded().out)
    assert np.sum(found["quadrant"]["confusion"], axis=1).tolist() == [2] * 4
    assert {name: own["songs"] for name, own in found["groups"].items()} == {"new": 5, "old": 3}
    assert "rated Q2 tense" in mer_tf_command(*command).succeeded().out
