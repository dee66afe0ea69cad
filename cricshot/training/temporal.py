"""Trains a `TemporalNetwork`, on keypoints that are varied as cameras and the finder vary them."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cricshot.runtime.gpu import to_arrays, to_tensors
from cricshot.training.loop import epochs_for, fit, sampled_loader
from cricshot.training.run import ALONE, Run
from cricshot.vision.keypoints import TOE
from cricshot.vision.temporal import TemporalNetwork, encode, from_hips

BATCH = 88
_LEARNING_RATE, _DECAY, _DROPOUT = 6e-3, 0.3, 0.2
_TILT, _JITTER = 0.12, 0.01
"""Standard deviations, in radians and in shares of the crop."""
_WRONG_FRAMES, _WRONG_BATS = 0.06, 0.05
"""The shares that are swapped for another stroke's. Attention learns to pass them over."""


class TemporalModule(nn.Module):
    """A `TemporalNetwork` whose weights can be trained. The two share their forward pass."""

    votes: Tensor
    bias: Tensor
    interest: Tensor

    def __init__(self, network: TemporalNetwork) -> None:
        super().__init__()
        for name, values in to_tensors(vars(network)).items():
            self.register_parameter(name, nn.Parameter(values))

    def forward(self, points: Tensor, present: Tensor) -> Tensor:
        """From (B, slots, keypoints, 2) places and a (B, slots) mask to (B, outputs)."""
        embeddings, _ = encode(self, points, present, torch)
        return (F.dropout(embeddings, _DROPOUT, self.training) @ self.votes + self.bias).float()

    def network(self) -> TemporalNetwork:
        return TemporalNetwork(**to_arrays(self))


def fit_temporal(
    module: TemporalModule,
    strokes: Sequence[Tensor],
    weights: Tensor,
    loss: Callable[..., Tensor],
    steps: int,
    size: int = BATCH,
    after_step: Callable[[], None] | None = None,
    run: Run = ALONE,
) -> TemporalNetwork:
    """Train on rows that are drawn by their `weights`.

    `strokes` are the places, their mask, whether each is simulated, and then any columns that
    `loss` takes after the outputs.
    """
    optimiser = torch.optim.AdamW(module.parameters(), weight_decay=_DECAY, fused=True)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, _LEARNING_RATE, steps, pct_start=0.15 + 1e-9, cycle_momentum=False
    )
    epochs, weights = epochs_for(steps), weights * strokes[1].any(dim=1)
    loader = sampled_loader(*strokes, weights=weights, size=size, steps=steps // epochs)

    def step(batch: tuple[Tensor, ...]) -> Tensor:
        points, present, is_simulated, *columns = batch
        varied, kept = _varied(points.cpu(), is_simulated.cpu()), drop_frames(present.cpu())
        return loss(module(varied.to(points.device), kept.to(points.device)), *columns)

    fit(module, loader, step, optimiser, epochs, scheduler, after_step=after_step, run=run)
    return module.network()


def _varied(points: Tensor, is_simulated: Tensor) -> Tensor:
    """Tilt, stretch, jitter and spoil the places. Exact ones get the finder's errors first."""
    count, slots, joints, _ = points.shape
    errors = 0.009 * torch.randn_like(points) * (0.7 * torch.randn(count, slots, joints, 1)).exp()
    points = from_hips(points.clamp(0.02, 0.98) + errors * is_simulated[:, None, None, None])
    frames, bats = torch.rand(2, count, slots, 1, 1)
    bats = (bats < _WRONG_BATS) & (torch.arange(joints) == TOE)[:, None]
    points = torch.where(bats, points.roll(1, 0), points)
    points = torch.where(frames < _WRONG_FRAMES, points.roll((1, 3), (0, 1)), points)
    angles = _TILT * torch.randn(count)
    turns = torch.stack([angles.cos(), angles.sin(), -angles.sin(), angles.cos()], dim=1)
    sizes = 0.07 * torch.randn(count, 1, 1, 1) + 0.05 * torch.randn(count, 1, 1, 2)
    jitter = _JITTER * (torch.randn(count, 1, joints, 2) + torch.randn_like(points))
    return points @ turns.view(count, 1, 2, 2) * sizes.exp() + jitter


def drop_frames(present: Tensor) -> Tensor:
    """Drop frames at random, and cut some strokes short, as cameras and editors do."""
    count, slots = present.shape
    starts = torch.randint(-2 * slots, slots * 3 // 8 + 1, (count, 1))
    ends = torch.randint(slots * 5 // 8, slots * 11 // 8 + 1, (count, 1))
    places = torch.arange(slots)
    kept = present & (places >= starts) & (places < ends) & (torch.rand(count, slots) > 0.13)
    return torch.where(kept.any(dim=1, keepdim=True), kept, present)
