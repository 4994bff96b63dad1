"""Rebuilds the weights of the fast salience network."""

from collections.abc import Sequence
from pathlib import Path

from mer_tf.cli import common, options
from mer_tf.cli.options import number, path
from mer_tf.errors import UsageError


@common.command
@path("--source", "DATASET", "Music to learn on. Repeat it.", multiple=True, required=True)
@path("--out", "FILE", "The weights, as .npz.", required=True)
@number("--songs", "Songs to draw from the training split.", 1, default=200)
@number("--rounds", "Rounds of 400 steps.", 1, default=8)
@options.overwrite
def distill_salience(
    source: Sequence[Path], out: Path, songs: int, rounds: int, overwrite: bool
) -> None:
    """Have the published network label the first 5 s of some songs, and train the small one on that."""
    from mer_tf.datasets import read_dataset, sample
    from mer_tf.workflows.destination import Destination
    from mer_tf.workflows.left_out import LeftOut

    datasets = [read_dataset(folder) for folder in source]
    music = [song for dataset in datasets for song in dataset.songs]
    drawn = sample([song for song in music if song.is_for_training], songs, 0)

    if out.suffix.lower() != ".npz":
        raise UsageError(f"--out {out}: end the name with .npz")
    left_out = LeftOut(*datasets)
    with Destination(out, overwrite).claimed() as destination, destination.draft() as draft:
        from mer_tf.distillation import salience

        salience.distil(left_out.after(salience.label_songs(drawn)), rounds, draft)
    common.finish(left_out.songs)


if __name__ == "__main__":
    common.run(distill_salience)
