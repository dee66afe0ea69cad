"""Reads a whole short video into a `Clip`, without its black bars."""

import numpy as np

from cricshot.video.clip import Clip, Frame
from cricshot.video.limits import CLIP_LIMITS
from cricshot.video.picture import BYTES_PER_PIXEL, Box, JpegPicture, Picture, Plane
from cricshot.video.source import StrPath, open_source, read_pictures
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
    times: list[float] = []
    frames: list[Frame] = []
    bars: BarFinder | None = None
    for time, picture in read_pictures(path, limits=CLIP_LIMITS):
        bars = bars or BarFinder(*picture.size)
        bars.add(picture)
        times.append(time)
        frames.append(_stored(picture, max(count, len(times))))
    assert bars is not None  # A source without frames has raised.

    content, start_s = bars.content(), read_start_s(path)
    if (content.width, content.height) == picture.size:
        return Clip(frames, times, start_s)
    whole = [f for f in frames if isinstance(f, Picture) and f.size == picture.size]
    if len(whole) == len(frames):
        return Clip([picture.cropped(content) for picture in whole], times, start_s)
    # Shrinking or packing the bars along with the picture lost detail that the clip has room for.
    del frames, whole
    pictures = read_pictures(path, limits=CLIP_LIMITS)
    again = {t: _stored(picture.cropped(content), len(times)) for t, picture in pictures}
    return Clip(list(again.values()), list(again), start_s)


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
