"""Check that the package's requirements resolve to wheels on each platform that the README names.

python tests/check_platforms.py
"""

import configparser
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PLATFORMS = (
    "x86_64-pc-windows-msvc",
    "aarch64-apple-darwin",
    "aarch64-manylinux_2_34",
    "x86_64-manylinux_2_34",
)


def fault_on(platform):
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    python = (ROOT / ".python-version").read_text().strip()
    command = ["uv", "pip", "compile", "-", "--quiet", "--only-binary", ":all:"]
    done = subprocess.run(
        [sys.executable, "-m", *command, "--python-platform", platform, "--python-version", python],
        input=setup["options"]["install_requires"],
        env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"},
        text=True,
        capture_output=True,
    )
    return done.stderr if done.returncode else ""


if __name__ == "__main__":
    faults = {platform: fault_on(platform) for platform in PLATFORMS}
    for platform, fault in faults.items():
        print(f"{platform}: {fault or 'every requirement has a wheel'}")
    sys.exit(any(faults.values()))
