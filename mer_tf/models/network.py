"""The parts of a static model, and the Keras model that joins them from waveform to emotion."""

import dataclasses
import hashlib
import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mer_tf.backend import Tensor, keras, tf
from mer_tf.conventions import AXES, Axis, FloatArray
from mer_tf.features.base import FrontEnd, RepeatUpTo
from mer_tf.models import bundled_encoder, timeline
from mer_tf.models.layers import Bounded, linear


@dataclass(frozen=True)
class Branch:
    """One feature's way to one or both axes."""

    name: str
    """The encoder's name in the settings."""
    feature: str
    axes: tuple[Axis, ...]
    minimum: int
    """Shorter audio is repeated up to this many samples."""
    front_end: FrontEnd
    encoder: keras.Model
    regressor: keras.Model
    adapter: keras.Model | None = None
    """Moves the encoder's output for the target's music to where the source's lies."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.encoder.output.shape[1:])

    @property
    def columns(self) -> list[int]:
        return [AXES.index(axis) for axis in self.axes]

    def adapted(self, representation: Tensor) -> Tensor:
        """(batch, ...) through the adapter, if there is one."""
        return representation if self.adapter is None else self.adapter(representation)


@dataclass(frozen=True)
class Network:
    branches: tuple[Branch, ...]
    correction: tuple[FloatArray, FloatArray] | None = None
    """Kernel and bias of a linear map from (embedding, emotion) to a change of emotion."""
    timeline_head: keras.Model | None = None
    """From the representations of `timeline.at_all_scales` to the emotion of that moment."""

    @property
    def has_frames(self) -> bool:
        """Whether the network is the bundled encoder alone, which a timeline needs."""
        return [branch.name for branch in self.branches] == ["bundled"]

    def spans(self) -> list[slice]:
        """Where each branch's representation lies in the embedding."""
        ends = np.cumsum([0] + [int(np.prod(branch.shape)) for branch in self.branches])
        return [slice(int(start), int(end)) for start, end in itertools.pairwise(ends)]

    def fusion(self) -> FloatArray:
        """(outputs, 2): the matrix that takes the branches' outputs, side by side, to each axis's mean."""
        votes = np.eye(len(AXES))[[column for branch in self.branches for column in branch.columns]]
        return np.asarray(votes / np.maximum(1, votes.sum(axis=0)))

    def corrected(self, kernel: FloatArray, bias: FloatArray) -> "Network":
        """With a further correction, (width + 2, 2) and (2,), that sees this network's emotion."""
        if self.correction is not None:
            passed_on = np.eye(len(AXES)) + kernel[-len(AXES) :]
            kernel, bias = (
                kernel + self.correction[0] @ passed_on,
                bias + self.correction[1] @ passed_on,
            )
        return dataclasses.replace(self, correction=(kernel, bias))

    def head(self, representations: list[Tensor]) -> tuple[Tensor, Tensor]:
        """From the encoders' outputs, as Keras tensors, to (embedding, emotion)."""
        pairs = [(b, b.adapted(x)) for b, x in zip(self.branches, representations, strict=True)]
        embedding = _joined([keras.layers.Flatten()(x) for _, x in pairs])
        emotion = linear(_joined([branch.regressor(x) for branch, x in pairs]), self.fusion())
        if self.correction is not None:
            emotion += linear(_joined([embedding, emotion]), *self.correction, name="correction")
        return embedding, emotion

    def from_representations(
        self, representations: list[FloatArray]
    ) -> tuple[FloatArray, FloatArray]:
        """Each branch's (batch, ...) to the embedding, (batch, width), and the unclipped (batch, 2)."""
        inputs = [keras.Input(branch.shape) for branch in self.branches]
        embedding, emotion = keras.Model(inputs, self.head(inputs))(representations)
        return embedding.numpy(), emotion.numpy()

    def assemble(self) -> keras.Model:
        """One window of audio, (batch, samples), to `emotion` and `embedding`.

        The bundled encoder also gives `frames`, its moments for each half second, and a timeline
        head gives `level`, its reading of the window as a whole.
        """
        audio = keras.Input((None,), name="audio")
        features: dict[tuple[str, int], Tensor] = {}
        representations, outputs = [], {}
        for index, branch in enumerate(self.branches):
            for part in ("encoder", "regressor", "adapter"):
                if (model := getattr(branch, part)) is not None:
                    model.name = f"{part}_{index}"
            if (key := (branch.feature, branch.minimum)) not in features:
                branch.front_end.name = "{}_{}".format(*key)
                features[key] = branch.front_end(RepeatUpTo(branch.minimum)(audio))
            if self.has_frames:
                representation, outputs["frames"] = bundled_encoder.with_frames(branch.encoder)(
                    features[key]
                )
            else:
                representation = branch.encoder(features[key])
            representations.append(representation)
        outputs["embedding"], emotion = self.head(representations)
        outputs["emotion"] = Bounded()(emotion, audio)
        if self.timeline_head is not None:
            self.timeline_head.name = "timeline"
            spans = keras.layers.RepeatVector(len(timeline.SPANS))(outputs["embedding"])
            outputs["level"] = self.timeline_head(spans)
        return keras.Model(audio, outputs, name="mer_tf")

    def timeline(self, frames: Tensor) -> Tensor:
        """A song's `frames`, (steps, width), to its emotion at each step: NaN where it is silent.

        What adaptation did to the song's value, through the adapter and the correction, it does here.
        """
        assert self.timeline_head is not None
        (branch,) = self.branches
        scales = timeline.at_all_scales(frames, branch.encoder.get_layer("projection"))
        adapted = [branch.adapted(x) for x in tf.unstack(scales, len(timeline.SPANS), axis=1)]
        emotion = self.timeline_head(tf.stack(adapted, axis=1))
        if self.correction is not None:
            kernel, bias = (np.asarray(part, "f4") for part in self.correction)
            emotion += (
                tf.matmul(tf.concat([adapted[-1], branch.regressor(adapted[-1])], 1), kernel) + bias
            )
        return tf.clip_by_value(emotion, -1.0, 1.0) + tf.where(
            frames[:, :1] > timeline.SOUNDING, 0.0, np.nan
        )

    def describe(self) -> list[dict[str, Any]]:
        """What `take_apart` needs to know, for `model.json`."""
        return [
            {"name": b.name, "feature": b.feature, "axes": list(b.axes), "minimum": b.minimum}
            for b in self.branches
        ]

    @classmethod
    def take_apart(cls, model: keras.Model, described: list[dict[str, Any]]) -> "Network":
        parts = {layer.name: layer for layer in model.layers}
        branches = tuple(
            Branch(
                entry["name"],
                entry["feature"],
                tuple(entry["axes"]),
                entry["minimum"],
                front_end=parts["{feature}_{minimum}".format(**entry)],
                encoder=_first_output(parts[f"encoder_{index}"]),
                regressor=parts[f"regressor_{index}"],
                adapter=parts.get(f"adapter_{index}"),
            )
            for index, entry in enumerate(described)
        )
        correction = tuple(parts["correction"].get_weights()) if "correction" in parts else None
        return cls(branches, correction, parts.get("timeline"))


def copy_of(model: keras.Model) -> keras.Model:
    """A model with the same weights that shares no variable with this one."""
    copy = type(model).from_config(model.get_config())
    copy.set_weights(model.get_weights())
    return copy


def weights_key(arrays: Iterable[FloatArray]) -> str:
    """A short name for a model's weights, of any shape."""
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:16]


def _first_output(model: keras.Model) -> keras.Model:
    return model if len(model.outputs) == 1 else keras.Model(model.input, model.outputs[0])


def _joined(tensors: list[Tensor]) -> Tensor:
    """(batch, n) tensors side by side."""
    return keras.layers.Concatenate()(tensors) if len(tensors) > 1 else tensors[0]
