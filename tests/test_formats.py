"""Model folders of every released format open, score as on the day they were saved, export and adapt."""

import numpy as np
import pytest
from helpers import RATE, ROOT, mer_tf_command, rows_of, write_wav

import mer_tf
from mer_tf.backend import tf
from mer_tf.export.agreement import keras_song
from mer_tf.models.trained import Trained

FORMAT_1 = ROOT / "tests" / "format_1"
CHIRP = (np.sin(np.arange(3 * RATE) ** 1.3 / 300) / 4).astype("f4")
SONG, THIRD_STEP = [0.4142, -0.7363], [0.6337, -0.3736]


def assert_answers_as_it_did(model):
    found = model.predict(CHIRP, RATE)
    assert [found.valence, found.arousal] == pytest.approx(SONG, abs=1e-3)
    assert model.timeline(CHIRP, RATE).emotion[2] == pytest.approx(THIRD_STEP, abs=1e-3)


def test_format_1_opens_whole():
    assert_answers_as_it_did(mer_tf.load(FORMAT_1))
    model = Trained.load(FORMAT_1)
    found = keras_song(model.network.assemble(), CHIRP, model.card).outputs()
    assert [found["valence"], found["arousal"]] == pytest.approx(SONG, abs=1e-3)
    assert model.network.branches[0].adapter
    assert model.network.correction
    assert model.network.timeline_heads


def test_what_format_1_lacks_is_empty(tmp_path):
    command = ["predict", write_wav(tmp_path / "a.wav", CHIRP), "--model", FORMAT_1]
    (row,) = rows_of(mer_tf_command(*command, "--emotions", "--format", "csv").succeeded().out)
    assert [name for name, cell in row.items() if cell] == [
        "file",
        "valence",
        "arousal",
        "familiarity",
        "mood",
    ]
    mer_tf_command(*command, "--listeners", "deam").failed(2, "no such listeners")


@pytest.mark.trains
def test_format_1_exports_and_adapts(target, tmp_path):
    (tmp_path / "none.toml").write_text('[adaptation]\nmethod = "none"')
    options = ["--model", FORMAT_1, "--config", tmp_path / "none.toml", "--out", tmp_path / "model"]
    mer_tf_command("adapt", target, *options).succeeded()
    assert_answers_as_it_did(mer_tf.load(tmp_path / "model"))
    mer_tf_command("export", "--model", FORMAT_1, "--out", tmp_path / "served").succeeded()
    served = tf.saved_model.load(tmp_path / "served" / "1").signatures
    found = served["timeline"](audio=tf.constant(CHIRP[None]))
    assert [float(found[axis][0, 2]) for axis in ("valence", "arousal")] == pytest.approx(
        THIRD_STEP, abs=1e-3
    )


@pytest.mark.parametrize(
    ("listeners", "expected"),
    [
        (None, [-0.3177, -0.1202, 0.353, 0.8873, 0.3965, -0.3218, -0.1236]),
        ("strings", [-0.2543, -0.0968, 0.3073, 0.8873, 0.3965, 0.0312, -0.0091]),
    ],
)
def test_format_2_opens_whole(listeners, expected):
    model = mer_tf.load(ROOT / "tests" / "format_2", listeners=listeners, any_sound=True)
    song, step = model.predict(CHIRP, RATE), model.timeline(CHIRP, RATE).emotion[2]
    found = [song.valence, song.arousal, song.valence_high, song.music, song.sadness, *step]
    assert found == pytest.approx(expected, abs=1e-3)
    trained = Trained.load(model.folder, listeners)
    in_keras = keras_song(trained.network.assemble(), CHIRP, trained.card)
    mean = in_keras.outputs()
    assert [mean["valence"], in_keras.music, mean["emotions"][-1]] == pytest.approx(
        [song.valence, song.music, song.sadness], abs=1e-3
    )
    assert trained.network.timeline_heads
