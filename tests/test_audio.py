import http.server
import io
import threading

import av
import librosa
import numpy as np
import pytest
import soundfile
from helpers import RATE, music, python, tone, write_wav

from mer_tf import audio
from mer_tf.audio import effects, windows
from mer_tf.audio.encode import encode
from mer_tf.errors import AudioError

CODECS = {
    "mp3": ("mp3", "libmp3lame"),
    "wav": ("wav", "pcm_s24le"),
    "flac": ("flac", "flac"),
    "opus": ("ogg", "libopus"),
    "m4a": ("mp4", "aac"),
    "aiff": ("aiff", "pcm_s16be"),
    "wma": ("asf", "wmav2", 128_000),
    "wv": ("wv", "wavpack"),
    "mka": ("matroska", "flac"),
    "webm": ("webm", "libopus"),
    "caf": ("caf", "pcm_s16le"),
    "au": ("au", "pcm_s16be"),
    "tta": ("tta", "tta"),
    "avi": ("avi", "pcm_s16le"),
    "w64": ("w64", "pcm_s16le"),
    "int64": ("wav", "pcm_s64le"),
}


def encoded(samples, rate, extension):
    if extension in CODECS:
        return encode(samples, rate, *CODECS[extension])
    file = io.BytesIO()
    soundfile.write(file, samples, rate, format=extension.upper())
    return file.getvalue()


def assert_is_the_tone(samples, seconds=2):
    assert samples.dtype == np.float32
    assert len(samples) / RATE == pytest.approx(seconds, abs=0.08)
    assert np.abs(np.fft.rfft(samples)).argmax() * RATE / len(samples) == pytest.approx(440, abs=1)
    assert effects.rms(samples) == pytest.approx(0.3 / np.sqrt(2), rel=0.07)


@pytest.mark.parametrize("extension", [*CODECS, "ogg", "rf64"])
def test_every_format(tmp_path, extension):
    path = tmp_path / f"a.{extension}"
    path.write_bytes(encoded(np.tile(tone(440, 2, 48_000)[:, None], 2), 48_000, extension))
    assert_is_the_tone(audio.load(path))


@pytest.mark.parametrize(
    ("rate", "channels", "subtype"),
    [
        (8000, 1, "PCM_U8"),
        (192_000, 2, "PCM_24"),
        (48_000, 6, "PCM_16"),
        (44_100, 12, "PCM_32"),
        (11_025, 3, "DOUBLE"),
    ],
)
def test_any_rate_depth_and_channel_count(tmp_path, rate, channels, subtype):
    soundfile.write(
        tmp_path / "a.wav", np.tile(tone(440, 2, rate)[:, None], channels), rate, subtype
    )
    assert_is_the_tone(audio.load(tmp_path / "a.wav"))


@pytest.mark.parametrize("channels", [2, 6, 8])
def test_agrees_with_librosa(tmp_path, channels):
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, (150_000, channels))
    soundfile.write(tmp_path / "a.flac", noise, 44_100)
    np.testing.assert_allclose(
        audio.load(tmp_path / "a.flac"), librosa.load(tmp_path / "a.flac")[0], atol=1e-5
    )


def test_eight_planar_channels(tmp_path):
    (tmp_path / "a.m4a").write_bytes(
        encoded(np.tile(tone(440, 2, 48_000)[:, None], 8), 48_000, "m4a")
    )
    assert len(audio.load(tmp_path / "a.m4a")) / RATE == pytest.approx(2, abs=0.08)


def test_joined_mp3_files_of_different_rates(tmp_path):
    parts = [encoded(tone(440, 2, rate), rate, "mp3") for rate in (44_100, 32_000)]
    (tmp_path / "a.mp3").write_bytes(b"".join(parts))
    assert len(audio.load(tmp_path / "a.mp3")) / RATE == pytest.approx(4, abs=0.2)


@pytest.mark.parametrize("factor", [0.3, 5])
def test_a_wrong_length_in_an_mp3_header(tmp_path, factor):
    data = bytearray(encoded(tone(440, 2), RATE, "mp3"))
    at = data.index(b"Info") + 8
    data[at : at + 4] = int(int.from_bytes(data[at : at + 4]) * factor).to_bytes(4)
    (tmp_path / "a.mp3").write_bytes(data)
    assert_is_the_tone(audio.load(tmp_path / "a.mp3"))


def test_variable_bit_rate(tmp_path):
    options = {"bitrate_mode": "VARIABLE", "compression_level": 0.5}
    soundfile.write(tmp_path / "a.mp3", tone(440, 2), RATE, **options)
    assert b"Xing" in (tmp_path / "a.mp3").read_bytes()
    assert_is_the_tone(audio.load(tmp_path / "a.mp3"))


def test_tags_that_are_not_utf_8(tmp_path):
    with soundfile.SoundFile(tmp_path / "a.wav", "w", RATE, 1) as file:
        file.title = "Cafe!"
        file.write(tone(440, 2))
    (tmp_path / "a.wav").write_bytes(
        (tmp_path / "a.wav").read_bytes().replace(b"Cafe!", b"Caf\xe9!")
    )
    assert_is_the_tone(audio.load(tmp_path / "a.wav"))


def test_cover_art(tmp_path):
    with (
        av.open(io.BytesIO(encoded(tone(440, 2), RATE, "mp3"))) as plain,
        av.open(tmp_path / "a.mp3", "w") as out,
    ):
        cover = out.add_stream("png", width=64, height=64, pix_fmt="rgb24")
        track = out.add_stream_from_template(plain.streams.audio[0])
        out.mux(
            cover.encode(av.VideoFrame.from_ndarray(np.zeros((64, 64, 3), np.uint8)))
            + cover.encode()
        )
        for packet in plain.demux():
            if packet.size:
                packet.stream = track
                out.mux(packet)
    assert b"APIC" in (tmp_path / "a.mp3").read_bytes()
    assert_is_the_tone(audio.load(tmp_path / "a.mp3"))


