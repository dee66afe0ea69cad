"""The cheap pass over a long video: it keeps only the passages in which a striker moves."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
from scipy.ndimage import binary_dilation, find_objects, label

from cricshot.arrays import Floats, Image
from cricshot.runtime.workers import spread
from cricshot.video.excerpts import Excerpt, Span, find_jumps
from cricshot.video.picture import Picture
from cricshot.vision.finder import StrikerFinder, shrink_frame, working_size
from cricshot.vision.spotter import CLEAR_SIGHTING
from cricshot.vision.stroke import STEP_S
from cricshot.vision.tracking import find_cuts

GLANCE_S = 4 * STEP_S
"""Shorter than any stroke."""
STRETCH_S = 32 * GLANCE_S
MARGIN_S = 5 * GLANCE_S
"""A stretch is read with this much of each neighbour, so that no stroke is cut in two."""
_CONTEXT = 2
"""The glances kept on each side of a movement: what the spotter sees round a contact."""
_STIR_FROM = 0.2
_PATCH = 16

Timed = tuple[float, Picture]


@dataclass(frozen=True)
class Stretch:
    span: Span
    passages: list[Excerpt]
    cuts_s: list[float]
    """When the camera changed."""


@dataclass(frozen=True)
class _Glance:
    number: int
    frame: Image
    lively: bool
    cut: bool


class Scout:
    """Stretches lie on a fixed grid, so a scan finds the same wherever it was resumed."""

    def __init__(self, finder: StrikerFinder, from_s: float = 0) -> None:
        self._finder, self._number = finder, round(from_s / STRETCH_S)
        self._held: deque[Timed] = deque()
        self._glances: list[_Glance] = []

    @property
    def first_needed_s(self) -> float:
        return max(0, self._number * STRETCH_S - MARGIN_S - GLANCE_S)

    def stretches(self, pictures: Iterable[Timed]) -> Iterator[Stretch]:
        """`pictures` start at `first_needed_s`. Only one stretch's are held at a time."""
        time = -np.inf
        for time, picture in pictures:
            while time >= (self._number + 1) * STRETCH_S + MARGIN_S:
                yield self._next((self._number + 1) * STRETCH_S)
            self._held.append((time, picture))
        while time >= self._number * STRETCH_S:
            yield self._next(min((self._number + 1) * STRETCH_S, time))

    def _next(self, end_s: float) -> Stretch:
        span = Span(self._number * STRETCH_S, end_s)
        self._glance_at_new()
        cuts_s = [g.number * GLANCE_S for g in self._glances if g.cut]
        stretch = Stretch(span, list(self._passages(span)), cuts_s)
        self._number += 1
        while self._held and self._held[0][0] < self.first_needed_s:
            self._held.popleft()
        self._glances = [g for g in self._glances if g.number >= _glance(self.first_needed_s)]
        return stretch

    def _glance_at_new(self) -> None:
        last = self._glances[-1] if self._glances else None
        firsts = {_glance(time): picture for time, picture in reversed(self._held)}
        new = sorted(number for number in firsts if last is None or number > last.number)
        if not new:
            return
        size = working_size(*firsts[new[0]].size)
        frames = spread(shrink_frame, (firsts[number] for number in new))
        strikers, _ = self._finder.look(frames, size)
        run = [last.frame if last else frames[0], *frames]
        for i, cut in enumerate(find_cuts(run)[1:]):
            seen = strikers.boxes[i][strikers.scores[i] >= CLEAR_SIGHTING]
            lively = any(stir(run[i], run[i + 1], box) >= _STIR_FROM for box in seen)
            self._glances.append(_Glance(new[i], frames[i], lively, bool(cut)))

    def _passages(self, span: Span) -> Iterator[Excerpt]:
        first = _glance(span.start_s - MARGIN_S)
        lively = np.zeros(_glance(span.end_s + MARGIN_S) - first + 1, bool)
        # A glance shows what has changed since the one before.
        for glance in self._glances:
            if glance.lively and glance.number > first:
                lively[glance.number - first - 1] = True
        for (run,) in find_objects(label(binary_dilation(lively, iterations=_CONTEXT))[0]):
            numbers = range(first + run.start, first + run.stop)
            timed = [held for held in self._held if _glance(held[0]) in numbers]
            # The spotter would take a jump for a swing, and read no slow stroke across one.
            jumps = find_jumps([picture for _, picture in timed])
            for start, stop in pairwise([0, *jumps, len(timed)]):
                part = timed[start:stop]
                if part and part[-1][0] > span.start_s and part[0][0] < span.end_s:
                    yield Excerpt.of(part)


def stir(before: Image, after: Image, box: Floats) -> float:
    """How much a box's picture has changed, as a share of its own contrast."""
    left, top = np.clip(box[:2], 0, np.subtract(after.shape[1::-1], 1)).astype(int)
    right, bottom = np.maximum(box[2:].astype(int), (left, top)) + 1
    one, other = (
        cv2.resize(frame[top:bottom, left:right], (_PATCH, _PATCH), interpolation=cv2.INTER_AREA)
        for frame in (before, after)
    )
    contrast = np.std(np.asarray(other, float), axis=(0, 1)).mean()
    return float(cv2.absdiff(one, other).mean() / (contrast + 5))


def _glance(time_s: float) -> int:
    return int(np.floor(time_s / GLANCE_S + 1e-3))
