"""A bundle's ``config.json``: everything about a model that is not a weight."""

from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from cricshot.hub import PINNED_REVISIONS

FORMAT_VERSION = 1

StreamName = Literal["appearance", "motion", "pose"]
STREAMS: tuple[StreamName, ...] = get_args(StreamName)
Share = Annotated[float, Field(ge=0, le=1)]
Commit = Annotated[str, Field(pattern=r"^[0-9a-f]{40}$")]


def _all_different(labels: tuple[str, ...]) -> tuple[str, ...]:
    if len(set(labels)) < len(labels):
        raise ValueError("a label is listed twice")
    return labels


Labels = Annotated[
    tuple[str, ...], Field(min_length=2, max_length=1000), AfterValidator(_all_different)
]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Preprocessing(Section):
    crop_size: int = Field(default=168, ge=28, le=518, multiple_of=14)
    offsets_s: tuple[float, ...] = Field(
        default=(-0.24, -0.16, -0.08, 0.0, 0.08, 0.16, 0.24, 0.32), min_length=1, max_length=64
    )
    """The frames that the model sees, in seconds from contact."""


class Backbone(Section):
    hub_id: str = "facebook/dinov2-small"
    revision: Commit | None = Field(
        default_factory=lambda fields: PINNED_REVISIONS.get(fields["hub_id"])
    )
    layers: int = Field(default=12, ge=1)
    width: int = Field(default=384, ge=1, le=4096)


class Fusion(Section):
    """How the streams' logits become probabilities. The weights hold the temperature too."""

    weights: dict[StreamName, float] = Field(min_length=1)
    sure_from: Share
    """Below this probability the answer is ``uncertain``."""


class Calibration(Section):
    with_pose: Fusion
    without_pose: Fusion


class Config(Section):
    format_version: Literal[1] = 1
    architecture: Literal["cricshot"] = "cricshot"
    name: str
    labels: Labels
    preprocessing: Preprocessing = Preprocessing()
    backbone: Backbone = Backbone()
    calibration: Calibration
