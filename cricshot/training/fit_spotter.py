"""Train the stroke spotter on marked strokes: real ones, harder copies, and the simulator's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, Dataset, WeightedRandomSampler

from cricshot.arrays import Floats
from cricshot.dataset.examples import DELIVERIES, NOT_BATTING, MarkedStroke
from cricshot.runtime.gpu import to_arrays
from cricshot.simulation import SOURCE as SIMULATION
from cricshot.training.loop import augmentation_rng, epochs_for, fit
from cricshot.training.run import ALONE, Run
from cricshot.training.strokes import ExampleTracks
from cricshot.vision.flow import CHANNELS, GRID
from cricshot.vision.spotter import (
    CONTACT,
    DILATIONS,
    FEATURES,
    LEFT,
    LOOK_SIZE,
    OUTPUTS,
    SLOWDOWN,
    STRIDES,
    StrokeSpotter,
    TrackFeatures,
    contact_spread,
    track_holding,
)
from cricshot.vision.stroke import DOWNSWING_S, FOLLOW_THROUGH_S
from cricshot.vision.tracking import STEP_S

STEPS = 3000
BATCH = 32
WIDTH = 96
_LONGEST, _SHORTEST = 28, 4
_FIRES, _MAY_FIRE = (0.62, 2.8), (0.36, 5)
"""A stride must mark a stroke that it sees stretched within the first range, and no stroke beyond
the second. The ranges of neighbouring strides overlap."""
_SOURCE_WEIGHTS = {"sensei": 0.4, DELIVERIES: 0.45, "battingedge": 1.3, SIMULATION: 1.0}
_USUAL_WEIGHT, _COPY_WEIGHT = 2.5, 0.5
"""Untrimmed clips are few, and only they show what comes before a stroke and after it."""
_NO_LOOK_SHARE = 0.4
"""Of the tracks in a batch. Flow carries over to new grounds and sides better than looks do."""


class SpotterNetwork(nn.Module):
    """`StrokeSpotter` in torch."""

    mean: Tensor
    scale: Tensor

    def __init__(self, width: int = WIDTH) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(FEATURES))
        self.register_buffer("scale", torch.ones(FEATURES))
        self.register_buffer("flow_share", torch.tensor([0.5]))
        self.embed = nn.Sequential(_FeatureDropout(), nn.Linear(FEATURES, width), nn.GELU())
        self.layers = nn.ModuleList(
            nn.Conv1d(width, width, 3, padding=gap, dilation=gap) for gap in DILATIONS
        )
        self.out = nn.Conv1d(width, OUTPUTS, 1)

    def forward(self, features: Tensor, present: Tensor) -> Tensor:
        """From (B, T, FEATURES) and a (B, T) mask to (B, OUTPUTS, T)."""
        mask = present[:, None]
        state = self.embed((features - self.mean) / self.scale).mT * mask
        for layer in self.layers:
            state = (state + F.gelu(layer(F.dropout(state, 0.1, self.training)))) * mask
        outputs: Tensor = self.out(state)
        return outputs


class _FeatureDropout(nn.Module):
    """Drops the same features at every step of a track, and sometimes all of its looks."""

    def forward(self, standard: Tensor) -> Tensor:
        if not self.training:
            return standard
        kept = F.dropout(standard.new_ones(len(standard), 1, FEATURES), 0.25)
        kept[..., :LOOK_SIZE] *= torch.rand_like(kept[..., :1]) > _NO_LOOK_SHARE
        return standard * kept


@dataclass(frozen=True)
class _LabelledTrack:
    """One track at one stride, with what the spotter should say of each of its T steps."""

    found: TrackFeatures
    stride: int
    targets: Floats
    """(OUTPUTS, T). Contact is 1 at a stroke and falls away; the hand is 1 for left, or -1."""
    counts: Floats
    """(OUTPUTS, T): how much each target counts."""
    weight: float


@dataclass(frozen=True)
class _Tracks(Dataset[_LabelledTrack]):
    """Whole tracks, which `_stretches` cuts and pads into a batch."""

    tracks: Sequence[_LabelledTrack]

    def __getitem__(self, index: int) -> _LabelledTrack:
        return self.tracks[index]


def fit_spotter(
    clips: Sequence[ExampleTracks], steps: int = STEPS, seed: int = 0, run: Run = ALONE
) -> StrokeSpotter:
    """Train a spotter on the clips that are marked, and on those that show no batting."""
    torch.manual_seed(seed)
    tracks = [
        track
        for clip in clips
        if clip.example.marks or clip.example.source in (NOT_BATTING, SIMULATION)
        for track in _labelled(clip)
    ]
    spotter = SpotterNetwork()
    some = np.concatenate([t.found.features(t.stride, slice(0, None, 7)) for t in tracks], axis=1)
    spotter.mean.copy_(torch.from_numpy(some.mean(axis=(0, 1))))
    spotter.scale.copy_(torch.from_numpy(some.std(axis=(0, 1)) + 1e-3))
    optimiser = torch.optim.AdamW(spotter.parameters(), weight_decay=0.3, fused=True)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, steps, cycle_momentum=False)
    epochs = epochs_for(steps)
    sampler = WeightedRandomSampler([track.weight for track in tracks], steps // epochs * BATCH)
    loader = DataLoader(_Tracks(tracks), BATCH, sampler=sampler, collate_fn=_stretches)

    def loss(batch: tuple[Tensor, ...]) -> Tensor:
        features, present, targets, counts = batch
        outputs = spotter(features, present).float()
        timing = F.binary_cross_entropy_with_logits(
            outputs[:, CONTACT], targets[:, CONTACT], counts[:, CONTACT]
        )
        hand = F.softplus(-outputs[:, LEFT] * targets[:, LEFT]) * counts[:, LEFT]
        lengths = F.smooth_l1_loss(outputs, targets, reduction="none", beta=0.3) * counts
        return timing + 0.3 * hand.mean() + lengths[:, SLOWDOWN:].mean()

    fit(spotter, loader, loss, optimiser, epochs=epochs, scheduler=scheduler, run=run)
    return StrokeSpotter(to_arrays(spotter))


def _labelled(clip: ExampleTracks) -> Iterator[_LabelledTrack]:
    example = clip.example
    weight = _SOURCE_WEIGHTS.get(example.source, _USUAL_WEIGHT)
    weight *= _COPY_WEIGHT if example.variant else 1
    for found in clip.tracks:
        strokes = [
            s for s in clip.strokes if found is track_holding(clip.tracks, s.contact_s, s.box)
        ]
        for stride in found.moves:
            times = found.track.times[::stride]
            targets, counts = np.zeros((2, OUTPUTS, len(times)), np.float32)
            counts[CONTACT] = 1
            for stroke in strokes:
                _mark(stroke, times - stroke.contact_s, stride, targets, counts)
            share = 1 if targets[CONTACT].any() else 0.5 if stride == 1 else 0.3
            length = max(1, len(times) / _LONGEST)
            yield _LabelledTrack(found, stride, targets, counts, weight * share * length)


def _mark(
    stroke: MarkedStroke, since: Floats, stride: int, targets: Floats, counts: Floats
) -> None:
    """Write one stroke into the targets of steps that lie `since` its contact."""
    pace, contact_s = stroke.slowdown or 1, stroke.contact_s
    before = stroke.backlift_s and max(contact_s - stroke.backlift_s, 0.1) / DOWNSWING_S
    after = stroke.finish_s and max(stroke.finish_s - contact_s, 0.1) / FOLLOW_THROUGH_S
    seen = max(before or pace, pace) / stride
    seen = min(seen, _FIRES[1]) if stride == STRIDES[-1] else seen
    if stroke.slowdown and not _MAY_FIRE[0] <= seen <= _MAY_FIRE[1]:
        return
    bump = np.exp(-((since / (STEP_S * stride * contact_spread(seen))) ** 2) / 2)
    if _FIRES[0] <= seen <= _FIRES[1]:
        targets[CONTACT] = np.maximum(targets[CONTACT], bump)
    else:
        counts[CONTACT, bump > 0.01] = 0
    if stroke.hand:
        side_on = (since > -0.6 * seen * stride) & (since < 0.2 * seen * stride)
        targets[LEFT, side_on], counts[LEFT, side_on] = 1 if stroke.hand == "left" else -1, 1
    # A phase that is not marked is probably of the usual length.
    lengths = ((pace, 1), *((ratio or pace, 1 if ratio else 0.2) for ratio in (before, after)))
    for output, (ratio, count) in enumerate(lengths if stroke.slowdown else (), SLOWDOWN):
        targets[output, bump > 0.1] = np.log(ratio / stride)
        counts[output] = np.maximum(counts[output], count * bump * (bump > 0.1))


def _stretches(tracks: Sequence[_LabelledTrack]) -> tuple[Tensor, ...]:
    """Stretches of random length, place and hand, so that where a clip starts says nothing."""
    rng = augmentation_rng()
    features = np.zeros((len(tracks), _LONGEST, FEATURES), np.float32)
    present = np.zeros((len(tracks), _LONGEST), np.float32)
    targets, counts = np.zeros((2, len(tracks), OUTPUTS, _LONGEST), np.float32)
    for row, track in enumerate(tracks):
        count = track.targets.shape[1]
        length = min(count, _LONGEST)
        if length > _SHORTEST and rng.random() < 0.4:
            length = int(rng.integers(_SHORTEST, length))
        start, mirrored = rng.integers(count - length + 1), rng.integers(2)
        stretch = slice(start, start + length)
        features[row, :length] = track.found.features(track.stride, stretch)[mirrored]
        present[row, :length] = 1
        targets[row, :, :length] = track.targets[:, stretch]
        counts[row, :, :length] = track.counts[:, stretch]
        targets[row, LEFT] *= -1 if mirrored else 1
    _vary(features, present, rng)
    return tuple(map(torch.from_numpy, (features, present, targets, counts)))


def _vary(features: Floats, present: Floats, rng: np.random.Generator) -> None:
    """Move each track towards another's ground and kit, and scale and shift its flow."""
    looks, moves = features[..., :LOOK_SIZE], features[..., LOOK_SIZE:]
    scenes = looks.sum(axis=1, keepdims=True) / present.sum(axis=1)[:, None, None]
    shares = rng.uniform(-0.5, 1, (len(looks), 1, 1)).clip(min=0).astype(np.float32)
    looks += shares * (np.roll(scenes, 1, axis=0) - scenes)
    moves *= rng.uniform(0.6, 1.25, (len(moves), 1, 1)).astype(np.float32)
    for row, grids in enumerate(moves.reshape(*moves.shape[:2], CHANNELS, GRID, GRID)):
        axis, cells = int(rng.integers(2, 4)), np.float32(rng.uniform(-0.8, 0.8))
        moved = np.take(grids, (np.arange(GRID) + int(np.sign(cells))).clip(0, GRID - 1), axis)
        moves[row] += abs(cells) * (moved - grids).reshape(len(moved), -1)
