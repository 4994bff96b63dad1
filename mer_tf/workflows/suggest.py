"""The steps of `mer-tf suggest`."""

from pathlib import Path

import mer_tf
from mer_tf.adaptation.suggest import choose
from mer_tf.datasets import MIN_RATINGS, read_audio, sample
from mer_tf.errors import DatasetError, UsageError
from mer_tf.evaluation.assessment import predict_songs
from mer_tf.reports.rating_kit import write_kit
from mer_tf.settings import Data
from mer_tf.workflows.destination import exclusive_folder
from mer_tf.workflows.left_out import LeftOut


def suggest_clips(
    dataset: Path, out: Path, count: int, model: Path | None, songs: int | None, seed: int
) -> LeftOut:
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise UsageError(f"{out}: holds files, which may be ratings; give --out a new folder")
    music = read_audio(dataset)
    with exclusive_folder(out):
        drawn = sample(music.songs, songs or Data().target_songs, seed)
        opened, left_out = mer_tf.load(model), LeftOut(music)
        found = left_out.after(predict_songs(opened, drawn))
        if len(found.songs) < MIN_RATINGS:
            raise DatasetError(
                f"{dataset}: {len(found.songs)} songs are too few; give at least {MIN_RATINGS}"
            )
        chosen = choose(found, opened.card.known.rated, count)
        if not chosen:
            raise DatasetError(f"{dataset}: {model} has ratings of all these songs; add more music")
        write_kit(chosen, dataset, out, model)
    print(f"Rate {len(chosen)} clips in a browser: {out / 'rate.html'}")
    print(f"Or fill in, from -1 to 1:     {out / 'ratings.csv'}")
    return left_out
