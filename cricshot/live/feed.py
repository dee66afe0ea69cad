"""Hands a camera's frames to a session, and drops those that the session has no time for."""

import threading
import time
from collections import deque
from typing import NamedTuple

from cricshot.errors import CricShotError
from cricshot.video.picture import Picture
from cricshot.video.reader import MAX_CLIP_SHORT_SIDE
from cricshot.video.timing import MAX_FPS

BACKLOG_S = 1.0
"""The most that waits. It outlasts the naming of a stroke, so that nothing is lost to that."""
_LEAST_GAP_S = 0.75 / MAX_FPS


class Arrival(NamedTuple):
    """A frame of a feed."""

    time_s: float
    """On the camera's clock, from the first frame."""
    picture: Picture
    arrived: float
    """When it came, by `time.monotonic`."""


class Feed:
    """One thread puts frames, and never waits. Another takes them."""

    def __init__(self, name: str, start_s: float = 0) -> None:
        self.name, self.start_s = name, start_s
        """What answers call the source, and the time that a player shows at its first frame."""
        self.dropped, self.is_closed = 0, False
        self._waiting: deque[Arrival] = deque()
        self._changed = threading.Condition()
        self._first: tuple[float, tuple[int, int]] | None = None
        self._last_s = -float("inf")
        self._error: CricShotError | None = None

    def put(self, time_s: float, picture: Picture) -> None:
        """Add a frame. About 30 a second are kept, at up to 720p and in the size of the first."""
        # A slow session would never reach the end of a closed feed that was still being filled.
        if self.is_closed or not time_s >= self._last_s + _LEAST_GAP_S:
            return
        arrived, picture = time.monotonic(), picture.within(MAX_CLIP_SHORT_SIDE)
        self._last_s = time_s
        first_s, size = self._first = self._first or (time_s, picture.size)
        picture = picture.fitted(*size)
        with self._changed:
            self._waiting.append(newest := Arrival(time_s - first_s, picture, arrived))
            while self._waiting[0].time_s < newest.time_s - BACKLOG_S:
                self._waiting.popleft()
                self.dropped += 1
            self._changed.notify()

    def close(self, error: CricShotError | None = None) -> None:
        """End the feed, from either side. An `error` is raised after the last frame is taken."""
        with self._changed:
            self.is_closed, self._error = True, self._error or error
            self._changed.notify()

    @property
    def backlog_s(self) -> float:
        """About how much video is waiting to be taken."""
        with self._changed:
            waiting = self._waiting
            return waiting[-1].time_s - waiting[0].time_s + 1 / MAX_FPS if waiting else 0

    def take(self) -> Arrival | None:
        """Wait for the oldest frame that has not been dropped. None once the feed has ended."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self.is_closed)
            if self._error and not self._waiting:
                raise self._error
            return self._waiting.popleft() if self._waiting else None
