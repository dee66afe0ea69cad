"""Train the shot model's streams on cached features."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn import functional as F

from cricshot.dataset.corpus import DELIVERIES
from cricshot.models.config import STREAMS, StreamName
from cricshot.models.shot_model import COMPONENTS, ShotModel
from cricshot.models.stream import Stream
from cricshot.training.views import SHIFTS_S, View, Viewed


@dataclass(frozen=True)
class Recipe:
    """The defaults were chosen on the deliveries, which the headline figures leave out."""

    decay: Mapping[StreamName, float] = field(
        default_factory=lambda: {"appearance": 1e-4, "motion": 5e-5, "pose": 2e-4}
    )
    steps: int = 60
    shifts: int = len(SHIFTS_S)
    delivery_weight: float = 0.7
    """What one of our own labels counts for, beside one from a source."""
    source_offset: float = 0.5
    """How much of each source's own mix of shots is given away, so that it need not be learnt."""
    balance: float = 0.5
    """From 0, where every clip counts alike, to 1, where every shot does."""
    attention: bool = True


def fit_shots(
    clips: Sequence[Viewed],
    labels: Sequence[str],
    recipe: Recipe,
) -> ShotModel:
    torch.manual_seed(0)
    clips = [c for c in clips if c.marked and c.example.label in labels]
    clips = [c for c in clips if recipe.delivery_weight or c.example.source != DELIVERIES]
    tokens = torch.stack([clip.marked[0].inputs["appearance"][0] for clip in clips]).float()
    present = torch.stack([clip.marked[0].inputs["appearance"][1] for clip in clips])
    model = ShotModel(len(labels), slots=tokens.shape[1], width=tokens.shape[-1])
    model.components.copy_(_components(tokens[present]))
    lesson = _Lesson.of(clips, labels, recipe)
    for name in STREAMS:
        shifted = [_batch(model, name, [c.marked[i] for c in clips]) for i in range(recipe.shifts)]
        features, masks = (torch.stack(part) for part in zip(*shifted, strict=True))
        _fit_stream(model.stream(name), name, features, masks, lesson, recipe)
    return model.eval()


def _batch(model: ShotModel, name: StreamName, views: Sequence[View]) -> tuple[Tensor, Tensor]:
    """(B, slots, features) and the (B, slots) mask."""
    features = torch.stack([model.features(name, view.inputs[name][0].float()) for view in views])
    return features, torch.stack([view.inputs[name][1] for view in views])


@torch.no_grad()
def stream_logits(model: ShotModel, views: Sequence[View]) -> dict[StreamName, Tensor]:
    logits = {}
    for name in STREAMS:
        stream, (features, present) = model.stream(name), _batch(model, name, views)
        logits[name] = stream(stream.standardise(features), present)[0]
    return logits


@dataclass(frozen=True)
class _Lesson:
    targets: Tensor
    weights: Tensor
    offsets: Tensor
    """(B, classes), added to the logits in training only."""

    @classmethod
    def of(cls, clips: Sequence[Viewed], labels: Sequence[str], recipe: Recipe) -> "_Lesson":
        examples = [clip.example for clip in clips]
        counts = Counter((example.source, example.label) for example in examples)
        sources = sorted({example.source for example in examples})
        table = torch.tensor([[counts[s, label] + 1.0 for label in labels] for s in sources])
        mixes, overall = table.log().log_softmax(dim=1), table.sum(dim=0).log().log_softmax(dim=0)
        offsets = recipe.source_offset * (mixes - overall) + recipe.balance * overall
        weights = [recipe.delivery_weight if e.source == DELIVERIES else 1.0 for e in examples]
        return cls(
            torch.tensor([labels.index(example.label) for example in examples]),
            torch.tensor(weights) / sum(weights),
            offsets[[sources.index(example.source) for example in examples]],
        )


def _components(tokens: Tensor) -> Tensor:
    """(width, COMPONENTS): the ways in which a cell's token varies most from frame to frame."""
    centred = (tokens - tokens.mean(dim=0)).flatten(0, 1)
    variances, directions = torch.linalg.eigh(centred.T @ centred / len(centred))
    variances, directions = variances[-COMPONENTS:].clamp(min=1e-6), directions[:, -COMPONENTS:]
    # Half whitened: the weaker components get a say, but not an equal one.
    components: Tensor = directions * variances**-0.25
    return components


def _fit_stream(
    stream: Stream,
    name: StreamName,
    features: Tensor,
    present: Tensor,
    lesson: _Lesson,
    recipe: Recipe,
) -> None:
    """`features` is (shifts, B, slots, size). Each step takes every clip, at a random shift."""
    counts = present.sum(dim=(0, 1)).clamp(min=1)
    stream.mean.copy_((features * present[..., None]).sum(dim=(0, 1)) / counts[:, None])
    variance = (features[0] - stream.mean)[present[0]].square().mean(dim=0).nan_to_num()
    # Joints and bones are in different units; the other streams' own scales are worth keeping.
    stream.scale.copy_((variance if name == "pose" else variance.mean()).sqrt() + 1e-3)
    standard = stream.standardise(features)
    attending = [stream.interest, stream.timing] if recipe.attention else []
    optimiser = torch.optim.Adam(
        [{"params": [stream.votes]}, {"params": [stream.bias, *attending]}], betas=(0.8, 0.95)
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, [0.15, 0.05], recipe.steps, pct_start=0.05, cycle_momentum=False
    )
    rows = torch.arange(len(lesson.targets))
    for _ in range(recipe.steps):
        shifts = torch.randint(len(standard), rows.shape)
        logits, _ = stream(standard[shifts, rows], _trimmed(present[shifts, rows]))
        errors = F.cross_entropy(logits + lesson.offsets, lesson.targets, reduction="none")
        optimiser.zero_grad()
        (errors @ lesson.weights + _penalty(stream, recipe.decay[name])).backward()
        optimiser.step()
        schedule.step()


def _penalty(stream: Stream, decay: float) -> Tensor:
    """Attention is held back hardest: left free, it learns to pick out the training clips."""
    votes, interest, timing, bias = (
        p.square().sum() for p in (stream.votes, stream.interest, stream.timing, stream.bias)
    )
    return decay * (votes / 8 + 30 * interest) + 0.01 * (timing + bias / 8)


def _trimmed(present: Tensor) -> Tensor:
    """Drop frames at random, and cut half of the strokes short, as cameras and editors do."""
    count, slots = present.shape
    ends = torch.randint(slots * 5 // 8, slots * 11 // 8 + 1, (count, 1))
    kept = present & (torch.arange(slots) < ends) & (torch.rand(count, slots) > 0.15)
    return torch.where(kept.any(dim=1, keepdim=True), kept, present)
