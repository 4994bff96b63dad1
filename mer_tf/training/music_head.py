"""The head that tells music from other sound, window by window: two kernel logistic regressions.

One tells music from speech and the other from noises, because a single border between music and both
cuts through unaccompanied song. They read a distilled encoder's statistics: its projection keeps how songs
differ from each other, and drops some of how other sounds differ from them. Weighting and thresholds are
chosen on the sounds given, by holding out artists, speakers and whole kinds of noise.
"""

import collections
import itertools

import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression

from mer_tf.audio.mixtures import BesideMusic, InNoise
from mer_tf.audio.rerecording import Altered, Higher
from mer_tf.backend import keras
from mer_tf.conventions import FloatArray, IntArray
from mer_tf.datasets import splits
from mer_tf.models.layers import linear
from mer_tf.training.kernel_ridge import KernelBasis
from mer_tf.training.sounds import SPEECH, Sounds, by_file, held_together, is_synthetic, kind_of

_MUSIC_REFUSED, _OTHERS_REFUSED = 0.005, 0.85
"""The most of each set's songs, and the least of other sounds. A threshold lies half-way between the
two. Where both cannot hold, the second does."""
_VARIED_WEIGHTS = (0.1, 0.3)
"""What varied music may count for, as some of it is past recognition."""
_SPEECH = 3
"""What speech counts for: a few recordings stand for many voices."""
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
    is_speech = np.array([kind_of(song) == SPEECH for song in sounds.songs])
    borders = [
        _border(sounds.only(kept := is_music | others), features[kept])
        for others in (is_speech, ~is_speech)
        if (others & ~is_music).any()
    ]
    weights, bias = (np.stack(part, axis=-1) for part in zip(*borders, strict=True))

    statistics = keras.Input(x.shape[1:])
    reduced = linear(statistics, scale[:, None] * pca.components_.T, -pca.components_ @ pca.mean_)
    of_kernel, of_linear = np.split(weights, [-x.shape[1]])
    logits = basis.apply(reduced, of_kernel, bias) + linear(
        statistics, _LINEAR * scale[:, None] * of_linear, -_LINEAR * pca.mean_ @ of_linear
    )
    return keras.Model(statistics, keras.ops.sigmoid(keras.ops.min(logits, axis=1, keepdims=True)))


def _border(sounds: Sounds, features: FloatArray) -> tuple[FloatArray, float]:
    """From (windows, features): the weights, (features,), and the bias of a logit for music."""

    def fitted(weights: FloatArray, cost: float, kept: IntArray | slice) -> LogisticRegression:
        return LogisticRegression(alpha=weights.mean() / cost, max_iter=1000).fit(
            features[kept], sounds.is_music[kept], weights[kept]
        )

    trials, folds = [], splits.grouped_folds(held_together(sounds))
    for weights, cost in itertools.product([_weights(sounds, x) for x in _VARIED_WEIGHTS], _COSTS):
        logits = np.zeros(len(features))
        for kept, held in folds:
            logits[held] = fitted(weights, cost, kept).decision_function(features[held])
        trials.append((*_separation(sounds, logits), weights, cost))
    _, threshold, weights, cost = max(trials, key=lambda trial: trial[0])
    best = fitted(weights, cost, slice(None))
    return best.coef_[0], best.intercept_[0] - threshold


def _kind_sizes(sounds: Sounds) -> FloatArray:
    """(windows,): how many are of each one's kind."""
    kinds = [
        (kind_of(song), is_music, isinstance(song.clip, (Higher, InNoise)))
        for song, is_music in zip(sounds.songs, sounds.is_music, strict=True)
    ]
    sizes = collections.Counter(kinds)
    return np.array([sizes[kind] for kind in kinds], float)


def _weights(sounds: Sounds, varied: float) -> FloatArray:
    """(windows,). A kind with four times the windows counts twice as much, so that all are heard."""
    weights, songs = _kind_sizes(sounds) ** -0.5, sounds.songs
    weights[[isinstance(song.clip, BesideMusic) for song in songs]] *= _BESIDE_MUSIC
    weights[sounds.is_music & [isinstance(song.clip, Altered) for song in songs]] *= varied
    weights[[kind_of(song) == SPEECH for song in songs]] *= _SPEECH
    return weights


def _separation(sounds: Sounds, logits: FloatArray) -> tuple[float, float]:
    """From (windows,) logits: the share of other sounds below the least musical songs, and the threshold."""
    songs, others = collections.defaultdict(list), collections.defaultdict(list)
    for index, logit in by_file(sounds, logits).items():
        if sounds.songs[index].listeners:
            songs[sounds.songs[index].listeners].append(logit)
        elif not sounds.is_music[index]:
            others[is_synthetic(sounds.songs[index])].append(logit)
    # Synthetic noises are easy to tell, so they stand in only where none was recorded.
    rest, every_song = np.array(others[False] or others[True]), np.concatenate(list(songs.values()))
    lowest = float(np.quantile(rest, _OTHERS_REFUSED))
    highest = min(float(np.quantile(own, _MUSIC_REFUSED)) for own in songs.values())
    # Among a few hundred songs even the least musical may lie far inside music.
    threshold = min(0.0, max(lowest, (lowest + highest) / 2))
    least = every_song[every_song <= np.quantile(every_song, 2 * _MUSIC_REFUSED)]
    return float(np.mean(rest[:, None] < least)), threshold
