"""Mistakes that a user can mend. Each message is one line: the file, the cause and the cure."""


class MerError(Exception):
    """The root of every error that mer_tf raises on purpose."""


class UsageError(MerError):
    """An option or a setting is wrong. The command line exits with 2."""


class AudioError(MerError):
    """Audio cannot be read or scored."""


class DatasetError(MerError):
    """A dataset or one of its tables is not usable."""


class ModelError(MerError):
    """A model folder or third-party weights cannot be read or written."""


class TrainingError(MerError):
    """Training cannot go on."""
