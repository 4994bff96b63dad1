"""From rated songs to a trained model: any features, any encoders, either regressor."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mer_tf.audio import Clip
from mer_tf.audio.rerecording import Rerecorded
from mer_tf.backend import keras
from mer_tf.cache.windows import Examples, Extractor, extract_all, window_length
from mer_tf.conventions import FloatArray
from mer_tf.datasets import Dataset, Song
from mer_tf.descriptors.properties import PROPERTIES, measure_clip
from mer_tf.errors import AudioError, DatasetError
from mer_tf.features import FEATURES
from mer_tf.inference.model_folder import Card, KnownSongs, SongId
from mer_tf.inference.source_memory import MAX_ROWS, SourceMemory
from mer_tf.models import encoders, thesis
from mer_tf.models.network import Branch, Network, copy_of
from mer_tf.models.trained import Trained
from mer_tf.settings import PRETRAINED, Pretraining, Settings
from mer_tf.system import parallel
from mer_tf.training import regression
from mer_tf.training.kernel_ridge import KernelPath
from mer_tf.training.loop import Session

MIN_SONGS = 8
_SONGS_MEASURED, _CHANNELS = 400, 128


@dataclasses.dataclass(frozen=True)
class Student:
    """A distilled encoder, its blocks, and the songs whose audio it heard."""

    encoder: keras.Model
    blocks: dict[str, list[int]]
    heard: Sequence[SongId]

    @classmethod
    def bundled(cls) -> "Student":
        model = Trained.load()
        return cls(model.network.branches[0].encoder, model.card.blocks, model.card.known.heard)


class Prepared(NamedTuple):
    window: int
    extractors: list[Extractor]
    examples: list[Examples]


def prepare(dataset: Dataset, songs: Sequence[Song], settings: Settings) -> Prepared:
    """Cache the features that each branch of the settings' model trains on."""
    window = window_length(dataset.songs, settings.data)
    extractors = extractors_for(settings, window)
    return Prepared(window, extractors, extract_all(dataset, songs, extractors))


def extractors_for(settings: Settings, window: int) -> list[Extractor]:
    plan = settings.model.branches()
    front_ends = {feature: FEATURES[feature]() for _, feature, _ in plan}
    most = settings.data.windows_per_song
    return [
        Extractor(front_ends[f], window, encoders.minimum_samples(name, front_ends[f]), most)
        for name, f, _ in plan
    ]


def cache_files(settings: str, window: int, paths: Sequence[Path]) -> Iterator[AudioError | None]:
    """One batch of `mer-tf features` on a cluster. `settings` are in JSON."""
    batch = Dataset(paths[0].parent, "generic", [Song(Clip(path)) for path in paths])
    extract_all(batch, batch.songs, _kept_extractors(settings, window))
    return (AudioError(batch.failed[path]) if path in batch.failed else None for path in paths)


@functools.cache
def _kept_extractors(settings: str, window: int) -> list[Extractor]:
    return extractors_for(Settings.model_validate_json(settings), window)


def pretrain(
    dataset: Dataset,
    songs: Sequence[Song],
    settings: Settings,
    session: Session,
    student: Student | None = None,
    *,
    adaptable: bool = True,
) -> Trained:
    """Train on `songs` of `dataset`. `student` stands in for the bundled encoder.

    A model that will only be scored need not be `adaptable`, which saves describing its source.
    """
    plan = settings.model.branches()
    if student is None and any(name == "bundled" for name, _, _ in plan):
        student = Student.bundled()
    window, extractors, examples = prepare(dataset, songs, settings)
    if len(examples[0].songs) < MIN_SONGS:
        raise DatasetError(
            f"{dataset.folder}: {len(examples[0].songs)} rated songs are left to train on; give at "
            f"least {MIN_SONGS}, rated in labels.csv with the columns file, valence and arousal"
        )

    branches, representations = [], []
    for (name, feature, axes), extractor, cached in zip(plan, extractors, examples, strict=True):
        stage = session.stage("_".join(["pretraining", *([name, *axes] if len(plan) > 1 else [])]))
        if student and name == "bundled":
            encoder = copy_of(student.encoder)
        else:
            encoder = encoders.build_encoder(name, extractor.front_end)
        branch = Branch(
            name, feature, axes, extractor.minimum, extractor.front_end, encoder, regressor=None
        )
        branch, representation = _train(branch, cached, settings, stage)
        branches.append(branch)
        representations.append(representation.reshape(len(representation), -1))

    network = Network(tuple(branches))
    blocks = {}
    for index, (branch, span) in enumerate(zip(branches, network.spans(), strict=True)):
        whole = {branch.name: [0, span.stop - span.start]}
        for name, ends in (
            student.blocks if student and branch.name == "bundled" else whole
        ).items():
            blocks[f"{name}_{index}" if len(plan) > 1 else name] = [
                span.start + end for end in ends
            ]
    trained = [SongId.of(song.path) for song in examples[0].songs]
    card = Card(
        kind="static",
        window_samples=window,
        blocks=blocks,
        settings=settings.model_dump(mode="json"),
        songs=KnownSongs(trained, heard=student.heard if student else []).to_json(),
    )
    embedding = np.hstack(representations)
    properties, channels = np.full((len(embedding), len(PROPERTIES)), np.nan), embedding[:0]
    if adaptable:
        properties = measure_properties(examples[0], window)
        channels = _channel_effects(dataset, network, extractors, examples[0], embedding)
    return Trained(network, _remember(embedding, examples[0], properties, channels), card)


