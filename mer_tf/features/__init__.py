"""Front ends: Keras layers from the waveform to a feature, by their names in the settings."""

from collections.abc import Callable

from mer_tf.features.base import FrontEnd
from mer_tf.features.mel import LogMel, MusicnnMel
from mer_tf.features.mel_pitch import Spectra
from mer_tf.features.salience import FastSalience, Salience
from mer_tf.features.tempogram import Tempogram

FEATURES: dict[str, Callable[[], FrontEnd]] = {
    "log_mel": LogMel,
    "spectra": Spectra,
    "musicnn_mel": MusicnnMel,
    "salience": Salience.published,
    "fast_salience": FastSalience.bundled,
    "tempogram": Tempogram,
}
