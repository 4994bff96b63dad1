"""The encoders that the settings can name."""

import math

from mer_tf.backend import keras
from mer_tf.conventions import SAMPLE_RATE
from mer_tf.features.base import FrontEnd
from mer_tf.models import musicnn, thesis
from mer_tf.models.layers import Standardise

_CONVOLUTIONS = {"timbre": thesis.TIMBRE, "pitch": thesis.TIMBRE, "rhythm": thesis.RHYTHM}


def minimum_samples(name: str, front_end: FrontEnd) -> int:
    """The least audio that an encoder takes. Shorter audio is repeated up to it."""
    if name == "bundled":
        return SAMPLE_RATE
    frames = (
        musicnn.PATCH_FRAMES if name == "musicnn" else thesis.frames_needed(_CONVOLUTIONS[name])
    )
    return max(SAMPLE_RATE, math.ceil(frames * front_end.hop_length))


def build_encoder(name: str, front_end: FrontEnd) -> keras.Model:
    """musicnn with its makers' weights, or one of the thesis's encoders with random ones."""
    if name in _CONVOLUTIONS:
        return thesis.build_encoder(front_end.bins, _CONVOLUTIONS[name])
    features = keras.Input((None, front_end.bins), name="features")
    found = musicnn.build_musicnn(musicnn.find_checkpoint())(features)
    patches = keras.layers.Concatenate()([found["pooled"], found["penultimate"]])
    pooled = keras.layers.GlobalAveragePooling1D()(patches)
    return keras.Model(features, Standardise(name="balance")(pooled), name="encoder")
