import sys

import librosa
import numpy as np
import pytest
from helpers import RATE, music, tone

from mer_tf.backend import keras, tf
from mer_tf.distillation import whisper
from mer_tf.errors import MerError, ModelError
from mer_tf.features import musical
from mer_tf.features.mel import LogMel, MusicnnMel, WhisperMel
from mer_tf.features.mel_pitch import Spectra
from mer_tf.features.tempogram import Tempogram
from mer_tf.models import bundled_encoder, encoders, musicnn, thesis
from mer_tf.models.network import copy_of
from mer_tf.settings import Architecture


def convolution_shapes(model, inputs):
    found = [layer.output for layer in model.layers if isinstance(layer, keras.layers.Conv1D)]
    return [tuple(x.shape[1:]) for x in keras.Model(model.input, [*found, model.output])(inputs)]


@pytest.mark.parametrize(
    ("convolutions", "shape", "frames"),
    [
        (thesis.TIMBRE, (1249, 96), [416, 207, 69, 23, 11]),
        (thesis.TIMBRE, (1249, 360), [416, 207, 69, 23, 11]),
        (thesis.RHYTHM, (142, 571), [47, 23, 11]),
    ],
    ids=["timbre", "pitch", "rhythm"],
)
def test_the_encoders_shapes_for_29_seconds(convolutions, shape, frames):
    encoder = thesis.build_encoder(shape[1], convolutions)
    assert convolution_shapes(encoder, np.zeros((1, *shape))) == [
        *((n, 128) for n in frames),
        (128, 3),
    ]


def test_the_regressors_and_the_critics_shapes():
    for head in (thesis.build_regressor((128, 3), 1), thesis.build_critic((128, 3), clip=0.01)):
        assert convolution_shapes(head, np.zeros((1, 128, 3))) == [
            (31, 64),
            (14, 128),
            (13, 256),
            (1,),
        ]
    assert np.abs(thesis.build_regressor((128, 3), 2)(np.full((1, 128, 3), 1e4))).max() <= 1


@pytest.mark.parametrize(
    ("name", "front_end"), [("timbre", LogMel), ("rhythm", Tempogram), ("timbre", Spectra)]
)
def test_an_encoders_minimum_gives_it_two_frames(name, front_end):
    layer = front_end()
    features = layer(np.ones((1, encoders.minimum_samples(name, layer)), "f4"))
    assert convolution_shapes(encoders.build_encoder(name, layer), features)[-2] == (2, 128)


def test_a_copy_of_an_encoder_answers_as_the_encoder_does():
    encoder, features = (
        thesis.build_encoder(4),
        np.random.default_rng(0).normal(-40, 9, (2, 300, 4)),
    )
    encoder.get_layer("standardise").set_moments(
        features.mean(axis=(0, 1)), features.var(axis=(0, 1))
    )
    np.testing.assert_array_equal(copy_of(encoder)(features), encoder(features))


def test_the_settings_say_which_models_to_train():
    assert [axes for *_, axes in Architecture().branches()] == [("valence", "arousal")]
    assert [axes for *_, axes in Architecture(per_axis=True).branches()] == [
        ("valence",),
        ("arousal",),
    ]
    fused = Architecture(
        encoder={"valence": ["timbre", "pitch"], "arousal": ["timbre"]},
        feature={"pitch": "fast_salience"},
    )
    assert fused.branches() == [
        ("timbre", "log_mel", ("valence", "arousal")),
        ("pitch", "fast_salience", ("valence",)),
    ]


def test_musicnn_is_the_graph_stored_with_its_checkpoint():
    pytest.importorskip("musicnn")
    checkpoint = musicnn.find_checkpoint()
    mel = MusicnnMel()(np.stack([music(3), music(3, 1, major=False, tempo=1)])).numpy()[:, :187]
    stored = tf.compat.v1.MetaGraphDef.FromString((checkpoint / ".meta").read_bytes())
    for node in stored.graph_def.node:
        # TensorFlow 1 noted shapes for its gradients that today's version works out differently.
        node.attr.pop("_output_shapes", None)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.compat.v1.train.import_meta_graph(stored, clear_devices=True).restore(
            session, f"{checkpoint}/"
        )
        expected = session.run(
            "model/Sigmoid:0", {"model/Placeholder:0": mel, "model/Placeholder_2:0": False}
        )
    np.testing.assert_allclose(
        musicnn.build_musicnn(checkpoint)(mel)["tags"][:, 0], expected, atol=1e-4
    )


