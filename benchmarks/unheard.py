"""What the bundled model refuses of sounds that had no part in making it, and what announcements do.

python -m benchmarks.unheard
"""

import numpy as np

import mer_tf
from benchmarks import common
from mer_tf import audio
from mer_tf.audio import effects
from mer_tf.conventions import SAMPLE_RATE
from mer_tf.inference.model import Model
from mer_tf.inference.pooling import NOT_MUSIC

EXCERPT_SECONDS = 10


def refusals(model: Model) -> list[list[object]]:
    sounds = {x: audio.find_audio(common.data("unheard") / x) for x in ("speech", "noise", "music")}
    sounds["music, 10 s of each 30"] = [
        audio.Clip(path, start, start + EXCERPT_SECONDS)
        for path in sounds["music"]
        for start in range(0, len(audio.load(path)) // SAMPLE_RATE - EXCERPT_SECONDS, 30)
    ]
    return [
        [name, len(own), f"{np.mean([x.reason == NOT_MUSIC for x in model.predict_all(own)]):.1%}"]
        for name, own in sounds.items()
    ]


def announcements(model: Model) -> list[list[object]]:
    """The mean change of a 30 s song's score by speech before it, beside that if all sound is scored."""
    songs = [audio.load(path) for path in audio.find_audio(common.data("emotify"))[::7]]
    speech = audio.find_audio(common.data("unheard") / "speech")
    rows = []
    for seconds in (3, 6, 10, 25):
        rows.append(row := [seconds])
        for scorer in (model, model.answering_as(model.listeners, any_sound=True)):
            changes = []
            for index, song in enumerate(songs):
                words = np.concatenate([audio.load(x) for x in speech[index :: len(songs)][:5]])
                words = effects.at_level(words[: seconds * SAMPLE_RATE], 0) * effects.rms(song)
                pair = [scorer.predict(x, SAMPLE_RATE) for x in (song, np.append(words, song))]
                changes.append(np.ptp([[x.valence, x.arousal] for x in pair], axis=0))
            row.append(common.pair(np.mean(changes, axis=0), 3))
    return rows


if __name__ == "__main__":
    common.print_table(["Sound", "Files", "Refused"], refusals(mer_tf.load()))
    common.print_table(
        ["Seconds of speech", "Change", "With --any-sound"], announcements(mer_tf.load())
    )
