"""Train the shot model's heads, each stream's alone, on cached features."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cricshot.arrays import Floats
from cricshot.features.appearance import COMPONENTS, Appearance
from cricshot.features.custom import Custom
from cricshot.features.extractor import Frames
from cricshot.features.keypoints import Keypoints
from cricshot.features.parts import Parts
from cricshot.features.stream import find_stream
from cricshot.models.head import (
    Batch,
    Head,
    ShotHead,
    StreamHead,
    as_viewed,
    attend,
    blend_matrix,
    stack,
)
from cricshot.models.pretraining import Pretraining
from cricshot.models.recipe import Recipe
from cricshot.runtime.gpu import to_tensors
from cricshot.training.fit_keypoint_head import fit_keypoint_head
from cricshot.training.loop import epochs_for, fit, full_batch_loader
from cricshot.training.run import ALONE, Run
from cricshot.training.strokes import ExampleStrokes
from cricshot.training.targets import StepHook, Targets, families_of
from cricshot.training.temporal import drop_frames

_ENOUGH_STROKES = 200
"""To find a custom backbone's components from. Its tokens may be thousands wide."""


class StreamNetwork(nn.Module):
    """A `StreamHead` whose weights can be trained. The two share their forward pass."""

    mean: Tensor
    scale: Tensor
    families: Tensor

    def __init__(self, head: StreamHead, families: Tensor, centring: float = 0) -> None:
        """`families` is (families, classes), with 1 for each shot that shares a family's votes."""
        super().__init__()
        weights = to_tensors(vars(head))
        self.register_buffer("families", families)
        self.centring = centring
        self.shared = nn.Parameter(torch.zeros(*head.mean.shape, len(families)))
        self.register_buffer("mean", weights["mean"])
        self.register_buffer("scale", weights["scale"])
        self.register_buffer("blend", torch.tensor(blend_matrix(len(head.mean))), persistent=False)
        self.own, self.bias, self.interest, self.timing = (
            nn.Parameter(weights[name]) for name in ("votes", "bias", "interest", "timing")
        )

    @property
    def votes(self) -> Tensor:
        votes = self.own + self.shared @ self.families
        return votes - self.centring * votes.mean(dim=0)

    def head(self) -> StreamHead:
        parts = (getattr(self, field.name) for field in fields(StreamHead))
        return StreamHead(*(part.detach().numpy() for part in parts))

    def standardise(self, values: Tensor) -> Tensor:
        return (values - self.mean) / self.scale

    def forward(self, standard: Tensor, present: Tensor) -> Tensor:
        """From (B, slots, size) features and a (B, slots) mask to (B, classes) logits."""
        votes, attention = attend(self, standard, present, torch.softmax)
        logits: Tensor = (attention[..., None] * votes).sum(dim=1) + self.bias
        return logits


