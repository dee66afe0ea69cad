"""Reads a whole short video, or a caller's frames, into a `Clip`, without its black bars."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from av import VideoFrame
from numpy.typing import ArrayLike

from cricshot.arrays import Image
from cricshot.errors import ArgumentError
from cricshot.runtime.threads import pause_point
from cricshot.video.clip import Clip, Frame
from cricshot.video.limits import CLIP_LIMITS, check_size
from cricshot.video.picture import BYTES_PER_PIXEL, Box, JpegPicture, Picture, Plane
from cricshot.video.sound import Soundtrack
from cricshot.video.source import StrPath, TimedPicture, open_source, read_pictures
from cricshot.video.timing import downsample

MAX_CLIP_SHORT_SIDE = 720
MAX_CLIP_BYTES = 300_000_000

_SAMPLES_PER_LINE = 96
# Luma levels above black.
_LIT_LEVEL = 10
_MAX_BAR_LEVEL = 5
_MIN_EDGE_STEP = 12
# Shares of a line, of a bar and of the picture's side.
_MIN_LIT_SHARE = 0.5
_MAX_LOGO_SHARE = 0.2
_MIN_CONTENT_SHARE = 0.15
_MAX_OFF_CENTRE_SHARE = 0.1
# Scaling and compression smear an edge over this many lines.
_EDGE_LINES = 2


def read_clip(path: StrPath) -> Clip:
    """Read a video upright and without black bars, at up to 720p and about 30 frames a second.

    A truncated file gives the frames that decode. Raises `VideoError` for anything that is not a
    video, or is beyond `CLIP_LIMITS` or 8K.
    """
    # Headers overstate, understate or say nothing, and counting packets is quick.
    with open_source(path, CLIP_LIMITS) as source:
        count = sum(1 for _ in downsample(source.packets()))
    # Finding the start decodes the first frames too, and those cannot be shared among cores.
    with ThreadPoolExecutor(1) as beside:
        start_s = beside.submit(read_start_s, path)
        frames, times = _assemble(lambda: read_pictures(path, limits=CLIP_LIMITS), count)
    return Clip(frames, times, start_s.result(), Soundtrack(path, start_s.result()))


def read_frames(frames: Iterable[ArrayLike], fps: float) -> Clip:
    """Make a clip of (H, W, 3) uint8 RGB frames, as `read_clip` would of a file that held them."""
    pictures = [
        (time, Picture.of(VideoFrame.from_ndarray(rgb, "rgb24")).within(MAX_CLIP_SHORT_SIDE))
        for time, rgb in downsample(_checked(frames, fps))
    ]
    if not pictures:
        raise ArgumentError("There are no frames.")
    return Clip(*_assemble(lambda: pictures, len(pictures)))


def _checked(frames: Iterable[ArrayLike], fps: float) -> Iterator[tuple[float, Image]]:
    """Yield each frame with its time, and raise at the first that is unfit or past a limit."""
    shape = None
    for number, rgb in enumerate(map(np.ascontiguousarray, frames)):
        if rgb.dtype != np.uint8 or rgb.shape[2:] != (3,) or not rgb.size:
            raise ArgumentError(
                "Frames must be uint8 RGB, in an array of shape (N, H, W, 3) or as arrays of shape "
                f"(H, W, 3). Frame {number} is {rgb.dtype} of shape {rgb.shape}."
            )
        if rgb.shape != (shape := shape or rgb.shape):
            raise ArgumentError(f"Frame {number} has shape {rgb.shape}, and the first had {shape}.")
        check_size(shape[1], shape[0])
        CLIP_LIMITS.check_time(number / fps)
        CLIP_LIMITS.check_frames(number + 1, (shape[1], shape[0]))
        yield number / fps, rgb


def _assemble(
    read: Callable[[], Iterable[TimedPicture]], count: int
) -> tuple[Sequence[Frame], list[float]]:
    """Store about `count` timed pictures without their bars. It may call `read` twice."""
    times: list[float] = []
    frames: list[Frame] = []
    bars: BarFinder | None = None
    for time, picture in read():
        pause_point()
        bars = bars or BarFinder(*picture.size)
        bars.add(picture)
        times.append(time)
        frames.append(_stored(picture, max(count, len(times))))
    assert bars is not None  # A source without frames has raised.

    content = bars.content()
    if (content.width, content.height) == picture.size:
        return frames, times
    whole = [f for f in frames if isinstance(f, Picture) and f.size == picture.size]
    if len(whole) == len(frames):
        return [picture.cropped(content) for picture in whole], times
    # Shrinking or packing the bars along with the picture lost detail that the clip has room for.
    del frames, whole
    again = {t: _stored(picture.cropped(content), len(times)) for t, picture in read()}
    return list(again.values()), list(again)


def read_start_s(path: StrPath) -> float:
    """The time that a player shows at a video's first frame."""
    with open_source(path) as source:
        return source.start_s()


