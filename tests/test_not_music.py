"""The bundled model gives no mood to what is not music."""

import json

import numpy as np
import pytest
from helpers import RATE, mer_tf_command, music, rows_of, tone, write_wav

import mer_tf
from mer_tf.inference.pooling import SongMean

TIME = np.arange(20 * RATE) / RATE
SOUNDS = {
    "white noise": np.random.default_rng(0).normal(0, 0.1, len(TIME)),
    "hum": sum(tone(50 * n, 20) / n for n in (1, 2, 3)),
    "pure hum": tone(60, 20),
    "siren": 0.3 * np.sin(2 * np.pi * 900 * TIME + 300 * np.sin(2 * np.pi * TIME)),
}


@pytest.mark.parametrize("name", SOUNDS)
def test_it_gets_an_empty_row_and_a_reason_unless_any_sound_is_asked_for(name, tmp_path):
    path = write_wav(tmp_path / "a.wav", SOUNDS[name])
    result = mer_tf_command("predict", path, "--emotions", "--format", "csv").succeeded()
    (row,) = rows_of(result.out)
    assert [column for column, cell in row.items() if cell] == ["file", "music", "reason"]
    assert "a.wav: does not sound like music" in result.err
    assert np.isnan(mer_tf.load().timeline(path).emotion).all()
    scored = json.loads(mer_tf_command("predict", path, "--any-sound", "--format", "jsonl").out)
    assert scored["mood"]
    assert scored["music"] == pytest.approx(float(row["music"]), abs=1e-5)


def test_a_noisy_gap_moves_neither_the_score_nor_the_timeline():
    model, song = mer_tf.load(), music(20, tempo=1)
    alone = model.predict(song, RATE)
    interrupted = np.concatenate([song[: 10 * RATE], *SOUNDS.values(), song[10 * RATE :]])
    found, timeline = model.predict(interrupted, RATE), model.timeline(interrupted, RATE)
    assert [found.valence, found.arousal] == pytest.approx([alone.valence, alone.arousal], abs=1e-5)
    assert found.music == pytest.approx(alone.music / 5, abs=0.05)
    assert np.isnan(timeline.arousal[20:-20]).all()
    assert np.nanmean(timeline.arousal) == pytest.approx(alone.arousal, abs=1e-3)


@pytest.mark.parametrize(
    ("music_windows", "others", "scored"), [(1, 3, True), (1, 4, False), (2, 99, True)]
)
def test_a_song_needs_a_quarter_or_fifteen_seconds_of_music(music_windows, others, scored):
    song = SongMean(any_sound=False)
    for chance in [0.9] * music_windows + [0.1] * others:
        song.add({"valence": np.float32(0), "music": np.float32(chance)}, 10 * RATE)
    assert (song.reason is None) == scored


def test_a_rated_noise_is_evaluated_with_a_word(tmp_path):
    for name, samples in SOUNDS.items():
        write_wav(tmp_path / f"{name}.wav", samples)
    rows = [f"{name}.wav,{n / 4},0" for n, name in enumerate(SOUNDS)]
    (tmp_path / "labels.csv").write_text("\n".join(["file,valence,arousal", *rows]))
    result = mer_tf_command("evaluate", tmp_path, "--format", "json").succeeded()
    assert json.loads(result.out)["songs"] == 4
    assert "4 of the songs" in result.err
