"""Every architecture that CricShot can train: its own, and those of four papers."""

import torch
from torch import nn

from cricshot.models.architecture import Architecture, Published
from cricshot.models.config import Backbone, Preprocessing
from cricshot.models.gate import Gate
from cricshot.models.papers import bhat, dual_3d, efficientnet, kumar, pose_lstm, sen
from cricshot.models.recipe import PaperRecipe
from cricshot.models.shot_model import ShotModel
from cricshot.vision.spotter import StrokeSpotter

COUNTED_CLASSES = 10
"""Parameters are counted for this many, as the papers count them."""


class _Ours(Architecture):
    def untrained(self, classes: int) -> nn.Module:
        from cricshot.vision.finder_network import FinderNetwork

        width = Backbone().width
        shots = ShotModel(classes, len(Preprocessing().offsets_s), width)
        return nn.ModuleList([FinderNetwork(), StrokeSpotter(), shots, Gate(width)])


OURS = _Ours(
    name="cricshot",
    summary="finds the striker and the stroke; frozen DINOv2, motion and pose streams",
)
PUBLISHED: dict[str, Published] = {
    model.name: model
    for paper in (sen, kumar, bhat, efficientnet, pose_lstm, dual_3d)
    for model in paper.MODELS
}
ARCHITECTURES: dict[str, Architecture] = {OURS.name: OURS, **PUBLISHED}


def trainable_parameters(network: nn.Module) -> int:
    return sum(p.numel() for p in network.parameters() if p.requires_grad)


def count_parameters(architecture: Architecture, recipe: PaperRecipe | None = None) -> int:
    with torch.device("meta"):
        if recipe and isinstance(architecture, Published):
            return trainable_parameters(architecture.build(COUNTED_CLASSES, recipe))
        return trainable_parameters(architecture.untrained(COUNTED_CLASSES))
