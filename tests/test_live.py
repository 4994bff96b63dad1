"""The timeline of audio that is still coming."""

import io
import itertools
import json
import os
import select
import signal
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import soxr
from helpers import RATE, mer_tf_command, music, write_wav

import mer_tf
from benchmarks.live import compared
from mer_tf.audio import pipes
from mer_tf.audio.encode import encode


def followed(samples, sizes, rate=RATE, **options):
    live = mer_tf.load(**options).live(rate)
    ends = itertools.takewhile(
        lambda x: x < len(samples), itertools.accumulate(itertools.cycle(sizes))
    )
    parts = [*map(live.push, np.split(samples, list(ends))), live.close()]
    return np.concatenate([np.column_stack([x.time, x.emotion]) for x in parts])


@pytest.mark.parametrize("listeners", [None, "deam"])
def test_it_follows_a_medley_as_the_offline_timeline_does(listeners):
    traits = [(1, True), (-1, False), (1, False), (-1, True), (0, False)]
    medley = np.concatenate(
        [music(10, n, tempo=x, major=y, loudness=x) for n, (x, y) in enumerate(traits)]
    )
    live, offline = (
        followed(medley, [4000], listeners=listeners),
        mer_tf.load(listeners=listeners).timeline(medley, RATE),
    )
    np.testing.assert_array_equal(live[:, 0], offline.time)
    assert np.corrcoef(live[:, 2], offline.arousal)[0, 1] > 0.85
    # Its valence hardly moves.
    assert np.abs(live[:, 1] - offline.valence).mean() < 0.06


def test_on_medleys_of_real_music_both_axes_correlate_with_it(data):
    assert np.mean([compared("deam-10s", seed)[:2] for seed in range(2)], axis=0).min() > 0.85


def test_the_size_of_the_pieces_changes_nothing():
    stereo = soxr.resample(music(4), RATE, 48_000)[:, None] * [1, -1]
    np.testing.assert_allclose(
        followed(stereo, [1, 0, 16], 48_000), followed(stereo, [10**6], 48_000), atol=1e-4
    )


def test_silence_has_no_value_and_memory_stays_flat():
    live, peaks = mer_tf.load().live(RATE), []
    assert not np.isnan(live.push(music(3)).valence).any()
    tracemalloc.start()
    for _ in range(3):
        tracemalloc.reset_peak()
        steps = live.push(np.zeros(12 * RATE, "f4"))
        peaks.append(tracemalloc.get_traced_memory()[1])
    tracemalloc.stop()
    assert np.isnan(steps.valence).all()
    assert peaks[2] < peaks[1] + 100_000


@pytest.mark.parametrize(
    ("container", "codec", "rate", "joined"),
    [("wav", "pcm_u8", 8000, 0), ("mp3", "libmp3lame", 44_100, 700), ("adts", "aac", 44_100, 99)],
)
def test_each_value_comes_before_a_second_more_of_the_pipe_has(container, codec, rate, joined):
    content = encode(soxr.resample(music(6), RATE, rate), rate, container, codec, 128_000)[joined:]
    command = [
        sys.executable,
        "-m",
        "mer_tf",
        "predict",
        "-",
        "--timeline",
        "--live",
        "--format",
        "jsonl",
    ]
    # In a shell's background job, Ctrl-C would be ignored.
    options = {"bufsize": 0, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options
    ) as process:
        ends, lines = [0, *(len(content) * tenths // 60 for tenths in range(15, 61, 5))], b""
        for step, (start, end) in enumerate(itertools.pairwise(ends), 1):
            process.stdin.write(content[start:end])
            while lines.count(b"\n") < step:
                assert select.select([process.stdout], [], [], 20)[0], f"step {step} is late"
                more = os.read(process.stdout.fileno(), 10**6)
                assert more, "it has ended"
                lines += more
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 130
    assert [json.loads(line)["time"] for line in lines.splitlines()][:10] == [
        n / 2 for n in range(1, 11)
    ]


@pytest.mark.parametrize(
    ("codec", "channels"), [("pcm_s16le", 2), ("pcm_s24le", 6), ("pcm_f32le", 1), ("pcm_alaw", 1)]
)
def test_a_wav_pipe_gives_the_samples_of_its_file(codec, channels):
    content = encode(np.repeat(music(2)[:, None], channels, axis=1), 16_000, "wav", codec)
    endless = content.replace(content[content.index(b"data") :][:8], b"data\xff\xff\xff\x7f")
    for sent in (content + b"LIST\4\0\0\0INFO", endless):
        heard = np.concatenate(list(pipes.stream_live(io.BufferedReader(io.BytesIO(sent)), "-")))
        np.testing.assert_allclose(heard, mer_tf.audio.load(content), atol=1e-5)


def test_what_cannot_be_live_is_refused(tmp_path):
    song = write_wav(tmp_path / "a.wav", music(2))
    mer_tf_command("predict", song, song, "--live").failed(2, "one stream")
    mer_tf_command("predict", song, "--live", "--output", tmp_path / "a.xlsx").failed(2, ".csv")
    mer_tf_command("predict", write_wav(song, music(2)[:9000]), "--live").failed(1, "1 s")
    song.write_text("no audio" * 999)
    mer_tf_command("predict", song, "--live").failed(1, "not readable as audio")
