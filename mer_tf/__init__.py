"""Music emotion recognition: valence and arousal, per song and over time."""

import importlib
import os
from types import ModuleType
from typing import TYPE_CHECKING

from mer_tf.errors import MerError

if TYPE_CHECKING:
    from mer_tf import audio
    from mer_tf.inference.model import Model

__version__ = "0.2.0"
__all__ = ["MerError", "audio", "load"]


def load(
    folder: str | os.PathLike[str] | None = None,
    *,
    listeners: str | None = None,
    any_sound: bool = False,
) -> Model:
    """Open a model folder, or the bundled model. TensorFlow is not imported.

    `listeners` names the training set whose listeners it answers as. `any_sound` scores what is not music.
    """
    from mer_tf.inference.model import Model

    model = Model(folder, listeners, any_sound)
    if model.card.kind == "features":
        from mer_tf.papers.xu2015.saved_run import SavedRun

        return SavedRun(folder)
    return model


def __getattr__(name: str) -> ModuleType:
    # The decoder is imported on first use, so that `--help` stays quick.
    if name == "audio":
        return importlib.import_module("mer_tf.audio")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
