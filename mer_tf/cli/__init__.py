"""The `mer-tf` command."""

import os

import click

from mer_tf import __version__
from mer_tf.cli import adapting, common, library, research, scoring, tools


@click.group(
    commands=[
        scoring.predict,
        scoring.evaluate,
        library.scan,
        library.find,
        library.serve,
        research.crossval,
        adapting.suggest,
        adapting.adapt,
        tools.features,
        tools.tune,
        tools.export,
    ],
    context_settings=common.HELP,
)
@click.version_option(__version__, message="mer-tf %(version)s")
def app() -> None:
    """How music feels, as valence and arousal from -1 to 1."""


def main() -> None:
    # Scoring uses one thread in each process. Starting a pool of them would only cost time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    common.run(app)
