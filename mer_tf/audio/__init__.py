"""Audio as mono float32 at 22,050 Hz: decoding it, cutting it into windows, and changing its sound."""

from mer_tf.audio.clips import Clip, content_key
from mer_tf.audio.decode import (
    MIN_SAMPLES,
    Source,
    is_file,
    load,
    stream,
    stream_array,
    stream_file,
)
from mer_tf.audio.folders import EXTENSIONS, find_audio

__all__ = [
    "EXTENSIONS",
    "MIN_SAMPLES",
    "Clip",
    "Source",
    "content_key",
    "find_audio",
    "is_file",
    "load",
    "stream",
    "stream_array",
    "stream_file",
]
