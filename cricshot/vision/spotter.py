"""The stroke spotter: when, along a track, bat meets ball, and which hand the batter is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.ndimage import maximum_filter1d
from scipy.special import expit
from torch import Tensor, nn
from torch.nn import functional as F

from cricshot.arrays import Floats, Image
from cricshot.video.clip import Clip
from cricshot.vision import motion
from cricshot.vision.finder import StrikerFinder
from cricshot.vision.pixels import crop_frame
from cricshot.vision.stroke import STEP_S, Stroke, Window, window_round
from cricshot.vision.tracking import Track

CROP_SIZE = 96
_LOOK_SIZE = 112 * 3 * 3
FEATURES = _LOOK_SIZE + motion.CHANNELS * motion.GRID**2
CLEAR_STROKE = 0.5
"""The score from which a movement is taken for a stroke."""
FAINT_STROKE = 0.3
"""Below this, none is said to have been seen."""
_FAINTEST_PEAK = 0.15
"""A false find is quickly deleted, and a missed stroke is hard to notice."""
CLEAR_SIGHTING = 0.45
"""The finder's score from which a long video's track is searched."""
_LIFELIKE_EFFORT = 2.0
"""A movement that is faster than this when sped up was not in slow motion."""
SHORTEST_GAP_S, _DOUBTFUL_GAP_S = 0.5, 0.8
"""Between two strokes; and between a stroke and a doubtful one, which may be its follow-through."""
_SLOWDOWNS = (1, 2, 3, 5)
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

    def sped_up(self, factor: int) -> "Trace":
        """Slow motion at its true pace: every `factor`-th step, with the motion between summed."""
        kept = np.arange(0, len(self.effort), factor)
        moves = np.sinh(self.features[..., _LOOK_SIZE:]).cumsum(axis=1)[:, kept]
        moves = np.arcsinh(np.diff(moves, axis=1, prepend=0))
        features = np.concatenate([self.features[:, kept, :_LOOK_SIZE], moves], axis=-1)
        track = Track(self.track.times[kept], self.track.boxes[kept], self.track.scores[kept])
        grids = moves[0].reshape(len(kept), motion.CHANNELS, motion.GRID, motion.GRID)
        return Trace(track, features.astype(np.float32), motion.effort(grids))


@dataclass(frozen=True)
class Spot:
    """The likeliest stroke of one track."""

    track: Track
    stroke: Stroke
    score: float
    """From 0 to 1: how sure the spotter is that a stroke is played."""
    left_handed: float
    """The probability that the batter, as filmed, is left-handed."""
    slowdown: int
    """How many times slower than life the stroke seems to be shown."""
    seems_slow: bool = False
    """Whether it is clearest when sped up. Only `every_spot` tries every pace, and so can tell."""

    def overlaps(self, contact_s: float, slowdown: int) -> bool:
        """Whether a stroke with that contact and pace is too near to be another."""
        slowest = max(self.slowdown, slowdown)
        is_plain = slowest == 1 and self.score >= CLEAR_STROKE
        gap_s = SHORTEST_GAP_S if is_plain else _DOUBTFUL_GAP_S * math.sqrt(slowest)
        return abs(self.stroke.contact_s - contact_s) < gap_s

    def at_contact(self, clip: Clip, size: int) -> Image:
        """The batter's crop, as filmed."""
        time = self.stroke.contact_s
        return crop_frame(clip[clip.index_at(time)], self.track.square_at(time), size)

    def window(self, clip: Clip, offsets_s: Sequence[float]) -> Window:
        """The frames at these offsets from contact, in the batter's own time."""
        offsets = np.array(offsets_s) * self.slowdown
        return window_round(
            clip, self.track, self.stroke.contact_s, offsets, self.left_handed > 0.5
        )


