"""Which features and which models make up each run of Xu et al. (2015)."""

import functools
from collections.abc import Sequence

import numpy as np

from mer_tf.backend import keras
from mer_tf.cache.sequences import Describer, Series
from mer_tf.papers.xu2015 import baselines, dbn, fusion
from mer_tf.papers.xu2015.ensemble import train_ensemble
from mer_tf.papers.xu2015.feature_model import FeatureModel
from mer_tf.papers.xu2015.feature_sets import WIDTHS, describe_medley, key_with_table
from mer_tf.settings import Dynamic
from mer_tf.training.loop import Session
from mer_tf.training.support_vectors import standardiser


def describer(settings: Dynamic) -> Describer:
    further = {"run3": ["groups"], "run4": [settings.features, "song"], "ours": []}
    names = sorted(
        {name for run in settings.runs for name in further.get(run, [settings.features])}
    )
    widths = {name: WIDTHS[name] for name in names}
    found = Describer("descriptors", 2, widths, functools.partial(describe_medley, names))
    return found._replace(key_of=key_with_table) if "deam" in names else found


def fit_runs(
    songs: Sequence[Series], scored: Sequence[Series], settings: Dynamic, session: Session
) -> dict[str, FeatureModel]:
    """The settings' runs, other than ours. Of `scored`, no rating is read."""
    runs, feature, options, models = set(settings.runs), settings.features, settings.blstm, {}
    if "baseline" in runs:
        models["baseline"] = baselines.fit_baseline(songs, feature)
    if runs & {"run1", "run2"}:
        # The paper's first two runs fuse the same networks, so both leave the machines' songs out.
        for_networks, for_machines = fusion.split_for_fusion(
            songs, options.fusion_fraction, session.seed
        )
        scale = standardiser(_rows(for_networks, feature))
        networks = train_ensemble(
            for_networks, scored, feature, scale, options, session.stage("run1")
        )
        models["run1"] = fusion.by_mean(networks)
        if "run2" in runs:
            models["run2"] = fusion.by_extreme_learning_machines(
                networks, for_machines, options.machine_units, session.seed
            )
    if "run3" in runs:
        rows = _rows(songs, "groups")
        learnt = dbn.learn_features(rows, settings.belief, session.stage("belief"))
        prepare = keras.Model(learnt.input, standardiser(learnt(rows).numpy())(learnt.output))
        networks = train_ensemble(songs, scored, "groups", prepare, options, session.stage("run3"))
        models["run3"] = fusion.by_mean(networks)
    if "run4" in runs:
        models["run4"] = baselines.fit_hierarchy(
            songs, feature, most_frames=settings.support_frames, seed=session.seed
        )
    return {run: model for run, model in models.items() if run in runs}


def _rows(songs: Sequence[Series], name: str) -> np.ndarray:
    """(steps, width): one feature set of all the songs, end to end."""
    return np.concatenate([song.features[name] for song in songs])
