"""The striker finder: a small centre-point detector, distilled from DETR.

It has two outputs of the same kind. One fires on the batter on strike, the other on anybody, which
is what lets a user point at a different person.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from cricshot.arrays import Floats, Image
from cricshot.runtime.engine import Engine, on_cores, on_device
from cricshot.video.clip import Frame
from cricshot.vision.finder_graph import describing_graph, finding_graph
from cricshot.vision.pixels import resize, to_batch

STRIDE = 8
INPUT_AREA = 320 * 192
CANDIDATES = 8
STRIKER, ANYONE = 0, 1


@dataclass(frozen=True)
class Sightings:
    """The best few candidates in each of T frames, best first."""

    boxes: Floats
    """(T, K, 4): left, top, right and bottom, in pixels of the frame."""
    scores: Floats
    """(T, K), from 0 to 1."""


class StrikerFinder:
    def __init__(self, weights: Mapping[str, Tensor], device: torch.device) -> None:
        """Raises KeyError, RuntimeError or ValueError unless these fit a `FinderNetwork`."""
        self.weights = {
            name: value.detach().cpu().float() if value.is_floating_point() else value.cpu()
            for name, value in weights.items()
        }
        self._find, self._describe = (
            graph_engines(self.weights) if device.type == "cpu" else torch_engines(weights, device)
        )

    def describe(self, crops: Image) -> Floats:
        """(N, H, W, 3) to the middle layers' features, (N, 112, H/16, W/16)."""
        return self._describe(crops)

    def look(self, frames: Sequence[Image], size: tuple[int, int]) -> tuple[Sightings, Sightings]:
        """Strikers, and people of any kind, in frames made by `shrink` from ones of `size`."""
        maps = torch.from_numpy(self._find(frames)).unflatten(1, (2, 5))
        heat = maps[:, :, 0].sigmoid()
        peaks = heat * (heat == F.max_pool2d(heat, 3, stride=1, padding=1))
        scores, cells = peaks.flatten(2).topk(CANDIDATES)
        boxes = cell_boxes(maps).flatten(3).gather(3, cells[:, :, None].expand(-1, -1, 4, -1))
        scale = np.tile(np.divide(size, frames[0].shape[1::-1]), 2).astype(np.float32) * STRIDE
        strikers, people = (
            Sightings(boxes[:, who].mT.numpy() * scale, scores[:, who].numpy())
            for who in (STRIKER, ANYONE)
        )
        return strikers, people


def graph_engines(weights: Mapping[str, Tensor]) -> tuple[Engine, Engine]:
    return on_cores(finding_graph(weights)), on_cores(describing_graph(weights))


def torch_engines(weights: Mapping[str, Tensor], device: torch.device) -> tuple[Engine, Engine]:
    from cricshot.vision.finder_network import FinderNetwork

    network = FinderNetwork()
    network.load_state_dict(weights)
    network.to(device).eval()
    return (
        on_device(lambda frames: network(to_batch(frames, device)).flatten(1, 2)),
        on_device(lambda crops: network.describe(to_batch(crops, device))),
    )


def cell_boxes(maps: Tensor) -> Tensor:
    """The box that each cell proposes: (N, 2, 5, h, w) to (N, 2, 4, h, w), in cells."""
    rows, columns = (torch.arange(n, device=maps.device) + 0.5 for n in maps.shape[-2:])
    centre = torch.stack(torch.meshgrid(columns, rows, indexing="xy")) + maps[:, :, 1:3]
    half = maps[:, :, 3:5].clamp(max=5).exp() / 2
    return torch.cat([centre - half, centre + half], dim=2)


def shrink(frame: Image) -> Image:
    """A frame of any shape at the finder's working area, with sides that its strides divide."""
    return resize(frame, *working_size(frame.shape[1], frame.shape[0]))


def shrink_frame(frame: Frame) -> Image:
    """As `shrink` of the frame's RGB, but for rounding."""
    width, height = working_size(*frame.size)
    return frame.rgb_at(width, height) if frame.size[1] > height else shrink(frame.rgb())


def working_size(width: int, height: int) -> tuple[int, int]:
    scale = (INPUT_AREA / (width * height)) ** 0.5
    across, down = (max(32, round(side * scale / 32) * 32) for side in (width, height))
    return across, down
