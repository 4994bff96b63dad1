"""A WAV file's bytes to mono at 22,050 Hz, inside the graph.

TensorFlow's own `DecodeWav` takes only 16 bits, and not the header that FFmpeg writes for over two channels.
"""

import math

from mer_tf.audio.polarity import signs_of
from mer_tf.audio.samples import MAX_CHANNELS, MAX_RATE
from mer_tf.backend import Tensor, keras, tf
from mer_tf.conventions import SAMPLE_RATE

_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_UNKNOWN_SIZE = 0x7FFF_0000
"""What was written to a pipe states a size of 0, or this much or more."""
_LEAST_RATE, _RATE_STEP = 8000, 25
"""A multiple of this step has at most 882 phases against 22,050 Hz, which keeps the filter small."""
_CUTOFF, _LOBES, _BETA = 0.9565, 94, 12.5
"""A windowed sinc like soxr's: flat to 0.913 of the lower Nyquist frequency, and 120 dB down beyond it."""
_LEAST_OUTPUTS = 147
"""Of each matrix product. With fewer, its frames would overlap many times."""


def unless(value: Tensor, condition: Tensor, message: str) -> Tensor:
    """`value`, of any shape, or an error for the client if the scalar `condition` is false."""
    with tf.control_dependencies([tf.raw_ops.Assert(condition=condition, data=[message])]):
        return tf.identity(value)


def decoded(wav: Tensor) -> Tensor:
    """A scalar string to (samples,)."""
    start = tf.strings.substr(wav, 0, 12) + " " * 12
    is_wav = tf.equal(tf.strings.substr(start, [0, 8], [4, 4]), ["RIFF", "WAVE"])
    wav = unless(
        wav, tf.reduce_all(is_wav), "this is no WAV file; send one, or use another signature"
    )
    layout = _chunk(wav, "fmt ")
    kind, channels, rate, bits = (_number(layout, *x) for x in ((0, 2), (2, 2), (4, 4), (14, 2)))
    kind = tf.where(kind == _EXTENSIBLE, _number(layout, 24, 2), kind)
    is_known = ((kind == _PCM) & ((bits == 16) | (bits == 24))) | (
        ((kind == _PCM) | (kind == _FLOAT)) & (bits == 32)
    )
    cure = f"the WAV file must have 1 to {MAX_CHANNELS} channels of 16, 24 or 32 bits; convert it"
    wav = unless(wav, is_known & (channels > 0) & (channels <= MAX_CHANNELS), cure)
    data, width = tf.io.decode_raw(_chunk(wav, "data"), tf.uint8), bits // 8
    whole = tf.size(data, tf.int64) // (channels * width) * channels * width
    # With zeros as its lowest bytes, each sample has 32 bits.
    wide = tf.pad(
        tf.reshape(data[:whole], [-1, width]), [[0, 0], [4 - tf.cast(width, tf.int32), 0]]
    )
    wide = tf.ensure_shape(wide, [None, 4])
    samples = tf.cond(
        kind == _FLOAT,
        lambda: tf.bitcast(wide, tf.float32),
        lambda: tf.cast(tf.bitcast(wide, tf.int32), tf.float32) / 2**31,
    )
    samples = tf.reshape(samples, [-1, channels])
    centred = samples - tf.reduce_mean(samples, axis=0)
    signs = signs_of(keras.ops, tf.matmul(centred, centred, transpose_a=True))
    mono = tf.linalg.matvec(samples, signs / tf.cast(channels, tf.float32))
    is_usual = (rate >= _LEAST_RATE) & (rate <= MAX_RATE) & (rate % _RATE_STEP == 0)
    cure = f"the WAV file's rate must be a multiple of {_RATE_STEP} Hz from {_LEAST_RATE} Hz up; resample it"
    rate = tf.cast(unless(rate, is_usual, cure), tf.int32)
    return tf.cond(rate == SAMPLE_RATE, lambda: mono, lambda: resampled(mono, rate))


def resampled(samples: Tensor, rate: Tensor) -> Tensor:
    """(samples,) at the scalar `rate`, to 22,050 Hz."""
    divisors = tf.range(1, SAMPLE_RATE // _LEAST_OUTPUTS + 1)
    common = tf.reduce_max(
        tf.where((rate % divisors == 0) & (SAMPLE_RATE % divisors == 0), divisors, 1)
    )
    hop, outputs = rate // common, SAMPLE_RATE // common
    scale = tf.minimum(outputs / hop, 1)
    reach = tf.cast(_LOBES / scale, tf.int32) + 1
    places = tf.cast(tf.range(-reach, hop + reach), tf.float64)[:, None]
    apart = tf.cast((places - tf.range(outputs) * hop / outputs) * scale, tf.float32)
    angle = tf.where(apart == 0, 1e-9, math.pi * _CUTOFF * apart)
    window = tf.math.bessel_i0(_BETA * tf.sqrt(tf.maximum(0.0, 1 - tf.square(apart / _LOBES))))
    kernel = (
        tf.sin(angle)
        / angle
        * window
        / tf.math.bessel_i0(_BETA)
        * tf.cast(scale * _CUTOFF, tf.float32)
    )
    frames = tf.signal.frame(tf.pad(samples, [[reach, reach + hop]]), hop + 2 * reach, hop)
    count = tf.cast(tf.round(tf.size(samples) / hop * tf.cast(outputs, tf.float64)), tf.int32)
    return tf.reshape(tf.matmul(frames, kernel), [-1])[:count]


def _number(text: Tensor, place: Tensor, size: int) -> Tensor:
    """Little-endian bytes of a scalar string as a scalar. Those beyond its end are zero."""
    place = tf.minimum(tf.cast(place, tf.int32), tf.strings.length(text))
    digits = tf.io.decode_raw(tf.strings.substr(text, place, size), tf.uint8, fixed_length=size)
    return tf.reduce_sum(tf.cast(digits, tf.int64) * [256**n for n in range(size)])


def _chunk(wav: Tensor, name: str) -> Tensor:
    """The content of a scalar string's first chunk of that name."""
    end, four = tf.cast(tf.strings.length(wav), tf.int64), tf.constant(4, tf.int64)
    (place,) = tf.while_loop(
        lambda x: (x + 8 <= end) & (tf.strings.substr(wav, tf.minimum(x, end), four) != name),
        lambda x: [x + 8 + (_number(wav, x + 4, 4) + 1) // 2 * 2],
        [tf.constant(12, tf.int64)],
        maximum_iterations=1000,
    )
    size, left = _number(wav, place + 4, 4), end - place - 8
    size = tf.where((size == 0) | (size >= _UNKNOWN_SIZE), left, size)
    is_whole = (
        (tf.strings.substr(wav, tf.minimum(place, end), four) == name)
        & (size <= left)
        & (left >= 0)
    )
    return tf.strings.substr(
        unless(wav, is_whole, "the WAV file is cut off; send all of it"), place + 8, size
    )
