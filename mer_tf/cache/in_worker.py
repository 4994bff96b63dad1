"""A song's features in a worker process, which imports no TensorFlow."""

from pathlib import Path

from mer_tf.audio import Clip
from mer_tf.audio.rerecording import windows_of
from mer_tf.conventions import FloatArray
from mer_tf.inference import litert


def features_of(front_end: Path, length: int, most: int, clip: Clip) -> list[dict[str, FloatArray]]:
    """A record of (frames, bins) for each of `windows_of`, by a front end's TFLite file."""
    return [litert.opened(front_end)(cut.samples) for cut in windows_of(length, most, clip)]
