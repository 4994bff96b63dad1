"""Figures. They are built without pyplot, so they need no display and leave no global state."""

import io
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from mer_tf.conventions import AXES, FloatArray
from mer_tf.reports import fonts
from mer_tf.system.console import printable

GREY, BLUE, ORANGE, GREEN = "#8a8f98", "#0072b2", "#d55e00", "#009e73"
PALE = "#d0d3d8"
_MOST_LABELS, _MOST_TIMELINES = 25, 8


def panels(
    count: int, *, columns: int = 3, size: tuple[float, float] = (4, 3.8)
) -> tuple[Figure, Any]:
    columns = min(count, columns)
    rows = -(-count // columns)
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    figure.get_layout_engine().set(h_pad=0.12)  # type: ignore[union-attr,call-arg]
    axes = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for one in axes:
        one.spines[["top", "right"]].set_visible(False)
    return figure, axes


def draw_square(axes: Any, across: str, up: str) -> None:
    """Both directions on the ratings' scale."""
    axes.set(xlim=(-1, 1), ylim=(-1, 1), xlabel=across, ylabel=up, aspect="equal")
    axes.set(xticks=[-1, -0.5, 0, 0.5, 1], yticks=[-1, -0.5, 0, 0.5, 1])


def draw_plane(axes: Any) -> None:
    draw_square(axes, *AXES)
    axes.axhline(0, color=PALE, lw=0.8, zorder=0)
    axes.axvline(0, color=PALE, lw=0.8, zorder=0)
    for word, x, y in (("happy", 1, 1), ("tense", -1, 1), ("sad", -1, -1), ("calm", 1, -1)):
        axes.text(0.8 * x, 0.92 * y, word, color=GREY, ha="center", va="center")


def plane(emotion: FloatArray, names: Sequence[str]) -> Figure:
    """(songs, 2) on the valence-arousal plane, with their names if there are few."""
    figure, (axes,) = panels(1, size=(6.5, 6.3))
    draw_plane(axes)
    axes.scatter(*emotion.T, s=26 if len(emotion) < 200 else 8, color=BLUE, alpha=0.75, lw=0)
    for point, name in zip(emotion, names, strict=True) if len(names) <= _MOST_LABELS else ():
        label = printable(name)[:32]
        axes.annotate(
            label, point, (5, 3), textcoords="offset points", fontsize=8, parse_math=False
        )
    return figure


def timelines(songs: dict[str, FloatArray]) -> Figure:
    """For each of the first few songs' (steps, 2), both curves and the path through the plane."""
    shown = list(songs.items())[:_MOST_TIMELINES]
    figure = Figure(figsize=(12, 3.6 * len(shown)), layout="constrained")
    grid = figure.subplots(len(shown), 2, width_ratios=(2.3, 1), squeeze=False)
    for (over_time, path), (name, emotion) in zip(grid, shown, strict=True):
        time = np.arange(1, len(emotion) + 1) / 2
        for axis, values, colour in zip(AXES, emotion.T, (BLUE, ORANGE), strict=True):
            over_time.plot(time, values, color=colour, label=axis)
        over_time.axhline(0, color=PALE, lw=0.8, zorder=0)
        over_time.set(ylim=(-1, 1), xlim=(0, time[-1]), xlabel="seconds")
        over_time.set_title(printable(name), loc="left", parse_math=False)
        over_time.legend(frameon=False, ncols=2)
        draw_plane(path)
        path.plot(*emotion.T, color=GREY, lw=0.6, zorder=1)
        figure.colorbar(path.scatter(*emotion.T, c=time, s=9, lw=0), ax=path, label="seconds")
    if len(songs) > len(shown):
        figure.suptitle(f"The first {len(shown)} of {len(songs)} songs")
    return figure


def save(figure: Figure, path: Path | BinaryIO, dpi: int = 120) -> None:
    """In the format that the name ends with, or else as PNG."""
    fonts.cover(figure)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(path, dpi=dpi)


def svg(figure: Figure) -> str:
    """The same text for the same figure. Its words stay text, which keeps it small."""
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "mer_tf"}):
        figure.savefig(text := io.StringIO(), format="svg", dpi=150, metadata={"Date": None})
    return text.getvalue()