@pytest.mark.parametrize("share", [0.01, 0.5, 0.83])
@pytest.mark.parametrize("extension", [*CODECS, "ogg", "rf64"])
def test_a_cut_off_file_is_refused_by_name(tmp_path, extension, share):
    data = encoded(np.resize(music(3), 6 * 48_000), 48_000, extension)
    (path := tmp_path / f"cut.{extension}").write_bytes(data[: int(len(data) * share) | 1])
    with pytest.raises(AudioError, match=f"cut.{extension}"):
        audio.load(path)


@pytest.mark.parametrize(
    "content", [b"", b"not audio\n" * 500, np.random.default_rng(0).bytes(200_000)], ids=len
)
def test_what_is_not_audio_is_refused_by_name(tmp_path, content):
    (tmp_path / "bad.mp3").write_bytes(content)
    with pytest.raises(AudioError, match=r"bad\.mp3"):
        audio.load(tmp_path / "bad.mp3")


def test_neither_a_name_nor_a_playlist_opens_anything_else(tmp_path):
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    write_wav(tmp_path / "other.wav", tone(440, 2))
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/a.mp3"
        (tmp_path / "a.m3u8").write_text(
            f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{url}\n#EXT-X-ENDLIST\n"
        )
        (tmp_path / "b.mp3").write_text("ffconcat version 1.0\nfile other.wav\n")
        for name in (url, tmp_path / "a.m3u8", tmp_path / "b.mp3"):
            with pytest.raises(AudioError):
                audio.load(name)
        server.shutdown()
    assert requests == []


def test_arrays_in_every_usual_form():
    mono = tone(440, 2, 44_100)
    stereo = np.stack([1.5 * mono, 0.5 * mono], axis=1)
    forms = [mono, mono.astype(float).tolist(), stereo, stereo.T, (stereo * 2**15).astype(np.int16)]
    forms += [
        (stereo.T.astype(float) * 2**31).astype(np.int32),
        (mono * 128 + 128.5).astype(np.uint8),
    ]
    expected = librosa.resample(mono, orig_sr=44_100, target_sr=RATE)
    for form in forms:
        np.testing.assert_allclose(
            np.concatenate(list(audio.stream_array(form, 44_100))), expected, atol=6e-3
        )


@pytest.mark.parametrize(
    ("samples", "rate", "cause"),
    [
        (np.full(RATE, np.nan), RATE, "NaN"),
        (np.ones(RATE, np.int64), RATE, "full scale"),
        (np.ones((2, 2, RATE)), RATE, "shape"),
        (np.ones((40, RATE)), RATE, "channels"),
        (np.ones(RATE), 22, "sample rate"),
        (np.ones(RATE), 10**7, "sample rate"),
        (np.ones(RATE - 500), RATE, "too short"),
        (np.ones(0), RATE, "too short"),
        (np.broadcast_to(np.float32(1), 25 * 3600 * 8000), 8000, "24 hours"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_arrays_are_refused(samples, rate, cause):
    with pytest.raises(AudioError, match=cause):
        list(audio.stream_array(samples, rate))


def test_a_file_past_the_length_limit_is_refused_before_it_is_decoded(tmp_path):
    with soundfile.SoundFile(tmp_path / "long.flac", "w", 1000, 1) as file:
        for _ in range(25):
            file.write(np.zeros(3_600_000, np.int16))
    with pytest.raises(AudioError, match="24 hours"):
        next(audio.stream(tmp_path / "long.flac"))


def test_a_clip_is_that_part_of_the_file(tmp_path):
    path = write_wav(tmp_path / "a.wav", whole := music(9))
    np.testing.assert_array_equal(audio.load(audio.Clip(path, 3.5, 7)), whole[77_175 : 7 * RATE])


def test_training_windows_spread_over_the_song_and_skip_silence(tmp_path):
    samples = np.concatenate([np.zeros(RATE, "f4"), tone(440, 13)])
    found = windows.spread(audio.Clip(write_wav(tmp_path / "a.wav", samples)), RATE, 4)
    assert [window.start / RATE for window in found] == [1, 5, 9, 13]


@pytest.mark.parametrize("rate", [RATE, 44_100])
@pytest.mark.parametrize("extension", ["mp3", "flac", "m4a"])
def test_our_own_files_start_on_time(tmp_path, extension, rate):
    samples = music(3)
    (path := tmp_path / f"a.{extension}").write_bytes(encoded(samples, rate, extension))
    expected = librosa.resample(samples, orig_sr=rate, target_sr=RATE)
    assert np.corrcoef(audio.load(path)[:RATE], expected[:RATE])[0, 1] > 0.95
    if extension == "mp3":
        assert soundfile.info(path).frames == len(samples)


def test_the_decoder_is_an_attribute_of_the_package(tmp_path):
    script = "import sys, mer_tf; print(len(mer_tf.audio.load(sys.argv[1])))"
    assert int(python("-c", script, write_wav(tmp_path / "a.wav", music(2))).out) == 2 * RATE


@pytest.mark.parametrize("bit_rate", [0, 48_000, 128_000])
def test_a_stereo_mp3_at_the_rates_that_the_benchmarks_use(bit_rate):
    noise = np.random.default_rng(0).normal(0, 0.1, (4 * 44_100, 2))
    assert len(audio.load(encode(noise, 44_100, "mp3", "libmp3lame", bit_rate))) == 4 * RATE
