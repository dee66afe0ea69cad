"""Help for a shot of which a user has labelled only a few clips."""

from collections import Counter
from collections.abc import Sequence

import torch
from torch import Tensor

from cricshot.models.memory import Memory, Remembered

_TOPPED_UP_TO = 1.25
"""Times the average shot's number of clips."""


def rare_shots(clips: Sequence[Remembered]) -> list[str]:
    """Those with fewer clips than the average, a third or more of them from a store."""
    counts = Counter(clip.label for clip in clips)
    stored = Counter(clip.label for clip in clips if clip.store)
    usual = len(clips) / len(counts)
    return sorted(s for s, count in counts.items() if count < usual and 3 * stored[s] >= count)


def with_borrowed_variety(memory: Memory) -> Memory:
    """Add made-up clips of each rare shot: its mean, plus how another clip differs from its own.

    Fifteen clips show where a shot lies, but not how batters, grounds and cameras vary. All shots
    share that. The mean still holds the user's own ground, which can become the cue.
    """
    if not (rare := rare_shots(memory.clips)):
        return memory
    counts = Counter(clip.label for clip in memory.clips)
    shots = list(counts)
    own = torch.tensor([shots.index(clip.label) for clip in memory.clips])
    means = {name: _means(*frames, own) for name, frames in memory.batch.items()}
    donors = torch.tensor([row for row, clip in enumerate(memory.clips) if clip.label not in rare])
    generator, result = torch.Generator().manual_seed(0), memory
    for shot in rare:
        count, place = (
            round(_TOPPED_UP_TO * len(memory) / len(shots)) - counts[shot],
            shots.index(shot),
        )
        rows = donors[torch.randperm(len(donors), generator=generator)[:count]]
        borrowed = memory.pick(rows.tolist())
        batch = {
            name: (
                features - means[name][own[rows]] + means[name][place],
                present & memory.batch[name][1][own == place].any(dim=0),
            )
            for name, (features, present) in borrowed.batch.items()
        }
        result += Memory(tuple(c.model_copy(update={"label": shot}) for c in borrowed.clips), batch)
    return result


def _means(features: Tensor, present: Tensor, shots: Tensor) -> Tensor:
    """(shots, slots, size), over the frames that are present."""
    weights = torch.nn.functional.one_hot(shots)[..., None] * present[:, None].float()
    sums = torch.einsum("bks,bsf->ksf", weights, features)
    return sums / weights.sum(dim=0).clamp(min=1)[..., None]
