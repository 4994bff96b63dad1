import hashlib
import http.server
import threading

import librosa
import numpy as np
import pytest
from helpers import RATE, music, tone

from mer_tf import graphs
from mer_tf.backend import keras, tf
from mer_tf.errors import ModelError
from mer_tf.features import hcqt, salience
from mer_tf.features.base import RepeatUpTo
from mer_tf.features.mel import LogMel, MusicnnMel, WhisperMel
from mer_tf.features.mel_pitch import PITCHES, Spectra
from mer_tf.features.stft import FilterBank
from mer_tf.features.tempogram import TEMPI, Novelty, Tempogram
from mer_tf.inference.litert import LiteFunction
from mer_tf.system import files

FRONT_ENDS = [
    LogMel,
    MusicnnMel,
    WhisperMel,
    Spectra,
    Tempogram,
    salience.Salience,
    salience.FastSalience,
]


def of(layer, samples):
    return layer(samples[None]).numpy()[0]


@pytest.mark.parametrize("kind", FRONT_ENDS)
def test_every_front_end_saves_exports_and_ignores_its_batch(kind, tmp_path):
    layer, samples = kind(), music(1.3)
    model = keras.Sequential([keras.Input((None,)), layer])
    expected = of(model, samples)
    assert expected.shape == (layer.frames(len(samples)), layer.bins)
    close = {"atol": 2e-3 * np.abs(expected).max()}
    np.testing.assert_allclose(model(np.stack([samples, 5 * tone(90, 1.3)]))[0], expected, **close)
    model.save(tmp_path / "model.keras")
    np.testing.assert_allclose(
        of(keras.saving.load_model(tmp_path / "model.keras"), samples), expected, **close
    )
    lite = LiteFunction(
        graphs.to_tflite(lambda audio: {"x": model(audio)}, [tf.TensorSpec([1, None])], model)
    )
    np.testing.assert_allclose(lite(samples)["x"], expected, **close)
    assert np.isfinite(lite(np.zeros(RATE, "f4"))["x"]).all()


