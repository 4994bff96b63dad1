"""The encoder of whisper-tiny (Radford et al. 2022, MIT licence), restated in Keras as a teacher."""

from pathlib import Path

import numpy as np

from mer_tf.backend import Tensor, keras
from mer_tf.errors import require_extra
from mer_tf.system import weights

layers = keras.layers

_WIDTH, _HEADS, _BLOCKS = 384, 6, 4


def find_weights() -> Path:
    """`whisper-tiny/model.safetensors` in `MER_TF_WEIGHTS`, else from the Hugging Face Hub."""

    def from_the_hub() -> Path:
        hub = require_extra("huggingface_hub", "distill")
        return Path(hub.hf_hub_download("openai/whisper-tiny", "model.safetensors"))

    return weights.find(["whisper-tiny/model.safetensors"], from_the_hub)


def build_whisper(path: Path, *, frames: int) -> keras.Model:
    """From `frames` of `WhisperMel` to all five hidden states, (batch, frames / 2, 5 x 384).

    Whisper pads every clip to 30 s. Attention here spans the clip alone, at a third of the cost.
    """
    load_file = require_extra("safetensors.numpy", "distill").load_file
    stored = {name.removeprefix("model.encoder."): w for name, w in load_file(path).items()}

    def filled(layer: keras.Layer, name: str, x: Tensor) -> Tensor:
        output = layer(x)
        layer.set_weights([stored[f"{name}.weight"].T, stored[f"{name}.bias"]])
        return output

    def attention(name: str, x: Tensor) -> Tensor:
        layer = layers.MultiHeadAttention(_HEADS, _WIDTH // _HEADS)
        output = layer(x, x)
        values = []
        for part in ("q", "k", "v", "out"):
            bias = stored.get(f"{name}.{part}_proj.bias", np.zeros(_WIDTH))
            values += [stored[f"{name}.{part}_proj.weight"].T, bias]
        layer.set_weights([v.reshape(w.shape) for v, w in zip(values, layer.weights, strict=True)])
        return output

    x = mel = keras.Input((frames, 80), name="mel")
    for stride in (1, 2):
        convolution = layers.Conv1D(_WIDTH, 3, stride, activation="gelu")
        x = filled(convolution, f"conv{stride}", layers.ZeroPadding1D(1)(x))
    states = [x]
    x = x + stored["embed_positions.weight"][None, : x.shape[1]]
    for block in (f"layers.{index}" for index in range(_BLOCKS)):
        y = filled(layers.LayerNormalization(epsilon=1e-5), f"{block}.self_attn_layer_norm", x)
        x = x + attention(f"{block}.self_attn", y)
        y = filled(layers.LayerNormalization(epsilon=1e-5), f"{block}.final_layer_norm", x)
        y = filled(layers.Dense(4 * _WIDTH, activation="gelu"), f"{block}.fc1", y)
        x = x + filled(layers.Dense(_WIDTH), f"{block}.fc2", y)
        states.append(x)
    states[-1] = filled(layers.LayerNormalization(epsilon=1e-5), "layer_norm", x)
    return keras.Model(mel, layers.Concatenate()(states), name="whisper")
