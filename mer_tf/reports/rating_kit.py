"""The table and the page with which a user rates some clips."""

import shlex
from pathlib import Path

from mer_tf import audio
from mer_tf.audio import Clip, windows
from mer_tf.audio.encode import encode
from mer_tf.conventions import SAMPLE_RATE, FloatArray
from mer_tf.datasets import as_text, kit_tables, table_name
from mer_tf.errors import AudioError
from mer_tf.inference.output import csv_line
from mer_tf.reports.pages import write_page
from mer_tf.system import files, parallel

EXCERPT_SECONDS = 20
_WHOLE_UP_TO_SECONDS = 45


def write_kit(paths: list[Path], music: Path, out: Path, command: list[str]) -> None:
    """`ratings.csv`, `rate.html`, and the excerpts as MP3, which every browser plays."""
    table = [csv_line(kit_tables.BLANK_COLUMNS)]
    clips = []
    with files.atomic(out) as draft:
        (draft / "clips").mkdir(parents=True)
        for number, result in enumerate(parallel.map_files(_playable, paths), 1):
            if isinstance(result, AudioError):
                raise result
            clip, data = result
            name = f"clips/{number:03}.mp3"
            (draft / name).write_bytes(data)
            times = {"start": f"{clip.start:g}", "end": "" if clip.end is None else f"{clip.end:g}"}
            table.append(
                csv_line([kit_tables.blank_name(clip.path, music, out), "", "", *times.values()])
            )
            # The browser saves its table to a folder of its own choosing, so the path is absolute.
            clips.append(
                {
                    "file": table_name(clip.path.absolute()),
                    "name": as_text(clip.path.name),
                    "audio": name,
                }
                | times
            )
        files.write_text(draft / "ratings.csv", "".join(table))
        key = f"mer_tf-{files.fingerprint([out.resolve(), clips])}"
        content = {"clips": clips, "key": key, "command": shlex.join(command)}
        write_page(
            draft / kit_tables.PAGE, "rate.html", title="How does this music feel?", **content
        )


def excerpt(path: Path) -> tuple[Clip, FloatArray]:
    """What to rate of a song, and its (samples,): all of a short one, or 20 s of the middle."""
    opening = audio.load(Clip(path, 0, _WHOLE_UP_TO_SECONDS + 1))
    if len(opening) < (_WHOLE_UP_TO_SECONDS + 0.5) * SAMPLE_RATE:
        return Clip(path), opening
    choices = windows.spread(Clip(path), EXCERPT_SECONDS * SAMPLE_RATE, most=8)
    start = choices[len(choices) // 2].start // SAMPLE_RATE
    clip = Clip(path, float(start), float(start + EXCERPT_SECONDS))
    return clip, audio.load(clip)


def _playable(path: Path) -> tuple[Clip, bytes]:
    clip, samples = excerpt(path)
    return clip, encode(samples, SAMPLE_RATE, "mp3", "libmp3lame", bit_rate=128_000)
