"""The feature sets of Xu et al. (2015). Row k describes the second around (k + 1) / 2 s."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage, special

from mer_tf.audio import Clip, content_key
from mer_tf.conventions import SAMPLE_RATE, SILENCE_RMS, STEP, FloatArray
from mer_tf.datasets import medleys
from mer_tf.datasets.tables import read_table
from mer_tf.errors import AudioError, require_extra
from mer_tf.papers.xu2015 import group_d

GROUPS = {"A": 182, "B": 203, "C": 70, "D": 161}
WIDTHS = {"organisers": 260, "deam": 260, "groups": sum(GROUPS.values()), "song": 6373}

_ENTROPY_BINS = 10
_CHUNK_STEPS = 600
_SMILE_HOP = 221
"""openSMILE rounds its 10 ms to whole samples, and so gives 99.77 frames a second."""


def describe(
    samples: FloatArray, names: Sequence[str], path: Path | None = None
) -> dict[str, FloatArray]:
    """The named sets, each (steps, width); "song" has one row. "deam" is read from beside `path`."""
    steps = max(1, len(samples) // STEP)
    # openSMILE works on 16-bit samples, which would wrap round beyond full scale.
    samples = np.clip(samples, -1, 32767 / 32768)
    found = {}
    if "deam" in names:
        found["deam"] = _deam_features(path, steps)
    if set(names) - {"deam"}:
        columns, low_level, deltas, found["song"] = _open_smile(samples)
        seconds = [each_second(x, steps) for x in (low_level, deltas)]
        found["organisers"] = np.hstack([f(x, axis=2) for x in seconds for f in (np.mean, np.std)])
        if "groups" in names:
            auditory = np.array([name.startswith("audSpec_Rfilt") for name in columns])
            cepstral = np.array([name.startswith(("pcm_fftMag", "mfcc")) for name in columns])
            groups = [low_level[:, kept] for kept in (auditory, cepstral, ~auditory & ~cepstral)]
            # In parts of five minutes, or a long song's frames would fill the memory.
            parts = np.array_split(samples, 1 + steps // _CHUNK_STEPS)
            groups.append(
                np.vstack([np.column_stack(list(group_d.describe(x).values())) for x in parts])
            )
            found["groups"] = np.hstack([functionals(group, steps) for group in groups])
    return {
        name: np.nan_to_num(found[name], posinf=0, neginf=0).astype(np.float32) for name in names
    }


def silent_steps(samples: FloatArray) -> np.ndarray:
    """(samples,) to (steps,) booleans."""
    steps = max(1, len(samples) // STEP)
    return np.asarray(samples[: steps * STEP].reshape(steps, -1).var(axis=1) < SILENCE_RMS**2)


def delta(frames: FloatArray) -> FloatArray:
    """openSMILE's delta of (frames, n): the regression slope over five frames."""
    return np.asarray(ndimage.correlate1d(frames, np.arange(-2, 3) / 10, axis=0, mode="nearest"))


def each_second(frames: FloatArray, steps: int) -> FloatArray:
    """(100 frames a second, n) to (steps, n, 100). The end is mirrored to fill the last second."""
    padded = np.pad(frames, [(0, max(0, 50 * steps + 50 - len(frames))), (0, 0)], "symmetric")
    return np.lib.stride_tricks.sliding_window_view(padded, 100, axis=0)[::50][:steps]


def functionals(frames: FloatArray, steps: int) -> FloatArray:
    """(100 frames a second, n) to (steps, 7 x n), over the second around each step.

    Mean, deviation, slope and entropy; the delta's deviation and slope; the acceleration's deviation.
    """
    speed = delta(frames)
    x, first, second = (each_second(y, steps) for y in (frames, speed, delta(speed)))
    time = np.arange(100) - 49.5
    low, span = x.min(axis=2, keepdims=True), np.ptp(x, axis=2, keepdims=True)
    bins = np.minimum(
        (x - low) / np.where(span, span, 1) * _ENTROPY_BINS, _ENTROPY_BINS - 1
    ).astype(np.int8)
    entropy = sum(special.entr((bins == index).mean(axis=2)) for index in range(_ENTROPY_BINS))
    slopes = [y @ time / (time @ time) for y in (x, first)]
    return np.hstack(
        [x.mean(2), x.std(2), slopes[0], entropy, first.std(2), slopes[1], second.std(2)]
    )


