"""Every command and Python call, on an input of the usual size and on one of ten times that.

make bench, or: python -m benchmarks.speed [FIRST WORD OF A ROW...]

Each is a new process with an empty feature cache. The two distillations need their teachers' weights.
"""

import shlex
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks import common, inputs, service

SONGS, SECONDS = 50, 240
"""The usual sizes: of a set, and of one song."""
_RUN = "python -m mer_tf.recipes."
_CALL = 'python -c "import sys, mer_tf; model = mer_tf.load(); %s" {song} {music}'
_PIECES = "numpy.array_split(x := mer_tf.audio.load(sys.argv[1]), len(x) // 2205)"
_BRIEFLY = '[student]\nteachers = ["musicnn"]\nviews = 1\nepochs = 1'

ROWS = {
    "`predict`, one song": "mer-tf predict {song}",
    "`predict --timeline`, one song": "mer-tf predict {song} --timeline",
    "`predict --live`, one song": "mer-tf predict {song} --live",
    "`predict`, a set": "mer-tf predict {music} --emotions --output {out}/a.csv",
    "`predict --runner local`": "mer-tf predict {music} --output {out}/a.csv --runner local",
    "`evaluate`": "mer-tf evaluate {music}",
    "`evaluate --timeline`": "mer-tf evaluate {music} --timeline",
    "`scan`": "mer-tf scan {music} --library {music}.db",
    "`find --like`, that library and one song": "mer-tf find --library {music}.db --like {song}",
    "`beet import`": "beet -p mer_tf import -ACW {music}",
    "`suggest`": "mer-tf suggest {music} --out {out}",
    "`features`": "mer-tf features {music}",
    "`adapt`": "mer-tf adapt {music} --out {out}",
    "`crossval`, two sets": "mer-tf crossval {other} {music} --out {out}",
    "`tune`, two trials": "mer-tf tune --source {music} --trials 2 --out {out}",
    "`export --tflite int8`": "mer-tf export --tflite int8 --music {music} --out {out}",
    "`cross_cultural`, two sets": _RUN + "cross_cultural --source {other} --target {music} --out {out}",
    "`dynamic`": _RUN + "dynamic --source {music} --out {out}",
    "`distill --keep-encoder`": _RUN + "distill --source {music} --keep-encoder --out {out}",
    "`distill`, one teacher, view and epoch": _RUN + "distill --source {music} --config {brief} --out {out}",
    "`distill_salience`, one round": _RUN + "distill_salience --source {music} --rounds 1 --out {out}/a.npz",
    "`audio.load`": _CALL % "mer_tf.audio.load(sys.argv[1])",
    "`model.predict`": _CALL % "model.predict(sys.argv[1])",
    "`model.timeline`": _CALL % "model.timeline(sys.argv[1])",
    "`model.analyse`": _CALL % "model.analyse(sys.argv[1])",
    "`model.live`, in pieces of 0.1 s": _CALL % f"import numpy; list(map(model.live(22050).push, {_PIECES}))",
    "`model.predict_all`": _CALL % "list(model.predict_all(mer_tf.audio.find_audio(sys.argv[2])))",
}  # fmt: skip
WITHOUT_INPUT = {"`--help`": "mer-tf --help", "`export`": "mer-tf export --out {out}"}


def write_inputs(folder: Path, times: int) -> dict[str, Path]:
    folder.mkdir()
    (folder / "brief.toml").write_text(_BRIEFLY)
    return {
        "music": inputs.write_set(folder / "strings", times * SONGS),
        "other": inputs.write_set(folder / "keys", times * SONGS, "keys"),
        "song": inputs.write_song(folder / "song.mp3", times * SECONDS),
        "brief": folder / "brief.toml",
    }


def measure(template: str, given: dict[str, Path]) -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        program, *words = (
            x.format(**given, out=Path(scratch, "out")) for x in shlex.split(template)
        )
        folders = {"MER_TF_CACHE": scratch, "BEETSDIR": scratch}
        used = common.run(Path(sys.executable).with_name(program), *words, environment=folders)
    return _cells(*used)


def measure_upload(song: Path) -> list[str]:
    with service.serving() as (address, process):
        ((code, seconds),) = service.send(address, [song.read_bytes()], 1)
        assert code == 200
        return _cells(seconds, max(map(service.own_megabytes, service.family(process))))


def _cells(seconds: float, megabytes: float) -> list[str]:
    return [f"{seconds:.{1 if seconds < 10 else 0}f} s", f"{megabytes:.0f}"]


def _is_wanted(name: str) -> bool:
    return len(sys.argv) == 1 or name.replace("`", "").replace(",", "").split()[0] in sys.argv


def rows(scratch: Path) -> Iterator[list[Any]]:
    sizes = [write_inputs(scratch / str(times), times) for times in (1, 10)]
    for name in filter(_is_wanted, ROWS):
        yield [name, *(cell for given in sizes for cell in measure(ROWS[name], given))]
    if _is_wanted(name := "`serve`, one upload to a running server"):
        yield [name, *(cell for given in sizes for cell in measure_upload(given["song"]))]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        common.print_table(["", "Usual", "MB", "Ten times", "MB"], rows(Path(folder)))
    wanted = filter(_is_wanted, WITHOUT_INPUT)
    common.print_table(["", "Time", "MB"], ([x, *measure(WITHOUT_INPUT[x], {})] for x in wanted))
