"""A bundle's ``config.json``: everything about a model that is not a weight."""

from collections.abc import Collection
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from cricshot.arrays import Arrays
from cricshot.features.extractor import FeatureExtractor
from cricshot.features.stream import StreamSetup
from cricshot.vision.backbone import Backbone

FORMAT_VERSION = 2
FIRST_STREAMS = {"appearance": 1, "motion": 1, "pose": 1}
"""The streams, and their versions, of a bundle or a memory that names none."""

Share = Annotated[float, Field(ge=0, le=1)]


def _all_different(labels: tuple[str, ...]) -> tuple[str, ...]:
    if len(set(labels)) < len(labels):
        raise ValueError("a label is listed twice")
    return labels


Labels = Annotated[
    tuple[str, ...], Field(min_length=2, max_length=1000), AfterValidator(_all_different)
]


class Section(BaseModel):
    """Base class of stored settings, which are frozen and refuse a field that they do not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Preprocessing(Section):
    """Which frames of a stroke the model sees, and at what size."""

    crop_size: int = Field(default=168, ge=28, le=518, multiple_of=14)
    offsets_s: tuple[float, ...] = Field(
        default=(-0.24, -0.16, -0.08, 0.0, 0.08, 0.16, 0.24, 0.32), min_length=1, max_length=64
    )
    """In seconds from contact."""


class Fusion(Section):
    """How the streams' logits become probabilities. The weights hold the temperature too."""

    weights: dict[str, float] = Field(min_length=1)
    sure_from: Share
    """Below this probability the answer is ``uncertain``."""


class Calibration(Section):
    """One fusion for strokes with a pose and one for those without, as some machines lack it."""

    with_pose: Fusion
    without_pose: Fusion

    def fusion_for(self, present: Collection[str]) -> Fusion:
        """The fusion for a stroke in which these streams found anything."""
        return self.with_pose if "pose" in present else self.without_pose


class Inputs(Section):
    """All that decides what a model of our architecture is told of a stroke."""

    preprocessing: Preprocessing = Preprocessing()
    backbone: Backbone = Backbone()
    streams: dict[str, int] = FIRST_STREAMS
    """Each stream's name and version."""

    def extractor(self, tuned: Arrays | None = None) -> FeatureExtractor:
        """Load the streams, with any tuned weights in the backbone."""
        setup = StreamSetup(self.preprocessing.crop_size, self.backbone, tuned or {})
        return FeatureExtractor.load(self.streams, setup, len(self.preprocessing.offsets_s))


class _Identity(Section):
    format_version: Literal[1, 2] = 2
    architecture: Literal["cricshot"] = "cricshot"
    name: str
    labels: Labels


class Config(Inputs, _Identity):
    """The ``config.json`` of a bundle of our architecture."""

    calibration: Calibration

    @model_validator(mode="after")
    def _fuses_its_streams(self) -> Self:
        fusions = (self.calibration.with_pose, self.calibration.without_pose)
        needed = {"appearance", *(name for fusion in fusions for name in fusion.weights)}
        if missing := sorted(needed - self.streams.keys()):
            raise ValueError(f"it has no {missing[0]} stream")
        return self
