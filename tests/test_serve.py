"""`mer-tf serve`, as a real process on loopback."""

import contextlib
import json
import os
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import pytest
from helpers import RATE, mer_tf_command, music, write_wav
from starlette.datastructures import Headers

from benchmarks.service import family, serving
from mer_tf import audio
from mer_tf.audio.encode import encode
from mer_tf.server.guard import Guard


@pytest.fixture(scope="module")
def server(library):
    with serving("--library", library, "--max-megabytes", 2) as started:
        yield started


@pytest.fixture
def client(server):
    with httpx.Client(base_url=server[0], timeout=60, trust_env=False) as opened:
        yield opened


@pytest.fixture(scope="module")
def song():
    return encode(music(6), RATE, "mp3", "libmp3lame")


@contextlib.contextmanager
def begun(client, length):
    """An upload of which only the headers are sent."""
    with socket.create_connection((client.base_url.host, client.base_url.port), 10) as connection:
        connection.sendall(
            b"POST /v1/predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % length
        )
        yield connection


def wait_until_taken(client, count):
    for _ in range(500):
        if client.get("healthz").json()["taken"] == count:
            return
        time.sleep(0.02)
    pytest.fail(f"the queue never held {count}")


@pytest.mark.parametrize("name", ["a.flac", "b.mp3", "c.wma"])
def test_an_upload_gets_what_predict_gives(client, library, name):
    path = library.parent / "music" / name
    upload = {"content": path.read_bytes(), "params": {"name": str(path)}}
    (wanted,) = json.loads(mer_tf_command("predict", path, "--emotions", "--format", "json").out)
    assert client.post("v1/predict", **upload).json() == pytest.approx(wanted, abs=1e-5)
    steps = json.loads(mer_tf_command("predict", path, "--timeline", "--format", "json").out)
    found = client.post("v1/timeline", **upload).json()
    for column in ("time", "valence", "arousal"):
        assert found[column] == pytest.approx([step[column] for step in steps], abs=1e-5)


def test_silence_gets_nulls_and_bad_audio_its_reason(client, song):
    silent = client.post(
        "v1/analyse", content=encode(np.zeros(2 * RATE), RATE, "flac", "flac")
    ).json()
    assert (silent["song"]["valence"], silent["timeline"]["arousal"]) == (None, [None] * 4)
    assert "silent" in silent["song"]["reason"]
    for request, cause in (
        ({"content": b""}, "the file is empty"),
        ({"files": {"file": song}}, "this is a form"),
    ):
        answer = client.post("v1/predict", **request)
        assert answer.status_code == 422
        assert answer.json()["detail"].startswith(cause)


def test_neither_bad_uploads_nor_dead_workers_fail_a_good_one(client, server, song):
    for worker in family(server[1])[1:]:
        if b"LokyProcess" in Path(f"/proc/{worker}/cmdline").read_bytes():
            os.kill(worker, signal.SIGKILL)
    bodies = [song, b"no audio" * 999, song, song[:900]] * 4
    with ThreadPoolExecutor(8) as pool:
        codes = list(pool.map(lambda x: client.post("v1/predict", content=x).status_code, bodies))
    assert codes == [200, 422] * 8


def test_too_much_is_refused_before_it_is_sent(client):
    with begun(client, 2_000_001) as connection:
        assert b" 413 " in connection.recv(99)
    answer = client.post("v1/predict", content=iter([bytes(10**5)] * 21))
    assert (answer.status_code, answer.json()["detail"][:22]) == (413, "over the limit of 2 MB")


def test_a_full_queue_refuses_and_recovers(client, song):
    with contextlib.ExitStack() as stack:
        for _ in range(places := client.get("healthz").json()["places"]):
            stack.enter_context(begun(client, 1000))
        wait_until_taken(client, places)
        answer = client.post("v1/predict", content=song)
        assert (answer.status_code, answer.headers["retry-after"]) == (503, "1")
    wait_until_taken(client, 0)
    assert client.post("v1/predict", content=song).is_success


def test_it_is_on_loopback_and_answers_only_under_its_own_names(client):
    assert client.base_url.host == "127.0.0.1"
    for host, code in {
        "LOCALHOST:9": 200,
        "[::1]": 200,
        "other.example": 400,
        "127.0.0.1.example": 400,
    }.items():
        assert client.get("healthz", headers={"host": host}).status_code == code
    for origin in ("https://other.example", "null", "http://127.0.0.1:1"):
        assert client.post("v1/predict", headers={"origin": origin}).status_code == 403
    open_to_others = Guard(None, ["Music.example"], is_open=True)
    for host, is_own in {
        "192.0.2.7:80": True,
        "music.example": True,
        "other.example": False,
        "[": False,
    }.items():
        assert (open_to_others._refusal(Headers({"host": host})) is None) == is_own


def test_the_library_is_searched_and_heard(client, library):
    (found,) = client.post("v1/library/find", json={"title": "old format"}).json()
    address = f"v1/library/songs/{found['id']}/audio"
    part = client.get(address, headers={"range": "bytes=10-19"})
    assert (part.status_code, part.content) == (206, Path(found["file"]).read_bytes()[10:20])
    converted = audio.load(client.get(address, params={"format": "flac"}).content)
    np.testing.assert_allclose(converted, audio.load(found["file"]), atol=1e-3)
    wanted = mer_tf_command(
        "find", "--library", library, "--like", found["file"], "--format", "m3u8"
    ).out
    assert client.post("v1/library/playlist", json={"like": found["id"]}).text == wanted
    for wish in ({"mood": "angry"}, {"emotion": "id"}, {"near": [2, 0]}, {"count": 0}, {"typo": 1}):
        assert client.post("v1/library/find", json=wish).status_code == 422
    for body in (b'{"near": [NaN, 0]}', rb'{"title": "\ud800"}'):
        answer = client.post(
            "v1/library/find", content=body, headers={"content-type": "application/json"}
        )
        assert (answer.status_code, type(answer.json()["detail"])) == (422, str)


def test_no_file_outside_the_library_is_served(tmp_path):
    (secret := tmp_path / "secret.txt").write_text("secret")
    song = write_wav(tmp_path / "music" / "a.wav", music(4))
    (tmp_path / "music" / "b.mp3").symlink_to(secret)
    mer_tf_command("scan", song.parent, "--library", tmp_path / "a.db").failed(1, "b.mp3")
    with (
        serving("--library", tmp_path / "a.db") as (address, _),
        httpx.Client(base_url=address, trust_env=False) as client,
    ):
        assert client.get("v1/library/songs/1/audio").content == song.read_bytes()
        song.unlink()
        song.symlink_to(secret)
        for path in (*(f"v1/library/songs/{n}/audio" for n in (1, 2, 3)), "page/%2e%2e/app.py"):
            assert client.get(path).status_code == 404


def test_a_taken_port_or_a_missing_library_gets_one_line(client, tmp_path):
    mer_tf_command("serve", "--port", client.base_url.port).failed(2, "in use", "--port")
    mer_tf_command("serve", "--port", 0, "--library", tmp_path / "a.db").failed(1, "mer-tf scan")
