"""Which features and which models make up each run of Xu et al. (2015)."""

import functools
from collections.abc import Sequence

import numpy as np

from mer_tf.cache.sequences import Describer, Series
from mer_tf.papers.xu2015 import baselines, dbn, fusion
from mer_tf.papers.xu2015.feature_model import FeatureModel
from mer_tf.papers.xu2015.feature_sets import WIDTHS
from mer_tf.settings import Dynamic
from mer_tf.training.loop import Session
from mer_tf.training.workers import descriptors_of_piece


def describer(settings: Dynamic) -> Describer:
    further = {"run3": ["groups"], "run4": [settings.features, "song"], "ours": []}
    names = sorted(
        {name for run in settings.runs for name in further.get(run, [settings.features])}
    )
    widths = {name: WIDTHS[name] for name in names}
    return Describer("descriptors", 1, widths, functools.partial(descriptors_of_piece, names))


def fit_runs(
    songs: Sequence[Series], scored: Sequence[Series], settings: Dynamic, session: Session
) -> dict[str, FeatureModel]:
    """The settings' runs, other than ours. Of `scored`, no rating is read."""
    runs, feature, models = set(settings.runs), settings.features, {}
    if "baseline" in runs:
        models["baseline"] = baselines.fit_baseline(songs, feature)
    if runs & {"run1", "run2"}:
        # The paper's first two runs fuse the same networks, so both leave the machines' songs out.
        for_networks, for_machines = fusion.split_for_fusion(
            songs, settings.blstm.fusion_fraction, session.seed
        )
        scale = baselines.standardiser(_rows(for_networks, feature))
        networks = fusion.train_ensemble(
            for_networks, scored, feature, scale, settings.blstm, session.stage("run1")
        )
        models["run1"] = networks.by_mean()
        if "run2" in runs:
            models["run2"] = networks.by_machines(
                for_machines, settings.blstm.machine_units, session.seed
            )
    if "run3" in runs:
        rows = _rows(songs, "groups")
        learnt = dbn.learn_features(rows, settings.belief, session.stage("belief"))
        prepare = baselines.then_standardised(learnt, rows)
        models["run3"] = fusion.train_ensemble(
            songs, scored, "groups", prepare, settings.blstm, session.stage("run3")
        ).by_mean()
    if "run4" in runs:
        models["run4"] = baselines.fit_hierarchy(
            songs, feature, most_frames=settings.support_frames, seed=session.seed
        )
    return {run: model for run, model in models.items() if run in runs}


def _rows(songs: Sequence[Series], name: str) -> np.ndarray:
    return np.concatenate([song.features[name] for song in songs])
