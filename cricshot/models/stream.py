"""One line of evidence: each frame votes, and attention weighs the votes."""

import torch
from torch import Tensor, nn

_NEIGHBOUR_SLOTS = 1.5
"""How far, in frames, a weight is pulled towards those before and after it."""


class Stream(nn.Module):
    """A linear vote for each frame's place in the stroke, so that Grad-CAM is exact for it.

    A frame that is absent takes no part. Nothing stands in for it, since how much of a stroke a
    clip holds tells which source it came from.
    """

    mean: Tensor
    scale: Tensor
    blend: Tensor

    def __init__(self, slots: int, features: int, classes: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(slots, features))
        self.register_buffer("scale", torch.ones(features))
        gaps = torch.arange(slots) - torch.arange(slots)[:, None]
        blend = torch.exp(-((gaps / _NEIGHBOUR_SLOTS) ** 2))
        self.register_buffer("blend", blend / blend.norm(dim=1, keepdim=True), persistent=False)
        self.votes = nn.Parameter(torch.zeros(slots, features, classes))
        self.bias = nn.Parameter(torch.zeros(classes))
        self.interest = nn.Parameter(torch.zeros(features))
        self.timing = nn.Parameter(torch.zeros(slots))

    def standardise(self, features: Tensor) -> Tensor:
        return (features - self.mean) / self.scale

    def logits(self, features: Tensor, present: Tensor) -> Tensor:
        return self.forward(self.standardise(features), present)[0]

    def forward(self, standard: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        """(B, slots, features) and a (B, slots) mask to (B, classes) logits and attention."""
        size = standard.shape[-1] ** 0.5
        # With the batch last, a CPU multiplies several times faster, backwards too.
        weights = torch.einsum("st,tfc->scf", self.blend, self.votes)
        votes = torch.einsum("scf,bsf->scb", weights, standard).permute(2, 0, 1) / size
        interest = standard @ self.interest / size + self.timing
        attention = interest.masked_fill(~present, -1e4).softmax(dim=1) * present
        return (attention[..., None] * votes).sum(dim=1) + self.bias, attention
