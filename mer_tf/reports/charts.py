"""The figures of a report. Each is a row of panels as narrow as a phone, which a page can stack."""

import textwrap
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from mer_tf.conventions import AXES, FloatArray
from mer_tf.evaluation.assessment import Assessment
from mer_tf.evaluation.comparison import Answers
from mer_tf.reports import plots
from mer_tf.reports.plots import BLUE, GREY, ORANGE, PALE

TITLES = {
    "source": "Source, held out",
    "before": "Target, before adaptation",
    "after": "Target, after adaptation",
}
_COLOURS = {"source": GREY, "before": ORANGE, "after": BLUE}
_INCHES = 3.3
_MOST_SHAPES = 300
"""More points than this are drawn as an image inside the SVG, which keeps it small."""
_MOST_CURVES = 18
_CURVES: dict[str, tuple[dict[str, str], str]] = {
    "loss": (
        {"loss": "training", "validation_loss": "held out"},
        "The loss is what training makes small. If it rises on held-out songs, the model is learning "
        "its own songs by heart.",
    ),
    "R², held out": (
        {f"validation_r2_{axis}": axis for axis in AXES},
        "R² should rise and level off.",
    ),
    "Wasserstein estimate": (
        {"wasserstein": "estimate"},
        "The Wasserstein estimate is how well the critic, a network that learns alongside adaptation, "
        "tells the target from the source. It rises as the critic learns, and falls as adaptation "
        "catches up. It steers training, on a scale of its own.",
    ),
}
"""By the label of a panel: its logs with their labels, and how to read it."""


class Panel:
    def __init__(self, name: str, alt: str, *, height: float = _INCHES) -> None:
        """`name` ends its file's name, and `alt` stands in for it where it cannot be seen."""
        self.name, self.alt = name, alt
        self.figure, (self.axes,) = plots.panels(1, size=(_INCHES, height))
        # Room for a last tick's label, and for a browser's wider font.
        self.figure.set_layout_engine("constrained", w_pad=0.1, h_pad=0.08)

    def title(self, text: str) -> None:
        self.axes.set_title(text, fontsize=11, parse_math=False)

    def points(self, xy: FloatArray, kind: str, label: str = "") -> None:
        """(points, 2), in the colour of a key of `TITLES`."""
        many = len(xy) > _MOST_SHAPES
        size, alpha = (6, 0.4) if many else (22, 0.7)
        style = {"color": _COLOURS[kind], "lw": 0, "clip_on": False, "rasterized": many}
        self.axes.scatter(*xy.T, s=size, alpha=alpha, label=label, **style)

    def against_rated(self, axis: str) -> None:
        plots.draw_square(self.axes, f"rated {axis}", f"predicted {axis}")
        self.axes.axline((0, 0), slope=1, color=GREY, lw=0.8, zorder=0)

    def legend(self, columns: int = 2) -> None:
        if self.axes.get_legend_handles_labels()[1]:
            spacing = {"handlelength": 1.2, "handletextpad": 0.4, "columnspacing": 1}
            self.figure.legend(loc="outside lower center", ncols=columns, frameon=False, **spacing)


class Chart(NamedTuple):
    name: str
    """What its files' names begin with."""
    title: str
    caption: str
    panels: list[Panel]

    def file(self, panel: Panel) -> str:
        return f"figures/{self.name}-{panel.name}.svg"


def each_rating(given: Answers) -> Chart:
    panels = []
    for column, axis in enumerate(AXES):
        rated, before, after = (x[:, column] for x in given)
        alt = f"Scatter plot of predicted against rated {axis} for {len(rated)} clips, before and after"
        panels.append(panel := Panel(axis, alt, height=3.6))
        panel.title(axis.capitalize())
        panel.against_rated(axis)
        if len(rated) <= _MOST_SHAPES:
            panel.axes.vlines(rated, before, after, color=PALE, lw=1, zorder=0)
        for kind, estimate in (("before", before), ("after", after)):
            panel.points(np.column_stack([rated, estimate]), kind, kind)
        panel.legend()
    caption = (
        "Each clip has two dots: the answer of the model you started from (before), and the adapted "
        "model's leave-one-out answer (after). The nearer a dot is to the diagonal, the better that "
        "answer matches your rating."
    )
    return Chart("your-ratings", "Each rating against its prediction", caption, panels)


def planes(found: dict[str, Assessment]) -> Chart:
    """From assessments by the keys of `TITLES`."""
    panels = []
    for kind, one in found.items():
        alt = f"{TITLES[kind]}: scatter plot of {len(one.songs)} songs by predicted valence and arousal"
        panels.append(panel := Panel(kind, alt))
        panel.title(TITLES[kind])
        plots.draw_plane(panel.axes)
        panel.points(one.emotion, kind)
    caption = "Each dot is a song, at the model's answer for it. The corners name the moods."
    return Chart("plane", "The valence-arousal plane", caption, panels)


