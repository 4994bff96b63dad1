"""The head that tells music from other sound, window by window: a kernel logistic regression.

It reads a distilled encoder's statistics. The projection keeps how songs differ from each other, and
drops some of how other sounds differ from them. Its weighting and its threshold are chosen on the
sounds given, by holding out artists, speakers and whole kinds of noise.
"""

import collections
import functools
import itertools

import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression

from mer_tf.audio.mixtures import BesideMusic
from mer_tf.audio.rerecording import Altered
from mer_tf.backend import keras
from mer_tf.conventions import FloatArray, IntArray
from mer_tf.datasets import splits
from mer_tf.models.layers import linear
from mer_tf.training.kernel_ridge import KernelBasis
from mer_tf.training.sounds import SPEECH, Sounds, by_file, held_together, kind_of

_MUSIC_REFUSED = 0.003
"""The threshold refuses this share of held-out songs. That is a worse mistake than scoring a noise."""
_VARIED_WEIGHTS = (0.1, 0.3)
"""What varied music may count for, as some of it is past recognition."""
_RARE_WEIGHTS = (1, 3)
"""What speech and the smallest sets may count for: a few recordings stand for many voices."""
_RARE = 0.04
"""A set's share of the music's windows."""
_BESIDE_MUSIC = 3
"""The weight of a window in which an announcement ends, as it would move a song's score."""
_LINEAR = 0.02
"""The scale of the statistics beside the kernel's features, which say nothing far from all they know."""
_COSTS = (3, 10)
_COMPONENTS, _CENTRES = 128, 512
"""Half a megabyte of weights."""


def fit(sounds: Sounds) -> keras.Model:
    """A head from (batch, statistics) to each window's chance of being music, (batch, 1)."""
    x, is_music = sounds.statistics, sounds.is_music
    scale = 1 / (x.std(axis=0) + 1e-3)
    pca = PCA(min(_COMPONENTS, x.shape[1]), random_state=0).fit(x * scale)
    components = pca.transform(x * scale)
    basis = KernelBasis(components, width=1, centres=_CENTRES, weights=_kind_sizes(sounds) ** -0.5)
    linear_part = _LINEAR * (x * scale - pca.mean_)
    features = np.hstack([basis.features(components), linear_part], dtype=np.float32)
    weighted = functools.cache(functools.partial(_weights, sounds))

    def fitted(
        varied: float, rare: float, cost: float, kept: IntArray | slice
    ) -> LogisticRegression:
        weights = weighted(varied, rare)
        return LogisticRegression(alpha=weights.mean() / cost, max_iter=1000).fit(
            features[kept], is_music[kept], weights[kept]
        )

    trials, folds = [], splits.grouped_folds(held_together(sounds))
    for setting in itertools.product(_VARIED_WEIGHTS, _RARE_WEIGHTS, _COSTS):
        logits = np.zeros(len(x))
        for kept, held in folds:
            logits[held] = fitted(*setting, kept).decision_function(features[held])
        trials.append((*_refusals(sounds, logits), setting))
    _, threshold, setting = max(trials)

    best, statistics = fitted(*setting, slice(None)), keras.Input(x.shape[1:])
    reduced = linear(statistics, scale[:, None] * pca.components_.T, -pca.components_ @ pca.mean_)
    of_kernel, of_linear = np.split(best.coef_.T, [-x.shape[1]])
    logit = basis.apply(reduced, of_kernel, best.intercept_ - threshold) + linear(
        statistics, _LINEAR * scale[:, None] * of_linear, -_LINEAR * pca.mean_ @ of_linear
    )
    return keras.Model(statistics, keras.ops.sigmoid(logit))


def _kind_sizes(sounds: Sounds) -> FloatArray:
    """(windows,): how many are of each one's kind."""
    kinds = list(zip(map(kind_of, sounds.songs), sounds.is_music, strict=True))
    sizes = collections.Counter(kinds)
    return np.array([sizes[kind] for kind in kinds], float)


def _weights(sounds: Sounds, varied: float, rare: float) -> FloatArray:
    """(windows,). A kind with four times the windows counts twice as much, so that all are heard."""
    sizes, songs = _kind_sizes(sounds), sounds.songs
    is_song = np.array([bool(song.listeners) for song in songs])
    is_speech = [kind_of(song) == SPEECH for song in songs]
    weights = sizes**-0.5
    weights[[isinstance(song.clip, BesideMusic) for song in songs]] *= _BESIDE_MUSIC
    weights[sounds.is_music & [isinstance(song.clip, Altered) for song in songs]] *= varied
    weights[(is_song & (sizes < _RARE * is_song.sum())) | is_speech] *= rare
    return weights


def _refusals(sounds: Sounds, logits: FloatArray) -> tuple[float, float]:
    """From (windows,) logits: the lower of the shares of speech and of noises refused, and the threshold."""
    songs, others = [], collections.defaultdict(list)
    for index, logit in by_file(sounds, logits).items():
        if sounds.songs[index].listeners:
            songs.append(logit)
        elif not sounds.is_music[index]:
            others[kind_of(sounds.songs[index]) == SPEECH].append(logit)
    # Among a few hundred songs even the least musical may lie far inside music.
    threshold = min(0.0, float(np.quantile(songs, _MUSIC_REFUSED)))
    return min(float(np.mean(np.less(own, threshold))) for own in others.values()), threshold
