"""The short-time Fourier transform that the front ends share: band energies, decibels and resampling."""

import math

import numpy as np

from mer_tf.backend import Tensor, tf
from mer_tf.conventions import SAMPLE_RATE, FloatArray

_LEAST_PHASES = 16
"""A convolution with fewer outputs leaves a processor's vector units idle."""


def decibels(power: Tensor) -> Tensor:
    """Of a power of any shape."""
    return tf.math.log(power) * (10 / math.log(10))


class FilterBank:
    """A Hann-windowed short-time Fourier transform followed by a filter bank.

    The transform is two matrix products, one Cooley-Tukey step, and computes only the bins that
    the bank uses. LiteRT runs that three times as fast as its own FFT, at any transform length.
    Frames are centred, with zeros beyond the ends.

    Args:
        bank: weights of shape (bands, n_fft // 2 + 1).
        rows: the length of the first step's transforms; it divides `n_fft`.
        magnitude: filter the magnitudes instead of the power.
        window: `n_fft` weights to use instead of Hann's.
    """

    def __init__(
        self,
        bank: FloatArray,
        *,
        n_fft: int,
        hop_length: int,
        rows: int,
        magnitude: bool = False,
        window: FloatArray | None = None,
    ) -> None:
        self.n_fft, self.hop_length, self.rows, self.magnitude = n_fft, hop_length, rows, magnitude
        self.window = (np.hanning(n_fft + 1)[:-1] if window is None else window).astype(np.float32)
        # A real signal needs half of the first step. The other half's bins are mirror images of
        # negative frequencies, so the second step computes those instead.
        residues = np.arange(rows // 2 + 1)
        first = np.exp(-2j * np.pi * np.outer(np.arange(rows), residues) / rows)
        self.first = np.dstack([first.real, first.imag]).reshape(rows, -1).astype(np.float32)

        highest = np.flatnonzero(bank.any(axis=0))[-1]
        reach = highest // rows + 1
        bins = residues[:, None] + rows * np.arange(-reach, reach)
        second = np.exp(-2j * np.pi * np.arange(n_fft // rows)[:, None] * bins[:, None] / n_fft)
        from_real = np.concatenate([second.real, second.imag], axis=-1)
        from_imaginary = np.concatenate([-second.imag, second.real], axis=-1)
        self.second = np.stack([from_real, from_imaginary], axis=2).astype(np.float32)
        self.second = self.second.reshape(len(residues), -1, 4 * reach)

        # The bins come out of order and some twice. Reordering the bank instead costs nothing.
        distinct, position = np.unique(np.abs(bins), return_index=True)
        self.bank = np.zeros((bins.size, len(bank)), np.float32)
        self.bank[position[: highest + 1]] = bank.T[distinct[: highest + 1]]

    def __call__(self, audio: Tensor) -> Tensor:
        """(batch, samples) to (batch, 1 + samples // hop_length, bands)."""
        residues, depth, width = self.second.shape
        frames = tf.reshape(self._frames(audio) * self.window, [-1, self.rows, depth // 2])
        x = tf.matmul(tf.transpose(frames, [0, 2, 1]), self.first)
        x = tf.transpose(tf.reshape(x, [-1, residues, 2]), [1, 0, 2])
        x = tf.reshape(x, [residues, -1, depth])
        x = tf.square(tf.matmul(x, self.second))
        power = tf.transpose(x[..., : width // 2] + x[..., width // 2 :], [1, 0, 2])
        power = tf.reshape(power, [-1, len(self.bank)])
        bands = tf.matmul(tf.sqrt(power) if self.magnitude else power, self.bank)
        return tf.reshape(bands, [tf.shape(audio)[0], -1, self.bank.shape[1]])

    def _frames(self, audio: Tensor) -> Tensor:
        """(batch, samples) to (batch, frames, n_fft)."""
        half, hop = self.n_fft // 2, self.hop_length
        if hop != half:
            return tf.signal.frame(tf.pad(audio, [[0, 0], [half, half]]), self.n_fft, hop)
        # Joining neighbours copies the audio half as often as `tf.signal.frame` does.
        hops = _in_rows(audio, hop, before=hop, rows=tf.shape(audio)[1] // hop + 2)
        return tf.concat([hops[:, :-1], hops[:, 1:]], axis=2)


def resample(audio: Tensor, rate: int, *, zeros: int = 32) -> Tensor:
    """(batch, samples) at 22,050 Hz to a lower rate, by a Kaiser-windowed polyphase filter."""
    divisor = math.gcd(SAMPLE_RATE, rate)
    copies = math.ceil(_LEAST_PHASES * divisor / rate)
    up, down = copies * rate // divisor, copies * SAMPLE_RATE // divisor
    cutoff = 0.955 * up / down
    reach = math.ceil(zeros / cutoff)
    span = 1 + math.ceil(2 * reach / down)
    offsets = np.arange(span * down)[:, None] - reach - np.arange(up) * down / up
    taper = np.i0(9 * np.sqrt(np.clip(1 - (offsets / reach) ** 2, 0, None))) / np.i0(9)
    kernel = (cutoff * np.sinc(cutoff * offsets) * taper * (abs(offsets) < reach)).astype("float32")
    samples = tf.shape(audio)[1]
    rows = _in_rows(audio, down, before=reach, rows=samples // down + span)
    phases = tf.nn.conv1d(rows, kernel.reshape(span, down, up), 1, "VALID")
    length = samples // down * up + (samples % down * up + down - 1) // down
    return tf.reshape(phases, [tf.shape(audio)[0], -1])[:, :length]


def _in_rows(audio: Tensor, width: int, *, before: int, rows: Tensor) -> Tensor:
    """(batch, samples) to (batch, rows, width), with so many zeros `before` it and the rest behind."""
    padded = tf.pad(audio, [[0, 0], [before, rows * width - before - tf.shape(audio)[1]]])
    return tf.reshape(padded, [tf.shape(audio)[0], -1, width])
