"""TensorFlow and Keras, imported without their start-up noise. Other modules take them from here."""

import os
from typing import Any

from mer_tf.system.console import muted

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["KERAS_BACKEND"] = "tensorflow"

with muted():
    import keras
    import tensorflow as tf

tf.get_logger().setLevel("ERROR")

type Tensor = Any
serializable = keras.saving.register_keras_serializable("mer_tf")

__all__ = ["Tensor", "keras", "serializable", "tf"]
