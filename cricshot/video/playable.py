"""A copy of a clip in which frame numbers and times agree, for players that count frames."""

from collections.abc import Iterator

import numpy as np

from cricshot.arrays import Floats, Image, Ints
from cricshot.video.frames import iter_pictures
from cricshot.video.reader import MAX_CLIP_SHORT_SIDE
from cricshot.video.source import StrPath, open_source
from cricshot.video.writer import write_video

_USUAL_RATES = np.array([24000 / 1001, 24, 25, 30000 / 1001, 30, 50, 60000 / 1001, 60])
_SLOWEST, _FASTEST = 5.0, 60.0


def write_playable(source: StrPath, target: StrPath) -> float:
    """Write upright H.264 of up to 720p that starts at 0, and return its constant frame rate.

    Frame `n`, from 0, shows what the source shows `n / rate` seconds after its first frame.
    """
    with open_source(source) as opened:
        times = np.array([time for time, _ in opened.frames()])
    rate = steady_rate(times)
    ticks = np.arange(round(times[-1] * rate) + 1) / rate
    nearest = np.searchsorted((times[:-1] + times[1:]) / 2, ticks)
    write_video(target, _repeated(source, np.bincount(nearest, minlength=len(times))), ticks)
    return rate


def steady_rate(times: Floats) -> float:
    """The rate that most frames keep to. Containers round times, so a usual rate is preferred."""
    gaps = np.diff(times)
    if not gaps.size:
        return _SLOWEST
    typical = np.sort(gaps)[len(gaps) // 2]
    rate = 1 / gaps[np.abs(gaps / typical - 1) < 0.25].mean()
    usual = _USUAL_RATES[np.abs(_USUAL_RATES - rate).argmin()]
    return float(np.clip(usual if abs(usual / rate - 1) < 0.01 else rate, _SLOWEST, _FASTEST))


def _repeated(source: StrPath, counts: Ints) -> Iterator[Image]:
    with open_source(source) as opened:
        for (_, picture), count in zip(iter_pictures(opened, every=True), counts, strict=True):
            if count:
                yield from [picture.within(MAX_CLIP_SHORT_SIDE).rgb()] * int(count)