def _open_smile(samples: FloatArray) -> tuple[list[str], FloatArray, FloatArray, FloatArray]:
    """ComParE 2016 of (samples,): 65 names, (frames, 65) values and deltas, and (1, 6373) functionals.

    The package's `Smile` class takes one pass over the audio for each of those, and its engine one.
    """
    engine = require_extra("opensmile.core.lib", "paper")
    configs = Path(engine.__file__).parent / "config"
    includes = {
        "source": "standard_external_wave_input",
        "sink": "standard_data_output",
        "bufferModeRbConf": "BufferModeRb",
        "frameModeFunctionalsConf": "FrameModeFunctionals",
    }
    widths = {"lld": 65, "lld_de": 65, "func": WIDTHS["song"]}
    with tempfile.TemporaryDirectory() as folder:
        options = {
            name: str(configs / "shared" / f"{stem}.conf.inc") for name, stem in includes.items()
        }
        options |= {f"{name}_csv_output": str(Path(folder, name)) for name in widths}
        smile = engine.OpenSMILE()
        smile.initialize(
            str(configs / "compare" / "ComParE_2016.conf"),
            options | {"sampleRate": SAMPLE_RATE, "nBits": 16},
            loglevel=0,
        )
        smile.external_audio_source_write_data(
            "extsource", (samples * 32768).astype("<i2").tobytes()
        )
        smile.external_audio_source_set_eoi("extsource")
        smile.run()
        smile.free()
        with Path(folder, "lld").open() as file:
            names = file.readline().strip().split(";")[-65:]
        low_level, deltas, song = (
            np.loadtxt(
                Path(folder, name),
                "f4",
                delimiter=";",
                skiprows=1,
                usecols=range(-width, 0),
                ndmin=2,
            )
            for name, width in widths.items()
        )
    return names, _by_time(low_level), _by_time(deltas), song


def _by_time(frames: FloatArray) -> FloatArray:
    """openSMILE's (frames, n) to the one nearest each 10 ms."""
    nearest = np.arange(0, len(frames) - 0.5, SAMPLE_RATE / 100 / _SMILE_HOP)
    return frames[nearest.round().astype(int)]


def deam_table(path: Path) -> Path | None:
    """The organisers' features of a song of DEAM."""
    tables = (parent / "features" / f"{path.stem}.csv" for parent in path.absolute().parents)
    return next((table for table in tables if table.is_file()), None)


def key_with_table(clip: Clip) -> str:
    """A content key that follows the song's table of features too."""
    table = deam_table(clip.path)
    return content_key(clip) + (content_key(Clip(table)) if table else "")


def _deam_features(path: Path | None, steps: int) -> FloatArray:
    """(steps, 260) from DEAM's `features/<id>.csv`, whose `frameTime` is the start of each second."""
    table = deam_table(path) if path else None
    if table is None:
        raise AudioError(
            f'{path or "samples"}: has no features/<id>.csv of DEAM\'s; train with features = "organisers"'
        )
    rows = read_table(table, ["frametime"])
    names = sorted(rows[0].columns.keys() - {"frametime"}) if rows else []
    if len(names) != WIDTHS["deam"]:
        raise AudioError(
            f"{table}: has {len(names)} features, not {WIDTHS['deam']}; use DEAM's own file"
        )
    times = [row.value("frametime") for row in rows]
    nearest = np.searchsorted(times, np.arange(steps) / 2 - 0.25).clip(max=len(rows) - 1)
    return np.array([[row.value(name) for name in names] for row in rows])[nearest]


def describe_medley(names: Sequence[str], clips: Sequence[Clip]) -> dict[str, FloatArray]:
    """`describe`, (steps, width) each, for a worker process."""
    return describe(medleys.load(clips), names, clips[0].path)