def _stored(picture: Picture, count: int) -> Frame:
    """Shrink a picture, and compress it if need be, so that `count` like it fit in a clip."""
    width, height = picture.size
    if (scale := MAX_CLIP_SHORT_SIDE / min(width, height)) < 1:
        width, height = (2 * round(side * scale / 2) for side in picture.size)
    small, room = picture.resized(width, height), MAX_CLIP_BYTES / count
    return small if width * height * BYTES_PER_PIXEL <= room else JpegPicture.of(small, room)


class BarFinder:
    """Finds the black bars of letterboxed and pillarboxed video, in pictures of one size.

    A dark scene is told from a bar by being strict: bars come in roughly equal pairs, stay black
    throughout but for a small logo, and end at a sharp, straight edge. In doubt nothing is cut.
    """

    def __init__(self, width: int, height: int) -> None:
        self._rows = _Lines(height)
        self._columns = _Lines(width)

    def add(self, picture: Picture) -> None:
        """Take one more picture into account."""
        self._rows.add(picture.y, picture.colour.black)
        self._columns.add(picture.y.T, picture.colour.black)

    def content(self) -> Box:
        """The part inside the bars: the whole picture if there are none."""
        left, right = self._columns.content()
        top, bottom = self._rows.content()
        return Box(left, top, right - left, bottom - top)


class _Lines:
    """For each row (or column), the most of it ever lit at once and its highest mean level."""

    def __init__(self, count: int) -> None:
        self._lit = np.zeros(count)
        self._level = np.zeros(count)

    def add(self, luma: Plane, black: int) -> None:
        if self._level.min() > _MAX_BAR_LEVEL:
            return  # Levels only rise, so no line can be a bar any more.
        samples = np.ascontiguousarray(luma[:, :: max(1, luma.shape[1] // _SAMPLES_PER_LINE)])
        lit = (samples > black + _LIT_LEVEL).mean(axis=1, dtype=np.float32)
        np.maximum(self._lit, lit, out=self._lit)
        np.maximum(self._level, samples.mean(axis=1, dtype=np.float32) - black, out=self._level)

    def content(self) -> tuple[int, int]:
        """The first line inside the bars, and the line after the last."""
        count = len(self._lit)
        if self._lit.max() >= _MIN_LIT_SHARE:
            before, after = self._bar(direction=1), self._bar(direction=-1)
            paired = before and after and abs(before - after) <= _MAX_OFF_CENTRE_SHARE * count
            if paired and count - before - after >= _MIN_CONTENT_SHARE * count:
                return before, count - after
        return 0, count

    def _bar(self, direction: int) -> int:
        """How many lines thick the bar at one end is: 0 if there is none."""
        lit, level = self._lit[::direction], self._level[::direction]
        edge = int(np.argmax(lit >= lit.max() / 2))
        if not _EDGE_LINES <= edge < len(lit) - _EDGE_LINES:
            return 0
        inside, outside = level[edge + _EDGE_LINES], level[edge - _EDGE_LINES]
        if (
            level[:edge].min() > _MAX_BAR_LEVEL
            or lit[:edge].mean() > _MAX_LOGO_SHARE
            or inside - outside < _MIN_EDGE_STEP
            or lit[edge + _EDGE_LINES] - lit[edge - _EDGE_LINES] < lit.max() / 3
        ):
            return 0
        return edge + int(np.argmax(level[edge:] >= inside / 2))
