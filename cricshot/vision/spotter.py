"""The stroke spotter: when, along a track, bat meets ball, and which hand the batter is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cricshot.arrays import Arrays, Floats, sigmoid
from cricshot.runtime.graph import INPUT, Graph
from cricshot.video.clip import Clip
from cricshot.vision import flow
from cricshot.vision.finder import StrikerFinder
from cricshot.vision.stroke import CLEAR_STROKE, Hand, Stroke, StrokeProposal, Window
from cricshot.vision.tracking import STEP_S, Track

CROP_SIZE = 96
_LOOK_SIZE = 112 * 3 * 3
FEATURES = _LOOK_SIZE + flow.CHANNELS * flow.GRID**2
DILATIONS = (1, 2, 3)
"""Of its temporal convolutions, which so see about half a second each way."""
CLEAR_DETECTION = 0.45
"""The finder's score from which a long video's track is searched."""
_FAINTEST_PEAK = 0.15
"""A false find is quickly deleted, and a missed stroke is hard to notice."""
_LIFELIKE_SPEED = 2.0
"""A movement that is faster than this when sped up was not in slow motion."""
_SLOWDOWNS = (1, 2, 3, 5)
_RESTING_SHARE = 0.45
_SHORTEST_HALF_S, _LONGEST_HALF_S = 0.24, 0.8


@dataclass(frozen=True)
class TrackFeatures:
    """A track, with what the spotter needs to know of each of its T steps."""

    track: Track
    features: Floats
    """(2, T, FEATURES): as filmed, and mirrored."""
    speed: Floats
    """(T,) how fast the person moves."""

    @classmethod
    def of(cls, clip: Clip, track: Track, finder: StrikerFinder) -> Self:
        """Describe a track's crops with flow, and with the finder's layers, which know batters."""
        crops = Window.round(clip, track, track.times, mirrored=False).crops(clip, CROP_SIZE)
        grids, views = flow.motion_grids(crops), []
        for pixels, moves in ((crops, grids), (crops[:, :, ::-1], flow.mirror_grids(grids))):
            looks = finder.describe(pixels).reshape(len(crops), -1, 2, 3, 2).mean(axis=(2, 4))
            views.append(np.hstack([part.reshape(len(crops), -1) for part in (looks, moves)]))
        return cls(track, np.stack(views), flow.speed(grids))

    def sped_up(self, factor: int) -> "TrackFeatures":
        """Slow motion at its true pace: every `factor`-th step, with the motion between summed."""
        kept = np.arange(0, len(self.speed), factor)
        moves = np.sinh(self.features[..., _LOOK_SIZE:]).cumsum(axis=1)[:, kept]
        moves = np.arcsinh(np.diff(moves, axis=1, prepend=0))
        features = np.concatenate([self.features[:, kept, :_LOOK_SIZE], moves], axis=-1)
        track = Track(self.track.times[kept], self.track.boxes[kept], self.track.scores[kept])
        grids = moves[0].reshape(len(kept), flow.CHANNELS, flow.GRID, flow.GRID)
        return TrackFeatures(track, features.astype(np.float32), flow.speed(grids))

    def holds(self, time_s: float) -> bool:
        """Whether the track takes in this moment."""
        first, last = self.track.times[[0, -1]]
        return bool(first - STEP_S * 0.51 <= time_s <= last + STEP_S * 0.51)


def track_holding(tracks: Sequence[TrackFeatures], time_s: float) -> TrackFeatures | None:
    """The clearest of the tracks that take in a moment, if any does."""
    holding = [found for found in tracks if found.holds(time_s)]
    return max(holding, key=lambda found: found.track.scores.sum(), default=None)


class StrokeSpotter:
    """Temporal convolutions over a track. Weights that do not fit raise KeyError or ValueError."""

    def __init__(self, weights: Arrays) -> None:
        self.weights, graph = weights, Graph(weights, ["B", "T", FEATURES])
        standard = graph.add("Div", graph.add("Sub", INPUT, weights["mean"]), weights["scale"])
        state = graph.add("Gelu", graph.linear(standard, *graph.parameters("embed.1")))
        state = graph.residual_stack(graph.add("Transpose", state, perm=(0, 2, 1)), DILATIONS)
        trial = np.zeros((1, 2, FEATURES), np.float32), 2
        self.logits = graph.session(graph.convolve(state, *graph.parameters("out")), trial)
        """From (B, T, FEATURES) to (B, 2, T) logits: of contact, and of a left-hander."""

    def localise(
        self,
        tracks: Sequence[TrackFeatures],
        contact_s: float | None = None,
        hand: Hand | None = None,
    ) -> StrokeProposal | None:
        """The clearest stroke. Where none is clear, the tracks are tried as slow motion.

        A marked contact or hand overrules the spotter's. None if no track takes in that contact.
        """
        if contact_s is not None:
            tracks = list(filter(None, [track_holding(tracks, contact_s)]))
        found: list[StrokeProposal] = []
        for slowdown in _SLOWDOWNS:
            usable = [t for t in tracks if slowdown == 1 or len(t.speed) > 3 * slowdown]
            found += [self._scores(track, slowdown).clearest() for track in usable]
            if any(proposal.score >= CLEAR_STROKE for proposal in found):
                break
        best = max(found, key=lambda proposal: proposal.score, default=None)
        return best and best.overruled(contact_s, hand)

    def localise_all(self, tracks: Sequence[TrackFeatures]) -> list[StrokeProposal]:
        """Each stroke of some long tracks, in order of time, by non-maximum suppression."""
        peaks = [
            scores.proposal(peak)
            for track in tracks
            for slowdown in _SLOWDOWNS
            if len(track.speed) > 3 * slowdown
            for scores in [self._scores(track, slowdown)]
            for peak in scores.peaks()
        ]
        # As in `localise`: the clear before the faint, and then the nearest to life speed.
        peaks.sort(key=lambda peak: (peak.score < CLEAR_STROKE, peak.slowdown, -peak.score))
        kept: list[StrokeProposal] = []
        for peak in peaks:
            if not any(peak.overlaps(other.stroke.contact_s, other.slowdown) for other in kept):
                near = (other for other in peaks if peak.overlaps(other.stroke.contact_s, 1))
                clearest = max(near, key=lambda other: other.score)
                kept.append(replace(peak, seems_slow=max(peak.slowdown, clearest.slowdown) > 1))
        return sorted(kept, key=lambda proposal: proposal.stroke.contact_s)

    def localise_near(
        self, tracks: Sequence[TrackFeatures], time_s: float, reach_s: float
    ) -> StrokeProposal | None:
        """The likeliest moment of a stroke that somebody says is there, however faint."""
        found = [
            scores.proposal(int(near[scores.contact[near].argmax()]))
            for scores in (self._scores(track, 1) for track in tracks)
            if (near := np.flatnonzero(np.abs(scores.steps.track.times - time_s) <= reach_s)).size
        ]
        return max(found, key=lambda proposal: proposal.score, default=None)

    def _scores(self, whole: TrackFeatures, slowdown: int) -> "_Scores":
        steps = whole.sped_up(slowdown)
        filmed, mirrored = self.logits(steps.features)
        contact = sigmoid((filmed[0] + mirrored[0]) / 2)
        return _Scores(whole.track, steps, slowdown, contact, filmed[1] - mirrored[1])


@dataclass(frozen=True)
class _Scores:
    """The spotter's output for one track at one pace, at each of T `steps`."""

    track: Track
    steps: TrackFeatures
    slowdown: int
    contact: Floats
    """(T,) probabilities."""
    leftness: Floats
    """(T,) twice the logit of a left-hander."""

    def clearest(self) -> StrokeProposal:
        # A weak detection is seldom the striker, however it moves.
        seen = _smoothed(self.steps.track.scores)
        return self.proposal(int((self.contact * seen**0.5).argmax()))

    def peaks(self) -> list[int]:
        """Its peaks, but not at a track's ends, where a backlift or a finish scores highest."""
        # These take a second to import, and only a scan needs them.
        from scipy.ndimage import maximum_filter1d
        from scipy.signal import find_peaks

        slow = self.slowdown > 1
        peaks, _ = find_peaks(self.contact, height=CLEAR_STROKE if slow else _FAINTEST_PEAK)
        seen, speed = _smoothed(self.steps.track.scores), maximum_filter1d(self.steps.speed, 5)
        return [
            int(peak)
            for peak in peaks
            if seen[peak] >= CLEAR_DETECTION and not (slow and speed[peak] > _LIFELIKE_SPEED)
        ]

    def proposal(self, peak: int) -> StrokeProposal:
        times, contact, slowdown = self.steps.track.times, self.contact, self.slowdown
        near = slice(max(peak - 1, 0), peak + 2)
        contact_s = float(np.average(times[near], weights=contact[near] ** 2 + 1e-12))
        hand: Hand = "left" if self.leftness[max(peak - 6, 0) : peak + 2].mean() > 0 else "right"
        before, after = _extent((times - contact_s) / slowdown, self.steps.speed)
        first, last = self.track.times[[0, -1]]
        marks = np.clip(contact_s + np.array([before, 0, after]) * slowdown, first, last)
        stroke = Stroke(*marks.tolist())
        return StrokeProposal(self.track, stroke, float(contact[peak]), hand, slowdown)


def _smoothed(values: Floats) -> Floats:
    """The mean of each value and its two neighbours on each side."""
    return np.convolve(np.pad(values, 2, mode="edge"), np.full(5, 0.2), mode="valid")


def _extent(offsets: Floats, speed: Floats) -> tuple[float, float]:
    """The last lull before contact and the first after it, in seconds from contact."""
    resting = speed < _RESTING_SHARE * speed[np.abs(offsets) <= 2.5 * STEP_S].max(initial=0)
    before = offsets[resting & (offsets <= -_SHORTEST_HALF_S)].max(initial=-_LONGEST_HALF_S)
    after = offsets[resting & (offsets >= _SHORTEST_HALF_S)].min(initial=_LONGEST_HALF_S)
    return float(before), float(after)
