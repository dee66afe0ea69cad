"""An ImageNet backbone from timm, cut into a frozen stem and the blocks that are trained."""

from dataclasses import dataclass
from itertools import pairwise, takewhile
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from cricshot.errors import ModelError
from cricshot.hub import WEIGHTS, cached_first
from cricshot.models.papers.network import Tap


@dataclass(frozen=True)
class Pretrained:
    name: str
    features: int
    """How many it gives for a frame, at its paper's size."""
    pooled: bool = False
    """Whether the last maps are averaged over the picture, or flattened."""

    @property
    def hub_id(self) -> str:
        return f"timm/{self.name}"

    def stem(
        self, thawed: int | None, hub_id: str | None, revision: str | None = None
    ) -> nn.Sequential:
        """The frozen blocks. Without a `hub_id` the weights are random."""
        blocks = self._blocks(hub_id, revision, slice(-thawed if thawed else None))
        stem = nn.Sequential(*blocks, *([] if thawed else self._ending()))
        return stem.eval().requires_grad_(False)

    def top(
        self, thawed: int | None, hub_id: str | None = None, revision: str | None = None
    ) -> nn.Sequential:
        """The blocks that follow the stem."""
        if not thawed:
            return nn.Sequential()
        return nn.Sequential(*self._blocks(hub_id, revision, slice(-thawed, None)), *self._ending())

    def _ending(self) -> list[nn.Module]:
        return [Tap(), nn.AdaptiveAvgPool2d(1)] if self.pooled else [Tap()]

    def _blocks(self, hub_id: str | None, revision: str | None, wanted: slice) -> nn.Sequential:
        import timm  # Two seconds, which only these models need.

        # No memory is taken for the classifier, which is nine tenths of VGG16.
        with torch.device("meta"):
            network = timm.create_model(self.name)
        blocks = nn.Sequential(*_blocks_of(network)[wanted])
        if hub_id is None:
            for layer in blocks.to_empty(device=torch.get_default_device()).modules():
                getattr(layer, "reset_parameters", lambda: None)()
            return blocks
        subject = f"The backbone {hub_id}"
        try:
            weights = load_file(cached_first(hub_id, subject, revision) / WEIGHTS)
            network.load_state_dict(weights, strict=False, assign=True)
        except (OSError, RuntimeError, SafetensorError) as error:
            raise ModelError(f"{subject} is not a {self.name} that loads.") from error
        if any(values.is_meta for values in blocks.parameters()):
            raise ModelError(f"{subject} lacks some of the weights of {self.name}.")
        return blocks


def _blocks_of(network: Any) -> list[nn.Module]:
    from timm.models import VGG, EfficientNet

    if isinstance(network, VGG):
        ends = [
            i + 1 for i, layer in enumerate(network.features) if isinstance(layer, nn.MaxPool2d)
        ]
        return [network.features[start:end] for start, end in pairwise([0, *ends])]
    if isinstance(network, EfficientNet):
        first, last = (network.conv_stem, network.bn1), (network.conv_head, network.bn2)
        return [nn.Sequential(*first), *network.blocks, nn.Sequential(*last)]
    layers = takewhile(lambda child: child[0] != "global_pool", network.named_children())
    return [layer for _, layer in layers]
