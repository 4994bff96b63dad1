"""`mer-tf export --tflite`, and the page that runs its files in a browser."""

import functools
import http.server
import json
import re
import shutil
import subprocess
import threading

import browser
import numpy as np
import pytest
import soxr
from helpers import RATE, ROOT, mer_tf_command, music

import mer_tf
from mer_tf.audio.encode import encode
from mer_tf.export import quantize
from mer_tf.inference import model_folder
from mer_tf.inference.litert import LiteFunction


@pytest.fixture(scope="module")
def device(tmp_path_factory):
    web = tmp_path_factory.mktemp("web")
    assert (
        "synthetic"
        in mer_tf_command("export", "--tflite", "float32", "--out", web / "model").succeeded().out
    )
    return web / "model"


def test_the_folder_is_whole_and_describes_every_input_and_output(device):
    card, model = json.loads((device / "model.json").read_text()), mer_tf.load()
    assert "NonCommercial" in (device / "LICENSE").read_text()
    window = LiteFunction((device / "model-float32.tflite").read_bytes())(music(10))
    frames = np.pad(window["frames"], [(0, 130), (0, 0)])
    steps = LiteFunction((device / "timeline.tflite").read_bytes())(frames)
    for described, outputs in zip(card["files"].values(), (window, steps), strict=True):
        assert {k: x["shape"] for k, x in described["outputs"].items()} == {
            k: [1, *x.shape] for k, x in outputs.items()
        }
    assert card["files"]["model-*.tflite"]["inputs"]["audio"]["shape"] == [
        1,
        card["window_samples"],
    ]
    assert window["valence"] == pytest.approx(model.predict(music(10), RATE).valence, abs=1e-3)
    np.testing.assert_allclose(
        steps["curves"][:20, 0], model.steps(window["frames"])[:, :2], atol=1e-4
    )
    mer_tf_command("predict", "a.mp3", "--model", device).failed(1, "for a device")


@pytest.mark.parametrize(("precision", "share"), [("float16", 0.75), ("int8", 0.65)])
def test_narrower_weights_make_a_smaller_file_that_answers_alike(device, precision, share):
    exact = (device / "model-float32.tflite").read_bytes()
    narrow = quantize.narrowed(exact, precision, mer_tf.load().card)
    assert len(narrow) < share * len(exact)
    found, wanted = (LiteFunction(x)(music(10)) for x in (narrow, exact))
    assert [found["valence"], found["arousal"]] == pytest.approx(
        [wanted["valence"], wanted["arousal"]], abs=0.03
    )


def test_a_variant_that_strays_and_a_folder_of_something_else_are_refused(
    device, target, tmp_path, monkeypatch
):
    monkeypatch.setattr(quantize, "MOST_ERROR", 1e-7)
    export = functools.partial(mer_tf_command, "export", "--tflite", "int8")
    export("--music", target, "--out", tmp_path).failed(1, "strays", "24 songs")
    assert not list(tmp_path.iterdir())
    export("--model", ROOT / "tests/format_2", "--out", device).failed(2, "another model's")
    export("--out", shutil.copytree(model_folder.BUNDLED, tmp_path / "model")).failed(2)


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
def test_the_page_agrees_with_predict(device):
    web = shutil.copytree(
        ROOT / "export/web",
        device.parent,
        dirs_exist_ok=True,
        ignore=shutil.ignore_patterns("model", "node_modules"),
    )
    subprocess.run(["npm", "ci", "--no-audit", "--no-fund"], cwd=web, check=True)
    long = np.concatenate([np.zeros(2 * RATE, "f4"), music(14), music(9, 1, tempo=1)])
    stereo = soxr.resample(long, RATE, 44_100)[:, None] * [1, 0.5]
    (web / "long.mp3").write_bytes(encode(stereo, 44_100, "mp3", "libmp3lame", 128_000))
    (web / "short.flac").write_bytes(encode(music(7, 2, tempo=-1), RATE, "flac", "flac"))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=web)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with browser.opened(f"http://127.0.0.1:{server.server_port}/") as page:
            for name in ("long.mp3", "short.flac"):
                page.locator("input").set_input_files(web / name)
                answer, wanted = (
                    page.get_by_text(f"{name}:").inner_text(),
                    mer_tf.load().predict(web / name),
                )
                found = list(map(float, re.findall(r"-?\d\.\d{3}", answer)))
                assert found == pytest.approx([wanted.valence, wanted.arousal], abs=0.01), answer
        server.shutdown()
