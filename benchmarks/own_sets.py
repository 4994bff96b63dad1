"""The transfer matrix of our own sets, without the weights that were tuned on their ratings.

python -m benchmarks.own_sets --out DIR [further options of crossval]

The weights of the bundled embedding's blocks were chosen on these ratings. So `equal` joins it, with each
block scaled to the same variance.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import mer_tf
from benchmarks import common

SETS = {"deam": "deam-10s"} | {
    name: name for name in ("four-quadrants", "soundtracks", "world-song", "vgmidi")
}


def main() -> None:
    model = mer_tf.load(any_sound=True)
    files = [path for name in SETS.values() for path in mer_tf.audio.find_audio(common.data(name))]
    vectors = np.array([song.embedding for song in model.predict_all(files)])
    for start, end in model.card.blocks.values():
        vectors[:, start:end] /= np.sqrt(np.nanvar(vectors[:, start:end], axis=0).sum())
    sources = [f"{name}={common.data(folder)}" for name, folder in SETS.items()]
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "equal.npz"), files=list(map(str, files)), embeddings=vectors)
        command = [common.MER_TF, "crossval", *sources, "--embeddings", path, *sys.argv[1:]]
        sys.exit(subprocess.call(command))


if __name__ == "__main__":
    main()
