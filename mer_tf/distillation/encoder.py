"""Training the bundled encoder: a student learns the teachers' principal components. No rating is used."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from scipy import linalg
from sklearn.decomposition import PCA

from mer_tf.audio import Clip
from mer_tf.audio.rerecording import Halved, Recoded
from mer_tf.backend import Tensor, keras, tf
from mer_tf.cache import records
from mer_tf.cache.windows import Extractor
from mer_tf.conventions import SAMPLE_RATE, FloatArray
from mer_tf.datasets import Song, sample
from mer_tf.distillation.teacher_labels import TEACHERS, TeacherLabels
from mer_tf.distillation.variations import EXCERPT_SAMPLES, SEGMENTS
from mer_tf.features.mel_pitch import Spectra
from mer_tf.inference.model_folder import SongId
from mer_tf.models import bundled_encoder
from mer_tf.settings import Student
from mer_tf.training.loop import Session
from mer_tf.training.pretraining import DistilledEncoder

_ROWS = EXCERPT_SAMPLES // Spectra.hop_length
_EXCERPTS_FOR_FITTING = 2000
"""Enough for a few hundred principal components."""
_SONGS_ALTERED = 600
_CODEC_WEIGHT, _SILENCE_WEIGHT = 10, 4
"""A direction is halved where a change's variance, times its weight, is three times an average value's."""
_WARM_UP_PARTS = 30
"""The learning rate rises during the first of this many parts of the training."""


def distil(labels: TeacherLabels, settings: Student, session: Session) -> DistilledEncoder:
    """An encoder that has learnt from the teachers' labels."""
    every = [excerpt for variation in labels.by_variation for excerpt in variation]
    encoder, blocks = finish_encoder(
        train_student(every, settings, session), labels.by_variation[0], settings
    )
    _steady(encoder, labels.songs)
    return DistilledEncoder(encoder, blocks, [SongId.of(song.path) for song in labels.songs])


