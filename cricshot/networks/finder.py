"""The striker finder's network in torch."""

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cricshot.arrays import Arrays
from cricshot.hub import WEIGHTS, fetch_pretrained
from cricshot.runtime.gpu import to_device, to_tensors, torch_engine
from cricshot.runtime.graph import Engine

BACKBONE = "mobilenetv3_large_100.ra_in1k"


def _mix(inputs: int, outputs: int, dilation: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=dilation, dilation=dilation, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class FinderNetwork(nn.Module):
    """MobileNetV3 with a feature pyramid and two centre-point outputs."""

    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        start = (
            fetch_pretrained(f"timm/{BACKBONE}", "The finder's backbone") if pretrained else None
        )
        net = timm.create_model(BACKBONE, checkpoint_path=start and start / WEIGHTS)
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


def cell_boxes(maps: Tensor) -> Tensor:
    """The box that each cell proposes: (N, 2, 5, h, w) to (N, 2, 4, h, w), in cells."""
    rows, columns = (torch.arange(n, device=maps.device) + 0.5 for n in maps.shape[-2:])
    centre = torch.stack(torch.meshgrid(columns, rows, indexing="xy")) + maps[:, :, 1:3]
    half = maps[:, :, 3:5].clamp(max=5).exp() / 2
    return torch.cat([centre - half, centre + half], dim=2)


def finder_engines(weights: Arrays, device: str) -> tuple[Engine, Engine]:
    """`StrikerFinder.maps` and `StrikerFinder.describe` in torch."""
    network = FinderNetwork()
    network.load_state_dict(to_tensors(weights))
    to_device(network, device)
    maps = torch_engine(lambda pixels: network(pixels).flatten(1, 2), device)
    return maps, torch_engine(network.describe, device)