def measure_properties(examples: Examples, window: int) -> FloatArray:
    """A row of musical properties for each window: NaN but for the first windows of some songs."""
    rows = examples.firsts[_spaced(len(examples.songs), _SONGS_MEASURED)]
    clips = [examples.songs[examples.owners[row]].clip for row in rows]
    properties = np.full((len(examples.owners), len(PROPERTIES)), np.nan)
    measured = parallel.map_files(functools.partial(measure_clip, length=window), clips)
    for row, values in zip(rows, measured, strict=True):
        if not isinstance(values, AudioError):
            properties[row] = values
    return properties


def _train(
    branch: Branch, examples: Examples, settings: Settings, session: Session
) -> tuple[Branch, FloatArray]:
    """The trained branch, and its representation of each window."""
    frozen = branch.name in PRETRAINED and not settings.pretraining.fine_tune
    regressor = settings.model.regressor
    kernel = regressor == "kernel" or (regressor == "auto" and branch.name in PRETRAINED)
    representation = None
    if branch.name == "musicnn":
        representation = examples.apply(branch.encoder)
        balance = branch.encoder.get_layer("balance")
        balance.set_moments(representation.mean(axis=0), representation.var(axis=0))
        representation = balance(representation).numpy()
    if not (frozen and kernel):
        dropout = settings.pretraining.dropout
        head = thesis.build_regressor(branch.shape, len(branch.axes), dropout=dropout)
        branch = dataclasses.replace(branch, regressor=head)
        branch.encoder.trainable = not frozen
        regression.fit_by_gradient(branch, examples, settings.pretraining, session)
    if representation is None or not frozen:
        representation = examples.apply(branch.encoder)
    if kernel:
        stage = session if frozen else session.stage("kernel")
        head = _kernel_regressor(branch, representation, examples, settings.pretraining, stage)
        branch = dataclasses.replace(branch, regressor=head)
    return branch, representation


def _kernel_regressor(
    branch: Branch,
    representation: FloatArray,
    examples: Examples,
    settings: Pretraining,
    session: Session,
) -> keras.Model:
    ratings = examples.ratings[:, branch.columns]
    path = KernelPath(
        representation,
        ratings,
        examples.artists,
        width=settings.kernel_width,
        centres=settings.kernel_centres,
    )
    inputs = keras.Input(branch.shape, name="representation")
    return keras.Model(
        inputs, path.apply(path.best(session.log, branch.axes), keras.layers.Flatten()(inputs))
    )


def _channel_effects(
    dataset: Dataset,
    network: Network,
    extractors: list[Extractor],
    examples: Examples,
    embedding: FloatArray,
) -> FloatArray:
    """For each random recording channel, the mean change that it makes to two songs' embeddings."""
    chosen = np.random.default_rng(0).integers(
        len(examples.songs), size=2 * min(_CHANNELS, len(examples.songs) // 2)
    )
    copies = [
        Song(Rerecorded(examples.songs[song].path, channel=n // 2)) for n, song in enumerate(chosen)
    ]
    heard = extract_all(
        Dataset(Path(f"{dataset.folder}, through random channels"), "copies", copies),
        copies,
        [dataclasses.replace(x, most=1) for x in extractors],
    )
    moved = np.hstack(
        [
            own.apply(b.encoder).reshape(len(copies), -1)
            for b, own in zip(network.branches, heard, strict=True)
        ]
    )
    return np.asarray(
        (moved - embedding[examples.firsts[chosen]]).reshape(-1, 2, moved.shape[1]).mean(axis=1)
    )


def _remember(
    embedding: FloatArray, examples: Examples, properties: FloatArray, channels: FloatArray
) -> SourceMemory:
    rows = np.flatnonzero(~np.isnan(properties[:, 0]))
    rows = np.union1d(rows, _spaced(len(embedding), MAX_ROWS - len(rows)))
    parts: tuple[np.ndarray, ...] = (
        embedding,
        examples.ratings,
        examples.owners,
        properties,
        examples.artists,
    )
    return SourceMemory.remember(*(part[rows] for part in parts), channels=channels)


def _spaced(count: int, most: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)
