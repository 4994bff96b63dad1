"""How well the bundled model tells music from sounds that it never heard.

python -m benchmarks.not_music [--seeds 3]

The head is fitted once for each kind of recorded noise, and chooses its settings on its own sounds. Each
fit leaves out that kind, a share of the speakers and a share of the artists, and then judges just those,
each file as `predict` would.
"""

import argparse
import collections
import itertools
import re

import numpy as np

from benchmarks import common
from benchmarks.bundled import SETTINGS
from mer_tf.cache.windows import Extractor
from mer_tf.datasets import read_audio
from mer_tf.datasets.sources import read_sources
from mer_tf.inference import pooling
from mer_tf.models.trained import Trained
from mer_tf.training import music_head
from mer_tf.training.sounds import SPEECH, by_file, gather, held_together, kind_of

GENRES = {"Rap": r"\brap\b|hip-hop", "Ambient": "ambient|new age|experimental"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    seeds = parser.parse_args().seeds
    model, music = Trained.load(), read_sources(common.bundled_sources()).rated
    other, (branch,) = read_audio(common.data("not-music")).songs, model.network.branches
    window = model.card.window_samples
    extractor = Extractor(branch.front_end, window, branch.minimum, SETTINGS.data.windows_per_song)
    sounds = gather(branch.encoder, extractor, music, other)
    noises = sorted(set(map(kind_of, other)) - {SPEECH})
    kinds, groups = np.array(list(map(kind_of, sounds.songs))), held_together(sounds)
    is_recorded = np.isin(kinds, list(map(kind_of, music + other)))

    refused = collections.defaultdict(list)
    for seed in range(seeds):
        folds = np.random.default_rng(seed).permutation(groups.max() + 1)[groups] % len(noises)
        for fold, noise in enumerate(noises):
            folds[kinds == noise] = fold
        chances = np.full(len(folds), np.nan)
        for fold in range(len(noises)):
            held = is_recorded & (folds == fold)
            paths = {song.path for song in itertools.compress(sounds.songs, held)}
            mixed_in = np.array([getattr(x.clip, "other", None) in paths for x in sounds.songs])
            chances[held] = music_head.fit(sounds.only(~held & ~mixed_in))(sounds.statistics[held])[
                :, 0
            ]
        for index, chance in by_file(sounds, chances).items():
            if is_recorded[index]:
                genre = sounds.songs[index].genre.lower()
                rows = [kinds[index], *(x for x in GENRES if re.search(GENRES[x], genre))]
                rows += ["All music"] if sounds.is_music[index] else []
                is_noisy = sounds.songs[index].path.parent.name == SPEECH
                rows += ["speech, TEN VAD"] if is_noisy else []
                for row in rows + (["All noises"] if kinds[index] in noises else []):
                    refused[row].append(chance < pooling.MUSIC)
                if sounds.is_music[index] and chance < pooling.MUSIC:
                    print(f"Draw {seed} refused {kinds[index]}'s {sounds.songs[index].path.name}")
    common.print_table(
        ["Sound", "Files", "Refused"],
        [[k, len(x) // seeds, f"{np.mean(x):.1%}"] for k, x in refused.items()],
    )


if __name__ == "__main__":
    main()
