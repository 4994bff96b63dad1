"""Log-mel spectrograms: the thesis's, and the ones that the teachers were trained on."""

import math

from librosa.filters import mel as mel_bank

from mer_tf.backend import Tensor, serializable, tf
from mer_tf.conventions import SAMPLE_RATE
from mer_tf.features.base import FrontEnd
from mer_tf.features.stft import FilterBank, decibels, resample

_TEACHER_RATE = 16_000


@serializable
class LogMel(FrontEnd):
    """Chen's timbre feature: 96 Slaney bands up to 6 kHz, in dB below the clip's own maximum."""

    bins = 96
    hop_length = 512

    def __init__(self, **kwargs: object) -> None:
        super().__init__(**kwargs)
        bank = mel_bank(sr=SAMPLE_RATE, n_fft=1024, n_mels=self.bins, fmax=6000)
        self.filter_bank = FilterBank(bank, n_fft=1024, hop_length=512, rows=16)

    def call(self, audio: Tensor) -> Tensor:
        """(batch, samples) to (batch, frames, 96), from -80 to 0 dB."""
        level = decibels(tf.maximum(self.filter_bank(audio), 1e-10))
        return tf.maximum(level - tf.reduce_max(level, axis=[1, 2], keepdims=True), -80.0)


@serializable
class MusicnnMel(FrontEnd):
    """musicnn's input: 96 bands at 16 kHz, log10(1 + 10,000 x power)."""

    bins = 96
    hop_length = 256 * SAMPLE_RATE / _TEACHER_RATE

    def __init__(self, **kwargs: object) -> None:
        super().__init__(**kwargs)
        bank = mel_bank(sr=_TEACHER_RATE, n_fft=512, n_mels=self.bins)
        self.filter_bank = FilterBank(bank, n_fft=512, hop_length=256, rows=16)

    def call(self, audio: Tensor) -> Tensor:
        power = self.filter_bank(resample(audio, _TEACHER_RATE))
        return tf.math.log(1 + 10_000 * power) / math.log(10)


@serializable
class WhisperMel(FrontEnd):
    """Whisper's input: 80 bands at 16 kHz over a range of 80 dB, scaled to about -1..1."""

    bins = 80
    hop_length = 160 * SAMPLE_RATE / _TEACHER_RATE

    def __init__(self, **kwargs: object) -> None:
        super().__init__(**kwargs)
        bank = mel_bank(sr=_TEACHER_RATE, n_fft=400, n_mels=self.bins)
        self.filter_bank = FilterBank(bank, n_fft=400, hop_length=160, rows=20)

    def call(self, audio: Tensor) -> Tensor:
        """(batch, samples) to (batch, 100 frames a second, 80)."""
        level = decibels(tf.maximum(self.filter_bank(resample(audio, _TEACHER_RATE)), 1e-10))
        return tf.maximum(level, tf.reduce_max(level, axis=[1, 2], keepdims=True) - 80) / 40 + 1
