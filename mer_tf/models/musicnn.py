"""musicnn (Pons and Serra 2019, ISC licence), restated in Keras and filled from its checkpoint."""

import importlib.util
from pathlib import Path

from mer_tf.backend import Tensor, keras, tf
from mer_tf.errors import ModelError
from mer_tf.system import weights

layers = keras.layers

PATCH_FRAMES = 187
"""The three seconds that musicnn was trained on."""
_CHECKPOINT = "MSD_musicnn"


def find_checkpoint() -> Path:
    """The checkpoint's folder: in `MER_TF_WEIGHTS`, else in the installed package."""
    index = f"{_CHECKPOINT}/.index"

    def installed() -> Path:
        package = importlib.util.find_spec("musicnn")
        if package is None or package.origin is None:
            raise FileNotFoundError("musicnn is not installed")
        return Path(package.origin).parent / index

    cure = "run `pip install --no-deps musicnn`, or "
    return weights.find([index, f"musicnn/{index}", ".index"], installed, cure).parent


def build_musicnn(checkpoint: Path, *, patch: int = PATCH_FRAMES) -> keras.Model:
    """From `MusicnnMel` frames to what the network finds in each patch of `patch` frames.

    Outputs, each (batch, patches, n): `pooled`, the maximum and mean of every convolutional
    layer; `penultimate`; and `tags`, the 50 tags of the Million Song Dataset.
    """
    mel = keras.Input((None, 96), name="mel")
    x = _normalise(keras.ops.expand_dims(mel, -1), 0)
    padded = layers.ZeroPadding2D((3, 0))(x)
    shapes = [(204, (7, 38)), (204, (7, 67)), (51, (128, 1)), (51, (64, 1)), (51, (32, 1))]
    maps = []
    for index, (filters, kernel) in enumerate(shapes):
        timbral = kernel[1] > 1
        convolution = layers.Conv2D(
            filters,
            kernel,
            padding="valid" if timbral else "same",
            activation="relu",
            name=_name("conv2d", index),
        )
        maps.append(keras.ops.max(_normalise(convolution(padded if timbral else x), index + 1), 2))
    x = layers.Concatenate()(maps)
    maps = [x]
    for index in (5, 6, 7):
        convolution = layers.Conv1D(
            64, 7, padding="same", activation="relu", name=_name("conv2d", index)
        )
        found = _normalise(convolution(x), index + 1)
        x = found if index == 5 else found + x
        maps.append(x)
    x = layers.Concatenate()(maps)
    # The checkpoint expects each channel's maximum and mean side by side.
    pairs = keras.ops.stack([layers.MaxPool1D(patch)(x), layers.AveragePooling1D(patch)(x)], -1)
    pooled = layers.Reshape((-1, 2 * x.shape[-1]))(pairs)
    x = layers.Dense(200, activation="relu", name="dense")(_normalise(pooled, 9))
    penultimate = _normalise(x, 10)
    tags = layers.Dense(50, activation="sigmoid", name="dense_1")(penultimate)
    outputs = {"pooled": pooled, "penultimate": penultimate, "tags": tags}
    model = keras.Model(mel, outputs, name="musicnn")

    try:
        reader = tf.compat.v1.train.NewCheckpointReader(f"{checkpoint}/")
        for layer in model.layers:
            for weight in layer.weights:
                weight.assign(
                    reader.get_tensor(f"{layer.name}/{weight.name}").reshape(weight.shape)
                )
    except (tf.errors.OpError, ValueError, IndexError) as error:
        raise ModelError(
            f"{checkpoint}: not a whole {_CHECKPOINT} checkpoint; fetch it again"
        ) from error
    return model


def _normalise(x: Tensor, index: int) -> Tensor:
    """The checkpoint's batch norm of this number, on any shape."""
    return layers.BatchNormalization(name=_name("batch_normalization", index))(x)


def _name(kind: str, index: int) -> str:
    """The name that TensorFlow 1 gave this layer in the checkpoint."""
    return f"{kind}_{index}" if index else kind
