"""A live session: follows a feed, and names each stroke as soon as it has been played."""

import time
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cricshot.analysis import Analysis
from cricshot.arrays import Floats
from cricshot.live.detector import LiveDetector
from cricshot.live.feed import Arrival, Feed
from cricshot.live.recording import Recording
from cricshot.pipeline import Pipeline
from cricshot.video.clip import Clip
from cricshot.video.excerpts import Excerpt
from cricshot.vision.detector import Segment
from cricshot.vision.pose import in_frame
from cricshot.vision.stroke import StrokeProposal, Window
from cricshot.vision.tracking import STEP_S

_CALLED_FROM = 0.6
"""A scan can drop a faint movement for the stroke that follows it, which is yet to come here."""
_LEAST_SWING = 0.5
"""A crouch for a scoop moves the bat less than this, and a gentle block moves it more."""
_REMEMBERED = 8
_SAME_S, _CLEARER = 0.12, 0.1
"""A proposal that was turned down is tried again only if it moves or its score rises so much."""
_HELD_FRAMES = 120
_RARELY_S = 0.6
"""While frames are waiting, a skeleton is made only so often."""


@dataclass(frozen=True)
class Call:
    """A stroke that has just been named."""

    analysis: Analysis
    clip: Clip
    """The last two seconds, on the analysis's clock, to draw its evidence on."""
    latency_s: float
    """From the arrival of the frame of contact until it was named."""

    def to_dict(self) -> dict[str, Any]:
        """What ``live --json`` prints."""
        return self.analysis.to_dict() | {"latency_s": round(self.latency_s, 3)}


@dataclass(frozen=True)
class Skeleton:
    """Where the striker is in the newest frame."""

    time_s: float
    keypoints: Floats | None
    """(keypoints, 3): x and y as shares of the frame, and confidence. None if nobody is seen."""


class LiveSession:
    """Follows one feed. It keeps no picture for longer than a few seconds, but in a `recording`."""

    def __init__(self, pipeline: Pipeline, feed: Feed, recording: Recording | None = None) -> None:
        self._pipeline, self._feed, self._recording = pipeline, feed, recording
        self._detector = LiveDetector(pipeline.bundle.finder, pipeline.bundle.spotter)
        self._arrivals: deque[tuple[float, float]] = deque(maxlen=_HELD_FRAMES)
        self._called: deque[float] = deque(maxlen=_REMEMBERED)
        self._refused: deque[tuple[float, float]] = deque(maxlen=_REMEMBERED)
        self.tally: Counter[str | None] = Counter()
        """How many strokes were surely each shot. Those that were not sure count under None."""

    def follow(self, skeletons: bool = False) -> Iterator[Call | Skeleton]:
        """Yield each stroke until the feed ends, and any `skeletons` that there is time for."""
        drawn_s = -np.inf
        while frame := self._feed.take():
            self._arrivals.append((frame.time_s, frame.arrived))
            self._detector.is_behind = self._feed.backlog_s > self._detector.segment_s
            yield from self._calls(self._detector.push(frame.time_s, frame.picture))
            # After the calls, or a frame that follows a gap would push a stroke's frames out.
            if self._recording:
                self._recording.push(frame.time_s, frame.picture)
            if skeletons and frame.time_s >= drawn_s + (
                _RARELY_S if self._feed.backlog_s else STEP_S
            ):
                drawn_s = frame.time_s
                yield Skeleton(frame.time_s, self._keypoints(frame))
        self._detector.is_behind = False
        yield from self._calls(self._detector.flush())

    def _calls(self, segments: list[Segment]) -> Iterator[Call]:
        for passage, proposal in (stroke for segment in segments for stroke in segment.strokes):
            contact_s = passage.start_s + proposal.stroke.contact_s
            if proposal.is_likely and self._is_new(passage, proposal, contact_s):
                if call := self._name(passage, proposal):
                    self._called.append(contact_s)
                    yield call
                else:
                    self._refused.append((contact_s, proposal.score))

    def _is_new(self, passage: Excerpt, proposal: StrokeProposal, contact_s: float) -> bool:
        return not any(proposal.overlaps(s - passage.start_s) for s in self._called) and not any(
            abs(contact_s - time_s) < _SAME_S and proposal.score < score + _CLEARER
            for time_s, score in self._refused
        )

    def _name(self, passage: Excerpt, proposal: StrokeProposal) -> Call | None:
        clip = passage.clip.starting_at(self._feed.start_s + passage.start_s)
        analysis = self._pipeline.confirm(
            clip, proposal, self._feed.name, _CALLED_FROM, _LEAST_SWING
        )
        if not (analysis and analysis.stroke):
            return None
        self.tally[analysis.shot if analysis.status == "shot" else None] += 1
        if self._recording:
            on_passage = replace(analysis, stroke=analysis.stroke.shifted(-clip.start_s))
            self._recording.keep(passage, proposal, on_passage)
        contact_s = analysis.stroke.contact_s - self._feed.start_s
        _, arrived = min(self._arrivals, key=lambda pair: abs(pair[0] - contact_s))
        return Call(replace(analysis, strokes=(analysis,)), clip, time.monotonic() - arrived)

    def _keypoints(self, frame: Arrival) -> Floats | None:
        if (track := self._detector.striker) is None:
            return None
        first, square = np.zeros(1, int), track.square_at(track.times[-1])
        window = Window(first, first, square[None], False, track.framing)
        found = self._pipeline.extractor.keypoints(Clip([frame.picture], [0]), window)
        if found is None:
            return None
        x, y, confidence = in_frame(found, window.squares)[0].T
        size = frame.picture.size
        filmed = track.framing.to_filmed(size) @ [x - 0.5, y - 0.5, np.ones_like(x)]
        return np.column_stack([(filmed.T + 0.5) / size, confidence])
