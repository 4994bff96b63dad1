"""`mer-tf suggest`, `adapt` and `tune`, and the adaptation methods."""

import json
import tomllib

import numpy as np
import pytest
from helpers import mer_tf_command, write_wav
from sklearn.metrics import r2_score

import mer_tf
from mer_tf import audio
from mer_tf.adaptation.domain_gap import domain_distance
from mer_tf.adaptation.methods import Task, adapt_branch, represent
from mer_tf.adaptation.pipeline import prepare_target, tasks, transfer
from mer_tf.adaptation.rated import by_song
from mer_tf.adaptation.recordings import find_recordings
from mer_tf.adaptation.selection import CheckpointSelector
from mer_tf.audio import effects
from mer_tf.datasets import read_dataset, synthetic
from mer_tf.models.trained import Trained
from mer_tf.settings import Adaptation, Settings, load_settings
from mer_tf.training.inputs import for_model, for_training
from mer_tf.training.loop import Session
from mer_tf.training.pretraining import pretrain


@pytest.fixture(scope="module")
def task(timbre_run, target):
    model, dataset = Trained.load(timbre_run / "source_model"), read_dataset(target)
    return tasks(model, for_model(model, dataset, dataset.songs, 4))[0]


@pytest.mark.parametrize(
    "changes",
    [
        {"method": "gradient_penalty"},
        {"method": "batch_norm"},
        {"method": "coral"},
        {
            "train": "encoder",
            "encoder_rate": 1e-4,
            "iterations": 20,
            "batch_size": 8,
            "averaging": 0,
        },
    ],
    ids=lambda changes: next(iter(changes.values())),
)
def test_each_method_brings_the_target_closer_and_leaves_the_source_model_alone(task, changes):
    branch, source, target, examples = task
    settings = Adaptation(selection="last", iterations=50, keep_content=False).changed(**changes)
    adapted, moved, _ = adapt_branch(task, settings, Session("", 0).stage("test"))
    assert domain_distance(source.representations, moved) < domain_distance(
        source.representations, target
    )
    np.testing.assert_allclose(represent(adapted, examples), moved, atol=1e-4)
    np.testing.assert_array_equal(represent(branch, examples), target)


@pytest.fixture(scope="module")
def bundled():
    model = Trained.load()
    branch = model.network.branches[0]
    return branch, model.memory.source(slice(None), branch.shape)


def by_default(branch, source, target):
    return adapt_branch(
        Task(branch, source, target, None), Adaptation(), Session("", 0).stage("test")
    )


@pytest.mark.trains
def test_without_a_shift_the_unadapted_model_is_kept(bundled):
    branch, source = bundled
    known = source.representations
    rest = {
        name: np.delete(getattr(source, name), np.s_[::6], 0)
        for name in ("representations", "ratings")
    }
    same, _, choice = by_default(branch, source._replace(**rest), known[::6])
    assert same is branch
    assert "nothing was undone. Training added nothing" in choice.reason


@pytest.mark.trains
def test_a_recording_is_undone_and_calmer_music_is_left_calm(bundled):
    branch, source = bundled
    calm = source.representations[np.argsort(branch.regressor(source.representations)[:, 1])[:200]]
    strong = source.channels[np.argsort(np.linalg.norm(source.channels, axis=1))[-20:]]
    channel = max(strong, key=lambda x: branch.regressor(calm + x).numpy()[:, 1].mean())
    moved = by_default(branch, source, calm + channel)[1]
    assert np.linalg.norm((moved - calm).mean(axis=0)) < 0.4 * np.linalg.norm(channel)


def test_music_that_is_cleaner_than_the_source_is_no_recording(bundled):
    _, source = bundled
    noisy = source.channels[np.argmax(np.linalg.norm(source.channels, axis=1))]
    songs = source.representations[::20]
    added, taken = (find_recordings(source, songs + x).offsets for x in (noisy, -noisy))
    assert np.linalg.norm(added - noisy) < 0.5 * np.linalg.norm(noisy)
    assert np.linalg.norm(taken) < 0.25 * np.linalg.norm(noisy)


def by_arousal(source):
    return source.representations[np.argsort(source.ratings[:, 1], kind="stable")]


def most_dulling(branch, source):
    """The channel that makes music sound the calmest."""
    songs = source.representations[::20]
    return min(source.channels, key=lambda x: branch.regressor(songs + x).numpy()[:, 1].mean())