@pytest.mark.parametrize(
    ("n_fft", "rows", "bins"), [(64, 8, 33), (60, 5, 31), (90, 6, 20), (882, 21, 300)]
)
def test_the_matrix_transform_is_the_fourier_transform(n_fft, rows, bins):
    rng = np.random.default_rng(n_fft)
    samples, bank = rng.normal(size=3000).astype("f4"), np.zeros((7, n_fft // 2 + 1))
    bank[:, :bins] = rng.random((7, bins))
    expected = bank @ np.abs(librosa.stft(samples, n_fft=n_fft, hop_length=30)) ** 2
    np.testing.assert_allclose(
        of(FilterBank(bank, n_fft=n_fft, hop_length=30, rows=rows), samples), expected.T, rtol=1e-4
    )


def test_log_mel_agrees_with_librosa():
    samples = music(29)
    power = librosa.feature.melspectrogram(
        y=samples, n_fft=1024, hop_length=512, n_mels=96, fmax=6000
    )
    found = of(LogMel(), samples)
    assert found.shape == (1249, 96)
    np.testing.assert_allclose(found, librosa.power_to_db(power, ref=np.max).T, atol=0.01)


def test_musicnn_mel_agrees_with_librosa():
    slow = librosa.resample(samples := music(3), orig_sr=RATE, target_sr=16_000)
    power = librosa.feature.melspectrogram(y=slow, sr=16_000, n_fft=512, hop_length=256, n_mels=96)
    # The two resamplers differ in the last few hundred hertz.
    np.testing.assert_allclose(
        of(MusicnnMel(), samples)[:, :92], np.log10(1 + 1e4 * power).T[:, :92], atol=0.01
    )


def test_spectra_ignore_gain_and_added_silence():
    layer, samples = Spectra(), music(3)
    plain = of(layer, samples)
    np.testing.assert_allclose(of(layer, samples / 30), plain, atol=0.05)
    np.testing.assert_allclose(of(layer, np.pad(samples, RATE))[11:-11], plain[1:-1], atol=0.1)
    assert PITCHES[of(layer, tone(440, 1))[5, 400:].argmax()] == pytest.approx(440, rel=0.01)


def test_the_pitch_bins_are_those_of_a_transform_at_the_full_rate():
    samples = (
        music(3) + tone(4700, 3) + np.random.default_rng(0).normal(0, 0.01, 3 * RATE).astype("f4")
    )
    hertz, centres = librosa.fft_frequencies(sr=RATE, n_fft=4410), PITCHES[:, None]
    bank = 1 - np.abs(hertz - centres) / np.maximum(centres * (2 ** (1 / 36) - 1), 5)
    power = np.abs(librosa.stft(samples[1102:], n_fft=4410, hop_length=2205)) ** 2
    expected, found = (bank.clip(0) @ power).T, 10 ** (of(Spectra(), samples)[:, 400:] / 10) - 1e-7
    np.testing.assert_allclose(found / found.sum(), expected / expected.sum(), rtol=0.01, atol=1e-9)


def test_short_audio_is_repeated():
    np.testing.assert_array_equal(RepeatUpTo(7)(np.array([[1.0, 2, 3]])), [[1, 2, 3, 1, 2, 3, 1]])
    np.testing.assert_array_equal(RepeatUpTo(2)(np.array([[1.0, 2, 3]])), [[1, 2, 3]])


def test_the_harmonic_cqt_agrees_with_librosa():
    samples = music(6)
    transforms = [
        librosa.cqt(samples, fmin=32.7 * h, n_bins=360, bins_per_octave=60) for h in hcqt.HARMONICS
    ]
    expected = librosa.amplitude_to_db(np.abs(transforms).T, ref=np.max, axes=None)
    errors = np.abs(80 * (of(hcqt.HarmonicCQT(), samples) - 1) - expected)
    # librosa thins out its filters, which shows in the quietest bins.
    assert np.median(errors[expected > -40]) < 0.1
    assert np.percentile(errors[expected > -40], 99) < 1.5


def test_salience_in_chunks_is_salience_in_one_pass():
    layer, samples = salience.Salience(), music(1.3)
    whole = layer.network(layer.transform(samples[None]))[0]
    layer.chunk = 20
    np.testing.assert_allclose(of(layer, samples), whole, atol=1e-5)


def test_shapes_for_29_seconds():
    samples = music(29)
    assert of(salience.FastSalience(), samples).shape == (1249, 360)
    assert salience.Salience().compute_output_shape((1, len(samples))) == (1, 1249, 360)
    assert of(Tempogram(), samples).shape == (142, 571)


@pytest.fixture(params=["published", "bundled"])
def trained_salience(request, monkeypatch):
    if request.param == "bundled":
        return salience.FastSalience.bundled()
    monkeypatch.setenv("MER_TF_WEIGHTS", str(request.getfixturevalue("data")))
    return salience.Salience.published()


@pytest.mark.parametrize("notes", [[57], [69], [60, 64, 67]])
def test_notes_and_chords_peak_in_their_bins(trained_salience, notes):
    pitches = librosa.midi_to_hz(notes)
    samples = sum(
        tone(pitch * partial, 1.5) / partial for pitch in pitches for partial in range(1, 7)
    )
    profile = of(trained_salience, samples)[20:45].mean(axis=0)
    peaks = [b for b in np.argsort(-profile) if profile[b] == profile[max(0, b - 2) : b + 3].max()]
    np.testing.assert_allclose(sorted(peaks[: len(notes)]), 60 * np.log2(pitches / 32.7), atol=1)


def test_the_folded_salience_network_is_the_published_one(data, monkeypatch):
    import h5py

    monkeypatch.setenv("MER_TF_WEIGHTS", str(data))
    layer = salience.Salience.published()
    transform = layer.transform(music(1)[None])
    x = tf.transpose(transform, [0, 2, 1, 3])
    with h5py.File(salience.find_weights()) as file:
        for name in file.attrs["layer_names"]:
            weights = [file[name][weight][()] for weight in file[name].attrs["weight_names"]]
            if len(weights) == 4:
                x = (x - weights[2]) / np.sqrt(weights[3] + 1e-3) * weights[0] + weights[1]
            elif weights:
                x = tf.nn.conv2d(x, weights[0], 1, "SAME") + weights[1]
                x = tf.sigmoid(x) if name == b"squishy" else tf.nn.relu(x)
    np.testing.assert_allclose(layer.network(transform)[0], x.numpy()[0, :, :, 0].T, atol=1e-4)


def test_weights_are_downloaded_once_and_only_kept_if_right(tmp_path, monkeypatch):
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"weights")

    monkeypatch.delenv("MER_TF_WEIGHTS", raising=False)
    monkeypatch.setenv("MER_TF_CACHE", str(tmp_path))
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setattr(salience, "URL", f"http://127.0.0.1:{server.server_port}/pitch.h5")
        with pytest.raises(ModelError, match=r"SHA256 hash.*MER_TF_WEIGHTS"):
            salience.find_weights()
        assert not list(files.cache_folder().rglob("*.h5"))
        monkeypatch.setattr(salience, "SHA256", hashlib.sha256(b"weights").hexdigest())
        assert [salience.find_weights().read_bytes() for _ in range(2)] == [b"weights"] * 2
        server.shutdown()
    assert len(requests) == 2
    with pytest.raises(ModelError, match="not deep salience"):
        salience.Salience.published()


def clicks(times, seconds):
    return librosa.clicks(times=times, length=seconds * RATE).astype("f4")


def tempo_near(frame, tempo):
    """An autocorrelation also peaks at a half and a third of the tempo, so look within an octave."""
    near = np.abs(np.log2(TEMPI / tempo)) < 0.5
    assert frame[near].max() > 0.9 * frame.max()
    return TEMPI[near][frame[near].argmax()]


@pytest.mark.parametrize("tempo", [60, 97, 150, 240])
def test_a_click_track_has_its_tempo(tempo):
    found = of(Tempogram(), clicks(np.arange(0.2, 12, 60 / tempo), 12))
    np.testing.assert_allclose(np.linalg.norm(found, axis=1), 1, atol=1e-4)
    assert tempo_near(found[30], tempo) == pytest.approx(tempo, rel=0.02)


def test_a_changing_tempo_is_followed():
    beats = np.arange(1, 55)
    times = (
        np.sqrt(90**2 + 2 * 2 * 60 * beats) - 90
    ) / 2  # 90 beats a minute, and 2 more each second
    found = of(Tempogram(), clicks(times, 27))
    for frame in (25, 60, 100):
        expected = 90 + 2 * 0.205 * frame
        assert tempo_near(found[frame], expected) == pytest.approx(expected, rel=0.04)


def test_the_tempogram_is_the_unbiased_autocorrelation_of_the_novelty():
    samples = music(10)
    stretch = of(Novelty(), samples)[25 * 41 - 600 : 25 * 41 + 600].astype(float)
    lags = 12_000 / TEMPI
    sums = np.interp(lags, np.arange(1200), np.correlate(stretch, stretch, "full")[1199:])
    expected = sums / (1200 - lags)
    np.testing.assert_allclose(
        of(Tempogram(), samples)[25], expected / np.linalg.norm(expected), atol=1e-4
    )
