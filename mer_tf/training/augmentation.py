"""Augmenting cached features inside `tf.data`."""

import numpy as np

from mer_tf.backend import Tensor, tf
from mer_tf.cache.windows import Examples
from mer_tf.conventions import FloatArray, IntArray
from mer_tf.settings import Pretraining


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
    shape, shares = windows.element_spec.shape, (settings.time_mask, settings.frequency_mask)

    def mask(number: Tensor, x: Tensor) -> Tensor:
        draws = tf.random.stateless_uniform([2, 2], tf.stack([tf.constant(seed, tf.int64), number]))
        blank = []
        for axis, (size, share) in enumerate(zip(shape, shares, strict=True)):
            width = tf.floor(draws[axis, 0] * int(share * size))
            places = tf.range(size, dtype=tf.float32) - tf.floor(draws[axis, 1] * (size - width))
            blank.append((places >= 0) & (places < width))
        return tf.where(blank[0][:, None] | blank[1], tf.cast(mean, x.dtype), x)

    return windows.enumerate().map(mask) if any(shares) else windows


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
