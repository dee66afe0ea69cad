"""The settings that a model is trained with: ours, and those of the papers' models."""

from typing import Annotated, Literal

from pydantic import Field, model_validator

from cricshot.models.config import Section, Share, StreamName
from cricshot.vision.croppers import CropperName

Inflation = Literal["average", "scaled", "negative"]
Decay = Annotated[float, Field(ge=0, le=10)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class Recipe(Section):
    """Our model's. The defaults were chosen on the deliveries, which the headline leaves out."""

    appearance_decay: Decay = 1e-4
    motion_decay: Decay = 5e-5
    pose_decay: Decay = 2e-4
    steps: int = Field(default=60, ge=2, le=10_000)
    delivery_weight: Share = 0.7
    """What one of our own labels counts for, beside one from a source."""
    source_offset: Share = 0.5
    """How much of each source's own mix of shots is given away, so that it need not be learnt."""
    balance: Share = 0.5
    """From 0, where every clip counts alike, to 1, where every shot does."""
    attention: bool = True
    seed: Seed = 0

    @model_validator(mode="before")
    @classmethod
    def _drop_shifts(cls, stored: object) -> object:
        """Settings stored by 0.1.0 have `shifts`, for a time jitter that made no difference."""
        if isinstance(stored, dict):
            return {name: value for name, value in stored.items() if name != "shifts"}
        return stored

    def decay(self, stream: StreamName) -> float:
        return float(getattr(self, f"{stream}_decay"))


class PaperRecipe(Section):
    """A setting that is None does not apply to the model."""

    optimiser: Literal["sgd", "adam"] = "adam"
    learning_rate: float = Field(gt=0, le=1)
    weight_decay: Decay = 0
    batch: int = Field(ge=1, le=4096)
    epochs: int = Field(ge=1, le=10_000)
    patience: int = Field(ge=1)
    """Training stops after this many epochs without a better one."""
    refit: bool = False
    """Whether to train again with the validation clips, for the best number of epochs."""
    deliveries: bool = False
    """Whether to learn from the model-labelled deliveries too, as our model does."""
    seed: Seed = 0

    hidden: int | None = Field(default=None, ge=1, le=2048)
    layers: int | None = Field(default=None, ge=1, le=8)
    dropout: float | None = Field(default=None, ge=0, lt=1)
    thawed: int | None = Field(default=None, ge=0, le=9)
    """How many of the backbone's last blocks are trained."""
    cropper: CropperName | None = None
    inflation: Inflation | None = None
    """How a 2D kernel is spread over time."""
