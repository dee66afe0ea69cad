"""Reads a whole short video into a `Clip`."""

from collections.abc import Iterator

from cricshot.video.bars import BarFinder
from cricshot.video.clip import Clip, Frame
from cricshot.video.frames import iter_pictures
from cricshot.video.limits import CLIP_LIMITS
from cricshot.video.packed import Packed
from cricshot.video.picture import BYTES_PER_PIXEL, Picture
from cricshot.video.source import StrPath, open_source
from cricshot.video.timing import thinned

MAX_CLIP_SHORT_SIDE = 720
MAX_CLIP_BYTES = 300_000_000


def read_clip(path: StrPath) -> Clip:
    """Read a video upright and without black bars, at up to 720p and about 30 frames a second.

    A truncated file gives the frames that decode. Raises `VideoError` for anything that is not a
    video, or is beyond `CLIP_LIMITS` or 8K.
    """
    # Headers overstate, understate or say nothing, and counting packets is quick.
    with open_source(path, CLIP_LIMITS) as source:
        count = sum(1 for _ in thinned(source.packets()))
    times: list[float] = []
    frames: list[Frame] = []
    bars: BarFinder | None = None
    for time, picture in _pictures(path):
        bars = bars or BarFinder(*picture.size)
        bars.see(picture)
        times.append(time)
        frames.append(_held(picture, max(count, len(times))))
    assert bars is not None  # A source without frames has raised.

    content, start_s = bars.content(), read_start_s(path)
    if (content.width, content.height) == picture.size:
        return Clip(frames, times, start_s)
    whole = [f for f in frames if isinstance(f, Picture) and f.size == picture.size]
    if len(whole) == len(frames):
        return Clip([picture.cropped(content) for picture in whole], times, start_s)
    # Shrinking or packing the bars along with the picture lost detail that the clip has room for.
    del frames, whole
    again = {t: _held(picture.cropped(content), len(times)) for t, picture in _pictures(path)}
    return Clip(list(again.values()), list(again), start_s)


def read_start_s(path: StrPath) -> float:
    """The time that a player shows at a video's first frame."""
    with open_source(path) as source:
        return source.start_s()


def _pictures(path: StrPath) -> Iterator[tuple[float, Picture]]:
    with open_source(path, CLIP_LIMITS) as source:
        yield from iter_pictures(source)


def _held(picture: Picture, count: int) -> Frame:
    """In the form that leaves room for `count` like it."""
    width, height = picture.size
    if (scale := MAX_CLIP_SHORT_SIDE / min(width, height)) < 1:
        width, height = (2 * round(side * scale / 2) for side in picture.size)
    small, room = picture.resized(width, height), MAX_CLIP_BYTES / count
    return small if width * height * BYTES_PER_PIXEL <= room else Packed.of(small, room)
