"""Requests that TF Serving plays when it loads a version, so that no client pays for the first run."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mer_tf.backend import tf
from mer_tf.conventions import SAMPLE_RATE

WARMUP = Path("assets.extra", "tf_serving_warmup_requests")
MODEL_NAME = "mer_tf"


def write_warmup(version: Path, signatures: Sequence[str], window: int) -> None:
    from tensorflow_serving.apis import prediction_log_pb2

    tone = 0.1 * np.sin(2 * np.pi * 440 * np.arange(window) / SAMPLE_RATE).astype(np.float32)
    special: dict[str, dict[str, object]] = {
        "padded": {"audio": tone[None], "lengths": np.array([window], np.int32)},
        "wav": {"wav": [tf.audio.encode_wav(tone[:, None], SAMPLE_RATE).numpy()]},
    }
    (version / WARMUP).parent.mkdir(exist_ok=True)
    with tf.io.TFRecordWriter(str(version / WARMUP)) as writer:
        for signature in signatures:
            log = prediction_log_pb2.PredictionLog()
            request = log.predict_log.request
            request.model_spec.name, request.model_spec.signature_name = MODEL_NAME, signature
            for name, value in special.get(signature, {"audio": tone[None]}).items():
                request.inputs[name].CopyFrom(tf.make_tensor_proto(value))
            writer.write(log.SerializeToString())
