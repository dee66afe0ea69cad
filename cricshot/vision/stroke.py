"""The stroke's place in time, and the frames of it that a model sees."""

from dataclasses import dataclass

import numpy as np

from cricshot.arrays import Floats, Ints
from cricshot.video.clip import Clip
from cricshot.vision.tracking import Track

STEP_S = 0.08
"""The clip is looked at on this grid, whatever its frame rate."""


@dataclass(frozen=True)
class Stroke:
    """A stroke's times: as a player shows them in an `Analysis`, and else from the first frame."""

    start_s: float
    contact_s: float
    end_s: float


@dataclass(frozen=True)
class Window:
    """The frames round contact. Offsets that fall outside the track are left out."""

    slots: Ints
    """(N,) which of the offsets each frame stands for."""
    frames: Ints
    """(N,) indices into the clip."""
    squares: Floats
    """(N, 4) the crop of each frame, in pixels of the clip."""
    mirrored: bool
    """A left-hander is mirrored, so that off and leg never swap sides."""


def window_round(
    clip: Clip, track: Track, contact_s: float, offsets_s: Floats, mirrored: bool
) -> Window:
    times = contact_s + offsets_s
    reach = STEP_S / 2 + 1e-3
    slots = np.flatnonzero((times > track.times[0] - reach) & (times < track.times[-1] + reach))
    times = times[slots].clip(track.times[0], track.times[-1])
    frames = np.array([clip.index_at(time) for time in times])
    squares = np.array([track.square_at(time) for time in clip.times[frames]])
    return Window(slots, frames, squares, mirrored)
