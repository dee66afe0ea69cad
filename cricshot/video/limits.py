"""What is refused, by a file's size, header and packets, before any of it is decoded."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from cricshot.errors import VideoError

T = TypeVar("T")

MAX_LONG_SIDE, MAX_SHORT_SIDE = 8192, 4320
MAX_DURATION_S = 60
MAX_DURATION_H = 12
_GB = 10**9
_SMALLER = "Trim it, or save a copy at 1080p and 60 frames a second or less."


class TooLongError(VideoError):
    """A video is too long to be read as one clip, and can be scanned instead."""


@dataclass(frozen=True)
class Limits:
    """The most that a video may hold, with a check of each limit that raises `VideoError`."""

    file_bytes: int
    duration_s: float
    frames: int
    pixels: int
    """The pixels of all the frames together, which is what decoding takes time for."""

    def check_file(self, size: int) -> None:
        if size > self.file_bytes:
            raise VideoError(
                f"The file is larger than the limit of {self.file_bytes // _GB:,} GB. {_SMALLER}"
            )

    def check_time(self, time_s: float) -> None:
        if time_s <= self.duration_s:
            return
        if self.duration_s <= MAX_DURATION_S:
            raise TooLongError(
                f"The video is longer than the limit of {self.duration_s:g} seconds. Trim it to "
                "one stroke, or find all its strokes with the Innings tab or `cricshot scan`."
            )
        raise VideoError(
            f"The video is longer than the limit of {self.duration_s / 3600:g} hours. "
            "Split it, and scan each part."
        )

    def check_frames(self, count: int, size: tuple[int, int]) -> None:
        most = min(self.frames, self.pixels // max(1, size[0] * size[1]))
        if count > most:
            raise VideoError(
                f"The video has more frames than the limit of {most:,} at {size[0]}x{size[1]}. "
                f"{_SMALLER}"
            )

    def within(
        self, timed: Iterable[tuple[float, T]], size: tuple[int, int]
    ) -> Iterator[tuple[float, T]]:
        """Pass on frames of that width and height, and raise at the first that is past a limit."""
        for count, (time, frame) in enumerate(timed, 1):
            self.check_time(time)
            self.check_frames(count, size)
            yield time, frame


CLIP_LIMITS = Limits(16 * _GB, MAX_DURATION_S, 15_000, 65 * _GB)
"""A clip may be a minute of a phone's ProRes, or of 1080p at 240 fps, 4K at 120 or 8K at 30."""
SCAN_LIMITS = Limits(1000 * _GB, MAX_DURATION_H * 3600, 5_200_000, 23_000 * _GB)
"""A scan may last the whole time in 1080p at 120 frames a second, or in 4K at 60."""


def check_size(width: int, height: int) -> None:
    """Raise `VideoError` for a picture that is larger than 8K."""
    if max(width, height) > MAX_LONG_SIDE or min(width, height) > MAX_SHORT_SIDE:
        raise VideoError(
            f"The picture is {width}x{height} pixels, "
            f"beyond the limit of 8K ({MAX_LONG_SIDE}x{MAX_SHORT_SIDE}). Save a copy at 1080p."
        )