def fit_shots(
    clips: Sequence[ExampleStrokes],
    labels: Sequence[str],
    streams: Mapping[str, int],
    recipe: Recipe,
    pretraining: Pretraining | None = None,
    run: Run = ALONE,
) -> ShotHead:
    """Train heads, and the projections of tokens, on the marked strokes of these labels."""
    clips = taught_clips(clips, labels, recipe)
    strokes = [clip.marked for clip in clips if clip.marked]
    components = _components([stroke.frames[Appearance.name] for stroke in strokes])
    some = strokes[:: -(-len(strokes) // _ENOUGH_STROKES)]
    custom = _components([s.frames[Custom.name] for s in some]) if Custom.name in streams else None
    batch = stack([stroke.frames for stroke in strokes], components, custom)
    from_front = [stroke.from_front for stroke in strokes]
    targets = Targets.of([clip.example for clip in clips], labels, recipe)
    heads = fit_heads(batch, from_front, targets, streams, recipe, pretraining, run=run)
    return ShotHead(heads, components, custom)


def taught_clips(
    clips: Sequence[ExampleStrokes], labels: Sequence[str], recipe: Recipe
) -> list[ExampleStrokes]:
    """Those of the clips that a recipe learns these shots from."""
    clips = [c for c in clips if c.marked and c.example.label in labels]
    clips = [c for c in clips if recipe.delivery_weight or not c.example.model_labelled]
    return [c for c in clips if recipe.harder_copies or not c.example.variant]


def fit_heads(
    batch: Batch,
    from_front: Sequence[bool],
    targets: Targets,
    streams: Mapping[str, int],
    recipe: Recipe,
    pretraining: Pretraining | None = None,
    hooks: Callable[[str], StepHook] | None = None,
    run: Run = ALONE,
) -> dict[str, Head]:
    """Train a head for each of the streams, which are given by name and version.

    `hooks` is called with each stream as its turn comes.
    """
    torch.manual_seed(recipe.seed)
    batch = as_viewed(batch, from_front)
    heads, families = dict[str, Head](), families_of(targets.names)
    families = families if recipe.shared_families else families[:0]
    for name, version in streams.items():
        frames, told, part = batch[name], hooks(name) if hooks else None, run.part(name)
        if name == Keypoints.name:
            views = np.array(from_front)
            heads[name] = fit_keypoint_head(frames, views, targets, recipe, pretraining, told, part)
            continue
        untrained = _untrained(frames, len(targets.names), find_stream(name, version).mixed_units)
        centring = recipe.centring if name in (Appearance.name, Parts.name, Custom.name) else 0
        network = StreamNetwork(untrained, families, centring)
        _fit_head(network, frames, targets, recipe, recipe.decay(name), told, part)
        heads[name] = network.head()
    return heads


def _components(strokes: Sequence[Frames]) -> Floats:
    """The ways in which a cell's token varies most from frame to frame, (width, COMPONENTS)."""
    tokens = torch.from_numpy(np.concatenate([values[present] for values, present in strokes]))
    centred = (tokens.float() - tokens.float().mean(dim=0)).flatten(0, 1)
    variances, directions = torch.linalg.eigh(centred.T @ centred / len(centred))
    variances, directions = variances[-COMPONENTS:].clamp(min=1e-6), directions[:, -COMPONENTS:]
    # Half whitened: the weaker components get a say, but not an equal one.
    components: Floats = (directions * variances**-0.25).half().float().numpy()
    return np.pad(components, ((0, 0), (0, COMPONENTS - components.shape[1])))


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
    frames: Frames,
    targets: Targets,
    recipe: Recipe,
    decay: float,
    hook: StepHook | None,
    run: Run,
) -> None:
    """Each step takes every clip."""
    values, present = map(torch.from_numpy, frames)
    attending = [network.interest, network.timing] if recipe.attention else []
    optimiser = torch.optim.Adam(
        [{"params": [network.own, network.shared]}, {"params": [network.bias, *attending]}],
        betas=(0.8, 0.95),
    )
    # A warm-up of exactly one step would divide by zero.
    scheduler = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, [0.15, 0.05], recipe.steps, pct_start=0.05 + 1e-9, cycle_momentum=False
    )
    epochs, errors = epochs_for(recipe.steps), []
    # A stroke that this stream does not see would teach only the bias.
    counts = targets.weights * present.any(dim=1)
    rows = (network.standardise(values), present, targets.labels, counts, targets.offsets)
    loader = full_batch_loader(*rows, steps=recipe.steps // epochs)

    def loss(batch: tuple[Tensor, ...]) -> Tensor:
        standard, seen, labels, weights, offsets = batch
        logits = network(standard, drop_frames(seen.cpu()).to(seen.device)) + offsets
        error = (F.cross_entropy(logits, labels, reduction="none") * weights).mean()
        errors.append(error.item())
        return error + _penalty(network, decay)

    def after_step() -> None:
        if hook:
            hook(lambda seen, mask: network(network.standardise(seen), mask), errors[-1])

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
    parts = (network.own, network.shared, network.interest, network.timing, network.bias)
    own, shared, interest, timing, bias = (part.square().sum() for part in parts)
    return decay * ((own + shared) / 8 + 30 * interest) + 0.01 * (timing + bias / 8)
