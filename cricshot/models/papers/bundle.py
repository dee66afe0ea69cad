"""A paper's model on disk, in the same two files as ours, and what it needs to read a clip."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import torch
from pydantic import Field, field_validator, model_validator
from torch import nn

from cricshot.hub import PINNED_REVISIONS
from cricshot.models.architecture import Published
from cricshot.models.bundle import (
    find_bundle,
    is_ours,
    load_bundle,
    read_as,
    reading_weights,
    write_files,
)
from cricshot.models.config import Commit, Config, Labels, Section, Share
from cricshot.models.history import DEFAULT_MODEL
from cricshot.models.papers.network import Network
from cricshot.models.papers.sampling import Sampler, Sampling
from cricshot.models.recipe import PaperRecipe
from cricshot.models.registry import PUBLISHED
from cricshot.vision.croppers import Cropper, SsdCropper, StrikerCropper
from cricshot.vision.pose import PoseReader


class PaperConfig(Section):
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
    def of(cls, model: Published, labels: tuple[str, ...], recipe: PaperRecipe) -> Self:
        return cls(
            architecture=model.name,
            name=model.name,
            labels=labels,
            preprocessing=model.sampling,
            backbone=model.backbone.hub_id if model.backbone else None,
            recipe=recipe,
        )

    @property
    def model(self) -> Published:
        return PUBLISHED[self.architecture]

    @field_validator("architecture")
    @classmethod
    def _is_known(cls, name: str) -> str:
        if name not in PUBLISHED:
            raise ValueError(f"{name} is not one that this CricShot knows")
        return name

    @model_validator(mode="after")
    def _fits_the_network(self) -> Self:
        model = self.model
        if self.preprocessing != model.sampling:
            raise ValueError(f"{model.name} is built for other preprocessing")
        if (self.backbone is None) != (model.backbone is None):
            raise ValueError(f"{model.name} has {'a' if model.backbone else 'no'} backbone")
        for name, default in model.recipe:
            if (default is None) != (getattr(self.recipe, name) is None):
                raise ValueError(f"{model.name} has {'no' if default is None else 'a'} {name}")
        return self

    def network(self) -> Network:
        return self.model.build(len(self.labels), self.recipe)

    def stem(self, device: torch.device) -> nn.Sequential:
        """The frozen blocks that come before the network. Empty if there are none."""
        backbone = self.model.backbone
        if not backbone:
            return nn.Sequential()
        return backbone.stem(self.recipe.thawed, self.backbone, self.backbone_revision).to(device)

    def sampler(self, device: torch.device) -> Sampler:
        cropper: Cropper | None = None
        if self.recipe.cropper == "ssd":
            cropper = SsdCropper(device)
        elif self.recipe.cropper == "striker":
            cropper = StrikerCropper(load_bundle(find_bundle(DEFAULT_MODEL)).finder)
        sampling = self.preprocessing
        return Sampler(sampling, cropper, PoseReader() if sampling.size is None else None)


@dataclass(frozen=True)
class PaperBundle:
    config: PaperConfig
    network: Network


def read_any_config(folder: Path) -> Config | PaperConfig:
    return read_as(Config, folder) if is_ours(folder) else read_as(PaperConfig, folder)


def load_paper_bundle(folder: Path) -> PaperBundle:
    config = read_as(PaperConfig, folder)
    network = config.network()
    with reading_weights(folder) as weights:
        network.load_state_dict(weights)
    return PaperBundle(config, network.eval())


def save_paper_bundle(bundle: PaperBundle, folder: Path) -> None:
    write_files(folder, bundle.config, bundle.network.state_dict())