def against_labels(found: dict[str, Assessment]) -> Chart:
    """From assessments that have scores, by the keys of `TITLES`."""
    panels = []
    for column, axis in enumerate(AXES):
        for kind, one in found.items():
            alt = f"{TITLES[kind]}: scatter plot of predicted against rated {axis}"
            panels.append(panel := Panel(f"{axis}-{kind}", alt))
            panel.title(TITLES[kind])
            panel.against_rated(axis)
            pair = one.reference[:, column], one.emotion[one.scored, column]
            panel.points(np.column_stack(pair), kind)
    caption = (
        "Each dot is a labelled song. A perfect model would put all on the diagonal. Above it the "
        "answer is too high, and below it too low."
    )
    return Chart("labels", "Predicted against rated", caption, panels)


def domains(source: FloatArray, before: FloatArray, after: FloatArray) -> Chart:
    """Three (windows, width) along the line between the domains' means, and the widest direction across."""
    centre = source.mean(axis=0)
    along = before.mean(axis=0) - centre
    along /= np.linalg.norm(along) + 1e-12
    rest = (source - centre) - np.outer((source - centre) @ along, along)
    view = np.stack([along, np.linalg.svd(rest[:1000], full_matrices=False)[2][0]], axis=1)
    flat = [(x - centre) @ view for x in (source, before, after)]
    panels = []
    for kind, target in zip(("before", "after"), flat[1:], strict=True):
        alt = f"Scatter plot of the target's embeddings over the source's, {kind} adaptation"
        panels.append(panel := Panel(kind, alt))
        panel.title(f"{kind.capitalize()} adaptation")
        panel.axes.update_datalim(np.vstack(flat))
        panel.points(flat[0], "source", "source")
        panel.points(target, kind, "target")
        panel.axes.set(xticks=[], xlabel="from source to target", yticks=[], ylabel="across")
        panel.legend()
    caption = (
        "Each dot is the embedding of a few seconds of music, flattened to two directions: from the "
        "source's mean to the target's, and across that, where the source varies most. The more the "
        "clouds overlap, the more alike the two sound to the model. Ratings do not move these dots."
    )
    return Chart("embeddings", "Source and target, as the model hears them", caption, panels)


def timelines(
    name: str, title: str, references: Sequence[FloatArray], runs: dict[str, list[FloatArray]]
) -> Chart:
    """Each song's (steps, 2) ratings, and each run's estimates of the same shape."""
    panels = []
    for song, reference in enumerate(references):
        time = np.arange(1, len(reference) + 1) / 2
        for column, axis in enumerate(AXES):
            alt = f"{title}, example {song + 1}: lines of rated and predicted {axis} over time"
            panels.append(panel := Panel(f"{song + 1}-{axis}", alt))
            panel.title(f"Example {song + 1}, {axis}")
            panel.axes.plot(time, reference[:, column], color="black", lw=2, label="rated")
            for run, estimates in runs.items():
                panel.axes.plot(time, estimates[song][: len(time), column], lw=1, label=run)
            panel.axes.set(xlim=(0, time[-1]), ylim=(-1, 1), xlabel="seconds", ylabel=axis)
            panel.legend(columns=3)
    caption = (
        "The black line is the listeners' rating over time, and each coloured line is one run's "
        "answer. A good one stays near the black line and turns when it does."
    )
    return Chart(f"examples-{name}", f"{title}: examples", caption, panels)


def curves(stages: dict[str, list[dict[str, float]]]) -> Chart:
    """A panel for each stage's losses, validation scores, and so on."""
    found = [
        (stage, label, history)
        for stage, history in stages.items()
        for label, (names, _) in _CURVES.items()
        if names.keys() & history[-1].keys()
    ]
    shown = found[:: 1 + max(0, len(found) - 1) // _MOST_CURVES]
    panels = []
    for number, (stage, label, history) in enumerate(shown, 1):
        title = stage.replace("_", " ").replace("/", ", ").capitalize()
        panels.append(panel := Panel(str(number), f"{title}: line of {label} by step", height=2.8))
        panel.title(textwrap.fill(title, 28))
        for (name, words), colour in zip(_CURVES[label][0].items(), (BLUE, ORANGE), strict=False):
            if points := [(logs["step"], logs[name]) for logs in history if name in logs]:
                marker = "." if len(points) < 50 else ""
                panel.axes.plot(
                    *np.transpose(points), marker=marker, color=colour, lw=1.2, label=words
                )
        panel.axes.set(xlabel="step", ylabel=label)
        panel.axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
        panel.axes.ticklabel_format(useOffset=False)
        if len(_CURVES[label][0]) > 1:
            panel.legend()
    readings = dict.fromkeys(_CURVES[label][1] for _, label, _ in shown)
    caption = " ".join(
        ["How training went, step by step.", *readings, "TensorBoard has every curve."]
    )
    return Chart("training", "Training curves", caption, panels)
