"""Reads a whole short video into a `Clip`."""

from cricshot.video.bars import BarFinder
from cricshot.video.clip import Clip
from cricshot.video.frames import iter_pictures
from cricshot.video.limits import CLIP_LIMITS, MAX_DURATION_S  # noqa: F401
from cricshot.video.picture import BYTES_PER_PIXEL, Box, Picture
from cricshot.video.source import Source, StrPath, open_source
from cricshot.video.timing import thinned

MAX_CLIP_SHORT_SIDE = 720
MAX_CLIP_BYTES = 800_000_000

# Sizes fall in steps (720, 540, 404), so that a frame more or less seldom changes the size.
_SHRINK_STEP = 0.75


def read_clip(path: StrPath) -> Clip:
    """Read a video upright and without black bars, at up to 720p and about 30 frames a second.

    A truncated file gives the frames that decode. Raises `VideoError` for anything that is not a
    video, or is beyond `CLIP_LIMITS` or 8K.
    """
    # Headers overstate, understate or say nothing, and counting packets is quick.
    with open_source(path, CLIP_LIMITS) as source:
        count = sum(1 for _ in thinned(source.packets()))
    with open_source(path, CLIP_LIMITS) as source:
        return _read(path, source, count)


def _read(path: StrPath, source: Source, expected_count: int) -> Clip:
    held = _Collection(expected_count)
    bars: BarFinder | None = None
    for time, picture in iter_pictures(source):
        bars = bars or BarFinder(*picture.size)
        bars.see(picture)
        held.add(time, picture)
    assert bars is not None  # A source without frames has raised.

    content = bars.content()
    if (content.width, content.height) == picture.size:
        return held.clip()
    if held.pictures[0].size == picture.size:
        held.crop(content)
        return held.clip()
    # Shrinking the bars along with the picture lost detail that the clip has room for.
    held = _Collection(len(held.times))
    with open_source(path, CLIP_LIMITS) as again:
        for time, picture in iter_pictures(again):
            held.add(time, picture.cropped(content))
    return held.clip()


class _Collection:
    """Pictures and their times, at the largest size that the limits allow."""

    def __init__(self, expected_count: int) -> None:
        self._expected_count = expected_count
        self.times: list[float] = []
        self.pictures: list[Picture] = []

    def add(self, time: float, picture: Picture) -> None:
        size = _held_size(*picture.size, max(self._expected_count, len(self.pictures) + 1))
        if self.pictures and self.pictures[0].size != size:
            # One at a time, here and in `crop`, so that the clip is never in memory twice.
            for i, earlier in enumerate(self.pictures):
                self.pictures[i] = earlier.resized(*size)
        self.times.append(time)
        self.pictures.append(picture.resized(*size))

    def crop(self, box: Box) -> None:
        for i, picture in enumerate(self.pictures):
            self.pictures[i] = picture.cropped(box).resized(box.width, box.height)

    def clip(self) -> Clip:
        return Clip(self.pictures, self.times)


def _held_size(width: int, height: int, count: int) -> tuple[int, int]:
    """The width and height at which to hold `count` pictures."""
    scale = min(1.0, MAX_CLIP_SHORT_SIDE / min(width, height))
    while count * width * height * scale**2 * BYTES_PER_PIXEL > MAX_CLIP_BYTES:
        scale *= _SHRINK_STEP
    if scale == 1:
        return width, height
    return max(2, 2 * round(width * scale / 2)), max(2, 2 * round(height * scale / 2))
