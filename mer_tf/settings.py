"""The settings of the recipes. docs/settings.md explains each one."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic
import tomli_w
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from mer_tf.conventions import AXES, Axis
from mer_tf.errors import UsageError

EncoderName = Literal["bundled", "musicnn", "timbre", "pitch", "rhythm"]
FeatureName = Literal["log_mel", "spectra", "musicnn_mel", "salience", "fast_salience", "tempogram"]
Method = Literal["wasserstein", "gradient_penalty", "batch_norm", "coral", "none"]
Share = Annotated[float, Field(ge=0, lt=1)]
Seed = Annotated[NonNegativeInt, Field(lt=2**31)]
Encoders = Annotated[list[EncoderName], Field(min_length=1)]

PRETRAINED: dict[str, FeatureName] = {"bundled": "spectra", "musicnn": "musicnn_mel"}
OWN_FEATURE = PRETRAINED | {"timbre": "log_mel", "pitch": "salience", "rhythm": "tempogram"}
PRESETS = {x.stem: x for x in sorted(Path(__file__).with_name("presets").glob("*.toml"))}


class Section(pydantic.BaseModel):
    """A group of settings in which a misspelt name is an error."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    def changed(self, **changes: Any) -> Self:
        """A copy with some settings changed; a dictionary changes some of a section's."""
        values = self.model_dump()
        for name, change in changes.items():
            nested = isinstance(getattr(self, name, None), Section) and isinstance(change, dict)
            values[name] = getattr(self, name).changed(**change) if nested else change
        return self.model_validate(values)

    def to_toml(self) -> str:
        return tomli_w.dumps(self.model_dump(mode="json"))


class Data(Section):
    window_seconds: Annotated[float, Field(ge=1, le=120)] | Literal["auto"] = "auto"
    windows_per_song: PositiveInt = 4
    validation_fraction: Annotated[float, Field(gt=0, lt=1)] = 0.2
    target_songs: Annotated[int, Field(ge=5)] = 2000


class Architecture(Section):
    encoder: EncoderName | Encoders | dict[Axis, Encoders] = "bundled"
    feature: dict[EncoderName, FeatureName] = {}
    regressor: Literal["auto", "convolutional", "kernel"] = "auto"
    per_axis: bool = False

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if isinstance(self.encoder, dict) and len(self.encoder) < len(AXES):
            raise ValueError("encoder needs a list for valence and one for arousal")
        for encoder, feature in self.feature.items():
            if PRETRAINED.get(encoder, feature) != feature:
                raise ValueError(f"the {encoder} encoder was trained on {PRETRAINED[encoder]}")
        return self

    def branches(self) -> list[tuple[str, str, tuple[Axis, ...]]]:
        """(encoder, feature, axes) of each model to train. An axis gets the mean of its models."""
        named = [self.encoder] if isinstance(self.encoder, str) else self.encoder
        by_axis = named if isinstance(named, dict) else dict.fromkeys(AXES, named)
        found = []
        for encoder in dict.fromkeys(name for axis in AXES for name in by_axis[axis]):
            axes = tuple(axis for axis in AXES if encoder in by_axis[axis])
            feature = self.feature.get(encoder, OWN_FEATURE[encoder])
            groups = [(axis,) for axis in axes] if self.per_axis else [axes]
            found += [(str(encoder), str(feature), group) for group in groups]
        return found


class Pretraining(Section):
    epochs: PositiveInt = 60
    patience: PositiveInt = 20
    stopping_fraction: Annotated[float, Field(gt=0, lt=1)] = 0.1
    batch_size: PositiveInt = 32
    learning_rate: PositiveFloat = 1e-3
    weight_decay: NonNegativeFloat = 0.05
    dropout: Share = 0.2
    cosine_decay: bool = True
    time_mask: Share = 0.15
    frequency_mask: Share = 0.15
    shift: bool = True
    stretch: Share = 0.1
    mixup: NonNegativeFloat = 0.4
    fine_tune: bool = False
    kernel_width: PositiveFloat = 2.0
    kernel_centres: PositiveInt = 640


class TimelineHead(Section):
    kernel_width: PositiveFloat = 2.0
    kernel_centres: PositiveInt = 320


class Adaptation(Section):
    method: Method = "wasserstein"
    train: Literal["adapter", "encoder"] = "adapter"
    critic: Literal["dense", "convolutional"] = "dense"
    selection: Literal["rating_free", "last"] = "rating_free"
    iterations: PositiveInt = 300
    checkpoint_every: PositiveInt = 50
    batch_size: Annotated[int, Field(ge=2)] = 64
    critic_steps: PositiveInt = 5
    critic_rate: PositiveFloat = 1e-3
    adapter_rate: PositiveFloat = 0.04
    encoder_rate: PositiveFloat = 1e-5
    clip: PositiveFloat = 0.01
    penalty: PositiveFloat = 10.0
    anchor: NonNegativeFloat = 0.3
    averaging: Share = 0.9
    keep_content: bool = True
    update_statistics: bool = False
    min_agreement: Annotated[float, Field(ge=-1, le=1)] = 0.95