@pytest.mark.parametrize(("familiarity", "is_undone"), [(0.5, False), (0.15, False), (0, True)])
def test_dull_music_that_would_still_be_calm_is_left_unless_alien(bundled, familiarity, is_undone):
    source = bundled[1]._replace(familiarity=lambda x: np.full(len(x), familiarity))
    dull = by_arousal(source)[:300] + most_dulling(*bundled)
    assert find_recordings(source, dull).changed.any() == is_undone


@pytest.mark.parametrize("familiarity", [0.5, 0.15])
def test_lively_music_is_brightened_however_unfamiliar_it_stays(bundled, familiarity):
    source = bundled[1]._replace(familiarity=lambda x: np.full(len(x), familiarity))
    dull = by_arousal(source)[-2000::10] + most_dulling(*bundled)
    assert find_recordings(source, dull).changed.all()


@pytest.mark.trains
def test_each_kind_of_recording_in_an_archive_is_undone_in_its_own_way(bundled):
    branch, source = bundled
    clean = source.representations[::10][:300]
    strong = source.channels[np.argsort(np.linalg.norm(source.channels, axis=1))[-20:]]
    first, second = np.unravel_index(np.argmin(strong @ strong.T), (20, 20))
    channels = np.resize([0 * strong[0], strong[first], strong[second]], clean.shape).astype("f4")
    adapted, moved, choice = by_default(branch, source, clean + channels)
    assert "3 kinds of recording. The 2 unlike" in choice.reason
    one_offset = channels - channels.mean(axis=0)
    assert np.linalg.norm(moved - clean) < 0.5 * np.linalg.norm(one_offset)
    np.testing.assert_allclose(adapted.adapted(clean + channels), moved, atol=1e-5)


def test_a_checkpoint_that_reorders_the_songs_is_not_chosen(task):
    branch, source, target, _ = task
    selector = CheckpointSelector(source.representations, target, branch.regressor, Adaptation())
    closer = target - target.mean(axis=0) + selector.aim.mean(axis=0)
    assert selector.choose([{"step": 1} | selector.measure(closer[::-1])]).step == 0
    logs = [
        {"step": 1, "shortfall": 0.2, "agreement": 0.99},
        {"step": 2, "shortfall": 0.0, "agreement": 0.5},
    ]
    selector.start["shortfall"] = 1
    assert selector.choose(logs).step == 1


@pytest.mark.usefixtures("hurried")
def test_an_adapted_model_adapts_again_from_a_sample(timbre_run, source, tmp_path):
    (tmp_path / "coral.toml").write_text('[adaptation]\nmethod = "coral"\nselection = "last"')
    arguments = [
        "--model",
        timbre_run / "model",
        "--config",
        tmp_path / "coral.toml",
        "--songs",
        10,
    ]
    result = mer_tf_command("adapt", source, *arguments, "--out", tmp_path / "again").succeeded()
    assert "a random 10 of the target's 40 songs" in result.err
    assert Trained.load(tmp_path / "again").network.branches[0].adapter.get_layer("first")
    mer_tf_command("adapt", source, *arguments, "--out", tmp_path).failed(2, "holds other files")


def test_two_corrections_are_one_after_the_other(task):
    from mer_tf.models.network import Network

    rng, network = np.random.default_rng(0), Network((task[0],))
    first, second = ((rng.normal(0, 0.1, (386, 2)), rng.normal(size=2)) for _ in range(2))
    embedding, once = network.corrected(*first).from_representations([task[2]])
    twice = network.corrected(*first).corrected(*second).from_representations([task[2]])[1]
    np.testing.assert_allclose(
        twice, once + np.hstack([embedding, once]) @ second[0] + second[1], atol=1e-3
    )


