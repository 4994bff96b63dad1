"""Training's building blocks beside plain implementations of them.

python -m benchmarks.training [adda] [extraction] [memory] [salience]
"""

import os
import sys
import tempfile
from pathlib import Path

import librosa
import numpy as np

from benchmarks import common
from mer_tf import audio
from mer_tf.adaptation.adda import WassersteinADDA
from mer_tf.backend import Tensor, keras, tf
from mer_tf.cache.windows import Extractor
from mer_tf.conventions import SAMPLE_RATE
from mer_tf.datasets import Dataset, read_audio
from mer_tf.features import hcqt
from mer_tf.features.mel import LogMel
from mer_tf.features.salience import FastSalience, Salience
from mer_tf.models import thesis
from mer_tf.models.layers import StatisticsPooling
from mer_tf.models.network import copy_of

layers = keras.layers
CLIPS, UPDATES, ITERATIONS = 16, 5, 10


def plain_iteration() -> Tensor:
    """Table 3.2 of the thesis, line by line."""
    x = inputs = keras.Input((96, 1249, 1))
    for index, (width, stride) in enumerate(thesis.TIMBRE):
        x = layers.ELU()(
            layers.BatchNormalization()(
                layers.Conv2D(128, (1 if index else 96, width), (1, stride))(x)
            )
        )
    source_encoder = keras.Model(inputs, StatisticsPooling()(x[:, 0]))
    encoder, critic = copy_of(source_encoder), thesis.build_critic((128, 3), clip=None)
    optimizers = keras.optimizers.RMSprop(), keras.optimizers.RMSprop()

    @tf.function
    def iteration(source: list[Tensor], target: list[Tensor]) -> Tensor:
        for step in range(UPDATES):
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean(
                    critic(encoder(target[step])) - critic(source_encoder(source[step]))
                )
            optimizers[0].apply(
                tape.gradient(loss, critic.trainable_weights), critic.trainable_weights
            )
            for weight in critic.trainable_weights:
                weight.assign(tf.clip_by_value(weight, -0.01, 0.01))
        with tf.GradientTape() as tape:
            loss = -tf.reduce_mean(critic(encoder(target[-1], training=True)))
        optimizers[1].apply(
            tape.gradient(loss, encoder.trainable_weights), encoder.trainable_weights
        )
        return loss

    return iteration


def adda() -> None:
    iteration = plain_iteration()
    batches = [
        [tf.random.normal((CLIPS, 96, 1249, 1)) for _ in range(n)] for n in (UPDATES, UPDATES + 1)
    ]
    plain = common.best_time(lambda: [iteration(*batches).numpy() for _ in range(ITERATIONS)])

    encoder, critic = thesis.build_encoder(96), thesis.build_critic((128, 3), clip=0.01)
    model = WassersteinADDA(
        copy_of(encoder),
        encoder,
        thesis.build_regressor((128, 3), 1),
        critic,
        update_statistics=True,
    )
    model.compile(
        keras.optimizers.RMSprop(), keras.optimizers.RMSprop(), steps_per_execution=ITERATIONS
    )
    batch = tuple(
        tuple(tf.random.normal((CLIPS, *shape)) for _ in range(count))
        for shape, count in (((128, 3), UPDATES), ((1249, 96), UPDATES + 1))
    )
    data = tf.data.Dataset.from_tensors(batch).repeat(ITERATIONS)
    ours = common.best_time(lambda: model.fit(data, verbose=0, shuffle=False))
    compare(
        "One ADDA iteration on 29 s clips, ms", 1000 * plain / ITERATIONS, 1000 * ours / ITERATIONS
    )


def extraction() -> None:
    _extraction(
        "500 clips of 10 s, mono MP3 at 22.05 kHz", read_audio(common.data("deam-10s")), 500
    )
    with tempfile.TemporaryDirectory() as scratch:
        songs = audio.find_audio(common.data("stereo-60s"))
        for index in range(48):
            # A tag of its own, or the cache would know each copy by its bytes.
            tag = f"TAG{index}".encode().ljust(128, b"\0")
            Path(scratch, f"{index}.mp3").write_bytes(songs[index % len(songs)].read_bytes() + tag)
        _extraction("48 minutes, stereo MP3 at 44.1 kHz", read_audio(Path(scratch)), 48)


def _extraction(name: str, dataset: Dataset, count: int) -> None:
    songs = dataset.songs[:count]

    def loop() -> None:
        for song in songs:
            power = librosa.feature.melspectrogram(
                y=librosa.load(song.path)[0], n_fft=1024, n_mels=96, fmax=6000
            )
            librosa.power_to_db(power, ref=np.max)

    def ours() -> None:
        with tempfile.TemporaryDirectory() as os.environ["MER_TF_CACHE"]:
            Extractor(LogMel(), 61 * SAMPLE_RATE, SAMPLE_RATE, 1)(songs)
        del os.environ["MER_TF_CACHE"]

    compare(
        f"Log-mel of {name}, s",
        common.best_time(loop, 2),
        common.best_time(ours, 2),
    )


def memory() -> None:
    header, *rows = (
        (common.data("deam-10s") / "labels.csv").read_text(encoding="utf-8").splitlines()
    )
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "short.toml").write_text(
            '[model]\nencoder = "timbre"\n[pretraining]\nepochs = 1'
        )
        for step in (10, 1):
            (source := Path(scratch, str(step))).mkdir()
            kept = [f"{common.data('deam-10s')}/{row}" for row in rows[::step]]
            (source / "labels.csv").write_text("\n".join([header, *kept]), encoding="utf-8")
            options = [
                "--source",
                source,
                "--config",
                Path(scratch, "short.toml"),
                "--out",
                source / "run",
            ]
            used = common.run(sys.executable, "-m", "mer_tf.recipes.cross_cultural", *options)
            print(
                f"Peak memory of the timbre recipe on {len(kept)} songs: {used.megabytes:.0f} MB\n"
            )


def salience() -> None:
    os.environ.setdefault("MER_TF_WEIGHTS", str(common.data("")))
    samples = audio.load(audio.Clip(audio.find_audio(common.data("stereo-60s"))[0], 0, 29))
    stack = [keras.Input((360, None, 6))]
    for filters, size in ((128, 5), (64, 5), (64, 3), (64, 3), (8, (70, 3)), (1, 1)):
        stack += [
            layers.BatchNormalization(),
            layers.Conv2D(filters, size, padding="same", activation="relu"),
        ]
    network = tf.function(keras.Sequential(stack))

    def plain() -> None:
        transforms = [
            librosa.cqt(samples, fmin=32.7 * h, n_bins=360, bins_per_octave=60)
            for h in hcqt.HARMONICS
        ]
        network(
            librosa.amplitude_to_db(np.abs(transforms), ref=np.max).transpose(1, 2, 0)[None] / 80
            + 1
        )

    seconds, found = common.best_time(plain, 2), []
    for name, layer in (("Exact", Salience.published()), ("Distilled", FastSalience.bundled())):
        compiled = tf.function(layer)
        found.append(compiled(samples[None]).numpy().ravel())
        compare(
            f"{name} salience of 29 s, s",
            seconds,
            common.best_time(lambda f=compiled: f(samples[None]), 2),
        )
    print(f"Correlation of the two: {np.corrcoef(found)[0, 1]:.2f}")


def compare(work: str, plain: float, ours: float) -> None:
    common.print_table(
        ["Work", "Plain", "mer_tf", "Times as fast"],
        [[work, f"{plain:.3g}", f"{ours:.3g}", f"{plain / ours:.1f}"]],
    )


if __name__ == "__main__":
    for part in (adda, extraction, memory, salience):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
