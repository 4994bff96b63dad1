"""The steps of `mer-tf features`."""

import functools

from mer_tf.cache.windows import window_length
from mer_tf.datasets import Dataset
from mer_tf.inference.beam import Cluster
from mer_tf.settings import Settings
from mer_tf.training import inputs
from mer_tf.workflows.left_out import LeftOut


def fill_cache(music: Dataset, settings: Settings, cluster: Cluster | None) -> LeftOut:
    left_out = LeftOut(music)
    if cluster is None:
        left_out.after(inputs.for_training(music, music.songs, settings))
        return left_out
    window, paths = window_length(music.songs, settings.data), [song.path for song in music.songs]
    work = functools.partial(inputs.cache_files, settings.model_dump_json(), window)
    errors = zip(paths, cluster.map_files(work, None, paths), strict=True)
    left_out.add({path: str(error) for path, error in errors if error})
    return left_out
