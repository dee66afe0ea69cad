"""Which clips to label first: the uncertain, those near a rare shot, and those unlike the rest."""

from collections import Counter

import torch
from torch import Tensor
from torch.nn import functional as F

from cricshot.models.memory import Memory
from cricshot.models.shot_model import Batch, ShotModel

_RARE_WEIGHT = 0.5
_SPREAD = 500
"""So many of the best are spread apart. Nobody gets further before the model changes."""


def usefulness(shares: Tensor, batch: Batch, model: ShotModel, known: Memory) -> Tensor:
    """(N,) from 0 to 1, for N strokes and their probabilities. Label the highest first."""
    top = shares.topk(2, dim=1).values
    doubt = 1 - (top[:, 0] - top[:, 1])
    places = model.signatures(batch)
    worth = (1 - _RARE_WEIGHT) * doubt + _RARE_WEIGHT * _near_rare(places, model, known)
    return _spread(worth, places)


def _near_rare(places: Tensor, model: ShotModel, known: Memory) -> Tensor:
    """By likeness to each shot's mean, which also works for a shot that is too rare to teach."""
    counts, theirs = Counter(clip.label for clip in known.clips), model.signatures(known.batch)
    rows = torch.tensor([[clip.label == shot for clip in known.clips] for shot in counts])
    likeness = places @ F.normalize(rows.float() @ theirs).T
    sizes = torch.tensor(list(counts.values())).float()
    rarity = 1 - sizes.log() / (sizes.max() + 1).log()
    return (likeness / 0.05).softmax(dim=1) @ (rarity / rarity.max())


def _spread(worth: Tensor, places: Tensor) -> Tensor:
    """Take the best, mark down those like it, and go on: a replay need not be labelled twice."""
    best = worth.argsort(descending=True)[:_SPREAD]
    likeness = (places[best] @ places[best].T).clamp(0, 1)
    nearest, left, gains = torch.zeros(len(best)), worth[best].clone(), torch.zeros(len(best))
    for _ in best:
        marked_down = torch.where(left >= 0, left * (1 - nearest), -1)
        taken = int(marked_down.argmax())
        gains[taken], left[taken] = marked_down[taken], -1
        nearest = torch.maximum(nearest, likeness[taken])
    return (worth / 2).index_put((best,), gains)
