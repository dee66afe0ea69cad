"""Cui's dual-resolution 3D CNN: the frame and the person's crop, summed, and then an SVM."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cricshot.models.architecture import Published
from cricshot.models.papers.network import Inputs, Network, Tap, Truths, glorot
from cricshot.models.papers.sampling import Sampling
from cricshot.models.recipe import Inflation, PaperRecipe

_FEATURES, _DEPTH = 1024, 3


class _Stream(nn.Module):
    """A `flat` stream is the 2D twin: the same layers, for one frame."""

    def __init__(self, source: str, classes: int, dropout: float, flat: bool) -> None:
        super().__init__()
        whole = source == "frames"
        widths, side = ((1, 32, 64, 128, 256, 256), 3) if whole else ((1, 32, 64, 128, 256), 4)
        depth = 1 if flat else _DEPTH
        layers: list[nn.Module] = []
        for i, (inputs, outputs) in enumerate(pairwise(widths)):
            # The frame's first pool leaves time alone, so that both streams end on one step.
            pool = (1 if flat or (whole and not i) else 2, 2, 2)
            convolution = nn.Conv3d(inputs, outputs, (depth, 3, 3), padding=(depth // 2, 1, 1))
            layers += [convolution, nn.MaxPool3d(pool), nn.ReLU()]
            layers += [Tap(source)] if i == 2 else []
        layers += [nn.Flatten(), nn.Linear(side**2 * widths[-1], _FEATURES), nn.ReLU()]
        layers += [nn.Dropout(dropout), nn.Linear(_FEATURES, _FEATURES), nn.ReLU()]
        self.layers = nn.Sequential(*layers)
        self.head = nn.Linear(_FEATURES, classes)

    def forward(self, pictures: Tensor) -> Tensor:
        """(B, T, 1, H, W) to (B, features)."""
        features: Tensor = self.layers(pictures.transpose(1, 2))
        return features


class Svm(nn.Module):
    """One RBF machine for each class against the rest, as tensors that gradients pass through."""

    support: Tensor
    """(N, features), already scaled, so that the kernel is exp(-distance²)."""
    weights: Tensor
    bias: Tensor
    scale: Tensor

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.register_buffer("support", torch.zeros(0, _FEATURES))
        self.register_buffer("weights", torch.zeros(0, classes))
        self.register_buffer("bias", torch.zeros(classes))
        self.register_buffer("scale", torch.ones(()))

    def forward(self, features: Tensor) -> Tensor:
        distances = torch.cdist(features * self.scale, self.support)
        return torch.exp(-distances.square()) @ self.weights + self.bias

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        """How many clips support it is known only from its weights."""
        count = len(state.get(f"{prefix}support", ()))
        self.support = self.support.new_zeros(count, _FEATURES)
        self.weights = self.weights.new_zeros(count, len(self.bias))
        super()._load_from_state_dict(state, prefix, *rest)


class Dual(Network):
    """Each stream is trained alone, by a head of its own. These answer until the SVM is fitted."""

    def __init__(self, classes: int, recipe: PaperRecipe, flat: bool = False) -> None:
        super().__init__()
        dropout = recipe.dropout or 0
        streams = {name: _Stream(name, classes, dropout, flat) for name in ("frames", "crops")}
        self.streams = glorot(nn.ModuleDict(streams))
        self.streams.to(memory_format=torch.channels_last_3d)
        self.svm = Svm(classes)

    def fused(self, inputs: Inputs) -> Tensor:
        return torch.stack([stream(inputs[name]) for name, stream in self.streams.items()]).sum(0)

    def forward(self, inputs: Inputs) -> Tensor:
        if len(self.svm.support):
            logits: Tensor = self.svm(self.fused(inputs))
            return logits
        return torch.stack(self._votes(inputs)).mean(dim=0)

    def loss(self, inputs: Inputs, truths: Truths) -> Tensor:
        return torch.stack([F.cross_entropy(v, truths.labels) for v in self._votes(inputs)]).sum()

    def _votes(self, inputs: Inputs) -> list[Tensor]:
        return [s.get_submodule("head")(s(inputs[name])) for name, s in self.streams.items()]

    def inflate(self, flat: "Dual", inflation: Inflation) -> None:
        """Start from the 2D twin. Each kernel is spread over time by shares that sum to 1."""
        self.streams.load_state_dict(
            {
                name: values * _shares(inflation)[:, None, None] if values.ndim == 5 else values
                for name, values in flat.streams.state_dict().items()
            }
        )


def _shares(inflation: Inflation) -> Tensor:
    """The paper's equations 7, 8 and 9."""
    if inflation == "average":
        return torch.full((_DEPTH,), 1 / _DEPTH)
    if inflation == "scaled":
        return F.normalize(1 - torch.rand(_DEPTH), p=1, dim=0)
    return torch.tensor([2 * _DEPTH - 1.0, *[-1.0] * (_DEPTH - 1)]) / _DEPTH


MODELS = (
    Published(
        name="dual-3dcnn-svm",
        summary="3D CNNs on the frame and on the person, summed, and an SVM",
        paper="Cui 2024",
        claim="94.6% on 6 basketball moves",
        departures=("cropped by the striker finder unless `cropper=ssd`",),
        sampling=Sampling(frames=16, pick="even", size=112, colours="grey", crop_size=64),
        recipe=PaperRecipe(
            learning_rate=3e-4,
            batch=32,
            epochs=50,
            patience=50,
            dropout=0.5,
            cropper="striker",
            inflation="negative",
        ),
        build=Dual,
    ),
)
