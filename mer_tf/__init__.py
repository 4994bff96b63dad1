"""Music emotion recognition: valence and arousal, per song and over time."""

import os
from typing import TYPE_CHECKING

from mer_tf.errors import MerError

if TYPE_CHECKING:
    from mer_tf.inference.model import Model

__version__ = "0.1.0"
__all__ = ["MerError", "load"]


def load(folder: str | os.PathLike[str] | None = None) -> "Model":
    """Open a model folder, or the bundled model. TensorFlow is not imported."""
    from mer_tf.inference.model import Model

    return Model(folder)
