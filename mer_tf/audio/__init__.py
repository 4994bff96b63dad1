"""Audio as mono float32 at 22,050 Hz: decoding it, cutting it into windows, and changing its sound."""

from mer_tf.audio.clips import EXTENSIONS, Clip, content_key, find_audio
from mer_tf.audio.decode import MIN_SAMPLES, load, stream, stream_array, stream_file

__all__ = [
    "EXTENSIONS",
    "MIN_SAMPLES",
    "Clip",
    "content_key",
    "find_audio",
    "load",
    "stream",
    "stream_array",
    "stream_file",
]
