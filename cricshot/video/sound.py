"""Reads a span of a video's soundtrack, on the clock of its pictures."""

from contextlib import suppress
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

from cricshot.arrays import Floats
from cricshot.errors import VideoError
from cricshot.video.limits import MAX_DURATION_S
from cricshot.video.source import Source, StrPath, open_source

SAMPLES_PER_S = 48_000
"""Of a clip's sound. Most files have this rate, and so need no resampling."""
_DRIFT_S = 0.03
"""Sound runs on unbroken, through rounded timestamps, until it is this far out."""


class Soundtrack:
    """A file's sound, for a `Clip`. It opens the file at each call, and decodes no picture.

    `start_s` is the time that a player shows at the video's first frame.
    """

    def __init__(self, path: StrPath, start_s: float) -> None:
        self._path, self._start_s = Path(path).absolute(), start_s

    def __call__(self, from_s: float, to_s: float) -> Floats | None:
        """(N,) mono samples between two times from the first frame. None if all are silent or lost.

        A file with no index, such as MPEG-TS, is heard only for as long as a clip may last. It has
        to be read from its start each time, which would slow a scan more with every stroke.
        """
        count = max(0, round((to_s - from_s) * SAMPLES_PER_S))
        with suppress(VideoError), open_source(self._path) as source:
            if source.is_indexed or from_s <= MAX_DURATION_S:
                stereo = read_sound(source, self._start_s, from_s, count, SAMPLES_PER_S)
                return stereo.mean(axis=0) if stereo.any() else None
        return None


def read_sound(
    source: Source, start_s: float, from_s: float, count: int, rate: int
) -> NDArray[np.float32]:
    """Read (2, count) stereo samples, `rate` a second, which are 0 wherever sound is missing."""
    samples = np.zeros((2, count), np.float32)
    resamplers: dict[object, av.AudioResampler] = {}
    place = None
    for time, frame in source.sounds(from_s, from_s + count / rate, start_s):
        stamped = round((time - from_s) * rate)
        if place is None or abs(stamped - place) > _DRIFT_S * rate:
            place = stamped
        if place >= count:
            break
        # A broadcast changes its channels from one programme to the next.
        form = frame.format.name, frame.layout.name, frame.sample_rate
        if form not in resamplers:
            resamplers[form] = av.AudioResampler("fltp", "stereo", rate)
        frame.pts = None
        with suppress(av.FFmpegError):
            for converted in resamplers[form].resample(frame):
                part = converted.to_ndarray()[:, max(-place, 0) : max(count - place, 0)]
                samples[:, max(place, 0) :][:, : part.shape[1]] = part
                place += converted.samples
    return np.nan_to_num(samples, copy=False, posinf=0, neginf=0)
