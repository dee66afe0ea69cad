"""The image backbone, fetched from the Hub by name."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch

from cricshot.arrays import Floats, Image
from cricshot.models.config import Backbone
from cricshot.models.encoder_graph import PATCH, load_graph
from cricshot.runtime.engine import Engine, on_cores, on_device
from cricshot.vision.pixels import to_batch

Tuned = Mapping[str, torch.Tensor]
"""Weights that take the place of the pretrained ones."""


@dataclass(frozen=True)
class Encoder:
    """The first layers of a DINOv2 model."""

    engine: Engine

    def read(self, crops: Image) -> Floats:
        """(N, S, S, 3) to float16 patch tokens, (N, S/14, S/14, width)."""
        side = crops.shape[1] // PATCH
        return self.engine(crops)[:, 1:].reshape(len(crops), side, side, -1).astype(np.float16)


def load_encoder(
    backbone: Backbone,
    size: int,
    device: torch.device,
    tuned: Tuned | None = None,
    exact: bool = False,
) -> Encoder:
    """For crops of `size` pixels a side.

    On a CPU it works in 8 bits unless `exact`. That blurs single tokens more than their means.
    """
    if device.type == "cpu":
        return Encoder(on_cores(load_graph(backbone, size, tuned or {}, exact)))
    return Encoder(torch_engine(backbone, device, tuned))


def torch_engine(backbone: Backbone, device: torch.device, tuned: Tuned | None = None) -> Engine:
    from cricshot.models.encoder_network import load_torch_network

    network = load_torch_network(backbone, device, tuned)
    return on_device(lambda crops: network(to_batch(crops, device)).last_hidden_state)
