"""Checks and decodes the frames that a page sends, each as a time in seconds and a JPEG."""

import struct
import time
from contextlib import suppress

import av

from cricshot.errors import VideoError
from cricshot.video.picture import Picture
from cricshot.web.serving.settings import LIVE_SIDE

TIME = struct.Struct("<d")
_SHORTEST_SIDE = 64
_LEAST_GAP_S, _MOST_AHEAD_S = 0.02, 5
_BAD_PICTURE = f"A frame is not a JPEG of {_SHORTEST_SIDE} to {LIVE_SIDE} pixels a side."
_BAD_TIME = "The frames' times must rise, by 50 frames a second at most, and keep to the clock."


class FrameReader:
    """Reads one camera's frames, in order. Make it before the first is taken."""

    def __init__(self) -> None:
        self._decoder = av.VideoCodecContext.create("mjpeg", "r")
        # It then refuses a larger picture by its header, before it makes room for it.
        self._decoder.options, self._decoder.thread_count = {"max_pixels": str(LIVE_SIDE**2)}, 1
        self._began, self._last_s = time.monotonic(), -float("inf")
        self._first_s: float | None = None

    def read(self, message: bytes) -> tuple[float, Picture]:
        """A frame's time from the first, and its picture. Raises `VideoError` for a bad one."""
        picture = self._picture(message[TIME.size :])
        [time_s] = TIME.unpack_from(message)
        self._first_s = time_s if self._first_s is None else self._first_s
        time_s -= self._first_s
        latest_s = time.monotonic() - self._began + _MOST_AHEAD_S
        if not self._last_s + _LEAST_GAP_S <= time_s <= latest_s:
            raise VideoError(_BAD_TIME)
        self._last_s = time_s
        return time_s, picture

    def _picture(self, jpeg: bytes) -> Picture:
        with suppress(av.FFmpegError):
            for frame in self._decoder.decode(av.Packet(jpeg)) if jpeg else ():
                if all(_SHORTEST_SIDE <= side <= LIVE_SIDE for side in (frame.width, frame.height)):
                    return Picture.of(frame)
        raise VideoError(_BAD_PICTURE)
