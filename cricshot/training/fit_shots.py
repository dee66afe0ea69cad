"""Train the shot model's streams on cached features."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional as F

from cricshot.models.config import STREAMS, StreamName
from cricshot.models.recipe import Recipe
from cricshot.models.shot_model import COMPONENTS, Batch, ShotModel
from cricshot.models.stream import Stream
from cricshot.training.loop import epochs_for, fit, full_batch_loader
from cricshot.training.run import ALONE, Run
from cricshot.training.views import View, Viewed


class Taught(Protocol):
    @property
    def label(self) -> str | None: ...
    @property
    def source(self) -> str: ...
    @property
    def model_labelled(self) -> bool: ...


Watcher = Callable[[StreamName, Stream, float], None]
"""Called after each step, with the stream and its loss on the training clips."""


def fit_shots(
    clips: Sequence[Viewed], labels: Sequence[str], recipe: Recipe, run: Run = ALONE
) -> ShotModel:
    clips = [c for c in clips if c.marked and c.example.label in labels]
    clips = [c for c in clips if recipe.delivery_weight or not c.example.model_labelled]
    strokes = [clip.marked.inputs for clip in clips if clip.marked]
    tokens = torch.stack([stroke["appearance"][0] for stroke in strokes]).float()
    present = torch.stack([stroke["appearance"][1] for stroke in strokes])
    model = ShotModel(len(labels), slots=tokens.shape[1], width=tokens.shape[-1])
    model.components.copy_(_components(tokens[present]))
    lesson = Lesson.of([clip.example for clip in clips], labels, recipe)
    return fit_streams(model, model.batch(strokes), lesson, recipe, run=run)


def fit_streams(
    model: ShotModel,
    batch: Batch,
    lesson: "Lesson",
    recipe: Recipe,
    watch: Watcher | None = None,
    run: Run = ALONE,
) -> ShotModel:
    """Train each of the model's streams alone, in place."""
    torch.manual_seed(recipe.seed)
    for name in STREAMS:
        _fit_stream(model.stream(name), name, *batch[name], lesson, recipe, watch, run.part(name))
    return model.eval()


def stream_logits(model: ShotModel, views: Sequence[View]) -> dict[StreamName, Tensor]:
    return model.logits(model.batch([view.inputs for view in views]))


@dataclass(frozen=True)
class Lesson:
    targets: Tensor
    weights: Tensor
    offsets: Tensor
    """(B, classes), added to the logits in training only."""

    @classmethod
    def of(cls, clips: Sequence[Taught], labels: Sequence[str], recipe: Recipe) -> "Lesson":
        counts = Counter((clip.source, clip.label) for clip in clips)
        sources = sorted({clip.source for clip in clips})
        table = torch.tensor([[counts[s, label] + 1.0 for label in labels] for s in sources])
        mixes, overall = table.log().log_softmax(dim=1), table.sum(dim=0).log().log_softmax(dim=0)
        offsets = recipe.source_offset * (mixes - overall) + recipe.balance * overall
        weights = [recipe.delivery_weight if clip.model_labelled else 1.0 for clip in clips]
        return cls(
            torch.tensor([labels.index(clip.label) for clip in clips]),
            torch.tensor(weights) / sum(weights),
            offsets[[sources.index(clip.source) for clip in clips]],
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
    lesson: Lesson,
    recipe: Recipe,
    watch: Watcher | None,
    run: Run,
) -> None:
    """`features` is (B, slots, size). Each step takes every clip."""
    counts = present.sum(dim=0).clamp(min=1)
    stream.mean.copy_((features * present[..., None]).sum(dim=0) / counts[:, None])
    variance = (features - stream.mean)[present].square().mean(dim=0).nan_to_num()
    # Joints and bones are in different units; the other streams' own scales are worth keeping.
    stream.scale.copy_((variance if name == "pose" else variance.mean()).sqrt() + 1e-3)
    standard = stream.standardise(features)
    attending = [stream.interest, stream.timing] if recipe.attention else []
    optimiser = torch.optim.Adam(
        [{"params": [stream.votes]}, {"params": [stream.bias, *attending]}], betas=(0.8, 0.95)
    )
    # A warm-up of exactly one step would divide by zero.
    scheduler = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, [0.15, 0.05], recipe.steps, pct_start=0.05 + 1e-9, cycle_momentum=False
    )
    epochs, errors = epochs_for(recipe.steps), []
    rows = (standard, present, lesson.targets, lesson.weights * len(standard), lesson.offsets)
    loader = full_batch_loader(*rows, steps=recipe.steps // epochs)

    def loss(batch: tuple[Tensor, ...]) -> Tensor:
        frames, seen, targets, weights, offsets = batch
        logits = stream(frames, trimmed(seen.cpu()).to(seen.device))[0] + offsets
        error = (F.cross_entropy(logits, targets, reduction="none") * weights).mean()
        errors.append(error.item())
        return error + penalty(stream, recipe.decay(name))

    fit(
        stream,
        loader,
        loss,
        optimiser,
        epochs=epochs,
        scheduler=scheduler,
        after_step=(lambda: watch(name, stream, errors[-1])) if watch else None,
        run=run,
    )


def penalty(stream: Stream, decay: float) -> Tensor:
    """Attention is held back hardest: left free, it learns to pick out the training clips."""
    votes, interest, timing, bias = (
        p.square().sum() for p in (stream.votes, stream.interest, stream.timing, stream.bias)
    )
    return decay * (votes / 8 + 30 * interest) + 0.01 * (timing + bias / 8)


def trimmed(present: Tensor) -> Tensor:
    """Drop frames at random, and cut half of the strokes short, as cameras and editors do."""
    count, slots = present.shape
    ends = torch.randint(slots * 5 // 8, slots * 11 // 8 + 1, (count, 1))
    kept = present & (torch.arange(slots) < ends) & (torch.rand(count, slots) > 0.15)
    return torch.where(kept.any(dim=1, keepdim=True), kept, present)
