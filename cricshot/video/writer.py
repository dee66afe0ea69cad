"""Writes H.264 MP4 files that play in any browser, with the FFmpeg inside PyAV."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc
from numpy.typing import NDArray

from cricshot.video.source import StrPath
from cricshot.video.timing import DEFAULT_STEP_S

_TICKS_PER_S = 90_000  # A whole number of ticks a frame at 24, 25, 29.97 and 30 a second.
_TIME_BASE = Fraction(1, _TICKS_PER_S)
_BT709_MATRIX = 1  # FFmpeg's AVCOL_SPC_BT709, for which PyAV has no name.
# Somebody is waiting for the file. Without B-frames it also starts at 0 with no edit list.
_X264_OPTIONS = {"preset": "superfast", "crf": "21", "bf": "0", "g": "30"}


def write_video(
    path: StrPath,
    frames: Iterable[NDArray[np.uint8]],
    times: Sequence[float] | NDArray[np.float64],
) -> None:
    """Write (H, W, 3) uint8 RGB frames of one size, taking them one at a time.

    `times` are strictly rising seconds, one for each frame; the file starts at the first. An odd
    side gains a copy of its last line, as browsers need even sizes. A failure leaves no file.
    """
    seconds = np.asarray(times, np.float64)
    pictures = iter(frames)
    first = next(pictures, None)
    if first is None or seconds.size == 0:
        raise ValueError("A video needs at least one frame, and one time for each.")
    if not np.isfinite(seconds).all():
        raise ValueError("A video's times must be finite.")
    ticks = np.round((seconds - seconds[0]) * _TICKS_PER_S).astype(np.int64)
    if (np.diff(ticks) <= 0).any():
        raise ValueError("A video's times must rise strictly.")

    target = Path(path)
    target.touch()  # Raises a plain OSError now, rather than FFmpeg's after the first frames.
    try:
        # Fast start reopens the file by name. The prefix stops a colon being read as a protocol.
        with av.open(
            f"file:{target}", "w", "mp4", container_options={"movflags": "+faststart"}
        ) as container:
            _encode(container, chain([first], pictures), ticks.tolist(), first.shape)
    except BaseException:
        if target.is_file():
            target.unlink()
        raise


def _encode(
    container: OutputContainer,
    frames: Iterable[NDArray[np.uint8]],
    ticks: list[int],
    shape: tuple[int, ...],
) -> None:
    step = round(np.median(np.diff(ticks)) if len(ticks) > 1 else DEFAULT_STEP_S * _TICKS_PER_S)
    height, width = shape[:2]
    stream = container.add_stream("libx264", Fraction(_TICKS_PER_S, step), _X264_OPTIONS)
    stream.time_base = _TIME_BASE
    codec = stream.codec_context
    codec.width, codec.height = width + width % 2, height + height % 2
    codec.pix_fmt = "yuv420p"
    codec.time_base = _TIME_BASE
    codec.thread_type = "AUTO"
    codec.colorspace = _BT709_MATRIX
    codec.color_range = ColorRange.MPEG
    codec.color_primaries = ColorPrimaries.BT709
    codec.color_trc = ColorTrc.BT709

    for rgb, tick in zip(frames, ticks, strict=True):
        if rgb.shape != (height, width, 3) or rgb.dtype != np.uint8:
            raise ValueError("A video's frames must be uint8 arrays of one shape, (H, W, 3).")
        if width % 2 or height % 2:
            rgb = np.pad(rgb, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb), "rgb24").reformat(
            format="yuv420p", dst_colorspace=Colorspace.ITU709, dst_color_range=ColorRange.MPEG
        )
        frame.pts, frame.time_base, frame.duration = tick, _TIME_BASE, step
        container.mux(stream.encode(frame))
    container.mux(stream.encode())
