"""Adding a version to a folder that TF Serving watches."""

import errno
import itertools
import tempfile
from pathlib import Path

import numpy as np

from mer_tf.conventions import SAMPLE_RATE
from mer_tf.datasets import synthetic
from mer_tf.export.trained import Trained


def add_version(model: Trained, base: Path) -> Path:
    """Write and check the next numbered version. The server sees none of it until it is whole."""
    base.mkdir(parents=True, exist_ok=True)
    seconds = 1.5 * model.card.window_samples / SAMPLE_RATE
    music = synthetic.play("keys", 0, True, 0, seconds, np.random.default_rng(0))
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=base) as folder:
        model.write_version(draft := Path(folder, "version"), music)
        newest = max(
            (int(path.name) for path in base.iterdir() if path.name.isdecimal()), default=0
        )
        for number in itertools.count(newest + 1):
            try:
                return draft.rename(base / str(number))
            except OSError as error:
                # Another export took this number first.
                if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                    raise
    raise AssertionError("unreachable")
