"""The networks of Chen (2018), chapter 4. Time is the second axis, and bins are channels."""

from collections.abc import Sequence

from mer_tf.backend import Tensor, keras
from mer_tf.models.layers import ClipWeights, Standardise, StatisticsPooling

layers = keras.layers

type Convolutions = Sequence[tuple[int, int]]
"""(width, stride) of each layer."""

TIMBRE: Convolutions = ((4, 3), (4, 2), (3, 3), (3, 3), (2, 2))
RHYTHM: Convolutions = ((4, 3), (3, 2), (3, 2))
_HEAD = ((64, 8, 4), (128, 4, 2), (256, 2, 1))


def build_encoder(bins: int, convolutions: Convolutions = TIMBRE) -> keras.Model:
    """(frames, bins) to (128, 3). A first filter as tall as the input is a 1-D convolution."""
    x = features = keras.Input((None, bins), name="features")
    x = Standardise(name="standardise")(x)
    for width, stride in convolutions:
        x = layers.Conv1D(128, width, stride)(x)
        x = layers.ELU()(layers.BatchNormalization(momentum=0.9)(x))
    return keras.Model(features, StatisticsPooling()(x), name="encoder")


def frames_needed(convolutions: Convolutions) -> int:
    """The input that gives two output frames, the fewest that have a deviation."""
    frames = 2
    for width, stride in reversed(convolutions):
        frames = (frames - 1) * stride + width
    return frames


def build_regressor(shape: Sequence[int], axes: int, *, dropout: float = 0.0) -> keras.Model:
    """A representation, (128, 3) in the thesis, to one value in -1..1 for each axis."""
    representation = keras.Input(shape, name="representation")
    x = _convolved(layers.Dropout(dropout)(representation))
    emotion = layers.Dense(axes, activation="tanh")(layers.Dropout(dropout)(x))
    return keras.Model(representation, emotion, name="regressor")


def build_critic(shape: Sequence[int], *, clip: float | None) -> keras.Model:
    """The regressor's network with one linear output, and its weights in -clip..clip."""
    representation = keras.Input(shape, name="representation")
    options = clipped(clip)
    score = layers.Dense(1, **options)(_convolved(representation, **options))
    return keras.Model(representation, score, name="critic")


def clipped(clip: float | None) -> dict[str, object]:
    """Layer options that keep every weight in -clip..clip from the start."""
    if clip is None:
        return {}
    return {
        "kernel_initializer": keras.initializers.RandomUniform(-clip, clip),
        "kernel_constraint": ClipWeights(clip),
        "bias_constraint": ClipWeights(clip),
    }


def _convolved(x: Tensor, **options: object) -> Tensor:
    """(batch, positions, ...) to (batch, n)."""
    x = layers.Reshape((x.shape[1], -1))(x)
    for filters, width, stride in _HEAD:
        x = layers.Conv1D(filters, width, stride, activation="elu", **options)(x)
    return layers.Flatten()(x)
