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
from cricshot.shots import find_shot

Answerer = Callable[[Tensor, Tensor], Tensor]
"""A head in training: from (B, slots, size) features and their mask to (B, classes) logits."""
StepHook = Callable[[Answerer, float], None]
"""Called as a head trains, with the head and its loss."""
_COPY_WEIGHT = 0.6
_PLENTY, _SPARE = 60, 3
"""A shot with the first many clips is not rare, and each counts as having the second more."""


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
        offsets += recipe.family_balance * _rarity(clips, labels)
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


def families_of(labels: Sequence[str]) -> Tensor:
    """(families, labels), with 1 for each member. A user's own shot is a family of its own."""
    own = [shot.family if (shot := find_shot(label)) else f" {label}" for label in labels]
    return torch.tensor([[family == name for name in own] for family in sorted({*own})]).float()


def _rarity(clips: Sequence[Example | MemoryClip], labels: Sequence[str]) -> Tensor:
    """The log of each shot's clips over those of the commonest in its family."""
    real = Counter(c.label for c in clips if not (isinstance(c, Example) and c.variant))
    counts = torch.tensor([min(real[label], _PLENTY) + _SPARE for label in labels])
    families = families_of(labels)
    return (counts / ((families * counts).amax(dim=1) @ families)).log()
