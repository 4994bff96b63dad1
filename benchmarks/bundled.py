"""The bundled model's accuracy on songs and on whole sets that its heads never learnt from.

python -m benchmarks.bundled [--seeds 3] [--peer] [--plot docs/planes.png]

Five folds are drawn by artist, in all sets at once, for each seed. In each, the heads are fitted again by
the recipe's own code, which chooses its settings inside that fold's training songs. Then each set is
left out in turn. The encoder learnt from no rating, so it stays.
"""

import argparse
import collections
import dataclasses
from pathlib import Path

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from benchmarks import common, moving, peers
from mer_tf.backend import keras
from mer_tf.cache.windows import Examples
from mer_tf.conventions import EMOTIONS, FloatArray
from mer_tf.datasets import splits
from mer_tf.datasets.sources import read_sources
from mer_tf.evaluation import metrics, timelines
from mer_tf.models.trained import Trained
from mer_tf.reports import plots
from mer_tf.settings import Distillation, load_settings
from mer_tf.training import emotions_head, listeners
from mer_tf.training.inputs import for_model
from mer_tf.training.loop import Session

SETTINGS = load_settings(Distillation, Path("distill"), None)
HARMONY_FACTORS = (0.5, 1, 2)
QUADRANT_COLOURS = np.array([[plots.BLUE, "#cc79a7"], [plots.GREEN, plots.ORANGE]])


class Music:
    """Every rated song of every set, with the bundled encoder's embedding of its windows."""

    def __init__(self) -> None:
        self.model, self.chosen = Trained.load(), collections.Counter()
        dataset = read_sources(common.bundled_sources(), timelines=True)
        self.examples = for_model(
            self.model, dataset, dataset.rated, SETTINGS.data.windows_per_song
        ).windows
        self.songs = self.examples.songs
        self.embedding = self.examples.apply(self.model.network.branches[0].encoder)
        self.ratings = np.array([song.rating for song in self.songs])
        self.sets = np.array([song.listeners for song in self.songs])
        self.rated_sets = [x for x in dict.fromkeys(self.sets) if x != "emotify"]
        pieces = np.flatnonzero(self.sets == "vgmidi")
        self.moving = moving.Pieces(self.model, {i: self.songs[i] for i in pieces})

    def part(self, mask: np.ndarray) -> tuple[FloatArray, Examples]:
        """The (windows, width) of the songs in `mask`, (songs,), and their examples."""
        examples = self.examples.only(
            song for song, kept in zip(self.songs, mask, strict=True) if kept
        )
        return self.embedding[mask[self.examples.owners]], examples

    def fit(self, mask: np.ndarray) -> tuple[listeners.ListenersHead, FloatArray]:
        """The head of the songs in `mask`, and its default's margin, (2,).

        The weight of the encoder's harmony is a setting too, so it is chosen again on those songs.
        """
        x, examples = self.part(mask)
        sizes = {
            "width": SETTINGS.pretraining.kernel_width,
            "centres": SETTINGS.pretraining.kernel_centres,
        }
        heads = {}
        for factor in HARMONY_FACTORS:
            scale = np.ones(x.shape[1], np.float32)
            scale[slice(*self.model.card.blocks["harmony"])] = factor
            head = listeners.fit(x * scale, examples.song_means, examples.songs, [0, 1], **sizes)
            plain = keras.Input(x.shape[1:])
            heads[factor] = head._replace(
                default=keras.Model(plain, head.default(plain * scale)),
                panel=keras.Model(plain, head.panel(plain * scale)),
            )
        head = heads[factor := max(heads, key=lambda factor: heads[factor].merit)]
        self.chosen[factor] += 1
        return head, listeners.default_margin(examples.songs, head.ratings, head.left_out)

    def by_song(self, head: keras.Model) -> FloatArray:
        """(songs, ...)."""
        by_window = head(self.embedding).numpy().clip(-1, 1)
        return self.examples.song_means(by_window.reshape(len(by_window), -1)).reshape(
            -1, *by_window.shape[1:]
        )


@dataclasses.dataclass
class HeldOut:
    """Each array has a row for each song."""

    default: FloatArray
    own: FloatArray
    default_margin: FloatArray
    own_margin: FloatArray
    emotions: FloatArray
    timelines: dict[int, FloatArray]


def cross_validate(music: Music, seed: int) -> HeldOut:
    count = len(music.songs)
    found = HeldOut(*np.zeros((4, count, 2)), np.zeros((count, len(EMOTIONS))), {})
    folds = StratifiedGroupKFold(5, shuffle=True, random_state=seed)
    for _, indices in folds.split(music.sets, music.sets, splits.artists(music.songs)):
        held = np.isin(np.arange(count), indices)
        head, found.default_margin[held] = music.fit(~held)
        found.default[held], panel = music.by_song(head.default)[held], music.by_song(head.panel)
        for number, name in enumerate(head.names):
            own, known = held & (music.sets == name), music.sets[~held] == name
            found.own[own] = panel[own, number]
            found.own_margin[own] = metrics.margin(head.ratings[known], head.own[known])
        x, named = music.part(~held & (music.sets == "emotify"))
        emotions = emotions_head.fit(
            x, named.song_means, named.songs, SETTINGS.pretraining, Session("", 0)
        )
        found.emotions[held] = music.by_song(emotions)[held]
        found.timelines |= music.moving.timelines(head.default, music.by_song(head.default), held)
    return found


