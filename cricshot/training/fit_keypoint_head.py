"""Train the keypoint stream's head: first on the simulator alone, and then on real strokes too."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from cricshot.arrays import Flags
from cricshot.features.extractor import Frames
from cricshot.models.head import KeypointHead, as_points
from cricshot.models.pretraining import Pretraining
from cricshot.models.recipe import Recipe
from cricshot.shots import SHOTS
from cricshot.training.reprojection import Reprojector
from cricshot.training.run import ALONE, Run
from cricshot.training.simulated_windows import shot_keypoints
from cricshot.training.targets import StepHook, Targets
from cricshot.training.temporal import BATCH, TemporalModule, fit_temporal
from cricshot.vision.stroke import OFFSETS_S
from cricshot.vision.temporal import TemporalNetwork

WIDTH = 128
_SIMULATED_SHARE, _SMOOTHING = 0.27, 0.05
_NEARBY_SHARE, _ELSEWHERE_SHARE, _CAMERAS = 0.3, 0.2, 4
"""The shares of a real stroke's weight that reprojection takes, and the cameras for each."""
_STEPS_A_STROKE, _KEPT = 0.2, 400
"""Pretraining's steps for each simulated stroke, and how many of each shot's are replayed after."""
_STAGES = 12
_FEWEST_STEPS = 36
"""With few clips it takes this many steps and one for each clip, if the recipe has more."""


class _Strokes(NamedTuple):
    """Columns with a row for each stroke, in the order in which `fit_temporal` takes them."""

    points: Tensor
    present: Tensor
    exact: Tensor
    """Whether its places were computed, and so lack the keypoint finder's errors."""
    labels: Tensor
    offsets: Tensor


def _joined(parts: Sequence[_Strokes]) -> _Strokes:
    return _Strokes(*map(torch.cat, zip(*parts, strict=True)))


def pretrain(shots: Collection[str], recipe: Recipe, run: Run = ALONE) -> Pretraining | None:
    """Simulate those of these shots that are built in, and train a head on them alone."""
    numbers = [number for number, shot in enumerate(SHOTS) if shot.name in shots]
    if not (numbers and (count := recipe.simulated_strokes)):
        return None
    points = np.stack(
        [shot_keypoints(SHOTS[n].name, count, OFFSETS_S)["keypoints"] for n in numbers]
    )
    torch.manual_seed(recipe.seed)
    strokes = (
        *_exact(torch.from_numpy(points)),
        torch.arange(len(numbers)).repeat_interleave(count),
    )
    network = fit_temporal(
        _module(len(OFFSETS_S), len(numbers), recipe),
        strokes,
        torch.ones(len(strokes[0])),
        lambda logits, labels: F.cross_entropy(logits, labels, label_smoothing=_SMOOTHING),
        steps=12 * int(1 + _STEPS_A_STROKE * len(strokes[0]) / 12),
        run=run,
    )
    return Pretraining(
        np.array(numbers), np.rint(points[:, :_KEPT].clip(0, 1) * 255).astype(np.uint8), network
    )


def fit_keypoint_head(
    frames: Frames,
    from_front: Flags,
    targets: Targets,
    recipe: Recipe,
    pretraining: Pretraining | None,
    hook: StepHook | None = None,
    run: Run = ALONE,
) -> KeypointHead:
    """Train on real strokes, with simulated ones among them so that other views are not lost.

    The `hook` is given the network and its loss at even stages of the training.
    """
    values, present = map(torch.from_numpy, frames)
    names, exact = targets.names, torch.zeros(len(values), dtype=torch.bool)
    strokes = _Strokes(as_points(values), present, exact, targets.labels, targets.offsets)
    weights = targets.weights / targets.weights.sum()
    if recipe.reprojection:
        strokes, weights = _with_reprojected(strokes, weights, from_front, recipe.seed)
    module = _module(present.shape[1], len(names), recipe, pretraining, names)
    if pretraining and (shared := [s for s in pretraining.shots if s in names]):
        points = torch.from_numpy(pretraining.points[[*map(pretraining.shots.index, shared)]]) / 255
        labels = torch.tensor([*map(names.index, shared)]).repeat_interleave(points.shape[1])
        drawn = _Strokes(*_exact(points), labels, torch.zeros(len(labels), len(names)))
        strokes = _joined([strokes, drawn])
        # Side-on too, a common shot is likelier than a rare one.
        counts = Counter(targets.labels.tolist())
        prior = torch.tensor([(counts[number] + 10) ** 0.3 for number in range(len(names))])[labels]
        weights = torch.cat(
            [(1 - _SIMULATED_SHARE) * weights, _SIMULATED_SHARE * prior / prior.sum()]
        )
    steps, errors = min(recipe.keypoint_steps, _FEWEST_STEPS + len(values) // 12 * 12), []

    size = int(np.clip(len(values) // 3, 24, BATCH))

    def loss(logits: Tensor, wanted: Tensor, offsets: Tensor) -> Tensor:
        error = F.cross_entropy(logits + offsets, wanted, label_smoothing=_SMOOTHING)
        errors.append(error.item())
        return error

    def after_step() -> None:
        if hook and len(errors) * _STAGES % steps < _STAGES:
            hook(
                lambda seen, mask: module.eval()(as_points(seen), mask), np.mean(errors[-9:]).item()
            )
            module.train()

    network = fit_temporal(module, strokes, weights, loss, steps, size, after_step, run)
    mean = (values * present[..., None]).sum(dim=0) / present.sum(dim=0).clamp(min=1)[:, None]
    return KeypointHead(network, mean.numpy())


def _with_reprojected(
    strokes: _Strokes, weights: Tensor, from_front: Flags, seed: int
) -> tuple[_Strokes, Tensor]:
    """The real strokes and their weights, followed by the same strokes from other cameras."""
    found = strokes.present.any(dim=1)
    seen = _Strokes(*(column[found] for column in strokes))
    reprojector = Reprojector(seen.points.numpy(), seen.present.numpy(), from_front[found.numpy()])
    rng, parts = np.random.default_rng(seed), [strokes]
    shares = [(1 - _NEARBY_SHARE - _ELSEWHERE_SHARE) * weights]
    for _ in range(_CAMERAS):
        nearby, elsewhere = reprojector.nearby(rng), reprojector.elsewhere(rng)
        parts.append(seen._replace(points=torch.from_numpy(nearby)))
        parts.append(seen._replace(points=torch.from_numpy(elsewhere), exact=~seen.exact))
        shares += [share / _CAMERAS * weights[found] for share in (_NEARBY_SHARE, _ELSEWHERE_SHARE)]
    return _joined(parts), torch.cat(shares)


def _exact(points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """(shots, strokes, slots, keypoints, 2) simulated places as `fit_temporal` takes them."""
    points = points.flatten(0, 1)
    present = torch.ones(points.shape[:2], dtype=torch.bool)
    return points, present, present[:, 0]


def _module(
    slots: int,
    classes: int,
    recipe: Recipe,
    pretraining: Pretraining | None = None,
    names: Sequence[str] = (),
) -> TemporalModule:
    """An untrained network, or the pretrained one with its votes in the order of `names`."""
    network = TemporalNetwork.random(slots, classes, WIDTH, np.random.default_rng(recipe.seed))
    if pretraining:
        known, order = pretraining.network, np.equal.outer(pretraining.shots, names).astype("f4")
        network = replace(known, votes=known.votes @ order, bias=known.bias @ order)
    module = TemporalModule(
        network if recipe.attention else replace(network, interest=0 * network.interest)
    )
    module.interest.requires_grad_(recipe.attention)
    return module
