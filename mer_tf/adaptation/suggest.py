"""Choosing the clips most worth rating."""

from pathlib import Path

import numpy as np

from mer_tf.adaptation import few_shot
from mer_tf.evaluation.assessment import Assessment


def choose(found: Assessment, blocks: dict[str, list[int]], count: int) -> list[Path]:
    """The `count` most informative of the scored songs, best first. No rating is looked at."""
    embedding = np.stack([prediction.embedding for prediction in found.predictions])
    basis = few_shot.Basis(embedding, found.emotion, blocks)
    chosen = few_shot.most_informative(basis, embedding, found.emotion, count)
    return [found.songs[index].path for index in chosen]
