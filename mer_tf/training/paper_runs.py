"""Which features and which models make up each run of Xu et al. (2015)."""

import functools
from collections.abc import Sequence

import numpy as np

from mer_tf.cache.sequences import Describer, Series
from mer_tf.descriptors.sets import WIDTHS
from mer_tf.export.feature_model import FeatureModel
from mer_tf.settings import Dynamic
from mer_tf.training import belief, ensemble, shallow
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
        models["baseline"] = shallow.fit_baseline(songs, feature)
    if runs & {"run1", "run2"}:
        # The paper's first two runs fuse the same networks, so both leave the machines' songs out.
        for_networks, for_machines = ensemble.split_for_fusion(
            songs, settings.blstm.fusion_fraction, session.seed
        )
        scale = shallow.standardiser(_rows(for_networks, feature))
        networks = ensemble.train_ensemble(
            for_networks, scored, feature, scale, settings.blstm, session.stage("run1")
        )
        models["run1"] = networks.by_mean()
        if "run2" in runs:
            models["run2"] = networks.by_machines(
                for_machines, settings.blstm.machine_units, session.seed
            )
    if "run3" in runs:
        rows = _rows(songs, "groups")
        learnt = belief.learn_features(rows, settings.belief, session.stage("belief"))
        prepare = shallow.then_standardised(learnt, rows)
        models["run3"] = ensemble.train_ensemble(
            songs, scored, "groups", prepare, settings.blstm, session.stage("run3")
        ).by_mean()
    if "run4" in runs:
        models["run4"] = shallow.fit_hierarchy(
            songs, feature, most_frames=settings.support_frames, seed=session.seed
        )
    return {run: model for run, model in models.items() if run in runs}


def _rows(songs: Sequence[Series], name: str) -> np.ndarray:
    return np.concatenate([song.features[name] for song in songs])
