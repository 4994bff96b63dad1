"""The table and the page with which a user rates some clips."""

import shlex
from pathlib import Path

import platformdirs

from mer_tf import audio
from mer_tf.audio import Clip, windows
from mer_tf.audio.encode import encode
from mer_tf.conventions import SAMPLE_RATE, FloatArray
from mer_tf.datasets import MIN_RATINGS, kit_tables
from mer_tf.errors import AudioError
from mer_tf.inference.output import csv_line
from mer_tf.reports.pages import write_page
from mer_tf.system import files, parallel
from mer_tf.system.names import as_text, table_name

EXCERPT_SECONDS = 20
_WHOLE_UP_TO_SECONDS = 45


def write_kit(paths: list[Path], music: Path, out: Path, model: Path | None = None) -> None:
    """`ratings.csv`, `rate.html`, and the excerpts as MP3, which every browser plays.

    `paths` lie in the folder `music`. `model` is the one to adapt, if not the bundled one.
    """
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
            file = table_name(clip.path.relative_to(music).as_posix())
            clips.append({"file": file, "name": as_text(clip.path.name), "audio": name} | times)
        files.write_text(draft / "ratings.csv", "".join(table))
        kit = {
            "id": kit_tables.new_id(),
            "clips": clips,
            "columns": kit_tables.SAVED_COLUMNS,
            "least": MIN_RATINGS,
            "command": _command(music, model),
            "has_model": model is not None,
        }
        write_page(draft / kit_tables.PAGE, "rate.html", title="How does this music feel?", kit=kit)


def _command(music: Path, model: Path | None) -> dict[str, str]:
    """The parts of the page's `mer-tf adapt`, quoted for a shell, to work in any folder."""
    options = ["--out", "adapted"]
    if model:
        options = ["--model", str(model.resolve()), "--out", f"{model.resolve().name}-adapted"]
    # Some systems call the folder by a name in the user's language.
    folder, downloads = platformdirs.user_downloads_path(), "Downloads"
    if folder.is_dir() and folder.is_relative_to(Path.home()):
        downloads = folder.relative_to(Path.home()).as_posix()
    return {
        "music": shlex.quote(str(music.resolve())),
        "downloads": f"~/{shlex.quote(downloads)}",
        "options": shlex.join(options),
    }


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