class Protocol(Section):
    enabled: bool = False
    folds: Annotated[int, Field(ge=2)] = 10
    parts: PositiveInt = 10


class Settings(Section):
    seed: Seed = 0
    mirrored: bool = False
    data: Data = Data()
    model: Architecture = Architecture()
    pretraining: Pretraining = Pretraining()
    timeline: TimelineHead = TimelineHead()
    adaptation: Adaptation = Adaptation()
    protocol: Protocol = Protocol()


class Student(Section):
    teachers: Annotated[list[Literal["musicnn", "whisper"]], Field(min_length=1)] = [
        "musicnn",
        "whisper",
    ]
    views: PositiveInt = 5
    hear_all: bool = False
    components: PositiveInt = 128
    width: PositiveInt = 192
    epochs: PositiveInt = 14
    batch_size: PositiveInt = 16
    learning_rate: PositiveFloat = 3e-3
    weight_decay: NonNegativeFloat = 0.05
    sizes: dict[str, PositiveInt] = {"learnt": 96, "texture": 32, "rhythm": 32, "harmony": 48}
    weights: dict[str, PositiveFloat] = {
        "learnt": 1.0,
        "texture": 0.6,
        "rhythm": 0.45,
        "harmony": 0.7,
    }


class Heads(Section):
    """The settings for fitting a song head and a timeline head on a distilled encoder."""

    seed: Seed = 0
    data: Data = Data(window_seconds=10)
    pretraining: Pretraining = Pretraining()
    timeline: TimelineHead = TimelineHead()


class Distillation(Heads):
    student: Student = Student()


class Blstm(Section):
    """The defaults are the paper's."""

    scales: Annotated[tuple[Annotated[int, Field(ge=2)], ...], Field(min_length=1)] = (
        60,
        30,
        20,
        10,
    )
    depth: PositiveInt = 5
    units: PositiveInt = 250
    per_axis: bool = True
    noise: NonNegativeFloat = 0.6
    optimizer: Literal["sgd", "adam"] = "sgd"
    learning_rate: PositiveFloat = 5e-6
    batch_size: PositiveInt = 32
    epochs: PositiveInt = 100
    patience: PositiveInt = 20
    pretraining_epochs: NonNegativeInt = 20
    pretrain_on_test: bool = False
    medleys: bool = True
    partitions: PositiveInt = 5
    trials: PositiveInt = 3
    validation_songs: PositiveInt = 20
    fusion_fraction: Annotated[float, Field(gt=0, lt=1)] = 0.1
    machine_units: PositiveInt = 100


class Belief(Section):
    units: Annotated[list[PositiveInt], Field(min_length=1)] = [256, 128]
    code: PositiveInt = 256
    sparsity: Annotated[float, Field(gt=0, lt=1)] = 0.1
    sparsity_weight: NonNegativeFloat = 0.1
    epochs: PositiveInt = 30
    batch_size: PositiveInt = 128
    learning_rate: PositiveFloat = 2e-3


class Dynamic(Heads):
    runs: Annotated[
        list[Literal["ours", "baseline", "run1", "run2", "run3", "run4"]], Field(min_length=1)
    ] = ["ours"]
    folds: PositiveInt = 1
    skip_seconds: NonNegativeFloat = 0.0
    features: Literal["organisers", "deam"] = "organisers"
    support_frames: Annotated[int, Field(ge=10)] = 8000
    blstm: Blstm = Blstm()
    belief: Belief = Belief()


def load_settings[SomeSettings: Section](
    kind: type[SomeSettings], path: Path | None, seed: int | None
) -> SomeSettings:
    """The defaults, changed by a TOML file or the preset of that name, and then by `--seed`."""
    if path and not path.is_file():
        path = PRESETS.get(str(path).lower(), path)
    try:
        changes = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path else {}
    except OSError as error:
        cure = f"give --config a TOML file, or one of {', '.join(PRESETS)}"
        raise UsageError(f"{path}: {error.strerror}; {cure}") from error
    except ValueError as error:
        raise UsageError(f"{path}: is not TOML in UTF-8 ({error}); mend it") from error
    try:
        return kind().changed(**changes | ({} if seed is None else {"seed": seed}))
    except pydantic.ValidationError as error:
        raise UsageError(f"{path or '--seed'}: {_explain(error, kind)}") from error


def _explain(error: pydantic.ValidationError, kind: type[Section]) -> str:
    import difflib

    first = error.errors()[0]
    name = str(first["loc"][0]) if first["loc"] else error.title.lower()
    if first["type"] != "extra_forbidden":
        return f"{name} = {first['input']!r}: {first['msg']}; see docs/settings.md"
    known: dict[str, str] = {}
    for key, value in kind().model_dump().items():
        inner = {k: f"{k} under [{key}]" for k in value} if isinstance(value, dict) else {}
        known |= {key: key} | inner
    close = difflib.get_close_matches(name, known, 1)
    cure = f"did you mean {known[close[0]]}?" if close else "see docs/settings.md"
    return f"there is no setting {name} in that place; {cure}"
