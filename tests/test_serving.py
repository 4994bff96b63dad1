"""`mer-tf export`, the SavedModel's signatures, and the files in export/."""

import base64
import http.server
import io
import json
import re
import runpy
import shutil
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
import soundfile
import soxr
import yaml
from google.protobuf import (
    descriptor_pb2,
    descriptor_pool,
    message_factory,
    text_format,
    wrappers_pb2,
)
from helpers import RATE, ROOT, mer_tf_command, music, python
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow_serving.apis import predict_pb2, prediction_log_pb2, prediction_service_pb2_grpc

import mer_tf
from mer_tf.audio.encode import encode
from mer_tf.backend import tf
from mer_tf.conventions import AXES, EMOTIONS, INTERVALS
from mer_tf.export import wav_graph

SONG = np.concatenate(
    [np.zeros(RATE // 2 + 9, "f4"), music(8.5), np.zeros(12 * RATE, "f4"), music(6.3, 1, tempo=1)]
)


@pytest.fixture(scope="module")
def base(once):
    def build(path):
        (path / "7").mkdir(parents=True)
        mer_tf_command("export", "--out", path).succeeded()

    return once("served", build)


@pytest.fixture(scope="module")
def serve(base):
    from c_api import Session

    return Session(base / "8").run


def wav_of(samples, rate=RATE):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, "PCM_16", format="WAV")
    return file.getvalue()


def expected(samples, names=(*AXES, *INTERVALS, "music", *EMOTIONS)):
    found = mer_tf.load().predict(samples, RATE)
    return pytest.approx({name: getattr(found, name) for name in names}, abs=1e-3, nan_ok=True)


def row(outputs, index=0):
    return {name: float(values[index]) for name, values in outputs.items()}


def test_a_version_is_added_beside_the_old_ones(base):
    assert sorted(path.name for path in base.iterdir()) == ["7", "8"]


def test_a_served_song_scores_as_predict_scores_it(serve):
    assert row(serve("serving_default", audio=np.stack([SONG[::-1], SONG])), 1) == expected(SONG)
    np.testing.assert_allclose(
        serve("embedding", audio=SONG[None])["embedding"][0],
        mer_tf.load().predict(SONG, RATE).embedding,
        atol=1e-3,
    )


@pytest.mark.parametrize("tail", [2204, 2205])
def test_a_short_tail_is_served_as_predict_hears_it(serve, tail):
    song = np.concatenate([music(10, tempo=-1), 9 * music(1, tempo=1)[:tail]])
    whole, first = (mer_tf.load().predict(x, RATE) for x in (song, song[: 10 * RATE]))
    assert (whole.valence == first.valence) == (tail == 2204)
    served = serve("embedding", audio=song[None])["embedding"][0]
    np.testing.assert_allclose(served, whole.embedding, atol=1e-4)


def test_faint_gaps_an_offset_and_a_reversed_lead_are_served_as_predict_hears_them(serve):
    hissing = (SONG + np.random.default_rng(0).normal(0.01, 1e-3, len(SONG))).astype("f4")
    assert row(serve("serving_default", audio=hissing[None])) == expected(hissing)
    wav = wav_of(np.stack([SONG, -SONG], axis=1))
    assert row(serve("wav", wav=[wav])) == expected(mer_tf.audio.load(wav))


def test_what_is_not_music_is_passed_over_or_gets_no_score(serve):
    noise = np.random.default_rng(0).normal(0, 0.1, 20 * RATE).astype("f4")
    rows = np.stack([noise, np.concatenate([noise[: 10 * RATE], music(10)])])
    found = serve("serving_default", audio=rows)
    assert np.isnan(found["valence_high"][0])
    assert [row(found, 0), row(found, 1)] == [expected(samples) for samples in rows]


@pytest.mark.parametrize("seconds", [1.2, 10, 27.3])
def test_the_timeline_signature(serve, seconds):
    samples = SONG[: int(seconds * RATE)]
    found, timeline = (
        serve("timeline", audio=np.stack([samples[::-1], samples])),
        mer_tf.load().timeline(samples, RATE),
    )
    for name in ("time", "valence", "arousal"):
        np.testing.assert_allclose(found[name][1], getattr(timeline, name), atol=1e-3)


def test_padded_clips_score_as_they_score_alone(serve):
    lengths = [RATE, len(SONG), 7 * RATE]
    found = serve("padded", audio=np.stack([SONG] * 3), lengths=np.array(lengths, np.int32))
    assert [row(found, index) for index in range(3)] == [expected(SONG[:n]) for n in lengths]


def test_wav_bytes(serve):
    found = serve("wav", wav=[wav_of(SONG), wav_of(np.stack([music(2), music(2, 5)], 1))])
    assert [row(found, 0), row(found, 1)] == [
        expected(SONG),
        expected((music(2) + music(2, 5)) / 2),
    ]


@pytest.mark.parametrize(
    ("rate", "codec", "channels"),
    [
        (44_100, "pcm_s16le", 2),
        (48_000, "pcm_s24le", 6),
        (8000, "pcm_s32le", 3),
        (96_000, "pcm_f32le", 1),
    ],
)
def test_wav_files_as_ffmpeg_writes_them_at_common_rates(serve, rate, codec, channels):
    samples = soxr.resample(music(3), RATE, rate)[:, None] * np.linspace(1, 0.5, channels)
    wav = encode(samples, rate, "wav", codec)
    np.testing.assert_allclose(
        wav_graph.decoded(tf.constant(wav)), mer_tf.audio.load(wav), atol=2e-3
    )
    assert row(serve("wav", wav=[wav])) == expected(mer_tf.audio.load(wav))


@pytest.mark.parametrize(
    ("signature", "inputs", "cause"),
    [
        ("wav", {"wav": [wav_of(music(4), 44_056)]}, "resample it"),
        ("wav", {"wav": [wav_of(music(4))[:-9]]}, "cut off"),
        ("wav", {"wav": [wav_of(music(4))[:30]]}, "cut off|channels"),
        ("wav", {"wav": [b"ID3"]}, "no WAV file"),
        ("serving_default", {"audio": music(0.5)[None]}, "at least 1 s"),
        ("serving_default", {"audio": np.full((1, RATE), np.nan, "f4")}, "NaN"),
        ("padded", {"audio": music(1)[None], "lengths": np.array([2 * RATE], np.int32)}, "lengths"),
    ],
    ids=["rate", "cut", "header", "mp3", "short", "nan", "lengths"],
)
def test_a_wrong_request_is_an_error_not_a_score(serve, signature, inputs, cause):
    with pytest.raises(RuntimeError, match=cause):
        serve(signature, **inputs)


def test_no_operator_needs_python(base):
    graph = (
        saved_model_pb2.SavedModel.FromString((base / "8" / "saved_model.pb").read_bytes())
        .meta_graphs[0]
        .graph_def
    )
    operators = {
        node.op
        for nodes in [graph.node, *(f.node_def for f in graph.library.function)]
        for node in nodes
    }
    assert "DecodeRaw" in operators
    assert not [
        name for name in operators if "PyFunc" in name or ">" in name or name.startswith("Xla")
    ]


def answer(serve, request):
    inputs = {name: tf.make_ndarray(tensor) for name, tensor in request.inputs.items()}
    return serve(request.model_spec.signature_name, **inputs)


def test_every_signature_has_a_warm_up_request_that_runs(base, serve):
    records = tf.data.TFRecordDataset(
        str(base / "8" / "assets.extra" / "tf_serving_warmup_requests")
    )
    requests = [
        prediction_log_pb2.PredictionLog.FromString(x.numpy()).predict_log.request for x in records
    ]
    assert {r.model_spec.signature_name for r in requests} == {
        "serving_default",
        "padded",
        "wav",
        "embedding",
        "timeline",
    }
    for request in requests:
        assert all(np.isfinite(values).all() for values in answer(serve, request).values())


def batching_parameters():
    """The API package lacks this message, so its fields are restated from session_bundle_config.proto."""
    file = descriptor_pb2.FileDescriptorProto(
        name="batching.proto", dependency=[wrappers_pb2.DESCRIPTOR.name]
    )
    message, kinds = (
        file.message_type.add(name="BatchingParameters"),
        descriptor_pb2.FieldDescriptorProto,
    )
    for number, name in enumerate(
        ["max_batch_size", "batch_timeout_micros", "max_enqueued_batches", "num_batch_threads"], 1
    ):
        message.field.add(name=name, number=number, type_name=".google.protobuf.Int64Value")
    message.field.add(name="pad_variable_length_inputs", number=7, type=kinds.TYPE_BOOL)
    added = descriptor_pool.Default().AddSerializedFile(file.SerializeToString())
    return message_factory.GetMessageClass(added.message_types_by_name["BatchingParameters"])()


def test_the_configuration_fits_the_servers_protos():
    from tensorflow_serving.config import model_server_config_pb2

    models = text_format.Parse(
        (ROOT / "export/models.config").read_text(), model_server_config_pb2.ModelServerConfig()
    )
    batching = text_format.Parse(
        (ROOT / "export/batching.config").read_text(),
        batching_parameters(),
    )
    compose = (ROOT / "export/compose.yaml").read_text()
    assert f"./models:{models.model_config_list.config[0].base_path}:ro" in compose
    assert not batching.pad_variable_length_inputs
    assert [
        line.split()[1] for line in compose.splitlines() if line.endswith((":8500", ":8501"))
    ] == ["127.0.0.1:8500:8500", "127.0.0.1:8501:8501"]


def shipped_flags(how):
    """The server's arguments in the Dockerfile, in compose.yaml, or in that with batching."""
    if how == "Dockerfile":
        text = (ROOT / "export/Dockerfile").read_text().replace("\\\n", "")
        return json.loads(re.search("^ENTRYPOINT (.*)", text, re.MULTILINE)[1])[1:]
    plain, more = (
        yaml.safe_load((ROOT / "export" / name).read_text())["services"]["mer_tf"]
        for name in ("compose.yaml", "compose.batching.yaml")
    )
    assert f" {plain['image']}\n" in (ROOT / "export/Dockerfile").read_text()
    assert re.fullmatch(r"tensorflow/serving:[\d.]+", plain["image"])
    return plain["entrypoint"][1:] + more["command"] * (how == "batching")


EACH_WAY = pytest.mark.parametrize("how", ["Dockerfile", "compose", "batching"])


@EACH_WAY
def test_the_shipped_flags_keep_to_the_servers_rules(how):
    """The rules are those of `Server::BuildAndStart`, in model_servers/server.cc."""
    flags = dict(flag.removeprefix("--").split("=") for flag in shipped_flags(how))
    batching = {"enable_batching", "batching_parameters_file"}
    assert flags.keys() - batching == {"port", "rest_api_port", "model_config_file"}
    assert flags["port"] not in ("0", flags["rest_api_port"])
    assert ("batching_parameters_file" in flags) == (flags.get("enable_batching") == "true")
    for name in filter(lambda name: name.endswith("_file"), flags):
        assert (ROOT / flags[name].replace("/config/", "export/")).is_file()


def client(name):
    return runpy.run_path(str(ROOT / "export" / f"{name}_client.py"))["predict"]


def test_the_rest_client_against_a_mock_of_the_documented_format(serve):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            found = serve(
                body["signature_name"],
                wav=[base64.b64decode(x["wav"]["b64"]) for x in body["instances"]],
            )
            self.send_response(200 if self.path == "/v1/models/mer_tf:predict" else 404)
            self.end_headers()
            self.wfile.write(json.dumps({"predictions": [row(found)]}).encode())

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        assert client("rest")(f"http://127.0.0.1:{server.server_port}", wav_of(SONG)) == expected(
            SONG
        )


def test_the_grpc_client_against_a_mock_of_the_service(serve):
    class Service(prediction_service_pb2_grpc.PredictionServiceServicer):
        def Predict(self, request, context):
            return predict_pb2.PredictResponse(
                outputs={k: tf.make_tensor_proto(x) for k, x in answer(serve, request).items()}
            )

    server = grpc.server(ThreadPoolExecutor(1))
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(Service(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    assert client("grpc")(f"127.0.0.1:{port}", SONG) == expected(SONG)
    server.stop(0)


@pytest.mark.skipif(
    not shutil.which("tensorflow_model_server"), reason="TF Serving is not on the PATH"
)
@EACH_WAY
def test_the_real_server(base, tmp_path, how):
    shutil.copytree(base / "8", tmp_path / "1")
    with (
        socket.create_server(("127.0.0.1", 0)) as first,
        socket.create_server(("127.0.0.1", 0)) as second,
    ):
        ports = first.getsockname()[1], second.getsockname()[1]
    models = (ROOT / "export/models.config").read_text().replace("/models/mer_tf", str(tmp_path))
    (tmp_path / "models.config").write_text(models)
    shutil.copy(ROOT / "export/batching.config", tmp_path)
    here = {"8500": str(ports[0]), "8501": str(ports[1]), "/config": str(tmp_path)}
    flags = [re.sub("|".join(here), lambda x: here[x[0]], flag) for flag in shipped_flags(how)]
    with subprocess.Popen(["tensorflow_model_server", *flags]) as server:
        try:
            for _ in range(120):
                with socket.socket() as probe:
                    if not probe.connect_ex(("127.0.0.1", ports[1])):
                        break
                time.sleep(0.5)
            assert client("rest")(f"http://127.0.0.1:{ports[1]}", wav_of(SONG)) == expected(SONG)
            assert client("grpc")(f"127.0.0.1:{ports[0]}", SONG) == expected(SONG)
        finally:
            server.terminate()


def test_the_litert_example(tmp_path):
    (tmp_path / "a.wav").write_bytes(wav_of(music(10)))
    words = (
        python(
            ROOT / "export/litert_example.py",
            mer_tf.load().folder / "model.tflite",
            tmp_path / "a.wav",
        )
        .succeeded()
        .out.split()
    )
    assert {words[0]: float(words[1]), words[2]: float(words[3])} == expected(music(10), AXES)