def test_musicnn_is_found_in_the_weights_folder_or_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "musicnn", None)
    monkeypatch.setenv("MER_TF_WEIGHTS", str(tmp_path))
    with pytest.raises(ModelError, match=r"pip install --no-deps musicnn.*MER_TF_WEIGHTS"):
        musicnn.find_checkpoint()
    (tmp_path / "MSD_musicnn").mkdir()
    (tmp_path / "MSD_musicnn" / ".index").touch()
    assert musicnn.find_checkpoint() == tmp_path / "MSD_musicnn"


def harmony(notes, cents=0):
    """The descriptors over 2 s: fits to two keys and four triads, major less minor twice, entropy."""
    pitches = librosa.midi_to_hz(np.array(notes) + cents / 100)
    rows = Spectra()(sum(tone(pitch * n, 3) / n**2 for pitch in pitches for n in (1, 2, 3))[None])
    return musical.Harmony()(rows, musical.Sounding()(rows)).numpy()[0, 15, 32:41]


@pytest.mark.parametrize(("root", "cents"), [(60, 0), (65, 0), (58, 40), (63, -50)])
def test_harmony_tells_major_from_minor_in_any_key_and_tuning(root, cents):
    major, minor, cluster = (
        harmony(root + np.array(steps), cents) for steps in ([0, 4, 7], [0, 3, 7], range(9))
    )
    assert major[7] > 0.15
    assert minor[7] < -0.15
    assert cluster[2:4].max() < major[2] - 0.3
    assert cluster[8] > major[8]


def test_rhythm_peaks_at_the_rate_of_the_clicks():
    rows = Spectra()(
        librosa.clicks(times=np.arange(0, 6, 1 / 9), length=6 * RATE, click_duration=0.03)[None]
    )
    middle_band = musical.Rhythm()(rows, None).numpy()[0, 30, 14:26]
    assert middle_band.argmax() == int(12 * np.log(9 / 0.8) / np.log(16 / 0.8))


def test_moments_pool_to_weighted_statistics():
    rng = np.random.default_rng(0)
    values, weights = rng.normal(size=(1, 50, 3)).astype("f4"), rng.random((1, 50, 1)).astype("f4")
    mean = np.average(values[0], axis=0, weights=weights.ravel())
    deviation = np.sqrt(np.average((values[0] - mean) ** 2, axis=0, weights=weights.ravel()))
    found = bundled_encoder.Statistics()(
        tf.reduce_mean(bundled_encoder.Moments()(values, weights), axis=1)
    )
    np.testing.assert_allclose(found[0], [*mean, *deviation], atol=1e-3)


def test_whisper_gives_what_the_transformers_library_gives():
    """The values are from `WhisperFeatureExtractor` and `WhisperModel.encoder` of transformers 5.27.

    Each row is one hidden state, the first before positions are added: three values, and its deviation.
    """
    try:
        path = whisper.find_weights()
    except MerError as error:
        pytest.skip(str(error))
    time = np.arange(30 * RATE) / RATE
    samples = sum(
        0.1 * np.sin(2 * np.pi * hertz * time) * (1 + np.sin(2 * np.pi * beat * time))
        for hertz, beat in ((220, 0.7), (1250, 3), (5000, 0.2))
    )
    mel = WhisperMel()(samples[None]).numpy()[:, :3000]
    assert mel[0, 500, [5, 31, 68]] == pytest.approx([1.063, 1.021, 0.942], abs=2e-3)
    states = np.split(whisper.build_whisper(path, frames=3000)(mel).numpy()[0], 5, axis=1)
    expected = [
        [-0.051, -0.169, -0.155, 0.402],
        [0.547, 0.076, 0.155, 0.307],
        [0.463, -0.244, -0.143, 0.413],
        [0.431, -0.263, 0.167, 0.644],
        [4.09, 0.143, 1.025, 1.477],
    ]
    found = [[x[100, 7], x[700, 150], x[1300, 380], x.std()] for x in states]
    np.testing.assert_allclose(found, expected, atol=0.02)
