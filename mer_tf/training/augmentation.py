"""Augmenting cached features inside `tf.data`."""

import warnings
from collections.abc import Callable

import numpy as np

from mer_tf.backend import Tensor, tf
from mer_tf.cache.windows import Examples
from mer_tf.conventions import FloatArray, IntArray
from mer_tf.errors import UsageError
from mer_tf.settings import Pretraining
from mer_tf.system.console import muted


def equally_long(
    examples: Examples,
    order: IntArray,
    rng: np.random.Generator,
    *,
    shift: bool = False,
    stretch: float = 0.0,
) -> tf.data.Dataset:
    """The windows in `order`, each (frames, bins) and as long as the longest: a shorter one goes round again.

    `shift` starts each at a random frame, and `stretch` changes its speed by up to that share.
    """
    rows = np.array([location.rows for location in examples.locations])
    frames = int(rows.max())
    shape = (frames, examples.bins)
    if not shift and not stretch and rows.min() == frames:
        return examples.features(order).map(lambda x: tf.ensure_shape(x, shape))
    starts = (rng.integers(rows[order]) * shift).astype(np.float32)
    speeds = (1 + rng.uniform(-stretch, stretch, len(order))).astype(np.float32)

    def pick(x: Tensor, start: Tensor, speed: Tensor) -> Tensor:
        positions = tf.cast(start + speed * tf.range(frames, dtype=tf.float32), tf.int32)
        return tf.ensure_shape(tf.gather(x, positions % tf.shape(x)[0]), shape)

    draws = [tf.data.Dataset.from_tensor_slices(values) for values in (starts, speeds)]
    return tf.data.Dataset.zip(examples.features(order), *draws).map(pick)


def masked(
    windows: tf.data.Dataset, mean: FloatArray, settings: Pretraining, seed: int
) -> tf.data.Dataset:
    """Blank a run of frames and a run of bins (Park et al. 2019) to each bin's `mean`, (bins,)."""
    frames, bins = windows.element_spec.shape
    widths = {"time": int(settings.time_mask * frames), "freq": int(settings.frequency_mask * bins)}
    masks = [(_tfio_mask(name), width) for name, width in widths.items() if width]

    def mask(x: Tensor) -> Tensor:
        tf.random.set_seed(seed)  # In here it seeds this graph alone.
        x -= mean
        for function, width in masks:
            x = function(x, width)
        return x + mean

    # The masks fill with 0, take one example, and ignore the seed in a parallel map.
    return windows.map(mask) if masks else windows


def mixed_up(
    batches: tf.data.Dataset, alpha: float, count: int, rng: np.random.Generator
) -> tf.data.Dataset:
    """Blend each of `count` batches of (features, ratings) with itself reversed (Zhang et al. 2018)."""
    if not alpha:
        return batches
    shares = tf.data.Dataset.from_tensor_slices(rng.beta(alpha, alpha, count).astype(np.float32))

    def blend(batch: tuple[Tensor, Tensor], share: Tensor) -> tuple[Tensor, ...]:
        return tuple(share * x + (1 - share) * tf.reverse(x, [0]) for x in batch)

    return tf.data.Dataset.zip(batches, shares).map(blend)


def _tfio_mask(name: str) -> Callable[[Tensor, int], Tensor]:
    """A function of (frames, bins) and the widest mask."""
    try:
        # Its native library does not load, and says so. The masks are plain TensorFlow.
        with warnings.catch_warnings(action="ignore"), muted():
            import tensorflow_io as tfio
    except ImportError as error:
        raise UsageError(
            "time and frequency masks need tensorflow-io, which needs Python below 3.13; set "
            "time_mask = 0 and frequency_mask = 0 under [pretraining] in --config"
        ) from error
    mask: Callable[[Tensor, int], Tensor] = getattr(tfio.audio, f"{name}_mask")
    return mask
