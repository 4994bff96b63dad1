"""Ordinary files that are easy to misread. Each must give the samples of a plain one."""

import io
import re
import struct

import av
import numpy as np
import pytest
import soundfile
from helpers import RATE, music, tone
from hypothesis import given, settings
from hypothesis import strategies as st
from test_audio import encoded

import mer_tf
from mer_tf import audio
from mer_tf.audio import gaps
from mer_tf.audio.encode import as_frame
from mer_tf.errors import AudioError

SONG, OTHER = music(6), music(5, 1, tempo=1)


def assert_sounds_as(found, expected):
    assert len(found) == pytest.approx(len(expected), abs=0.1 * RATE)
    length = min(len(found), len(expected))
    for part in np.array_split(np.arange(length), 4):
        assert np.corrcoef(found[part], expected[part])[0, 1] > 0.97


def vorbis(samples, rate=RATE, level=0.5):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, format="OGG", compression_level=level)
    return file.getvalue()


@pytest.mark.parametrize(
    "second",
    [
        lambda: vorbis(OTHER, level=0.9),
        lambda: vorbis(np.tile(np.repeat(OTHER, 2)[:, None], 2), 2 * RATE),
        lambda: encoded(OTHER, RATE, "ogg") + b"TAG" + bytes(125),
    ],
)
def test_each_link_of_an_ogg_chain_has_its_own_settings(second):
    chain = vorbis(SONG, level=0.1) + second()
    assert_sounds_as(audio.load(chain), np.concatenate([SONG, OTHER]))
    with pytest.raises(AudioError, match="cut off"):
        audio.load(chain[:-1001])


@pytest.mark.parametrize("signs", [(1, -1), (-1, 1), (1, -1, 1, -1)])
def test_a_reversed_lead_does_not_cancel_the_music(signs):
    channels = np.stack([SONG + 0.2 * n * np.resize(OTHER, len(SONG)) for n in range(len(signs))])
    found = np.concatenate(list(audio.stream_array(channels * np.c_[list(signs)], RATE)))
    np.testing.assert_allclose(found, signs[0] * channels.mean(axis=0), atol=1e-6)


def test_a_lead_that_is_reversed_on_the_way_or_after_a_faint_start_is_found():
    song, hiss = (
        np.resize(SONG, 60 * RATE),
        np.random.default_rng(0).normal(0, 1e-4, (20 * RATE, 2)),
    )
    reversed_ = song[:, None] * [1, -1]
    for before, late in ((song[:, None] * [1, 1], 45), (hiss, 0), (hiss[:, [0, 0]], 0)):
        found = np.concatenate(list(audio.stream_array(np.vstack([before, reversed_]), RATE)))
        np.testing.assert_allclose(
            found[len(before) + late * RATE :], song[late * RATE :], atol=1e-6
        )


def ape_tag(value):
    item = struct.pack("<II", len(value), 2) + b"Cover Art (Front)\0" + value
    header, footer = (
        b"APETAGEX" + struct.pack("<IIII8x", 2000, len(item) + 32, 1, flags)
        for flags in (0xA000_0000, 0x8000_0000)
    )
    return header + item + footer


@pytest.mark.parametrize("extension", ["mp3", "flac", "ogg", "m4a", "wv"])
@pytest.mark.parametrize("after", [b"", b"LYRICSBEGIN000011LYRICS200TAG" + bytes(125)])
def test_tags_after_the_audio_are_no_part_of_it(extension, after):
    plain = encoded(SONG, RATE, extension)
    tagged = plain + ape_tag(np.random.default_rng(0).bytes(300_000)) + after
    np.testing.assert_array_equal(audio.load(tagged), audio.load(plain))


ID3 = b"ID3\3\0\0" + bytes([0, 8, 0, 0]) + bytes(8 << 14)


@pytest.mark.parametrize("extension", ["mp3", "flac", "ogg", "m4a", "wv", "wav"])
@pytest.mark.parametrize("tag", [ID3, ape_tag(bytes(100_000))], ids=["ID3", "APE"])
def test_tags_before_the_audio_are_no_part_of_it(extension, tag):
    plain = encoded(SONG, RATE, extension)
    np.testing.assert_array_equal(audio.load(tag + plain), audio.load(plain))


def test_an_id3_tag_appended_to_an_mp3_does_not_make_it_short():
    assert_sounds_as(audio.load(encoded(SONG, RATE, "mp3") + ID3), SONG)


