import shutil

import numpy as np
import pytest
from helpers import RATE, mer_tf_command, music, write_wav

from mer_tf import audio
from mer_tf.backend import keras, tf
from mer_tf.cache import records
from mer_tf.cache.windows import Extractor
from mer_tf.datasets import read_dataset
from mer_tf.features.mel import LogMel
from mer_tf.inference import litert
from mer_tf.settings import Pretraining
from mer_tf.system import files
from mer_tf.training import augmentation


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MER_TF_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def songs(tmp_path):
    for index, seconds in enumerate([1, 7, 2.5, 3, 1.5]):
        write_wav(tmp_path / "music" / f"{index}.wav", music(seconds, index))
    return tmp_path / "music"


def extract(folder):
    return Extractor(LogMel(), 3 * RATE, 2 * RATE, 4)(read_dataset(folder).songs)


def test_clips_of_any_length_give_what_the_layer_gives_each_alone(songs):
    examples = extract(songs)
    assert examples.owners.tolist() == [0, 1, 1, 1, 2, 3, 4]
    stored = list(examples.features().as_numpy_iterator())
    repeated = np.tile(audio.load(songs / "0.wav"), 2)
    np.testing.assert_allclose(stored[0], LogMel()(repeated[None])[0], atol=1e-3)
    mean = keras.Sequential([keras.Input((None, 96)), keras.layers.GlobalAveragePooling1D()])
    np.testing.assert_allclose(examples.apply(mean), [x.mean(axis=0) for x in stored], atol=1e-3)


def test_a_second_run_extracts_only_new_content(songs, capsys):
    extract(songs)
    (songs / "0.wav").rename(songs / "renamed.wav")
    extract(songs)
    assert "nothing to extract" in capsys.readouterr().err
    write_wav(songs / "1.wav", music(2, 9))
    extract(songs)
    assert "from 1 of 5 clips" in capsys.readouterr().err


def test_a_damaged_front_end_is_made_again(songs):
    extract(songs)
    (kept,) = files.cache_folder().rglob("*.tflite")
    kept.write_bytes(kept.read_bytes()[:100])
    write_wav(songs / "1.wav", music(2, 9))
    litert.opened.cache_clear()
    assert len(extract(songs).songs) == 5


def test_unreadable_and_silent_songs_are_reported_and_left_out(songs):
    (songs / "bad.mp3").write_text("not audio")
    shutil.copy(songs / "bad.mp3", songs / "worse.mp3")
    write_wav(songs / "quiet.wav", np.zeros(2 * RATE))
    examples = extract(songs)
    assert len(examples.songs) == 5
    assert [path.name for path in examples.unreadable] == ["bad.mp3", "quiet.wav", "worse.mp3"]
    assert all(path.name in cause for path, cause in examples.unreadable.items())
    mer_tf_command("features", songs).failed(1, "bad.mp3", "quiet.wav")


def entries(keys):
    return ((str(key), [{"x": np.full((2, 3), key)}]) for key in keys)


def stored(cache, keys):
    rows = records.read([cache.locations[str(key)][0] for key in keys], {"x": 3})
    return [int(row["x"][0, 0]) for row in rows]


def test_an_interrupted_fill_keeps_its_whole_shards():
    def interrupted():
        yield from entries(range(150))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        records.Cache("test", 0).fill(interrupted())
    cache = records.Cache("test", 0)
    assert len(cache.locations) == 128
    assert stored(cache, [100, 3, 64]) == [100, 3, 64]
    assert (
        sum(1 for _ in tf.data.TFRecordDataset(list(map(str, cache.folder.glob("*.tfrecord")))))
        == 128
    )


def test_two_runs_share_a_cache_and_a_damaged_shard_is_made_again():
    first, second = records.Cache("test", 0), records.Cache("test", 0)
    first.fill(entries(range(5)))
    second.fill(entries(range(3, 9)))
    assert stored(records.Cache("test", 0), range(9)) == list(range(9))
    with open(second.locations["8"][0].shard, "r+b") as file:
        file.truncate(50)
    assert sorted(records.Cache("test", 0).locations) == list("01234")
    assert not records.Cache("test", 1).locations


def test_masks_blank_whole_frames_and_bins_and_follow_the_seed():
    def masked(seed):
        ones = tf.data.Dataset.from_tensor_slices(np.ones((20, 40, 30), "f4"))
        return np.array(
            list(
                augmentation.masked(
                    ones, np.full(30, -5, "f4"), Pretraining(), seed
                ).as_numpy_iterator()
            )
        )

    blank = masked(1) == -5
    frames, bins = blank.all(axis=2, keepdims=True), blank.all(axis=1, keepdims=True)
    assert frames.any()
    assert bins.any()
    np.testing.assert_array_equal(blank, frames | bins)
    np.testing.assert_array_equal(masked(1) == -5, blank)
    assert not np.array_equal(masked(2) == -5, blank)
