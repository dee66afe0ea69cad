"""What the shot model's heads are trained towards, and what they report on the way."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from cricshot.dataset.examples import Example
from cricshot.models.memory import MemoryClip
from cricshot.models.recipe import Recipe

Answerer = Callable[[Tensor, Tensor], Tensor]
"""A head in training: from (B, slots, size) features and their mask to (B, classes) logits."""
StepHook = Callable[[Answerer, float], None]
"""Called as a head trains, with the head and its loss."""
_COPY_WEIGHT = 0.6


@dataclass(frozen=True)
class Targets:
    """What B clips should be answered with, and how much each counts."""

    names: Sequence[str]
    labels: Tensor
    """(B,) places in `names`."""
    weights: Tensor
    """(B,), with a mean of 1."""
    offsets: Tensor
    """(B, classes): the logit adjustment, which is added in training only."""

    @classmethod
    def of(
        cls, clips: Sequence[Example | MemoryClip], labels: Sequence[str], recipe: Recipe
    ) -> Self:
        counts = Counter((clip.source, clip.label) for clip in clips)
        sources = sorted({clip.source for clip in clips})
        table = torch.tensor([[counts[s, label] + 1.0 for label in labels] for s in sources])
        mixes, overall = table.log().log_softmax(dim=1), table.sum(dim=0).log().log_softmax(dim=0)
        offsets = recipe.source_offset * (mixes - overall) + recipe.balance * overall
        weights = [
            (recipe.delivery_weight if clip.model_labelled else 1.0)
            * (_COPY_WEIGHT if isinstance(clip, Example) and clip.variant else 1)
            for clip in clips
        ]
        return cls(
            labels,
            torch.tensor([labels.index(clip.label) for clip in clips]),
            torch.tensor(weights) * len(weights) / sum(weights),
            offsets[[sources.index(clip.source) for clip in clips]],
        )