def right_quadrant(reference: FloatArray, estimate: FloatArray) -> list[float]:
    """From two (2, songs)."""
    return [np.mean(((reference >= 0) == (estimate >= 0)).all(axis=0))]


def report_sets(music: Music, runs: list[HeldOut], with_peer: bool) -> None:
    accuracy, honesty, quadrants = [], [], []
    for name in music.rated_sets:
        own = music.sets == name
        y, (head, margin) = music.ratings[own], music.fit(~own)
        answers = {
            "default": [run.default[own] for run in runs],
            "own": [run.own[own] for run in runs],
            "left out": [music.by_song(head.default)[own]],
        }
        if with_peer:
            answers["vibenet"] = [peers.answers([music.songs[i].path for i in np.flatnonzero(own)])]

        def cell(metric: metrics.Metric, estimates: list[FloatArray], y: FloatArray = y) -> str:
            return common.pair(np.mean([metric(y.T, x.T) for x in estimates], axis=0))

        spread = np.ptp([metrics.pearson_r(y.T, x.T) for x in answers["default"]], axis=0).max()
        correlations = [cell(metrics.pearson_r, x) for x in answers.values()]
        accuracy.append(
            [
                f"{name} ({own.sum()})",
                cell(metrics.r2, answers["own"]),
                *correlations,
                f"{spread:.2f}",
            ]
        )
        if name in ("four-quadrants", "emopia"):
            quadrants.append([name, *(cell(right_quadrant, x) for x in answers.values())])
        inside = [
            [np.abs(run.own - music.ratings)[own] <= run.own_margin[own] for run in runs],
            [np.abs(run.default - music.ratings)[own] <= run.default_margin[own] for run in runs],
            [np.abs(answers["left out"][0] - y) <= margin],
        ]
        shipped = common.pair(music.model.card.margins[name])
        honesty.append([name, shipped, *(common.pair(np.mean(x, axis=(0, 1))) for x in inside)])
    common.print_table(
        ["Set (songs)", "R², own", *(f"r, {x}" for x in answers), "Range of r over seeds"], accuracy
    )
    common.print_table(["Right quadrant", *answers], quadrants)
    common.print_table(["Set", "Own margin", "Covered: own", "default", "left out"], honesty)


def report_the_rest(music: Music, runs: list[HeldOut]) -> None:
    named = music.sets == "emotify"
    shares = np.array([song.emotions for song in music.songs if song.emotions])
    found = np.mean([metrics.pearson_r(shares.T, run.emotions[named].T) for run in runs], axis=0)
    common.print_table([*EMOTIONS, "Mean r"], [[f"{r:.2f}" for r in (*found, found.mean())]])
    axes = np.mean([metrics.pearson_r(*run.default[named].T) for run in runs])
    print(f"Correlation of the default's two axes on emotify: {axes:.2f}\n")
    references, rows = list(music.moving.ratings.values()), []
    for name, change in (
        ("The default timeline", np.asarray),
        ("One value for each song", timelines.one_value),
    ):
        scores = [
            timelines.score_timelines(
                references, [change(run.timelines[i]) for i in music.moving.ratings]
            )
            for run in runs
        ]
        table = np.array(
            [
                [[x[a][m] for a in ("valence", "arousal")] for m in ("rmse", "pearson_r")]
                for x in scores
            ],
            float,
        )
        rows.append([name, *(common.pair(x, 3) for x in table.mean(axis=0))])
    common.print_table(["Within vgmidi's pieces", "RMSE", "r"], rows)
    print(f"Folds that chose each of the timeline's constants: {dict(music.moving.chosen)}\n")


def draw(music: Music, found: HeldOut, path: Path) -> None:
    shown = ["deam", "soundtracks", "four-quadrants", "vgmidi"]
    figure, panels = plots.panels(2 * len(shown), columns=len(shown), size=(3.2, 3.3))
    for index, axes in enumerate(panels):
        name, is_rated = shown[index % len(shown)], index < len(shown)
        ratings = music.ratings[music.sets == name]
        points = ratings if is_rated else found.default[music.sets == name]
        title = f"{name}, {'rated' if is_rated else 'predicted'}"
        if is_rated and name == "four-quadrants":
            points, title = (
                points + np.random.default_rng(0).normal(0, 0.05, points.shape),
                f"{title} (jittered)",
            )
        plots.draw_plane(axes)
        axes.scatter(
            *points.T, c=QUADRANT_COLOURS[*(ratings >= 0).T.astype(int)], s=7, alpha=0.7, lw=0
        )
        axes.set_title(title, fontsize=10)
    plots.save(figure, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--peer", action="store_true", help="Score vibenet on the same songs.")
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    music = Music()
    runs = [cross_validate(music, seed) for seed in range(arguments.seeds)]
    report_the_rest(music, runs)
    if arguments.plot:
        draw(music, runs[0], arguments.plot)
    report_sets(music, runs, arguments.peer)
    print(f"Fits that chose each factor on the weight of harmony: {dict(music.chosen)}")


if __name__ == "__main__":
    main()
