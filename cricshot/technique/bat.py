"""The bat finder: where the grip and the toe are, in a crop of the striker near contact.

It finds the batter's helmet too, which tells the batter from a keeper who stands close behind.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from cricshot.arrays import Floats, Image
from cricshot.models.config import Backbone
from cricshot.models.encoder import load_encoder
from cricshot.models.glimpse import Reader
from cricshot.runtime.device import best_device

WEIGHTS = Path(__file__).with_name("bat.safetensors")
BACKBONE = Backbone()
CROP_SIZE = 252
CELLS = 36
"""The maps are this many cells a side: two for each of the backbone's patches."""
SURE_FROM = 0.5
_REACH = 5
"""The side, in cells, of the square round a peak whose probability counts towards it."""
_SHORTEST = 0.13
"""As a share of the crop. A bat that looks shorter points at the camera, and has no clear line."""


class BatNet(nn.Module):
    def __init__(self, width: int = 40) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Dropout(0.2), nn.Linear(BACKBONE.width, width), nn.GELU())
        self.layers = nn.ModuleList(
            nn.Conv2d(width, width, 3, padding=gap, dilation=gap) for gap in (1, 2, 1)
        )
        self.out = nn.Sequential(nn.Conv2d(width, 4 * 4, 3, padding=1), nn.PixelShuffle(2))

    def forward(self, tokens: Tensor) -> Tensor:
        """(N, 18, 18, width) to (N, 4, CELLS, CELLS) logits: grip, toe, helmet and blade."""
        state = self.embed(tokens.float()).permute(0, 3, 1, 2)
        for layer in self.layers:
            state = state + F.gelu(layer(F.dropout(state, 0.1, self.training)))
        logits: Tensor = self.out(state)
        return logits

    @torch.inference_mode()
    def locate(self, filmed: Tensor, mirrored: Tensor) -> Floats:
        """From the tokens of N crops and of their mirror images, to (N, 3, 2): grip, toe, helmet.

        Each is x and y as shares of the crop, or NaN where it is not clear.
        """
        chances = (place_chances(self(filmed)).exp(), place_chances(self(mirrored)).exp())
        here, there = (chance[..., :-1].unflatten(-1, (CELLS, CELLS)) for chance in chances)
        heat = (here + there.flip(-1)) / 2
        middles = (torch.arange(CELLS) + 0.5) / CELLS
        mass, x, y = (
            F.avg_pool2d(heat * place, _REACH, 1, _REACH // 2, divisor_override=1).flatten(2)
            for place in (1, middles, middles[:, None])
        )
        sure, peak = mass.max(dim=-1, keepdim=True)
        found = torch.cat([x.gather(-1, peak), y.gather(-1, peak)], dim=-1) / sure
        places = np.where(sure.numpy() >= SURE_FROM, found.numpy(), np.nan)
        is_bat = np.linalg.norm(places[:, 1] - places[:, 0], axis=-1) >= _SHORTEST
        places[~is_bat, :2] = np.nan
        return places


def place_chances(logits: Tensor) -> Tensor:
    """(N, 3, CELLS² + 1) log probabilities: of each cell, and last of "not seen"."""
    return F.pad(logits[:, :3].flatten(2), (0, 1), value=0).log_softmax(dim=-1)


@dataclass(frozen=True)
class BatFinder:
    encoder: Reader
    net: BatNet

    def read(self, crops: Image) -> Floats:
        """(N, CROP_SIZE, CROP_SIZE, 3) to what `BatNet.locate` gives."""
        views = (crops, crops[:, :, ::-1])
        return self.net.locate(*(torch.from_numpy(self.encoder.read(view)) for view in views))


def load_net() -> BatNet:
    net = BatNet()
    net.load_state_dict(load_file(WEIGHTS))
    return net.eval()


@cache
def load_bat_finder() -> BatFinder:
    """It has a backbone of its own, since a shot model's is rounded and may have been tuned."""
    return BatFinder(load_encoder(BACKBONE, CROP_SIZE, best_device(), exact=True), load_net())
