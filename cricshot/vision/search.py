"""Looks for the striker in some frames, and looks harder where none is plain to see.

The picture may be dim, or turned with no tag to say so, or the striker may be far away.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cricshot.arrays import Floats, Image
from cricshot.runtime.threads import parallel_map
from cricshot.video.clip import Frame
from cricshot.video.picture import Box
from cricshot.vision.finder import Detections, StrikerFinder, shrink, shrink_frame, working_size
from cricshot.vision.framing import Framing, find_cords

CLEAR_DETECTION = 0.45
"""The finder's score from which it has plainly seen a striker."""
_FAINT_DETECTION = 0.6 * CLEAR_DETECTION
_PROBES = 4
"""How many frames are tried in each other way."""
_MARGIN = 0.15
"""By how much a turned picture must score higher than the picture as it is."""
_ZOOM = 2.5
_SMALL = 28
"""A striker who is fewer pixels tall than this, as the finder sees the frame, gets a close look."""
_NET_PATCH = 240
_CLOSE_HEIGHTS = 4.5
"""The side of that close look, in the striker's heights."""


@dataclass(frozen=True)
class Search:
    """What was found in T frames."""

    framing: Framing
    small: list[Image]
    """The frames as the finder saw them."""
    strikers: Detections
    people: Detections
    region: Box | None = None
    """The part of the picture that was given a close look too."""


def search(frames: Sequence[Frame], finder: StrikerFinder) -> Search:
    """Find the people in frames of one size, and the framing in which a striker is clearest."""
    small = parallel_map(shrink_frame, frames)
    probes = np.unique(((np.arange(_PROBES) + 0.5) * len(frames) / _PROBES).astype(int))
    framing = Framing.exposing([small[i] for i in probes])
    found = _detect(finder, framing, frames[0], small)
    if _clarity(found.strikers) < CLEAR_DETECTION + _MARGIN:
        turned = (framing._replace(turns=turns) for turns in (1, 2, 3))
        tries = [_detect(finder, way, frames[0], [small[i] for i in probes]) for way in turned]
        best = max(tries, key=lambda tried: _clarity(tried.strikers))
        if _clarity(best.strikers) >= max(CLEAR_DETECTION, _clarity(found.strikers) + _MARGIN):
            found = _detect(finder, best.framing, frames[0], small)
    framed = [found.framing.frame(frame) for frame in frames]
    found = _closer(found, framed, _far_region(found, [framed[i] for i in probes], finder), finder)
    return replace(found, framing=found.framing._replace(cords=_cords(framed, found.strikers)))


def search_alike(frames: Sequence[Frame], finder: StrikerFinder, earlier: Search) -> Search:
    """Find the people in later frames from one camera, in the way that an earlier search chose."""
    framing = earlier.framing._replace(cords=0)
    found = _detect(finder, framing, frames[0], parallel_map(shrink_frame, frames))
    found = _closer(found, [*map(framing.frame, frames)], earlier.region, finder)
    return replace(found, framing=earlier.framing)


def _closer(
    found: Search, framed: Sequence[Frame], region: Box | None, finder: StrikerFinder
) -> Search:
    """Add what a close look at any region finds."""
    if region is None:
        return found
    close = parallel_map(lambda frame: shrink(frame.rgb_of(region)), framed)
    strikers, people = (
        Detections(seen.boxes + np.tile(region[:2], 2).astype(np.float32), seen.scores)
        for seen in finder.detect(close, region[2:])
    )
    both = found.strikers + strikers, found.people + people
    return Search(found.framing, found.small, *both, region)


def _cords(frames: Sequence[Frame], strikers: Detections) -> int:
    """Look for a net round the clearest striker. Only the finder sees through one."""
    frame = int(strikers.scores.max(axis=1).argmax())
    box, size = strikers.boxes[frame, strikers.scores[frame].argmax()], frames[0].size
    return find_cords(frames[frame].rgb_of(_around(box, _NET_PATCH, size)))


def _around(box: Floats, side: int, size: tuple[int, int]) -> Box:
    """A square round a box, moved and cut to fit in a picture of this size."""
    sides = np.minimum(side, size)
    corner = ((box[:2] + box[2:] - sides) / 2).clip(0, size - sides).astype(int)
    return Box(*corner.tolist(), *sides.tolist())


def _detect(finder: StrikerFinder, framing: Framing, like: Frame, small: list[Image]) -> Search:
    seen = [framing.image(image) for image in small]
    return Search(framing, seen, *finder.detect(seen, framing.frame(like).size))


def _clarity(strikers: Detections) -> float:
    """The striker's score in the better frames, as the camera may be elsewhere for the rest."""
    best = np.sort(strikers.scores.max(axis=1))[::-1]
    return float(best[: min(max(2, len(best) // 4), 8)].mean())


def _far_region(found: Search, probes: Sequence[Frame], finder: StrikerFinder) -> Box | None:
    """The part of the picture round a striker who is too small to be seen well in the whole."""
    size, strikers = probes[0].size, found.strikers
    scale = len(found.small[0]) / size[1]
    if _clarity(strikers) < CLEAR_DETECTION and scale < 1:
        zoom = min(_ZOOM, 1 / scale)
        larger = [32 * round(side * zoom / 32) for side in working_size(*size)]
        strikers, _ = finder.detect(parallel_map(lambda f: f.rgb_at(*larger), probes), size)
    box = _far_box(strikers, _SMALL / scale)
    if _clarity(strikers) < _FAINT_DETECTION or box is None:
        return None
    return _around(box, max(32, round(_CLOSE_HEIGHTS * float(box[3] - box[1]))), size)


def _far_box(strikers: Detections, small_px: float) -> Floats | None:
    """The box of a striker who stays small, or is small beyond a bowler who is near the camera.

    A camera that zooms in needs no help, however small the striker is at first.
    """
    boxes, scores = strikers.boxes, strikers.scores
    heights, is_clear = boxes[..., 3] - boxes[..., 1], scores >= 0.85 * scores.max()
    if heights[is_clear].max() <= small_px:
        return np.asarray(boxes[is_clear][heights[is_clear].argmax()])
    has_near = ((scores >= CLEAR_DETECTION) & (heights > 2 * small_px)).any(axis=1, keepdims=True)
    beyond = has_near & (heights <= small_px) & (scores >= _FAINT_DETECTION)
    return boxes[beyond][scores[beyond].argmax()] if beyond.any(axis=1).sum() > 1 else None
