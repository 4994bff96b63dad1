"""Mistakes that a user can mend. Each message is one line: the file, the cause and the cure."""

import importlib
from typing import Any


class MerError(Exception):
    """The root of every error that mer_tf raises on purpose."""


class UsageError(MerError):
    """An option or a setting is wrong. The command line exits with 2."""


class AudioError(MerError):
    """Audio cannot be read or scored."""


class TooLongError(AudioError):
    """Audio is longer than the stated limit."""


class LibraryError(MerError):
    """A library's database cannot be read or written."""


class DatasetError(MerError):
    """A dataset or one of its tables is not usable."""


class ModelError(MerError):
    """A model folder or third-party weights cannot be read or written."""


class TrainingError(MerError):
    """Training cannot go on."""


def require_extra(module: str, extra: str) -> Any:
    """Import a module that one of the package's extras brings."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UsageError(
            f"{module} is not installed; in a checkout of mer_tf, run: pip install '.[{extra}]'"
        ) from error
