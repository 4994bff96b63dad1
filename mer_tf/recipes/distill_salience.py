"""Rebuilds the weights of the fast salience network."""

from pathlib import Path
from typing import Annotated

import typer

from mer_tf.cli import common
from mer_tf.errors import UsageError

app = common.new_app()


@app.command()
def distill_salience(
    source: Annotated[
        list[Path],
        typer.Option(metavar="DATASET", help="Music to learn on. Repeat it.", show_default=False),
    ],
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="The weights, as .npz.", show_default=False)
    ],
    songs: Annotated[
        int, typer.Option(metavar="N", min=1, help="Songs to draw from the training split.")
    ] = 200,
    rounds: Annotated[int, typer.Option(metavar="N", min=1, help="Rounds of 400 steps.")] = 8,
    overwrite: common.OverwriteOption = False,
) -> None:
    """Have the published network label the first 5 s of some songs, and train the small one on that."""
    from mer_tf.datasets import read_dataset, sample
    from mer_tf.workflows.destination import Destination
    from mer_tf.workflows.left_out import LeftOut

    datasets = [read_dataset(folder) for folder in source]
    music = [song for dataset in datasets for song in dataset.songs]
    drawn = sample([song for song in music if song.split in ("", "train")], songs, 0)

    if out.suffix.lower() != ".npz":
        raise UsageError(f"--out {out}: end the name with .npz")
    left_out = LeftOut(*datasets)
    with Destination(out, overwrite).claimed() as destination, destination.draft() as draft:
        from mer_tf.distillation import salience

        salience.distil(left_out.after(salience.label_songs(drawn)), rounds, draft)
    common.finish(left_out.songs)


if __name__ == "__main__":
    common.run(app)
