"""Figures. They are built without pyplot, so they need no display and leave no global state."""

import base64
import io
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from matplotlib.figure import Figure

from mer_tf.conventions import AXES, FloatArray
from mer_tf.reports import fonts
from mer_tf.system.console import printable

GREY, BLUE, ORANGE, GREEN = "#8a8f98", "#0072b2", "#d55e00", "#009e73"
_COLOURS = {"source": GREY, "before": ORANGE, "after": BLUE, "rated": GREEN}
_MOST_LABELS, _MOST_TIMELINES, _MOST_CURVES = 25, 8, 18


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


def draw_plane(axes: Any) -> None:
    axes.set(xlim=(-1, 1), ylim=(-1, 1), xlabel="valence", ylabel="arousal", aspect="equal")
    axes.set(xticks=[-1, -0.5, 0, 0.5, 1], yticks=[-1, -0.5, 0, 0.5, 1])
    axes.axhline(0, color="#d0d3d8", lw=0.8, zorder=0)
    axes.axvline(0, color="#d0d3d8", lw=0.8, zorder=0)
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


def planes(sets: dict[str, tuple[str, FloatArray]]) -> Figure:
    """One plane for each title, from its colour's name and (songs, 2) points."""
    figure, axes = panels(len(sets))
    for one, (title, (colour, points)) in zip(axes, sets.items(), strict=True):
        draw_plane(one)
        one.scatter(*points.T, s=12, color=_COLOURS[colour], alpha=0.6, lw=0)
        one.set_title(title)
    return figure


def against_ratings(sets: dict[str, tuple[str, FloatArray, FloatArray]]) -> Figure:
    """Predicted against rated: for each title a colour's name, and (songs, 2) ratings and estimates."""
    figure, axes = panels(2 * len(sets), columns=max(2, len(sets)))
    for index, one in enumerate(axes):
        column, title = index // len(sets), list(sets)[index % len(sets)]
        colour, reference, estimate = sets[title]
        one.axline((0, 0), slope=1, color="#d0d3d8", lw=0.8, zorder=0)
        one.scatter(
            reference[:, column], estimate[:, column], s=12, color=_COLOURS[colour], alpha=0.6, lw=0
        )
        one.set(xlim=(-1, 1), ylim=(-1, 1), aspect="equal", title=title)
        one.set(xticks=[-1, -0.5, 0, 0.5, 1], yticks=[-1, -0.5, 0, 0.5, 1])
        one.set(xlabel=f"rated {AXES[column]}", ylabel=f"predicted {AXES[column]}")
    return figure


def domains(source: FloatArray, before: FloatArray, after: FloatArray) -> Figure:
    """Three (windows, width) along the line between the domains' means, and the widest direction across."""
    centre = source.mean(axis=0)
    along = before.mean(axis=0) - centre
    along /= np.linalg.norm(along) + 1e-12
    rest = (source - centre) - np.outer((source - centre) @ along, along)
    view = np.stack([along, np.linalg.svd(rest[:1000], full_matrices=False)[2][0]], axis=1)
    figure, axes = panels(2, size=(6, 4))
    axes[1].sharex(axes[0])
    axes[1].sharey(axes[0])
    for one, name, target in zip(axes, ("before", "after"), (before, after), strict=True):
        one.scatter(*((source - centre) @ view).T, s=9, color=GREY, alpha=0.4, lw=0, label="source")
        one.scatter(
            *((target - centre) @ view).T,
            s=12,
            color=_COLOURS[name],
            alpha=0.8,
            lw=0,
            label="target",
        )
        one.set(title=f"{name.capitalize()} adaptation", xticks=[], yticks=[])
        one.set(
            xlabel="from the source's mean to the target's", ylabel="the source's widest direction"
        )
        one.legend(frameon=False)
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
        over_time.axhline(0, color="#d0d3d8", lw=0.8, zorder=0)
        over_time.set(ylim=(-1, 1), xlim=(0, time[-1]), xlabel="seconds")
        over_time.set_title(printable(name), loc="left", parse_math=False)
        over_time.legend(frameon=False, ncols=2)
        draw_plane(path)
        path.plot(*emotion.T, color=GREY, lw=0.6, zorder=1)
        figure.colorbar(path.scatter(*emotion.T, c=time, s=9, lw=0), ax=path, label="seconds")
    if len(songs) > len(shown):
        figure.suptitle(f"The first {len(shown)} of {len(songs)} songs")
    return figure


def timelines_against_ratings(
    references: Sequence[FloatArray], runs: dict[str, list[FloatArray]]
) -> Figure:
    """Each song's (steps, 2) ratings, and each run's estimates of the same shape."""
    figure, axes = panels(2 * len(references), columns=2, size=(6, 2.8))
    for index, one in enumerate(axes):
        song, column = divmod(index, 2)
        time = np.arange(1, len(references[song]) + 1) / 2
        one.plot(time, references[song][:, column], color="black", lw=2, label="rated")
        for run, estimates in runs.items():
            one.plot(time, estimates[song][: len(time), column], lw=1, label=run)
        one.set(ylim=(-1, 1), xlabel="seconds", ylabel=AXES[column])
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=7, frameon=False
    )
    return figure


def curves(stages: dict[str, list[dict[str, float]]]) -> Figure | None:
    """A panel for each stage's losses, validation scores, and so on."""
    groups = {
        "loss": ("loss", "validation_loss"),
        "R², held-out training songs": ("validation_r2_valence", "validation_r2_arousal"),
        "Wasserstein estimate": ("wasserstein",),
        "domain distance": ("distance",),
        "agreement in rank": ("agreement",),
    }
    found = [
        (stage, label, history, names)
        for stage, history in stages.items()
        for label, wanted in groups.items()
        if (names := [name for name in wanted if name in history[-1]])
    ]
    if not found:
        return None
    # TensorBoard has them all.
    found = found[:: 1 + (len(found) - 1) // _MOST_CURVES]
    figure, axes = panels(len(found), size=(4, 2.8))
    for one, (stage, label, history, names) in zip(axes, found, strict=True):
        for name, colour in zip(names, (BLUE, ORANGE), strict=False):
            points = np.array([(logs["step"], logs[name]) for logs in history if name in logs])
            one.plot(*points.T, ".-", color=colour, lw=1.2, ms=3, label=name.replace("_", " "))
        one.set(title=stage, xlabel="step", ylabel=label)
        one.ticklabel_format(useOffset=False)
        if len(names) > 1:
            one.legend(frameon=False, fontsize=8)
    return figure


def save(figure: Figure, path: Path | BinaryIO, dpi: int = 120) -> None:
    """In the format that the name ends with, or else as PNG."""
    fonts.cover(figure)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(path, dpi=dpi)


def data_url(figure: Figure) -> str:
    save(figure, image := io.BytesIO(), dpi=110)
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
