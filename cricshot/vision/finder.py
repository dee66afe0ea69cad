"""The striker finder: a small centre-point detector, distilled from DETR.

It has two outputs of the same kind. One fires on the batter on strike, the other on anybody, which
is what lets a user point at a different person.
"""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_eval

from cricshot.arrays import Floats, Image
from cricshot.vision.pixels import resize, to_batch

BACKBONE = "mobilenetv3_large_100.ra_in1k"
STRIDE = 8
INPUT_AREA = 320 * 192
CANDIDATES = 8
STRIKER, ANYONE = 0, 1
_BATCH = 4
"""A larger one outgrows a CPU's cache, and is slower."""


@dataclass(frozen=True)
class Sightings:
    """The best few candidates in each of T frames, best first."""

    boxes: Floats
    """(T, K, 4): left, top, right and bottom, in pixels of the frame."""
    scores: Floats
    """(T, K), from 0 to 1."""


def _mix(inputs: int, outputs: int, dilation: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=dilation, dilation=dilation, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class StrikerFinder(nn.Module):
    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        net = timm.create_model(BACKBONE, pretrained=pretrained)
        layers = dict(net.named_children())
        blocks = list(layers["blocks"].children())
        self.stem = nn.Sequential(layers["conv_stem"], layers["bn1"], *blocks[:2])
        self.fine = blocks[2]
        self.middle = nn.Sequential(*blocks[3:5])
        self.coarse = blocks[5]
        self.context = nn.Sequential(_mix(160, 64), _mix(64, 64, dilation=2))
        self.mix_middle = _mix(112 + 64, 64)
        self.mix_fine = _mix(40 + 64, 40)
        self.out = nn.Conv2d(40, 2 * 5, 3, padding=1)
        assert self.out.bias is not None
        nn.init.normal_(self.out.weight, std=0.01)
        with torch.no_grad():
            self.out.bias.copy_(torch.tensor([-4.0, 0, 0, 1, 2] * 2))
        self.to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> Tensor:
        """(N, 3, H, W) to (N, 2, 5, H/8, W/8): a logit, a shift and a log size, in cells."""
        fine = self.fine(self.stem(images))
        middle = self.middle(fine)
        mixed = self.context(self.coarse(middle))
        for skip, mix in ((middle, self.mix_middle), (fine, self.mix_fine)):
            mixed = mix(torch.cat([skip, F.interpolate(mixed, size=skip.shape[2:])], dim=1))
        maps: Tensor = self.out(mixed).unflatten(1, (2, 5))
        return maps

    def describe(self, images: Tensor) -> Tensor:
        """(N, 3, H, W) to the middle layers' features, (N, 112, H/16, W/16)."""
        features: Tensor = self.middle(self.fine(self.stem(images)))
        return features

    def folded(self) -> Self:
        """A copy that gives the same answers sooner, with each batch norm in its convolution."""
        copy = deepcopy(self).eval()
        for module in list(copy.modules()):
            for (name, layer), (norm_name, norm) in pairwise(list(module.named_children())):
                if isinstance(layer, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                    setattr(module, name, fuse_conv_bn_eval(layer, norm))
                    # timm's norms hold the activation too.
                    setattr(module, norm_name, getattr(norm, "act", nn.Identity()))
        return copy

    @torch.inference_mode()
    def look(self, frames: Sequence[Image], size: tuple[int, int]) -> tuple[Sightings, Sightings]:
        """Strikers, and people of any kind, in frames made by `shrink` from ones of `size`."""
        device = self.out.weight.device
        maps = torch.cat(
            [self(to_batch(frames[i : i + _BATCH], device)) for i in range(0, len(frames), _BATCH)]
        )
        heat = maps[:, :, 0].sigmoid()
        peaks = heat * (heat == F.max_pool2d(heat, 3, stride=1, padding=1))
        scores, cells = peaks.flatten(2).topk(CANDIDATES)
        boxes = cell_boxes(maps).flatten(3).gather(3, cells[:, :, None].expand(-1, -1, 4, -1))
        scale = np.tile(np.divide(size, frames[0].shape[1::-1]), 2).astype(np.float32) * STRIDE
        strikers, people = (
            Sightings(boxes[:, who].mT.cpu().numpy() * scale, scores[:, who].cpu().numpy())
            for who in (STRIKER, ANYONE)
        )
        return strikers, people


def cell_boxes(maps: Tensor) -> Tensor:
    """The box that each cell proposes: (N, 2, 5, h, w) to (N, 2, 4, h, w), in cells."""
    rows, columns = (torch.arange(n, device=maps.device) + 0.5 for n in maps.shape[-2:])
    centre = torch.stack(torch.meshgrid(columns, rows, indexing="xy")) + maps[:, :, 1:3]
    half = maps[:, :, 3:5].clamp(max=5).exp() / 2
    return torch.cat([centre - half, centre + half], dim=2)


def shrink(frame: Image) -> Image:
    """A frame of any shape at the finder's working area, with sides that its strides divide."""
    return resize(frame, *working_size(frame.shape[1], frame.shape[0]))


def working_size(width: int, height: int) -> tuple[int, int]:
    scale = (INPUT_AREA / (width * height)) ** 0.5
    across, down = (max(32, round(side * scale / 32) * 32) for side in (width, height))
    return across, down
