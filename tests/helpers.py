"""Making audio, and running commands as a user does."""

import contextlib
import csv
import io
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import av
import numpy as np
import soundfile

from mer_tf import cli
from mer_tf.audio.encode import as_frame
from mer_tf.cli import common
from mer_tf.datasets import synthetic

RATE = 22_050
ROOT = Path(__file__).parent.parent
QUICK_TIMBRE = """
[model]
encoder = "timbre"
[pretraining]
epochs = 6
batch_size = 8
[adaptation]
iterations = 100
"""


def music(seconds, seed=0, *, tempo=0.0, major=True, loudness=0.0):
    return synthetic.play("keys", tempo, major, loudness, seconds, np.random.default_rng(seed))


def tone(hertz, seconds, rate=RATE):
    return (0.3 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)).astype("f4")


def write_wav(path, samples, rate=RATE):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        soundfile.write(file, samples, rate, "FLOAT", format="WAV")
    return path


def write_tagged(path, samples, **tags):
    """In the format that its ending names."""
    codec = {
        ".flac": "flac",
        ".mp3": "libmp3lame",
        ".m4a": "aac",
        ".opus": "libopus",
        ".wma": "wmav2",
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as output:
        output.metadata.update(tags)
        track = output.add_stream(
            codec[path.suffix], rate=24_000 if path.suffix == ".opus" else RATE, layout="mono"
        )
        track.codec_context.bit_rate = 64_000
        output.mux([*track.encode(as_frame(samples, RATE)), *track.encode(None)])
    return path


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


@dataclass
class Result:
    code: int
    out: str
    err: str

    def succeeded(self):
        assert self.code == 0, self.err
        return self

    def failed(self, code, *words):
        assert self.code == code, self.err
        assert "Traceback" not in self.err
        for word in words:
            assert str(word) in self.err
        return self


def _in_process(main, arguments):
    """Saves each command the seconds that importing TensorFlow takes."""
    out, err = (io.TextIOWrapper(io.BytesIO(), write_through=True) for _ in range(2))
    code = 0
    with (
        mock.patch.object(sys, "argv", ["mer-tf", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as stop:
            code = stop.code
    return Result(code, *(s.buffer.getvalue().decode(errors="replace") for s in (out, err)))


def mer_tf_command(*arguments):
    return _in_process(cli.main, arguments)


def recipe(name, *arguments):
    module = __import__(f"mer_tf.recipes.{name}", fromlist=[name])
    return _in_process(lambda: common.run(getattr(module, name)), arguments)


def python(*arguments, **options):
    """Run a new interpreter."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, **options
    )
    return Result(done.returncode, done.stdout, done.stderr)


def weights_of(folder):
    from mer_tf.models.trained import Trained

    model = Trained.load(folder).network.assemble()
    return np.concatenate([np.ravel(weight) for weight in model.get_weights()])
