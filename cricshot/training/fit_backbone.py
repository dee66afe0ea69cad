"""Train a backbone from pixels, to name a stroke's shot from each of its crops."""

import math
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, Dataset, Sampler
from torchvision.transforms import v2

from cricshot.arrays import Floats, Image
from cricshot.errors import DivergedError
from cricshot.features.appearance import GRID, cell_weights
from cricshot.features.cache import FeatureCache
from cricshot.models.recipe import Recipe
from cricshot.networks.pretrained import ImageNetwork, round_as_stored
from cricshot.runtime.device import CPU
from cricshot.runtime.gpu import to_device
from cricshot.training.loop import fit
from cricshot.training.run import ALONE, Run
from cricshot.training.targets import Targets

FRAMES = 4
"""How many of a stroke's crops are drawn each time that it is learnt from."""
_READOUT_RATE, _DECAY, _SMOOTHING = 2e-2, 0.05, 0.1


class VotingNetwork(nn.Module):
    """A copy of a backbone, whose tokens each vote by their place in the crop."""

    cells: Tensor

    def __init__(self, backbone: ImageNetwork, classes: int) -> None:
        super().__init__()
        self.backbone = deepcopy(backbone)
        self.readout = nn.Linear(backbone.width, GRID**2 * classes)
        # From zero, so that the first gradients, which would be noise, spare the backbone.
        for values in self.readout.parameters():
            nn.init.zeros_(values)
        side = backbone.side
        shares = cell_weights(side).T.reshape(side, side, GRID**2, 1) * (side / GRID) ** 2
        self.register_buffer("cells", torch.tensor(shares / backbone.width**0.5))
        # Statistics of a few like frames would spoil a CNN's batch norms, so they stay as they are.
        self.eval()

    def forward(self, pixels: Tensor) -> Tensor:
        """From (N, S, S, 3) pixels to (N, side, side, classes) votes, whose mean is the logits."""
        tokens = F.layer_norm(self.backbone(pixels).float(), [self.backbone.width])
        votes: Tensor = self.readout(tokens).reshape(*tokens.shape[:3], GRID**2, -1)
        return (votes * self.cells).sum(dim=3)


@dataclass(frozen=True)
class StoredCrops:
    """Strokes' (N, S, S, 3) crops, which are read from the cache as they are needed."""

    cache: FeatureCache
    keys: Sequence[str]

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, row: int) -> Image:
        return self.cache[self.keys[row]]["crops"]


@dataclass(frozen=True)
class AugmentedStrokes(Dataset[tuple[Tensor, ...]]):
    """A draw's remainder chooses its stroke, and the whole number seeds its augmentation.

    So the result depends neither on the number of workers nor on where a run was resumed.
    """

    crops: StoredCrops
    targets: Targets

    def __getitem__(self, draw: int) -> tuple[Tensor, ...]:
        row, targets = draw % len(self.crops), self.targets
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(draw)
            pixels = augment(torch.tensor(self.crops[row]))
        return pixels, targets.labels[row], targets.weights[row], targets.offsets[row]


@dataclass(frozen=True)
class _Draws(Sampler[int]):
    """Each of so many strokes once, in a random order, with a new seed."""

    count: int

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[int]:
        seeds = torch.randint(2**31 // self.count, (self.count,))
        yield from (torch.randperm(self.count) + self.count * seeds).tolist()


def augment(crops: Tensor) -> Tensor:
    """`FRAMES` of a stroke's crops, zoomed, tilted and recoloured alike.

    They are never mirrored: each shows a right-hander, and a mirror would swap off and leg.
    """
    vary = v2.Compose(
        [
            v2.RandomApply([v2.RandomRotation(8)], p=0.3),
            v2.RandomResizedCrop(crops.shape[1], scale=(0.75, 1), ratio=(0.85, 1.18)),
            v2.ColorJitter(brightness=0.3, contrast=0.3, saturation=0.5),
            v2.RandomApply([v2.RandomChannelPermutation()], p=0.3),
        ]
    )
    chosen = torch.randperm(max(len(crops), FRAMES))[:FRAMES] % len(crops)
    varied: Tensor = vary(crops[chosen].permute(0, 3, 1, 2))
    return varied.permute(0, 2, 3, 1)


def fit_backbone(
    backbone: ImageNetwork,
    crops: StoredCrops,
    targets: Targets,
    recipe: Recipe,
    run: Run = ALONE,
    workers: int = 0,
) -> VotingNetwork:
    """Train a copy of the backbone. Its weights end as a bundle would store them."""
    torch.manual_seed(recipe.seed)
    network = VotingNetwork(backbone, len(targets.names))
    groups = [_used_weights(network.backbone), [*network.readout.parameters()]]
    optimiser = torch.optim.AdamW([{"params": group} for group in groups], weight_decay=_DECAY)
    steps = recipe.backbone_epochs * math.ceil(len(crops) / recipe.backbone_batch)
    rates = [recipe.backbone_rate, _READOUT_RATE]
    scheduler = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, rates, steps + 1, pct_start=0.15 + 1e-9, cycle_momentum=False
    )
    loader = DataLoader(
        AugmentedStrokes(crops, targets),
        recipe.backbone_batch,
        sampler=_Draws(len(crops)),
        num_workers=workers,
        pin_memory=run.accelerator != CPU,
    )

    def loss(batch: list[Tensor]) -> Tensor:
        pixels, labels, weights, offsets = batch
        votes = network(pixels.flatten(0, 1)).float().unflatten(0, pixels.shape[:2])
        logits = votes.mean(dim=(1, 2, 3)) + offsets
        errors = F.cross_entropy(logits, labels, reduction="none", label_smoothing=_SMOOTHING)
        return (errors * weights).mean()

    fit(
        network,
        loader,
        loss,
        optimiser,
        recipe.backbone_epochs,
        scheduler,
        max_grad_norm=1,
        run=run,
    )
    round_as_stored(network.requires_grad_(False))
    return network


def _used_weights(backbone: ImageNetwork) -> list[nn.Parameter]:
    """Thaw the weights that have a part in the tokens. DDP would wait for any other's gradient."""
    weights = [*backbone.requires_grad_(True).parameters()]
    total = backbone(torch.zeros(1, backbone.size, backbone.size, 3)).sum()
    gradients = torch.autograd.grad(total, weights, allow_unused=True)
    for values, gradient in zip(weights, gradients, strict=True):
        values.requires_grad_(gradient is not None)
    return [values for values in weights if values.requires_grad]


def frame_logits(network: VotingNetwork, crops: StoredCrops, run: Run = ALONE) -> list[Floats]:
    """Each stroke's (N, classes) logits, in float32 whatever it was trained in, as in use."""
    to_device(network, run.accelerator)
    strokes = (torch.tensor(crops[row], device=run.accelerator) for row in range(len(crops)))
    logits = [network(pixels).mean(dim=(1, 2)).cpu().numpy() for pixels in strokes]
    network.cpu()
    if not all(np.isfinite(values).all() for values in logits):
        raise DivergedError("The backbone's training diverged. Try a lower backbone_rate.")
    return logits
