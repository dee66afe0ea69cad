"""Where and when a paper's model looked: Grad-CAM at its taps, and each frame's share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cricshot.arrays import Floats
from cricshot.models.papers.network import Attention, Tap
from cricshot.models.papers.sampling import Sample

_GRID = 48
"""Cells along the longer side of a heat map of the whole frame."""


@dataclass(frozen=True)
class Saliency:
    probabilities: Floats
    shares: Floats
    """(N,) for the sample's different frames; sums to 1."""
    attended: bool
    """Whether the shares are the model's own attention, or how far each frame moved its answer."""
    heatmaps: Floats | None
    """(classes, N, rows, columns) over the whole frame, from 0 to 1."""


def explain(
    model: nn.Module, answer: Callable[[], Tensor], sample: Sample, size: tuple[int, int]
) -> Saliency:
    """`answer` runs the `model` on one clip of `size` pixels, and gives (classes,) logits.

    As for our own model, gradient and activation are multiplied place by place. Where the maps are
    next averaged over the picture, as in EfficientNet, that is plain Grad-CAM.
    """
    # cuDNN's recurrent layers have no backward pass outside training.
    with torch.enable_grad(), torch.backends.cudnn.flags(enabled=False), _tapped(model) as seen:
        taps, attention = seen
        logits = answer()
        gradients = [
            torch.autograd.grad(margin, [*taps.values()], retain_graph=True)
            for margin in logits - logits.mean()
        ]
    steps = len(sample.order)
    parts = {
        source: torch.stack([_by_step(g[i] * values.detach(), steps) for g in gradients]).cpu()
        for i, (source, values) in enumerate(taps.items())
    }
    # A frame that stands at several steps has the sum of their parts.
    merge = F.one_hot(torch.from_numpy(sample.order)).float()
    guess = int(logits.argmax())
    moved = torch.stack([part[guess].abs().sum(dim=(1, 2)) for part in parts.values()]).sum(dim=0)
    shares = ((attention[0].flatten().cpu() if attention else moved) @ merge).clamp(min=1e-12)
    maps = [
        _over_frame(
            torch.einsum("ktyx,tn->knyx", part, merge).numpy(), sample.regions[source], size
        )
        for source, part in parts.items()
        if source in sample.pictures
    ]
    heat = np.sum(maps, axis=0).clip(min=0) if maps else None
    return Saliency(
        logits.detach().cpu().double().softmax(dim=0).numpy(),
        (shares / shares.sum()).numpy(),
        bool(attention),
        None if heat is None else heat / heat.max(axis=(1, 2, 3), keepdims=True).clip(min=1e-20),
    )


@contextmanager
def _tapped(model: nn.Module) -> Iterator[tuple[dict[str, Tensor], list[Tensor]]]:
    """Each tap's features, by its input, and any attention. Gradients start at the taps."""
    taps: dict[str, Tensor] = {}
    attention: list[Tensor] = []

    def read_tap(tap: Any, _: object, values: Tensor) -> Tensor:
        taps[tap.source] = values.detach().requires_grad_()
        return taps[tap.source]

    def read_attention(*arguments: Any) -> None:
        attention.append(arguments[-1].detach())

    parts = list(model.modules())
    hooks = [part.register_forward_hook(read_tap) for part in parts if isinstance(part, Tap)]
    hooks += [
        p.weigh.register_forward_hook(read_attention) for p in parts if isinstance(p, Attention)
    ]
    try:
        yield taps, attention
    finally:
        for hook in hooks:
            hook.remove()


def _by_step(products: Tensor, steps: int) -> Tensor:
    """(steps, rows, columns), from a 2D CNN's maps, a 3D CNN's, or (1, steps, features)."""
    if products.ndim == 5:
        return products[0].sum(dim=0).repeat_interleave(steps // products.shape[2], dim=0)
    return products.sum(dim=1) if products.ndim == 4 else products[0].sum(dim=1)[:, None, None]


def _over_frame(maps: Floats, regions: Floats, size: tuple[int, int]) -> Floats:
    """(classes, N, rows, columns) of N regions, each laid in its place on the whole frame."""
    grid = np.maximum(np.round(np.array(size) * _GRID / max(size)), 1).astype(int)
    columns, rows = grid.tolist()
    whole = np.zeros((*maps.shape[:2], rows, columns), np.float32)
    for frame, region in enumerate(regions):
        near, far = region.reshape(2, 2) * grid / size
        # Where each cell of the whole frame lies in the region, from 0 to 1.
        x, y = (
            (np.arange(n) + 0.5 - a) / max(b - a, 1e-3)
            for n, a, b in zip(grid, near, far, strict=True)
        )
        inside = (np.abs(y - 0.5) <= 0.5)[:, None] & (np.abs(x - 0.5) <= 0.5)
        places = np.meshgrid(x * maps.shape[3] - 0.5, y * maps.shape[2] - 0.5)
        across, down = (place.astype(np.float32) for place in places)
        for label, values in enumerate(maps[:, frame]):
            spread = cv2.remap(values, across, down, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
            whole[label, frame] = spread * inside
    return whole