def train_student(
    excerpts: Sequence[records.Location], settings: Student, session: Session
) -> keras.Model:
    """A network whose mean over any stretch of rows is what the teachers make of that stretch."""
    targets = _teacher_components(excerpts, settings)
    # Half-way to whitening, or the first few components would be all that the loss sees.
    scale = np.sqrt(targets.std(axis=(0, 1)) + 1e-6)
    scale *= np.std(targets / scale)
    targets = (targets / scale).astype(np.float32)

    network = bundled_encoder.build_student(targets.shape[-1], width=settings.width)
    segments = keras.layers.AveragePooling1D(_ROWS // SEGMENTS)(network.output)
    model = keras.Model(network.input, segments)
    steps = math.ceil(len(excerpts) / settings.batch_size)
    total = steps * settings.epochs
    warm_up = total // _WARM_UP_PARTS
    rate = keras.optimizers.schedules.CosineDecay(
        0.0,
        total - warm_up,
        warmup_target=settings.learning_rate,
        warmup_steps=warm_up or 1,
    )
    optimizer = keras.optimizers.Adam(rate, weight_decay=settings.weight_decay or None)
    model.compile(optimizer, loss=_segment_and_clip_error, jit_compile=False)
    optimizer.build(model.trainable_variables)

    def epoch(rng: np.random.Generator) -> tf.data.Dataset:
        order = rng.permutation(len(excerpts))
        inputs = records.read([excerpts[index] for index in order], {"inputs": Spectra.bins})
        rest = tf.data.Dataset.from_tensor_slices(
            (rng.integers(2, size=len(order)), targets[order])
        )

        def clean_or_degraded(record: dict[str, Tensor], draw: Tensor) -> tuple[Tensor, Tensor]:
            return tf.reshape(record["inputs"], [2, _ROWS, Spectra.bins])[draw[0]], draw[1]

        batches = (
            tf.data.Dataset.zip(inputs, rest).map(clean_or_degraded).batch(settings.batch_size)
        )
        return batches.apply(tf.data.experimental.assert_cardinality(steps)).prefetch(2)

    session.fit(model, epoch, lambda state: None, rounds=settings.epochs)
    last = network.layers[-1]
    last.set_weights([weight * scale for weight in last.get_weights()])
    return network


def finish_encoder(
    network: keras.Model, excerpts: Sequence[records.Location], settings: Student
) -> tuple[keras.Model, dict[str, list[int]]]:
    """The encoder, and where each block lies in its output.

    Each block is cut to its principal components on `excerpts` and scaled to its weight.
    """
    describer, blocks = bundled_encoder.build_describer(network)
    clean = records.read(excerpts[:_EXCERPTS_FOR_FITTING], {"inputs": Spectra.bins})
    batches = clean.map(lambda record: record["inputs"][:_ROWS]).batch(32)
    statistics = np.concatenate([describer.predict_on_batch(batch) for batch in batches])
    kernels, spans, start = [], {}, 0
    for name, columns in blocks.items():
        # The student's outputs are components already, and their sizes say how much each matters.
        scale = (
            np.ones(len(columns)) if name == "learnt" else statistics[:, columns].std(axis=0) + 1e-3
        )
        size = min(settings.sizes[name], len(columns), len(statistics))
        pca = PCA(size, svd_solver="full").fit(statistics[:, columns] / scale)
        kernel = np.zeros((statistics.shape[1], size))
        kernel[columns] = pca.components_.T / scale[:, None]
        kernels.append(kernel * settings.weights[name] / np.sqrt(pca.explained_variance_.sum()))
        spans[name], start = [start, start + size], start + size
    kernel = np.hstack(kernels)
    return bundled_encoder.build_encoder(
        describer, kernel, -statistics.mean(axis=0) @ kernel
    ), spans


def _steady(encoder: keras.Model, songs: Sequence[Song]) -> None:
    """Shrink the projection along the few directions in which a codec or a silence moves the embedding.

    Sets tend to come in one codec each, so a head would learn to tell them apart by that.
    """
    extractor = Extractor(Spectra(), EXCERPT_SAMPLES, SAMPLE_RATE, most=1)
    plain = extractor(sample(songs, _SONGS_ALTERED, seed=0))
    embedding = plain.apply(encoder).astype(float)

    def change(alter: Callable[[Path, int], Clip]) -> FloatArray:
        altered = [Song(alter(song.path, index)) for index, song in enumerate(plain.songs)]
        return np.asarray(extractor(altered).apply(encoder) - embedding)

    codec = change(lambda path, index: Recoded(path, seed=index))
    silence = (
        change(lambda path, _: Halved(path, seed=0)) + change(lambda path, _: Halved(path, seed=1))
    ) / 2
    unwanted = (_CODEC_WEIGHT * codec.T @ codec + _SILENCE_WEIGHT * silence.T @ silence) / len(
        embedding
    )
    variances, directions = linalg.eigh(unwanted / embedding.var(axis=0).mean())
    shrink = directions / np.sqrt(1 + variances) @ directions.T
    shrink *= np.sqrt(embedding.var(axis=0).sum() / (embedding @ shrink).var(axis=0).sum())
    projection = encoder.get_layer("projection")
    projection.set_weights([weight @ shrink for weight in projection.get_weights()])


def _teacher_components(excerpts: Sequence[records.Location], settings: Student) -> FloatArray:
    """(excerpts, segments, components), in which each teacher counts the same."""
    widths: dict[str, int] = {name: TEACHERS[name].width for name in settings.teachers}

    def answers(some: Sequence[records.Location]) -> tf.data.Dataset:
        joined = records.read(some, widths).map(
            lambda x: tf.concat([x[name] for name in widths], 1)
        )
        return joined.batch(256).as_numpy_iterator()

    some = np.concatenate(
        list(answers(excerpts[:: math.ceil(len(excerpts) / _EXCERPTS_FOR_FITTING)]))
    )
    some = some.reshape(-1, some.shape[-1])
    sizes = list(widths.values())
    scale = (some.std(axis=0) + 1e-3) * np.sqrt(np.repeat(sizes, sizes), dtype="f4")
    pca = PCA(min(settings.components, len(some)), svd_solver="randomized", random_state=0).fit(
        some / scale
    )
    return np.concatenate(
        [(batch / scale - pca.mean_) @ pca.components_.T for batch in answers(excerpts)]
    )


def _segment_and_clip_error(targets: Tensor, estimates: Tensor) -> Tensor:
    """Two (batch, segments, components) to (batch,): the error of each segment, and of their mean."""
    errors = estimates - targets
    return tf.reduce_mean(errors**2, axis=[1, 2]) + tf.reduce_mean(
        tf.reduce_mean(errors, 1) ** 2, 1
    )
