"""What every training run keeps as its steps go by: a session, a report, and the songs left out."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path

from mer_tf.audio import windows
from mer_tf.backend import tf
from mer_tf.conventions import AXES, DEFAULT, SAMPLE_RATE, FloatArray
from mer_tf.datasets import Dataset, Song
from mer_tf.errors import AudioError
from mer_tf.evaluation.assessment import Assessment, assess, score_songs
from mer_tf.export.trained import write_folder
from mer_tf.inference.model import Model
from mer_tf.models.trained import Trained
from mer_tf.reports import charts, tables
from mer_tf.reports.report import Report
from mer_tf.settings import Heads, Settings
from mer_tf.system.console import say
from mer_tf.training.loop import Session, mirrored
from mer_tf.training.monitor import Monitor
from mer_tf.workflows.left_out import LeftOut
from mer_tf.workflows.run_folder import RunFolder

_SAMPLES_TO_CHECK = 45 * SAMPLE_RATE
"""One and a half of the longest automatic window."""


class Run:
    def __init__(
        self,
        title: str,
        settings: Settings | Heads,
        folder: RunFolder,
        datasets: Sequence[Dataset | None],
        notes: Sequence[str] = (),
    ) -> None:
        self.folder, self.left_out = folder, LeftOut(*datasets)
        self.report = Report(title, settings.to_toml(), list(notes))
        self.monitor = Monitor(folder.logs)
        self.monitor.settings(settings)
        if tf.config.list_physical_devices("GPU"):
            tf.config.experimental.enable_op_determinism()
        on_all_devices = isinstance(settings, Settings) and settings.mirrored
        strategy = mirrored() if on_all_devices else tf.distribute.get_strategy()
        self.session = Session("", settings.seed, self.monitor, folder.checkpoints, strategy)

    def readable(self, songs: Sequence[Song]) -> list[Song]:
        return [song for song in songs if song.path not in self.left_out.songs]

    def export(self, model: Trained, draft: Path, songs: Sequence[Song]) -> Model:
        """Write the model's folder, checked on the first readable one of `songs`."""
        say("Exporting the model, and checking the exports against Keras")
        write_folder(model, draft, self._some_music(songs))
        return Model(draft)

    def _score_onto_card(self, exported: Model, songs: Sequence[Song], name: str) -> Assessment:
        """Score `songs` with an export, and put the scores on its card as `name`."""
        found = self.left_out.after(assess(exported, self.readable(songs)))
        if found.scores:
            scores = exported.card.scores | {name: found.scores}
            dataclasses.replace(exported.card, scores=scores).write(exported.folder)
        return found

    def score_target(
        self, unadapted: Model | None, adapted: Model, songs: Sequence[Song]
    ) -> tuple[Assessment, Assessment]:
        """Score the songs before and after adaptation. If that changed nothing, give no `unadapted`."""
        after = self._score_onto_card(adapted, songs, "target")
        if unadapted is None:
            return after, after
        return assess(unadapted, after.songs, adapted.card.known.rated), after

    def score_source(self, exported: Model, songs: Sequence[Song]) -> Assessment:
        """Score the source's held-out songs, and each set's by the default and by its own listeners."""
        found = self._score_onto_card(exported, songs, "source")
        self.report.results["source"] = found.scores
        for name in exported.card.listeners if len(exported.card.listeners) > 1 else ():
            kept = [index for index in found.scored if found.songs[index].listeners == name]
            if own := [found.songs[index] for index in kept]:
                scores = {
                    DEFAULT: score_songs(own, found.emotion[kept]),
                    "own": assess(exported.answering_as(name, any_sound=False), own).scores or {},
                }
                self.report.results.setdefault("sets", {})[name] = scores
        if sets := self.report.results.get("sets"):
            self.report.sections.append(tables.each_set(sets))
        return found

    def conclude(self) -> LeftOut:
        """Write the report and the metrics, and tell the main findings."""
        report = self.report
        for name, scores in report.scores.items():
            values = {
                f"{axis}_{key}": value for axis in AXES for key, value in scores[axis].items()
            }
            stage = "scores/" + "_".join(re.findall(r"\w+", name.lower()))
            self.monitor.scalars(
                stage, {"step": 0} | {k: v for k, v in values.items() if v is not None}
            )
        self.monitor.close()
        if (curves := charts.curves(self.monitor.curves)).panels:
            report.sections.append(curves)
        report.problems = self.left_out.all_problems()
        report.write(self.folder.draft)
        for note in report.notes:
            say(note)
        for line in report.lines():
            print(line)
        return self.left_out

    def _some_music(self, songs: Sequence[Song]) -> FloatArray:
        """(samples,)."""
        for song in self.readable(songs):
            try:
                return windows.opening(song.clip, _SAMPLES_TO_CHECK)
            except AudioError as error:
                self.left_out.add({song.path: str(error)})
        raise AudioError("no song is left to check the exports on; check the files")
