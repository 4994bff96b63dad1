"""Score audio files of any format over gRPC. It decodes them as `mer-tf predict` does.

python export/grpc_client.py 127.0.0.1:8500 song.mp3
"""

import json
import sys

import grpc
import numpy as np
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

from mer_tf import audio
from mer_tf.backend import tf


def predict(server: str, samples: np.ndarray) -> dict[str, float]:
    request = predict_pb2.PredictRequest()
    request.model_spec.name, request.model_spec.signature_name = "mer_tf", "serving_default"
    request.inputs["audio"].CopyFrom(tf.make_tensor_proto(samples[None], tf.float32))
    with grpc.insecure_channel(server) as channel:
        response = prediction_service_pb2_grpc.PredictionServiceStub(channel).Predict(
            request, timeout=120
        )
    return {name: float(tf.make_ndarray(x)[0]) for name, x in sorted(response.outputs.items())}


if __name__ == "__main__":
    for name in sys.argv[2:]:
        print(json.dumps({"file": name} | predict(sys.argv[1], audio.load(name))))