@pytest.mark.trains
@pytest.mark.usefixtures("hurried")
def test_tune_resumes_and_writes_settings_that_config_takes(source, target, tmp_path, monkeypatch):
    from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

    from mer_tf.workflows import tuning

    (tmp_path / "quick.toml").write_text("[adaptation]\niterations = 50")
    command = [
        "tune",
        "--source",
        source,
        "--target",
        target,
        "--config",
        tmp_path / "quick.toml",
        "--out",
        tmp_path / "search",
    ]
    lines = mer_tf_command(*command, "--trials", 2).succeeded().err.splitlines()
    losses = [float(line.split()[-1]) for line in lines if line.startswith("pretraining, trial")]
    best = load_settings(Settings, tmp_path / "search" / "best.toml", None)
    assert (best.pretraining.kernel_width == Settings().pretraining.kernel_width) == (
        losses[0] <= losses[1]
    )
    assert tomllib.loads(best.to_toml())["adaptation"]["iterations"] == 50

    monkeypatch.setattr(tuning, "adapt_branch", None)
    mer_tf_command(*command, "--trials", 2).succeeded()
    assert load_settings(Settings, tmp_path / "search" / "best.toml", None) == best
    events = EventAccumulator(str(tmp_path / "search" / "tensorboard" / "adaptation-1")).Reload()
    assert events.PluginTagToContent("hparams")
    assert "adaptation/shortfall" in events.PluginTagToContent("scalars")


def test_the_search_starts_at_the_given_settings_homes_in_and_survives_a_failure(tmp_path, capsys):
    from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
    from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data

    from mer_tf.errors import TrainingError
    from mer_tf.workflows import tuning

    def search(name, best, trials):
        def distance(settings, _):
            widths.append(settings.pretraining.kernel_width)
            if len(widths) == 2:
                raise TrainingError("the loss diverged")
            return float(np.log(widths[-1] / best) ** 2)

        widths, folder = [], tmp_path / name
        space = {"kernel_width": (1 / 8, 8)}
        found = tuning._search(
            "pretraining", space, distance, Settings(), trials, folder, tmp_path / "logs"
        )
        return found.pretraining.kernel_width

    assert search("a", 5, 9) == pytest.approx(5, rel=0.05)
    record = json.loads((tmp_path / "a" / "pretraining" / "trial_0" / "trial.json").read_text())
    assert record["hyperparameters"]["values"] == {"kernel_width": 2}
    assert "trial 2: failed" in capsys.readouterr().err
    logs = [EventAccumulator(str(path)).Reload() for path in (tmp_path / "logs").iterdir()]
    starts = [x for log in logs for x in log.PluginTagToContent("hparams").values()]
    assert len({parse_session_start_info_plugin_data(x).group_name for x in starts}) == 9
    assert search("b", 2, 3) == 2
    assert "no trial beat the settings" in capsys.readouterr().err


@pytest.mark.trains
def test_default_adaptation_wins_back_what_a_dull_recording_costs(source, tmp_path):
    """The target is more of the source's synthetic music, with little above 1.5 kHz."""
    clean = synthetic.write_corpus(tmp_path / "clean", "keys", 40, seconds=6, seed=1)
    for path in clean.glob("*.flac"):
        write_wav(path, effects.filtered(audio.load(path), [1000, 3000], [0, -40]))
    rated, dull, settings = read_dataset(source), read_dataset(clean), Settings()
    base = pretrain(for_training(rated, rated.songs, settings), settings, Session("", 0))
    done = transfer(base, prepare_target(base, dull, None, settings), settings, Session("", 0))
    ratings = [song.rating for song in dull.songs]
    before, after = (
        r2_score(ratings, by_song(model.network, done.inputs)[1]) for model in (base, done.model)
    )
    assert after > before + 0.1


@pytest.mark.trains
def test_ratings_typed_into_a_spreadsheet_teach_another_listener(target, tmp_path):
    """This listener calls minor music happy, and rates from 1 to 9 with decimal commas."""
    songs = read_dataset(target).songs
    rows = [f"{s.path.name};{5 - 4 * s.rating[0]};{5 + 4 * s.rating[1]}" for s in songs[:12]]
    text = "\n".join(["File;Valence;Arousal", *rows]).replace(".", ",").replace(",flac", ".flac")
    (tmp_path / "mine.csv").write_text(text)
    (tmp_path / "none.toml").write_text('[adaptation]\nmethod = "none"')
    options = [
        "--ratings",
        tmp_path / "mine.csv",
        "--ratings-scale",
        "1:9",
        "--config",
        tmp_path / "none.toml",
    ]
    mer_tf_command("adapt", target, *options, "--out", tmp_path / "model").succeeded()
    model = mer_tf.load(tmp_path / "model")
    assert [song.name for song in model.card.known.rated] == [s.path.name for s in songs[:12]]
    heard = [model.predict(song.path).valence for song in songs[12:]]
    assert r2_score([-song.rating[0] for song in songs[12:]], heard) > 0.5
