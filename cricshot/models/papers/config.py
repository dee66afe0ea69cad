"""A paper's model without torch: its description, and its bundle's config."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from cricshot.arrays import Ints
from cricshot.hub import PINNED_REVISIONS
from cricshot.models.config import Labels, Section, Share
from cricshot.models.recipe import PaperRecipe, misfit
from cricshot.models.registry import Architecture, architectures
from cricshot.vision.backbone import Commit


class Sampling(Section):
    """Which frames of a clip a network sees, and at what size and scale."""

    frames: int = Field(ge=1, le=256)
    pick: Literal["even", "random", "last"]
    size: int | None = Field(ge=16, le=512)
    """A frame's side in pixels. None for a model that sees only keypoints."""
    fit: Literal["stretch", "pad", "pitch"] = "stretch"
    colours: Literal["unit", "imagenet", "grey"] = "unit"
    """From 0 to 1, standardised as for ImageNet, or one channel from 0 to 1."""
    crop_size: int | None = Field(default=None, ge=16, le=512)
    """The side of a second picture, of the person alone."""

    def choose(self, count: int) -> Ints:
        """Which of `count` frames are seen, in order. A short clip repeats some."""
        if self.pick == "last":
            return np.arange(count - self.frames, count).clip(min=0)
        if self.pick == "random" and count > self.frames:
            # Seeded, so that a clip always gets the same answer.
            return np.sort(np.random.default_rng(count).choice(count, self.frames, replace=False))
        return np.linspace(0, count - 1, self.frames).round().astype(int)


@dataclass(frozen=True)
class Pretrained:
    """An ImageNet backbone from timm."""

    name: str
    features: int
    """How many it gives for a frame, at its paper's size."""
    pooled: bool = False
    """Whether the last maps are averaged over the picture, or flattened."""


@dataclass(frozen=True, kw_only=True)
class Paper(Architecture[PaperRecipe]):
    """An architecture that is one network on a sample of the whole clip's frames."""

    sampling: Sampling
    network: str
    """The name of what builds it in `networks`, without the backbone's frozen blocks."""
    backbone: Pretrained | None = None


class PaperConfig(Section):
    """The ``config.json`` of a paper's model."""

    format_version: Literal[1] = 1
    architecture: str
    name: str
    labels: Labels
    preprocessing: Sampling
    backbone: str | None = None
    """The Hub id of the frozen blocks' weights."""
    backbone_revision: Commit | None = Field(
        default_factory=lambda fields: PINNED_REVISIONS.get(fields["backbone"])
    )
    recipe: PaperRecipe
    sure_from: Share = 1
    """Below this probability the answer is ``uncertain``."""

    @classmethod
    def of(cls, model: Paper, labels: tuple[str, ...], recipe: PaperRecipe) -> Self:
        return cls(
            architecture=model.name,
            name=model.name,
            labels=labels,
            preprocessing=model.sampling,
            backbone=f"timm/{model.backbone.name}" if model.backbone else None,
            recipe=recipe,
        )

    @property
    def model(self) -> Paper:
        model = architectures().get(self.architecture)
        if not isinstance(model, Paper):
            raise ValueError(f"{self.architecture} is not a paper's model")
        return model

    @model_validator(mode="after")
    def _fits_the_network(self) -> Self:
        model = self.model
        if self.preprocessing != model.sampling:
            raise ValueError(f"{model.name} is built for other preprocessing")
        if (self.backbone is None) != (model.backbone is None):
            raise ValueError(f"{model.name} has {'a' if model.backbone else 'no'} backbone")
        if fault := misfit(self.recipe, model.recipe):
            raise ValueError(f"{model.name} has {fault}")
        return self
