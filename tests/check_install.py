"""Install the package into a clean environment outside the checkout, and use it there.

python tests/check_install.py wheel|git [PYTHON]
"""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def check(kind, python, place):
    def run(*command, code=0):
        done = subprocess.run(list(map(str, command)), cwd=place, text=True, capture_output=True)
        if done.returncode != code:
            sys.exit(f"{command} gave {done.returncode}:\n{done.stdout}{done.stderr}")
        return done.stdout + done.stderr

    run(python, "-m", "venv", "env")
    bin_ = place / "env" / "bin"
    package = f"git+{ROOT.as_uri()}"
    if kind == "wheel":
        run(bin_ / "pip", "wheel", "--no-deps", "--wheel-dir", place, ROOT)
        (package,) = place.glob("*.whl")
        weights = [
            x.file_size for x in zipfile.ZipFile(package).infolist() if "pretrained/" in x.filename
        ]
        assert 1e6 < sum(weights) < 16e6
    run(bin_ / "pip", "install", "--no-compile", package)
    assert "synthetic" in run(
        "env",
        f"MER_TF_CACHE={place / 'cache'}",
        bin_ / "python",
        "-m",
        "mer_tf.recipes.cross_cultural",
        "--config",
        "timbre",
    )
    song = next((place / "cache").rglob("*.flac"))
    assert len(run(bin_ / "mer-tf", "predict", song, "--format", "csv").splitlines()) == 2
    assert len(run(bin_ / "mer-tf", "predict", song, "--timeline").splitlines()) == 17
    run(bin_ / "mer-tf", "scan", song.parent, "--library", "library.db")
    assert "#EXTINF" in run(bin_ / "mer-tf", "find", "--library", "library.db", "--format", "m3u8")
    for name in ("beetsplug/mer_tf.py", "mer_tf/server/page/index.html"):
        assert list(place.glob(f"env/lib/*/site-packages/{name}"))
    assert "[beam]" in run(
        bin_ / "mer-tf", "predict", song, "--runner", "local", "--output", "a.csv", code=2
    )
    print(f"The {kind} install works on {run(bin_ / 'python', '--version').strip()}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        check(sys.argv[1], sys.argv[2] if len(sys.argv) > 2 else sys.executable, Path(folder))
