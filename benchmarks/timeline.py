"""What a timeline costs, beside a song's value and beside another model's timeline.

python -m benchmarks.timeline [MODEL...]
"""

import sys

import mer_tf
from benchmarks import common
from mer_tf import audio

if __name__ == "__main__":
    songs = audio.find_audio(common.data("stereo-60s"))[:2]
    work = {
        "The bundled song value": mer_tf.load().predict,
        "The bundled timeline": mer_tf.load().timeline,
    }
    work |= {f"The timeline of {path}": mer_tf.load(path).timeline for path in sys.argv[1:]}
    seconds = {
        name: common.best_time(lambda f=f: [f(song) for song in songs]) / len(songs)
        for name, f in work.items()
    }
    common.print_table(
        ["", "Seconds for a minute of MP3"], [[name, f"{x:.3f}"] for name, x in seconds.items()]
    )
