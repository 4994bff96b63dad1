"""What a run shows in TensorBoard. The scalars are also kept, for the report's curves."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tensorboard.plugins import projector
from tensorboard.plugins.hparams import api as hparams

from mer_tf.backend import keras, tf
from mer_tf.conventions import FloatArray
from mer_tf.settings import Section
from mer_tf.system.console import printable


class Monitor:
    """Writes to a TensorBoard folder, or only remembers if there is none."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder
        self.curves: dict[str, list[dict[str, float]]] = {}
        self._writer = (
            tf.summary.create_file_writer(str(folder))
            if folder
            else tf.summary.create_noop_writer()
        )
        self._projector = projector.ProjectorConfig()

    def scalars(self, stage: str, logs: dict[str, float]) -> None:
        """`logs` holds the `step` and the values."""
        self.curves.setdefault(stage, []).append(logs)
        with self._writer.as_default(step=int(logs["step"])):
            for name in logs.keys() - {"step"}:
                tf.summary.scalar(f"{stage}/{name}", logs[name])
        self._writer.flush()

    def histograms(self, stage: str, model: keras.Model, step: int) -> None:
        with self._writer.as_default(step=step):
            for index, layer in enumerate(layer for layer in model.layers if layer.weights):
                for weight in layer.weights:
                    tf.summary.histogram(
                        f"{stage}/{model.name}/{index}/{weight.name}", weight.numpy()
                    )

    def settings(self, settings: Section) -> None:
        with self._writer.as_default(step=0):
            tf.summary.text("settings", f"```toml\n{settings.to_toml()}```")
            # Without a name of its own, a run shares its row with any other of the same settings.
            name = self.folder and "/".join(self.folder.absolute().parts[-3:])
            hparams.hparams(dict(_flattened(settings.model_dump())), trial_id=name)

    def embeddings(
        self, name: str, vectors: FloatArray, labels: dict[str, Sequence[object]]
    ) -> None:
        """Add (points, width) to the embedding projector, with a column of metadata for each label."""
        if self.folder is None:
            return
        entry = self._projector.embeddings.add(
            tensor_name=name, tensor_path=f"{name}.tsv", metadata_path=f"{name}-metadata.tsv"
        )
        np.savetxt(self.folder / entry.tensor_path, vectors, fmt="%.4g", delimiter="\t")
        rows = [list(labels), *zip(*labels.values(), strict=True)]
        lines = ["\t".join(printable(str(cell)) for cell in row) + "\n" for row in rows]
        (self.folder / entry.metadata_path).write_text("".join(lines), encoding="utf-8")
        projector.visualize_embeddings(str(self.folder), self._projector)

    def close(self) -> None:
        self._writer.close()


def _flattened(values: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value if isinstance(value, int | float) else str(value)
