"""Finding other people's weights: in the folder that `MER_TF_WEIGHTS` names, or else from their makers."""

import logging
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from mer_tf.errors import ModelError
from mer_tf.system import files
from mer_tf.system.console import say


def find(names: Sequence[str], fetch: Callable[[], Path], cure: str = "") -> Path:
    """The first of the files `names` in `MER_TF_WEIGHTS`, else the file that `fetch` gives.

    `fetch` raises OSError or ValueError if it cannot. `cure` is a further way to get the file.
    """
    if folder := os.environ.get("MER_TF_WEIGHTS"):
        for name in names:
            if (path := Path(folder, name)).is_file():
                return path
    try:
        return fetch()
    except (OSError, ValueError) as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise ModelError(
            f"{names[0]}: cannot be had ({cause}); {cure}put it in a folder, and name that in MER_TF_WEIGHTS"
        ) from error


def download(url: str, sha256: str) -> Path:
    """The file at `url`, fetched once into the cache, and kept only if it has this checksum."""
    import pooch

    path = files.cache_folder() / "weights" / url.rpartition("/")[2]
    if not path.is_file():
        say(f"Downloading {url}")
    pooch.get_logger().setLevel(logging.WARNING)
    return Path(pooch.retrieve(url, f"sha256:{sha256}", path.name, path.parent))
