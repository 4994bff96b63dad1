"""Numbered SavedModel versions, in a folder that TF Serving watches."""

import errno
import itertools
from pathlib import Path

import numpy as np

from mer_tf import graphs
from mer_tf.backend import keras, tf
from mer_tf.conventions import SAMPLE_RATE, FloatArray
from mer_tf.datasets import synthetic
from mer_tf.export import serving_graph, warmup
from mer_tf.export.agreement import keras_song, require_same_song
from mer_tf.inference import model_folder
from mer_tf.models.trained import Trained
from mer_tf.system import files, interrupts


def write_version(
    trained: Trained,
    path: Path,
    samples: FloatArray,
    model: keras.Model | None = None,
    any_sound: bool = False,
) -> None:
    """Write one version for TF Serving, and check it against Keras on music of shape (samples,)."""
    model = model or trained.network.assemble()
    window = trained.card.window_samples
    signatures = serving_graph.signatures(trained.network, model, trained.card, any_sound)
    graphs.save(signatures, path, model)
    warmup.write_warmup(path, list(signatures), window)
    served = tf.saved_model.load(str(path)).signatures["serving_default"]
    for some in (samples[:SAMPLE_RATE], samples):
        found = served(audio=tf.constant(some[None]))
        require_same_song(
            model_folder.SAVED_MODEL, found, keras_song(model, some, trained.card, any_sound)
        )


def add_version(model: Trained, base: Path, any_sound: bool = False) -> Path:
    """Write and check the next numbered version. The server sees none of it until it is whole."""
    seconds = 1.5 * model.card.window_samples / SAMPLE_RATE
    music = synthetic.play("keys", 0, True, 0, seconds, np.random.default_rng(0))
    with files.drafting(base) as folder:
        write_version(model, draft := folder / "version", music, any_sound=any_sound)
        interrupts.check()
        for number in itertools.count(max(model_folder.versions(base), default=0) + 1):
            try:
                return draft.rename(base / str(number))
            except OSError as error:
                # Another export took this number first.
                if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                    raise
    raise AssertionError("unreachable")
