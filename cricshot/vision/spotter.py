"""The stroke spotter: when, along a track, bat meets ball, and which hand the batter is."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cricshot.arrays import Floats, Image
from cricshot.vision import motion
from cricshot.vision.finder import StrikerFinder
from cricshot.vision.pixels import to_batch
from cricshot.vision.stroke import STEP_S, Stroke
from cricshot.vision.tracking import Track

CROP_SIZE = 96
_LOOK_SIZE = 112 * 3 * 3
FEATURES = _LOOK_SIZE + motion.CHANNELS * motion.GRID**2
_RESTING_SHARE = 0.45
_SHORTEST_HALF_S, _LONGEST_HALF_S = 0.24, 0.8


@dataclass(frozen=True)
class Trace:
    """A track, with what the spotter needs to know of each of its T steps."""

    track: Track
    features: Floats
    """(2, T, FEATURES): as filmed, and mirrored."""
    effort: Floats
    """(T,) how fast the person moves."""


@dataclass(frozen=True)
class Spot:
    """The likeliest stroke of one track."""

    track: Track
    stroke: Stroke
    score: float
    """From 0 to 1: how sure the spotter is that a stroke is played."""
    left_handed: float
    """The probability that the batter, as filmed, is left-handed."""


@torch.inference_mode()
def trace(track: Track, crops: Image, finder: StrikerFinder) -> Trace:
    """Describe a track's crops with the finder's own layers, which know batters, and with flow."""
    grids = motion.motion_grids(crops)
    views = []
    for pixels, moves in ((crops, grids), (crops[:, :, ::-1], motion.mirror_grids(grids))):
        batches = to_batch(pixels, finder.out.weight.device).split(32)
        looks = torch.cat([F.adaptive_avg_pool2d(finder.describe(b), 3) for b in batches])
        views.append(np.hstack([looks.flatten(1).cpu().numpy(), moves.reshape(len(crops), -1)]))
    return Trace(track, np.stack(views), motion.effort(grids))


class StrokeSpotter(nn.Module):
    """Temporal convolutions that see about half a second each way."""

    mean: Tensor
    scale: Tensor

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(FEATURES))
        self.register_buffer("scale", torch.ones(FEATURES))
        self.embed = nn.Sequential(nn.Dropout(0.25), nn.Linear(FEATURES, width), nn.GELU())
        self.layers = nn.ModuleList(
            nn.Conv1d(width, width, 3, padding=gap, dilation=gap) for gap in (1, 2, 3)
        )
        self.out = nn.Conv1d(width, 2, 1)

    def forward(self, features: Tensor, present: Tensor) -> Tensor:
        """(B, T, FEATURES) and a (B, T) mask to (B, 2, T) logits: contact, and left-handed."""
        mask = present[:, None]
        state = self.embed((features - self.mean) / self.scale).mT * mask
        for layer in self.layers:
            state = (state + F.gelu(layer(F.dropout(state, 0.15, self.training)))) * mask
        logits: Tensor = self.out(state)
        return logits

    @torch.inference_mode()
    def spot(self, trace: Trace) -> Spot:
        features = torch.from_numpy(trace.features).to(self.mean)
        filmed, mirrored = self(features, features.new_ones(features.shape[:2])).cpu()
        contact = ((filmed[0] + mirrored[0]) / 2).sigmoid().numpy()
        times = trace.track.times
        # A weak sighting is seldom the striker, however it moves.
        peak = int((contact * _around(trace.track.scores) ** 0.5).argmax())
        near = slice(max(peak - 1, 0), peak + 2)
        contact_s = float(np.average(times[near], weights=contact[near] ** 2 + 1e-12))
        stance = slice(max(peak - 6, 0), peak + 2)
        left_handed = ((filmed[1] - mirrored[1])[stance].mean() / 2).sigmoid()
        stroke = _extent(times, trace.effort, contact_s)
        return Spot(trace.track, stroke, float(contact[peak]), float(left_handed))


def _around(values: Floats) -> Floats:
    """The mean of each value and its two neighbours on each side."""
    return np.convolve(np.pad(values, 2, mode="edge"), np.full(5, 0.2), mode="valid")


def _extent(times: Floats, effort: Floats, contact_s: float) -> Stroke:
    """The stroke runs from the last lull before contact to the first lull after it."""
    offsets = times - contact_s
    resting = effort < _RESTING_SHARE * effort[np.abs(offsets) <= 2.5 * STEP_S].max()
    before = offsets[resting & (offsets <= -_SHORTEST_HALF_S)].max(initial=-_LONGEST_HALF_S)
    after = offsets[resting & (offsets >= _SHORTEST_HALF_S)].min(initial=_LONGEST_HALF_S)
    start_s, end_s = np.clip(contact_s + np.array([before, after]), times[0], times[-1])
    return Stroke(float(start_s), float(np.clip(contact_s, start_s, end_s)), float(end_s))
