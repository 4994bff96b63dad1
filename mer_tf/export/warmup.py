"""Requests that TF Serving plays when it loads a version, so that no client pays for the first run."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mer_tf.backend import tf
from mer_tf.conventions import SAMPLE_RATE
from mer_tf.datasets import synthetic

WARMUP = Path("assets.extra", "tf_serving_warmup_requests")
MODEL_NAME = "mer_tf"


def write_warmup(version: Path, signatures: Sequence[str], window: int) -> None:
    from tensorflow_serving.apis import prediction_log_pb2

    music = synthetic.play("keys", 0, True, 0, window / SAMPLE_RATE, np.random.default_rng(0))
    special: dict[str, dict[str, object]] = {
        "padded": {"audio": music[None], "lengths": np.array([window], np.int32)},
        "wav": {"wav": [tf.audio.encode_wav(music[:, None], SAMPLE_RATE).numpy()]},
    }
    (version / WARMUP).parent.mkdir(exist_ok=True)
    with tf.io.TFRecordWriter(str(version / WARMUP)) as writer:
        for signature in signatures:
            log = prediction_log_pb2.PredictionLog()
            request = log.predict_log.request
            request.model_spec.name, request.model_spec.signature_name = MODEL_NAME, signature
            for name, value in special.get(signature, {"audio": music[None]}).items():
                request.inputs[name].CopyFrom(tf.make_tensor_proto(value))
            writer.write(log.SerializeToString())
