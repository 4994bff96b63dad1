"""The folder for a phone or a browser: TFLite files of fixed shapes, their description and their licence."""

import json
from pathlib import Path
from typing import Any

from ai_edge_litert.interpreter import Interpreter

from mer_tf.audio.windows import CONTEXT_STEPS
from mer_tf.conventions import AXES, INTERVALS
from mer_tf.export.tflite import timeline_tflite
from mer_tf.inference import model_folder
from mer_tf.inference.model import Model
from mer_tf.models.trained import Trained
from mer_tf.system.console import muted

_TIMELINE_STEPS = 3 * CONTEXT_STEPS
_FROM_THE_CARD = ("id", "sample_rate", "window_samples", "listeners", "timelines", "emotions")
_MEANINGS = {
    "audio": "Mono samples at sample_rate, with full scale at 1. Fill a short window up with zeros.",
    "music": "From 0 to 1. A song's score is the mean of its windows with 0.5 or more.",
    "listeners": "Valence and arousal as each of listeners would answer.",
    "emotions": "The share of listeners expected to feel each of emotions.",
    "embedding": "What the answers are computed from. Similar music lies near.",
    "frames": "The encoder's statistics for each half second. Zeros stand for silence, or for no song.",
    "curves": "Valence and arousal at each step: the default answer, then each of listeners. NaN in silence. "
    f"The first and last {CONTEXT_STEPS} steps lack context, unless the song begins or ends there.",
    "level": "The level in bels at each step, for each answer of curves.",
    "rated": "Valence and arousal at each step, by the head of each of timelines.",
    **dict.fromkeys(AXES, "From -1 to 1. NaN for silence."),
    **dict.fromkeys(INTERVALS, "An end of the 80% interval for the listeners' mean rating."),
}


def companions(model: Model, trained: Trained, window: bytes) -> dict[str, bytes]:
    """The files, by name, that go with one that scores a `window`."""
    found = {"LICENSE": _licence(model.folder).encode()}
    signatures = {"model-*.tflite": _described(window)}
    if trained.network.has_frames:
        timeline = timeline_tflite(trained.network, trained.network.assemble(), _TIMELINE_STEPS)
        found[model_folder.TIMELINE], signatures[model_folder.TIMELINE] = (
            timeline,
            _described(timeline),
        )
    card = {"kind": model_folder.DEVICE} | {
        name: getattr(model.card, name) for name in _FROM_THE_CARD
    }
    return found | {model_folder.CARD: json.dumps(card | {"files": signatures}, indent=1).encode()}


def _described(content: bytes) -> dict[str, Any]:
    with muted():
        signature = Interpreter(model_content=content).get_signature_runner()
    sides = {"inputs": signature.get_input_details(), "outputs": signature.get_output_details()}
    return {
        side: {
            name: {"shape": x["shape"].tolist(), "meaning": _MEANINGS[name]}
            for name, x in sorted(own.items())
        }
        for side, own in sides.items()
    }


def _licence(folder: Path) -> str:
    if (own := folder / "LICENSE").is_file():
        return own.read_text()
    return (
        "These files come from a model that was trained or adapted with mer_tf. If it uses the bundled\n"
        "encoder or the fast salience, as it does by default, those parts are under the terms below.\n\n"
    ) + (model_folder.BUNDLED / "LICENSE").read_text()
