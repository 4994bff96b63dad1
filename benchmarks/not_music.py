"""How well the bundled model tells music from sounds that it never heard.

python -m benchmarks.not_music [--seeds 3]

The head is fitted once for each kind of recorded noise. Each fit leaves out that kind, a share of the
speakers and a share of the artists, and then judges just those, each file as `predict` would.
"""

import argparse
import collections

import numpy as np

from benchmarks import common
from benchmarks.bundled import SETTINGS
from mer_tf.audio.rerecording import Altered
from mer_tf.cache.windows import Extractor
from mer_tf.datasets import Song, read_audio, splits
from mer_tf.datasets.sources import read_sources
from mer_tf.inference import pooling
from mer_tf.models.trained import Trained
from mer_tf.training import music_head


def kind_of(song: Song) -> str:
    return song.listeners or ("speech" if music_head.is_speech(song) else song.path.parent.name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    seeds = parser.parse_args().seeds
    model, music = Trained.load(), read_sources(common.bundled_sources()).rated
    other, (branch,) = read_audio(common.data("not-music")).songs, model.network.branches
    window = model.card.window_samples
    extractor = Extractor(branch.front_end, window, branch.minimum, SETTINGS.data.windows_per_song)
    sounds = music_head.gather(branch.encoder, extractor, music, other)
    noises = sorted(set(map(kind_of, other)) - {"speech"})
    drawn = music + [song for song in other if kind_of(song) == "speech"]
    for song in drawn[len(music) :]:
        song.artist = "" if song.path.parent.name == "speech" else song.path.parent.name

    refused = collections.defaultdict(list)
    for seed in range(seeds):
        by_artist = np.random.default_rng(seed).permutation(len(drawn))[
            splits.artists(drawn)
        ] % len(noises)
        fold_of = {
            song.path: noises.index(kind_of(song)) for song in other if kind_of(song) in noises
        }
        fold_of |= {song.path: fold for song, fold in zip(drawn, by_artist, strict=True)}
        folds = np.array([fold_of.get(song.path, -1) for song in sounds.songs])
        by_file = collections.defaultdict(list)
        for fold in range(len(noises)):
            chances = music_head.fit(sounds, folds != fold)(sounds.statistics).numpy()[:, 0]
            for index in np.flatnonzero(folds == fold):
                if not isinstance((song := sounds.songs[index]).clip, Altered):
                    by_file[song.path].append(chances[index] >= pooling.MUSIC)
        for total, songs in (("All music", music), ("All other sound", other)):
            for song in songs:
                verdict = not pooling.has_enough_music(
                    window * sum(by_file[song.path]), window * len(by_file[song.path])
                )
                refused[total].append(verdict)
                refused[kind_of(song)].append(verdict)
    common.print_table(
        ["Sound", "Files", "Refused"],
        [[k, len(x) // seeds, f"{np.mean(x):.1%}"] for k, x in refused.items()],
    )


if __name__ == "__main__":
    main()
