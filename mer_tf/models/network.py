"""The parts of a static model, and the Keras model that joins them from waveform to emotion."""

import dataclasses
import hashlib
import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mer_tf.backend import Tensor, keras, tf
from mer_tf.conventions import AXES, DEFAULT, EMOTIONS, Axis, FloatArray
from mer_tf.features.base import FrontEnd, RepeatUpTo
from mer_tf.inference.model_folder import Card
from mer_tf.models import bundled_encoder, timeline
from mer_tf.models.layers import Bounded, StepPower, linear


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
    panel: keras.Model | None = None
    """Like the regressor, for each of the network's listeners: (batch, listeners, axes)."""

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
    listeners: tuple[str, ...] = ()
    """The sets that it trained on. If there is only one, no branch has a panel."""
    margins: Mapping[str, FloatArray] = field(default_factory=dict)
    """(2,) for the default and each listeners: how far the 80% interval reaches to either side."""
    timeline_heads: Mapping[str, keras.Model] = field(default_factory=dict)
    """For the answers that follow ratings over time: from `timeline.at_all_scales` to that moment's."""
    music_head: keras.Model | None = None
    """From the bundled encoder's statistics, before its projection, to the chance that it hears music."""
    emotions_head: keras.Model | None = None
    """From the embedding to the share of listeners who feel each of `EMOTIONS`."""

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

    def corrected(self, kernel: FloatArray, bias: FloatArray) -> Network:
        """With a further correction, (width + 2, 2) and (2,), that sees this network's emotion."""
        if self.correction is not None:
            passed_on = np.eye(len(AXES)) + kernel[-len(AXES) :]
            kernel, bias = (
                kernel + self.correction[0] @ passed_on,
                bias + self.correction[1] @ passed_on,
            )
        return dataclasses.replace(self.answering_as(DEFAULT), correction=(kernel, bias))

    def answering_as(self, name: str) -> Network:
        """A network whose only answer is this one's default, or that of these listeners."""
        branches = []
        for branch in self.branches:
            regressor = branch.regressor
            if name != DEFAULT and branch.panel is not None:
                regressor = keras.Model(
                    branch.panel.input, branch.panel.output[:, self.listeners.index(name)]
                )
            branches.append(dataclasses.replace(branch, regressor=regressor, panel=None))
        return dataclasses.replace(
            self,
            branches=tuple(branches),
            listeners=(),
            margins={DEFAULT: self.margins[name]} if name in self.margins else {},
            timeline_heads={DEFAULT: self.timeline_heads[name]}
            if name in self.timeline_heads
            else {},
        )

    def head(self, representations: list[Tensor]) -> dict[str, Tensor]:
        """From the encoders' (batch, ...) Keras tensors to `embedding`, `emotion` and any `listeners`."""
        pairs = [(b, b.adapted(x)) for b, x in zip(self.branches, representations, strict=True)]
        embedding = _joined([keras.layers.Flatten()(x) for _, x in pairs])
        emotion = linear(_joined([branch.regressor(x) for branch, x in pairs]), self.fusion())
        if self.correction is not None:
            emotion += linear(_joined([embedding, emotion]), *self.correction, name="correction")
        outputs = {"embedding": embedding, "emotion": emotion}
        if panels := [branch.panel(x) for branch, x in pairs if branch.panel is not None]:
            outputs["listeners"] = linear(_joined(panels), self.fusion())
        return outputs

    def from_representations(
        self, representations: list[FloatArray]
    ) -> tuple[FloatArray, FloatArray]:
        """Each branch's (batch, ...) to the embedding, (batch, width), and the unclipped (batch, 2)."""
        inputs = [keras.Input(branch.shape) for branch in self.branches]
        outputs = keras.Model(inputs, self.head(inputs))(representations)
        return outputs["embedding"].numpy(), outputs["emotion"].numpy()

    def assemble(self) -> keras.Model:
        """One window of audio, (batch, samples), to `emotion`, (batch, 2), and `embedding`.

        If it has the parts, also to `low` and `high` like `emotion`; `listeners`, (batch, listeners, 2);
        `music`, (batch, 1); `emotions`, (batch, 9); and the bundled encoder's `frames`.
        """
        self._name_parts()
        audio = keras.Input((None,), name="audio")
        features: dict[tuple[str, int], Tensor] = {}
        representations, outputs = [], {}
        for branch in self.branches:
            if (key := (branch.feature, branch.minimum)) not in features:
                branch.front_end.name = "{}_{}".format(*key)
                features[key] = branch.front_end(repeated := RepeatUpTo(branch.minimum)(audio))
            if self.has_frames:
                representation, moments, statistics = bundled_encoder.with_frames(branch.encoder)(
                    features[key]
                )
                outputs["frames"] = _joined([moments, StepPower()(repeated)])
            else:
                representation = branch.encoder(features[key])
            representations.append(representation)
        outputs |= self.head(representations)
        outputs["emotion"] = emotion = Bounded()(outputs["emotion"], audio)
        if "listeners" in outputs:
            outputs["listeners"] = keras.ops.clip(outputs["listeners"], -1, 1)
        for name, sign in (("low", -1), ("high", 1)) if DEFAULT in self.margins else ():
            outputs[name] = Bounded()(
                linear(emotion, np.eye(len(AXES)), sign * self.margins[DEFAULT]), audio
            )
        if self.music_head is not None:
            outputs["music"] = self.music_head(statistics)
        if self.emotions_head is not None:
            outputs["emotions"] = self.emotions_head(outputs["embedding"])
        # A Keras file keeps only what leads to an output, so each timeline head reads the whole window.
        for head in self.timeline_heads.values():
            outputs[head.name] = head(
                keras.layers.RepeatVector(len(timeline.SPANS))(outputs["embedding"])
            )
        return keras.Model(audio, outputs, name="mer_tf")

    def _name_parts(self) -> None:
        """Give them the names by which `take_apart` finds them."""
        parts = {"music_head": self.music_head, "emotions_head": self.emotions_head}
        parts |= {
            _timeline_name(index): head for index, head in enumerate(self.timeline_heads.values())
        }
        for index, branch in enumerate(self.branches):
            parts |= {
                f"{part}_{index}": getattr(branch, part)
                for part in ("encoder", "regressor", "adapter", "panel")
            }
        for name, model in parts.items():
            if model is not None:
                model.name = name

    def timeline(self, frames: Tensor) -> dict[str, Tensor]:
        """A song's `frames`, (steps, width), to what its timelines are made of: NaN where it is silent.

        `curves`, (steps, answers, 2), and `level`, (steps, answers, 1), are for `pooling.around_song`.
        `rated`, (steps, heads, 2), is each timeline head's. The adapter and the correction apply to all.
        """
        (branch,) = self.branches
        moments, power = frames[:, :-1], frames[:, -1:]
        scales = timeline.at_all_scales(moments, branch.encoder.get_layer("projection"))
        adapted = [branch.adapted(x) for x in tf.unstack(scales, len(timeline.SPANS), axis=1)]
        longest, change = adapted[-1], self._change(adapted[-1])
        answers = (branch.regressor(longest) + change)[:, None]
        if branch.panel is not None:
            answers = tf.concat([answers, branch.panel(longest)], axis=1)
        curves, level = timeline.as_listeners_follow(answers, power, sounding=frames[:, :1])
        outputs = {"curves": curves, "level": level}
        if self.timeline_heads:
            spans = tf.stack(adapted, axis=1)
            rated = [head(spans) + change for head in self.timeline_heads.values()]
            outputs["rated"] = tf.clip_by_value(tf.stack(rated, axis=1), -1.0, 1.0)
        gaps = tf.expand_dims(tf.where(frames[:, :1] > timeline.SOUNDING, 0.0, np.nan), 2)
        return {name: x + gaps for name, x in outputs.items()}

    def _change(self, representation: Tensor) -> Tensor:
        """The correction, (batch, 2), for the one branch's adapted (batch, width)."""
        if self.correction is None:
            return 0.0
        kernel, bias = (np.asarray(part, "f4") for part in self.correction)
        both = tf.concat([representation, self.branches[0].regressor(representation)], axis=1)
        return tf.matmul(both, kernel) + bias

    def describe(self) -> dict[str, Any]:
        """The fields of `model.json` that say what it has, which `take_apart` needs too."""
        return {
            "features": list(dict.fromkeys(branch.feature for branch in self.branches)),
            "branches": [
                {"name": b.name, "feature": b.feature, "axes": list(b.axes), "minimum": b.minimum}
                for b in self.branches
            ],
            "listeners": list(self.listeners),
            "margins": {name: margin.round(4).tolist() for name, margin in self.margins.items()},
            "timelines": list(self.timeline_heads),
            "emotions": list(EMOTIONS) if self.emotions_head is not None else [],
        }

    @classmethod
    def take_apart(cls, model: keras.Model, card: Card) -> Network:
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
                panel=parts.get(f"panel_{index}"),
            )
            for index, entry in enumerate(card.branches)
        )
        correction = tuple(parts["correction"].get_weights()) if "correction" in parts else None
        return cls(
            branches,
            correction,
            tuple(card.listeners),
            {name: np.array(margin) for name, margin in card.margins.items()},
            {name: parts[_timeline_name(index)] for index, name in enumerate(card.timelines)},
            parts.get("music_head"),
            parts.get("emotions_head"),
        )


def copy_of(model: keras.Model) -> keras.Model:
    """A model with the same weights that shares no variable with this one."""
    copy = type(model).from_config(model.get_config())
    copy.set_weights(model.get_weights())
    return copy


def weights_key(arrays: Iterable[FloatArray]) -> str:
    """A short name for a model's weights, of any shape."""
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:16]


def _timeline_name(index: int) -> str:
    return f"timeline_{index}" if index else "timeline"


def _first_output(model: keras.Model) -> keras.Model:
    return model if len(model.outputs) == 1 else keras.Model(model.input, model.outputs[0])


def _joined(tensors: list[Tensor]) -> Tensor:
    """(batch, n) tensors side by side."""
    return keras.layers.Concatenate()(tensors) if len(tensors) > 1 else tensors[0]
