import json

import numpy as np
import pytest
from helpers import RATE, music, recipe, write_wav

import mer_tf
from mer_tf.datasets import read_dataset, synthetic_sounds
from mer_tf.export.trained import write_folder
from mer_tf.settings import Settings
from mer_tf.training.inputs import for_training
from mer_tf.training.loop import Session
from mer_tf.training.pretraining import pretrain

pytest.importorskip("musicnn")

TINY = """
[student]
teachers = ["musicnn"]
views = 2
components = 8
width = 16
epochs = 4
batch_size = 4
"""


@pytest.mark.trains
@pytest.mark.usefixtures("hurried")
def test_the_recipe_distils_a_model_whose_twin_never_heard_the_scored_songs(
    target, tmp_path, monkeypatch
):
    (tmp_path / "tiny.toml").write_text(TINY)
    monkeypatch.setattr(synthetic_sounds, "_OF_EACH_KIND", 3)
    monkeypatch.setattr(synthetic_sounds, "_OF_EACH_VOICE", 3)
    rng = np.random.default_rng(0)
    for number in range(4):
        write_wav(tmp_path / "noises" / f"{number}.wav", rng.normal(0, 0.1, 3 * RATE))
    sounds = ["--source", target, "--not-music", tmp_path / "noises"]
    recipe(
        "distill", *sounds, "--config", tmp_path / "tiny.toml", "--out", tmp_path / "run"
    ).succeeded()
    twin, whole = (mer_tf.load(tmp_path / "run" / name) for name in ("source_model", "model"))
    assert twin.card.songs["heard"] == twin.card.songs["trained"] == whole.card.songs["heard"]
    assert (len(twin.card.songs["trained"]), len(whole.card.songs["trained"])) == (19, 24)
    assert (
        json.loads((tmp_path / "run" / "metrics.json").read_text())["source"]["valence"][
            "pearson_r"
        ]
        > 0.5
    )
    assert len(whole.timeline(music(3), RATE).time) == 6
    assert (
        whole.predict(music(6), RATE).music
        > 0.5
        > whole.predict(rng.normal(0, 0.1, 6 * RATE), RATE).music
    )


@pytest.mark.trains
@pytest.mark.usefixtures("hurried")
def test_musicnn_can_be_the_recipes_encoder(target, tmp_path):
    dataset, session = read_dataset(target), Session("", 0)
    settings = Settings().changed(model={"encoder": "musicnn"})
    model = pretrain(for_training(dataset, dataset.songs, settings), settings, session)
    assert np.isfinite(model.memory.channels).all()
    write_folder(model, tmp_path, music(2), serving=False)
    assert (
        max(logs["validation_r2_arousal"] for logs in session.monitor.curves["pretraining"]) > 0.3
    )
    assert mer_tf.load(tmp_path).predict(music(1), RATE).embedding.shape == (1706,)
