"""A trained static model in memory."""

from dataclasses import dataclass
from pathlib import Path

from mer_tf.backend import keras
from mer_tf.conventions import DEFAULT
from mer_tf.features import FEATURES  # noqa: F401 (registers the layers that a model may hold)
from mer_tf.inference import model_folder
from mer_tf.inference.kept_ratings import KeptRatings
from mer_tf.inference.model import Model
from mer_tf.inference.source_memory import SourceMemory
from mer_tf.models import adapter  # noqa: F401 (as for FEATURES)
from mer_tf.models.network import Network


@dataclass(frozen=True)
class Trained:
    network: Network
    memory: SourceMemory
    card: model_folder.Card
    ratings: KeptRatings | None = None

    @classmethod
    def load(cls, path: Path | None = None, listeners: str | None = None) -> Trained:
        """Open a model folder, or the bundled model, for further training: whole, or as some listeners."""
        opened = Model(path, listeners)
        opened.require(timeline=False)
        opened.card.content(opened.folder, model_folder.KERAS)
        model = keras.saving.load_model(
            opened.folder / model_folder.KERAS, compile=False, safe_mode=True
        )
        network = Network.take_apart(model, opened.card)
        if opened.listeners != DEFAULT:
            network = network.answering_as(opened.listeners)
        return cls(network, opened.memory, opened.card, opened.kept_ratings)
