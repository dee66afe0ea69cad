"""A bundle's ``config.json``: everything about a model that is not a weight."""

from collections.abc import Collection
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from cricshot.arrays import Arrays
from cricshot.features.custom import Custom, Tuned
from cricshot.features.extractor import FeatureExtractor
from cricshot.features.stream import StreamSetup, find_stream
from cricshot.vision.backbone import Backbone, CustomBackbone
from cricshot.vision.stroke import OFFSETS_S

FORMAT_VERSION = 2
FIRST_STREAMS = {"appearance": 1, "motion": 1, "pose": 1}
"""The streams, and their versions, of a bundle or a memory that names none."""
FEWEST_CLIPS = 10
"""A shot with fewer real clips is never given as sure, and is left out unless it is simulated."""

Share = Annotated[float, Field(ge=0, le=1)]


def _all_different(labels: tuple[str, ...]) -> tuple[str, ...]:
    if len(set(labels)) < len(labels):
        raise ValueError("a label is listed twice")
    return labels


Labels = Annotated[
    tuple[str, ...], Field(min_length=2, max_length=1000), AfterValidator(_all_different)
]


def unstated(default: Any, **limits: Any) -> Any:
    """A field that is stored only where it is not its default, so that older files stay alike."""
    return Field(default=default, exclude_if=lambda value: value == default, **limits)


class Section(BaseModel):
    """Base class of stored settings, which are frozen and refuse a field that they do not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Preprocessing(Section):
    """Which frames of a stroke the model sees, and at what size."""

    crop_size: int = Field(default=168, ge=28, le=518, multiple_of=14)
    offsets_s: tuple[float, ...] = Field(default=OFFSETS_S, min_length=1, max_length=64)
    """In seconds from contact."""


class Fusion(Section):
    """How the streams' logits become probabilities. The weights hold the temperature too."""

    weights: dict[str, float] = Field(min_length=1)
    sure_from: Share
    """Below this probability the answer is ``uncertain``."""
    family_from: Share | None = None
    """From this joint probability, it names shots of one family. None means `sure_from`."""
    proven: bool = True
    """False if too few real clips could test it. Its answers are then never sure."""


class Calibration(Section):
    """A fusion for each set of streams that a stroke is likely to have, the fullest first."""

    fusions: tuple[Fusion, ...] = Field(min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, stored: object) -> object:
        if isinstance(stored, dict) and stored.keys() == {"with_pose", "without_pose"}:
            return {"fusions": (stored["with_pose"], stored["without_pose"])}
        return stored

    def fusion_for(self, present: Collection[str]) -> Fusion:
        """The fusion that best suits a stroke in which these streams found anything."""
        return max(self.fusions, key=lambda f: sum(1 if s in present else -1 for s in f.weights))


class Support(Section):
    """How many strokes a shot was learnt from."""

    real: int = Field(ge=0)
    simulated: int = Field(default=0, ge=0)


class Inputs(Section):
    """All that decides what a model of our architecture is told of a stroke."""

    preprocessing: Preprocessing = Preprocessing()
    backbone: Backbone = Backbone()
    streams: dict[str, int] = FIRST_STREAMS
    """Each stream's name and version."""
    precision: Literal["int8", "float32"] = unstated("int8")
    """Of the backbone in training. It is the same in use and in fine-tuning, on any machine."""
    custom_backbone: CustomBackbone | None = unstated(None)

    def extractor(
        self, tuned: Arrays | None = None, custom: Arrays | None = None
    ) -> FeatureExtractor:
        """Load the streams, with any tuned weights in the backbone, and any custom network."""
        setup = StreamSetup(
            self.preprocessing.crop_size,
            self.backbone,
            tuned or {},
            self.precision == "float32",
            self.custom_backbone,
            custom or {},
        )
        return FeatureExtractor.load(self.streams, setup, len(self.preprocessing.offsets_s))

    def stream_size(self, name: str) -> int:
        """How many features a frame of a stream has, as its head gets them."""
        if name == Tuned.name and self.custom_backbone:
            return self.custom_backbone.width
        return find_stream(name, self.streams[name]).size

    @model_validator(mode="after")
    def _names_its_custom_backbone(self) -> Self:
        if len({Custom.name, Tuned.name} & self.streams.keys()) != bool(self.custom_backbone):
            raise ValueError("a custom_backbone goes with one custom or tuned stream")
        return self


class _Identity(Section):
    format_version: Literal[1, 2] = 2
    architecture: Literal["cricshot"] = "cricshot"
    name: str
    labels: Labels


class Config(Inputs, _Identity):
    """The ``config.json`` of a bundle of our architecture."""

    calibration: Calibration
    support: dict[str, Support] = Field(default_factory=dict)
    """For each label, where that is known."""

    def is_proven(self, label: str) -> bool:
        """Whether a shot was learnt from enough real clips to be given as sure."""
        support = self.support.get(label)
        return not (support and support.simulated and support.real < FEWEST_CLIPS)

    @model_validator(mode="after")
    def _fuses_its_streams(self) -> Self:
        fusions = self.calibration.fusions
        needed = {"appearance", *(name for fusion in fusions for name in fusion.weights)}
        if missing := sorted(needed - self.streams.keys()):
            raise ValueError(f"it has no {missing[0]} stream")
        return self
