"""The parts that the papers' networks are made of."""

from collections.abc import Mapping
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

Inputs = Mapping[str, Tensor]
"""B clips of T frames: "frames", "crops" or "moves", each (B, T, ...)."""
Layers = TypeVar("Layers", bound=nn.Module)


class Truths(NamedTuple):
    labels: Tensor
    faults: Tensor
    """0 for a good stroke, from 1 for each fault, and `UNKNOWN`."""


UNKNOWN = -1


class Network(nn.Module):
    """Called on `Inputs`, it gives (B, classes) logits."""

    def loss(self, inputs: Inputs, truths: Truths) -> Tensor:
        return F.cross_entropy(self(inputs), truths.labels)


class Tap(nn.Identity):
    """Marks where an explanation reads the features of one input, and their gradient."""

    def __init__(self, source: str = "frames") -> None:
        super().__init__()
        self.source = source


class Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.weigh = nn.Sequential(
            nn.Linear(width, width // 2),
            nn.Tanh(),
            nn.Linear(width // 2, 1, bias=False),
            nn.Softmax(dim=1),
        )

    def forward(self, states: Tensor) -> Tensor:
        """(B, T, width) to their weighted mean."""
        pooled: Tensor = (self.weigh(states) * states).sum(dim=1)
        return pooled


class Recurrent(Network):
    """`sight` reads each frame alone. The head gets the last state, or all by attention."""

    def __init__(
        self, sight: nn.Module, rnn: nn.RNNBase, head: nn.Module, attend: bool = False
    ) -> None:
        super().__init__()
        self.sight, self.rnn, self.head = sight, rnn, head
        self.attention = Attention(rnn.hidden_size * (1 + rnn.bidirectional)) if attend else None

    def forward(self, inputs: Inputs) -> Tensor:
        frames = inputs["frames"]
        seen = self.sight(frames.flatten(0, 1)).flatten(1).unflatten(0, frames.shape[:2])
        states, _ = self.rnn(seen)
        logits: Tensor = self.head(self.attention(states) if self.attention else states[:, -1])
        return logits


def pooled_convolution(inputs: int, outputs: int, pool: int = 2) -> nn.Sequential:
    """Pooling first gives what pooling last would, and the ReLU has less to do."""
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.MaxPool2d(pool), nn.ReLU())


@torch.no_grad()
def glorot(layers: Layers) -> Layers:
    """Keras's first weights. PyTorch's ignore a recurrent layer's width of input, and saturate."""
    for layer in layers.modules():
        if isinstance(layer, nn.Conv2d | nn.Conv3d | nn.Linear | nn.RNNBase):
            for name, values in layer.named_parameters():
                if name.startswith("weight_hh"):
                    nn.init.orthogonal_(values)
                elif name.startswith("weight"):
                    nn.init.xavier_uniform_(values)
                else:
                    values.zero_()
                    if isinstance(layer, nn.LSTM) and name.startswith("bias_ih"):
                        values.chunk(4)[1].fill_(1)
    return layers
