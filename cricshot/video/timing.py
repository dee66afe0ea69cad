"""Makes rising times out of whatever timestamps a file has, and downsamples fast video."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import dropwhile
from typing import TypeVar

T = TypeVar("T")

MAX_FPS = 30
DEFAULT_STEP_S = 1 / MAX_FPS

# Between 7 and 8 frames at 240 a second, and clear of both when rounded to a millisecond.
_MIN_GAP_S = 0.0305
# A camera that averages no more than this is a jittery 30, and loses no frames.
_NEARLY_MAX_FPS = 35
_RATE_WINDOW = 6
# Encoders seldom put more B-frames than this in a row.
_REORDER_DEPTH = 4


def sort_timestamps(stamped: Iterable[tuple[float | None, T]]) -> Iterator[tuple[float | None, T]]:
    """Sort the timestamps (seconds) of neighbouring items, leaving the items in their order.

    AVI, and files copied from it, stamp B-frames in the order of decoding and not of showing.
    """
    stamps: list[float] = []
    items: deque[T] = deque()
    released = float("-inf")
    for stamp, item in stamped:
        if stamp is None or stamp < released:
            # The clock has stopped or restarted, and no sorting should reach across that.
            yield from zip(stamps, items, strict=True)
            stamps, items, released = [], deque(), float("-inf")
        if stamp is None:
            yield None, item
            continue
        stamps = sorted([*stamps, stamp])
        items.append(item)
        if len(items) > _REORDER_DEPTH:
            released = stamps.pop(0)
            yield released, items.popleft()
    yield from zip(stamps, items, strict=True)


def monotonic_times(
    stamped: Iterable[tuple[float | None, T]],
    step_s: float,
    max_gap_s: float,
    origin: float | None = None,
) -> Iterator[tuple[float, T]]:
    """Give each item a time in seconds, strictly rising, from the timestamp `origin` or the first.

    An item whose timestamp is missing, repeated, earlier than the last or more than `max_gap_s`
    after it comes `step_s` after the item before.
    """
    time: float | None = None
    previous: float | None = None
    for stamp, item in stamped:
        expected = 0.0 if time is None else time + step_s
        if stamp is None:
            time = expected
        else:
            if origin is None or (previous is not None and not 0 <= stamp - previous <= max_gap_s):
                origin = stamp - expected
            previous = stamp
            time = stamp - origin if time is None or stamp - origin > time + 1e-6 else expected
        yield time, item


def align_to_downsampling(
    timed: Iterable[tuple[float, T]], step_s: float
) -> Iterator[tuple[float, T]]:
    """Skip to the first item of a steady video that `downsample` would keep, starting at 0 s."""
    every = _every(step_s)
    return dropwhile(lambda item: round(item[0] / step_s) % every, timed)


def _every(step_s: float) -> int:
    return math.ceil(_MIN_GAP_S / step_s)


class FrameDropper:
    """Tells which frames of a steady, fast video `downsample` would drop, asked in any order.

    A frame is dropped only once the one that is kept in its place has been seen.
    """

    def __init__(self, step_s: float) -> None:
        self._step_s = step_s
        self._every = _every(step_s) if step_s * _NEARLY_MAX_FPS < 1 else 1
        self._kept: deque[int] = deque(maxlen=_RATE_WINDOW)

    def drops(self, time_s: float) -> bool:
        number = round(time_s / self._step_s)
        if abs(time_s / self._step_s - number) > 0.25:
            return False
        if beyond := number % self._every:
            return number - beyond in self._kept
        self._kept.append(number)
        return False


def downsample(timed: Iterable[tuple[float, T]]) -> Iterator[tuple[float, T]]:
    """Keep at most about `MAX_FPS` items a second, evenly: 60 becomes 30, and 50 becomes 25."""
    recent: deque[float] = deque(maxlen=_RATE_WINDOW)
    kept = float("-inf")
    for time, item in timed:
        recent.append(time)
        slow = (time - recent[0]) * _NEARLY_MAX_FPS >= len(recent) - 1
        if slow or time - kept >= _MIN_GAP_S:
            kept = time
            yield time, item