def test_a_chain_with_tags_and_a_link_of_headers_alone():
    link = vorbis(SONG)
    headers = link[: [match.start() for match in re.finditer(b"OggS", link)][2]]
    found = audio.load(link + ape_tag(bytes(999)) + headers + vorbis(OTHER) + headers)
    assert_sounds_as(found, np.concatenate([SONG, OTHER]))


def test_a_flac_split_at_a_frame_is_whole_and_one_cut_anywhere_else_is_not():
    data = encoded(SONG, RATE, "flac")
    with av.open(io.BytesIO(data)) as container:
        starts = [packet.pos for packet in container.demux() if packet.size]
    found = audio.load(data[: (end := starts[len(starts) // 2])])
    assert_sounds_as(found, SONG[: len(found)])
    for extra in (20, 200):
        with pytest.raises(AudioError, match="cut off"):
            audio.load(data[: end + extra])


def test_an_mp3_that_states_no_length_is_never_cut_off():
    file = io.BytesIO()
    quiet_start = np.pad(SONG, (2 * RATE, 0))
    soundfile.write(
        file, quiet_start, RATE, format="MP3", bitrate_mode="VARIABLE", compression_level=0
    )
    data = file.getvalue()
    with av.open(io.BytesIO(data)) as container:
        first = next(container.demux()).pos
    assert len(audio.load(data[first:-20])) / RATE == pytest.approx(8, abs=0.15)


@pytest.mark.parametrize(("container", "codec"), [("mp4", "aac"), ("matroska", "flac")])
def test_the_first_default_track_is_the_one_scored(container, codec):
    file = io.BytesIO()
    with av.open(file, "w", format=container) as output:
        tracks = [output.add_stream(codec, rate=RATE, layout="mono") for _ in range(3)]
        tracks[1].disposition = tracks[2].disposition = av.stream.Disposition.default
        for track, samples in zip(
            tracks,
            (0 * SONG, SONG, np.random.default_rng(0).normal(0, 0.1, len(SONG))),
            strict=True,
        ):
            output.mux([*track.encode(as_frame(samples, RATE)), *track.encode(None)])
    assert_sounds_as(audio.load(file.getvalue()), SONG)


@pytest.mark.parametrize("name", ["a.mp3", "a.flac", "a.wav"])
def test_an_empty_file_is_called_so(tmp_path, name, capfd):
    (tmp_path / name).touch()
    with pytest.raises(AudioError, match=f"{name}: the file is empty"):
        audio.load(tmp_path / name)
    assert not capfd.readouterr().err


@pytest.mark.parametrize("gap", ["hiss", "hum", "offset"])
def test_a_faint_gap_anywhere_scores_as_a_silent_one(gap):
    model, song = mer_tf.load(any_sound=True), music(24)
    padded = np.concatenate([np.pad(part, (7 * RATE, 5 * RATE)) for part in np.split(song, 2)])[
        :-999
    ]
    faint = {
        "hiss": np.random.default_rng(0).normal(0, 1e-3, len(padded)),
        "hum": np.resize(tone(50, 1), len(padded)) / 100,
        "offset": np.full(len(padded), -0.05),
    }[gap]
    found, expected = (
        model.predict(x, RATE)
        for x in (padded + faint * ((padded == 0) | (gap == "offset")), padded)
    )
    assert [found.valence, found.arousal] == pytest.approx(
        [expected.valence, expected.arousal], abs=0.02
    )
    assert "silent" in model.predict(faint, RATE).reason


@given(st.integers(RATE, 50 * RATE), st.integers(1000, 300_000))
@settings(max_examples=10)
def test_quiet_music_is_no_gap_however_its_blocks_are_cut(length, size):
    quiet = np.resize(SONG, length) / 300
    blocks = np.split(quiet, range(size, length, size))
    np.testing.assert_array_equal(np.concatenate(list(gaps.silenced(blocks))), quiet)


@given(st.integers(0, 70 * RATE), st.integers(1000, 300_000))
@settings(max_examples=10)
def test_gaps_are_the_same_in_a_stream_as_in_the_whole(start, size):
    samples = np.resize(SONG, 80 * RATE) + 0.01
    samples[start : start + 3 * RATE] = np.random.default_rng(0).normal(0, 1e-3, 3 * RATE)
    streamed = np.concatenate(
        list(gaps.silenced(np.split(samples, range(size, len(samples), size))))
    )
    assert not streamed[start + gaps.FRAME : start + 3 * RATE - gaps.FRAME].any()
    frames = np.append(samples, samples[-gaps.FRAME :]).reshape(-1, gaps.FRAME)
    np.testing.assert_allclose(streamed, gaps.cleaned(np, frames)[:-1].ravel(), atol=1e-6)
