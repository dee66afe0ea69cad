"""Streams the pictures of a video of any length, holding only a few at a time."""

from collections.abc import Iterator

from av import FFmpegError

from cricshot.errors import VideoError
from cricshot.video.picture import Orientation, Picture
from cricshot.video.source import Source
from cricshot.video.timing import in_phase, thinned


def iter_pictures(
    source: Source, every: bool = False, from_s: float = 0
) -> Iterator[tuple[float, Picture]]:
    """Yield (seconds from the first picture, picture): at most about 30 a second, or `every` one.

    Pictures are upright, have square pixels and all have the size of the first. They keep their
    full size and any black bars, since only the whole of a clip shows what is a bar.
    """
    orientation: Orientation | None = None
    size: tuple[int, int] | None = None
    frames = source.frames(from_s, every)
    for time, frame in frames if every else thinned(in_phase(frames, source.step_s)):
        if orientation is None:
            # Only once: reading side data ties a frame into a cycle that delays freeing it.
            orientation = Orientation.of(frame)
        try:
            picture = Picture.of(frame)
        except FFmpegError as error:
            raise VideoError("The video uses a colour format that cannot be converted.") from error
        width = max(1, round(frame.width * source.pixel_aspect(frame)))
        if width != frame.width:
            picture = picture.resized(width, frame.height)
        picture = picture.upright(orientation)
        size = size or picture.size
        yield time, picture if picture.size == size else picture.fitted(*size)