def trace(track: Track, crops: Image, finder: StrikerFinder) -> Trace:
    """Describe a track's crops with the finder's own layers, which know batters, and with flow."""
    grids = motion.motion_grids(crops)
    views = []
    for pixels, moves in ((crops, grids), (crops[:, :, ::-1], motion.mirror_grids(grids))):
        looks = F.adaptive_avg_pool2d(torch.from_numpy(finder.describe(pixels)), 3)
        views.append(np.hstack([looks.flatten(1).numpy(), moves.reshape(len(crops), -1)]))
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

    def spot(self, traces: Sequence[Trace]) -> Spot | None:
        """The clearest stroke. Where none is clear, the tracks are tried as slow motion."""
        spots: list[Spot] = []
        for slowdown in _SLOWDOWNS:
            usable = [t for t in traces if slowdown == 1 or len(t.effort) > 3 * slowdown]
            spots += [self._read(trace, slowdown).clearest() for trace in usable]
            if any(spot.score >= CLEAR_STROKE for spot in spots):
                break
        return max(spots, key=lambda spot: spot.score, default=None)

    def every_spot(self, traces: Sequence[Trace]) -> list[Spot]:
        """Each stroke of some long tracks, in order of time. Slow motion is a second reading."""
        offers = [
            reading.spot(peak)
            for trace in traces
            for slowdown in _SLOWDOWNS
            if len(trace.effort) > 3 * slowdown
            for reading in [self._read(trace, slowdown)]
            for peak in reading.peaks()
        ]
        # As in `spot`: the clear before the faint, and then the nearest to life speed.
        offers.sort(key=lambda s: (s.score < CLEAR_STROKE, s.slowdown, -s.score))
        spots: list[Spot] = []
        for offer in offers:
            if not any(offer.overlaps(spot.stroke.contact_s, spot.slowdown) for spot in spots):
                near = (o for o in offers if offer.overlaps(o.stroke.contact_s, 1))
                clearest = max(near, key=lambda other: other.score)
                spots.append(replace(offer, seems_slow=max(offer.slowdown, clearest.slowdown) > 1))
        return sorted(spots, key=lambda spot: spot.stroke.contact_s)

    def spot_near(self, traces: Sequence[Trace], time_s: float, reach_s: float) -> Spot | None:
        """The likeliest moment of a stroke that somebody says is there, however faint."""
        spots = [
            reading.spot(int(near[reading.contact[near].argmax()]))
            for reading in (self._read(trace, 1) for trace in traces)
            if (near := np.flatnonzero(np.abs(reading.trace.track.times - time_s) <= reach_s)).size
        ]
        return max(spots, key=lambda spot: spot.score, default=None)

    @torch.inference_mode()
    def _read(self, whole: Trace, slowdown: int) -> "_Reading":
        trace = whole.sped_up(slowdown)
        features = torch.from_numpy(trace.features).to(self.mean)
        filmed, mirrored = self(features, features.new_ones(features.shape[:2])).cpu()
        contact = ((filmed[0] + mirrored[0]) / 2).sigmoid().numpy()
        return _Reading(whole.track, trace, slowdown, contact, (filmed[1] - mirrored[1]).numpy())


@dataclass(frozen=True)
class _Reading:
    """The spotter's view of one track at one pace, over the T steps of `trace`."""

    track: Track
    trace: Trace
    slowdown: int
    contact: Floats
    """(T,) probabilities."""
    leftness: Floats
    """(T,) twice the logit of a left-hander."""

    def clearest(self) -> Spot:
        # A weak sighting is seldom the striker, however it moves.
        return self.spot(int((self.contact * _around(self.trace.track.scores) ** 0.5).argmax()))

    def peaks(self) -> list[int]:
        """Not at a track's very ends, where a backlift or a follow-through scores highest."""
        from scipy.signal import find_peaks  # A second to import, and only a scan needs it.

        slow = self.slowdown > 1
        peaks, _ = find_peaks(self.contact, height=CLEAR_STROKE if slow else _FAINTEST_PEAK)
        seen, effort = _around(self.trace.track.scores), maximum_filter1d(self.trace.effort, 5)
        return [
            int(peak)
            for peak in peaks
            if seen[peak] >= CLEAR_SIGHTING and not (slow and effort[peak] > _LIFELIKE_EFFORT)
        ]

    def spot(self, peak: int) -> Spot:
        times, contact, slowdown = self.trace.track.times, self.contact, self.slowdown
        near = slice(max(peak - 1, 0), peak + 2)
        contact_s = float(np.average(times[near], weights=contact[near] ** 2 + 1e-12))
        left_handed = expit(self.leftness[max(peak - 6, 0) : peak + 2].mean() / 2)
        before, after = _extent((times - contact_s) / slowdown, self.trace.effort)
        first, last = self.track.times[[0, -1]]
        marks = np.clip(contact_s + np.array([before, 0, after]) * slowdown, first, last)
        stroke = Stroke(*marks.tolist())
        return Spot(self.track, stroke, float(contact[peak]), float(left_handed), slowdown)


def _around(values: Floats) -> Floats:
    """The mean of each value and its two neighbours on each side."""
    return np.convolve(np.pad(values, 2, mode="edge"), np.full(5, 0.2), mode="valid")


def _extent(offsets: Floats, effort: Floats) -> tuple[float, float]:
    """The last lull before contact and the first after it, in seconds from contact."""
    resting = effort < _RESTING_SHARE * effort[np.abs(offsets) <= 2.5 * STEP_S].max(initial=0)
    before = offsets[resting & (offsets <= -_SHORTEST_HALF_S)].max(initial=-_LONGEST_HALF_S)
    after = offsets[resting & (offsets >= _SHORTEST_HALF_S)].min(initial=_LONGEST_HALF_S)
    return float(before), float(after)
