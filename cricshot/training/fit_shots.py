"""Train the shot model's heads, each stream's alone, on cached features."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cricshot.arrays import Floats
from cricshot.dataset.examples import Example
from cricshot.features.appearance import COMPONENTS, Appearance
from cricshot.features.extractor import Frames
from cricshot.features.stream import find_stream
from cricshot.models.head import Batch, ShotHead, StreamHead, attend, blend_matrix, stack
from cricshot.models.memory import MemoryClip
from cricshot.models.recipe import Recipe
from cricshot.runtime.gpu import to_arrays, to_tensors
from cricshot.training.loop import epochs_for, fit, full_batch_loader
from cricshot.training.run import ALONE, Run
from cricshot.training.strokes import ExampleStrokes


class StreamNetwork(nn.Module):
    """A `StreamHead` whose weights can be trained. The two share their forward pass."""

    mean: Tensor
    scale: Tensor

    def __init__(self, head: StreamHead) -> None:
        super().__init__()
        weights = to_tensors(vars(head))
        self.register_buffer("mean", weights["mean"])
        self.register_buffer("scale", weights["scale"])
        self.register_buffer("blend", torch.tensor(blend_matrix(len(head.mean))), persistent=False)
        self.votes, self.bias, self.interest, self.timing = (
            nn.Parameter(weights[name]) for name in ("votes", "bias", "interest", "timing")
        )

    def standardise(self, values: Tensor) -> Tensor:
        return (values - self.mean) / self.scale

    def forward(self, standard: Tensor, present: Tensor) -> Tensor:
        """From (B, slots, size) features and a (B, slots) mask to (B, classes) logits."""
        votes, attention = attend(self, standard, present, torch.softmax)
        logits: Tensor = (attention[..., None] * votes).sum(dim=1) + self.bias
        return logits


StepHook = Callable[[str, StreamNetwork, float], None]
"""Called after each step, with the stream's name, its network and its loss in training."""


@dataclass(frozen=True)
class Targets:
    """What B clips should be answered with, and how much each counts."""

    labels: Tensor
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
        weights = [recipe.delivery_weight if clip.model_labelled else 1.0 for clip in clips]
        return cls(
            torch.tensor([labels.index(clip.label) for clip in clips]),
            torch.tensor(weights) * len(weights) / sum(weights),
            offsets[[sources.index(clip.source) for clip in clips]],
        )


def fit_shots(
    clips: Sequence[ExampleStrokes],
    labels: Sequence[str],
    streams: Mapping[str, int],
    recipe: Recipe,
    run: Run = ALONE,
) -> ShotHead:
    """Train heads, and the projection of appearance, on the marked strokes of these labels."""
    clips = [c for c in clips if c.marked and c.example.label in labels]
    clips = [c for c in clips if recipe.delivery_weight or not c.example.model_labelled]
    clips = [c for c in clips if recipe.harder_copies or not c.example.variant]
    strokes = [clip.marked.frames for clip in clips if clip.marked]
    components = _components([stroke[Appearance.name] for stroke in strokes])
    targets = Targets.of([clip.example for clip in clips], labels, recipe)
    return ShotHead(
        fit_heads(stack(strokes, components), targets, streams, recipe, run=run), components
    )


def fit_heads(
    batch: Batch,
    targets: Targets,
    streams: Mapping[str, int],
    recipe: Recipe,
    hook: StepHook | None = None,
    run: Run = ALONE,
) -> dict[str, StreamHead]:
    """Train a head for each of the streams, which are given by name and version."""
    torch.manual_seed(recipe.seed)
    heads = {}
    for name, version in streams.items():
        mixed_units = find_stream(name, version).mixed_units
        network = StreamNetwork(_untrained(batch[name], targets.offsets.shape[1], mixed_units))
        _fit_head(network, name, batch[name], targets, recipe, hook, run.part(name))
        heads[name] = StreamHead(**to_arrays(network))
    return heads


def _components(strokes: Sequence[Frames]) -> Floats:
    """The ways in which a cell's token varies most from frame to frame, (width, COMPONENTS)."""
    tokens = torch.from_numpy(np.concatenate([values[present] for values, present in strokes]))
    centred = (tokens.float() - tokens.float().mean(dim=0)).flatten(0, 1)
    variances, directions = torch.linalg.eigh(centred.T @ centred / len(centred))
    variances, directions = variances[-COMPONENTS:].clamp(min=1e-6), directions[:, -COMPONENTS:]
    # Half whitened: the weaker components get a say, but not an equal one.
    components: Floats = (directions * variances**-0.25).half().float().numpy()
    return components


def _untrained(frames: Frames, classes: int, mixed_units: bool) -> StreamHead:
    values, present = frames
    _, slots, size = values.shape
    mean = (values * present[..., None]).sum(axis=0) / present.sum(axis=0).clip(min=1)[:, None]
    variance = np.square(values - mean)[present].sum(axis=0) / max(present.sum(), 1)
    scale = np.sqrt(variance if mixed_units else np.full(size, variance.mean())) + 1e-3
    zeros = StreamHead.zeros(slots, size, classes)
    return replace(zeros, mean=mean.astype(np.float32), scale=scale.astype(np.float32))


def _fit_head(
    network: StreamNetwork,
    name: str,
    frames: Frames,
    targets: Targets,
    recipe: Recipe,
    hook: StepHook | None,
    run: Run,
) -> None:
    """Each step takes every clip."""
    values, present = map(torch.from_numpy, frames)
    attending = [network.interest, network.timing] if recipe.attention else []
    optimiser = torch.optim.Adam(
        [{"params": [network.votes]}, {"params": [network.bias, *attending]}], betas=(0.8, 0.95)
    )
    # A warm-up of exactly one step would divide by zero.
    scheduler = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, [0.15, 0.05], recipe.steps, pct_start=0.05 + 1e-9, cycle_momentum=False
    )
    epochs, errors = epochs_for(recipe.steps), []
    rows = (network.standardise(values), present, targets.labels, targets.weights, targets.offsets)
    loader = full_batch_loader(*rows, steps=recipe.steps // epochs)

    def loss(batch: tuple[Tensor, ...]) -> Tensor:
        standard, seen, labels, weights, offsets = batch
        logits = network(standard, drop_frames(seen.cpu()).to(seen.device)) + offsets
        error = (F.cross_entropy(logits, labels, reduction="none") * weights).mean()
        errors.append(error.item())
        return error + _penalty(network, recipe.decay(name))

    after_step = (lambda: hook(name, network, errors[-1])) if hook else None
    fit(
        network,
        loader,
        loss,
        optimiser,
        epochs=epochs,
        scheduler=scheduler,
        after_step=after_step,
        run=run,
    )


def _penalty(network: StreamNetwork, decay: float) -> Tensor:
    """Attention is held back hardest: left free, it learns to pick out the training clips."""
    votes, interest, timing, bias = (
        p.square().sum() for p in (network.votes, network.interest, network.timing, network.bias)
    )
    return decay * (votes / 8 + 30 * interest) + 0.01 * (timing + bias / 8)


def drop_frames(present: Tensor) -> Tensor:
    """Drop frames at random, and cut half of the strokes short, as cameras and editors do."""
    count, slots = present.shape
    ends = torch.randint(slots * 5 // 8, slots * 11 // 8 + 1, (count, 1))
    kept = present & (torch.arange(slots) < ends) & (torch.rand(count, slots) > 0.15)
    return torch.where(kept.any(dim=1, keepdim=True), kept, present)
