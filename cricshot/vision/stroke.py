"""A stroke's place in time, and the frames of it that a model sees."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from cricshot.arrays import Floats, Image, Ints
from cricshot.runtime.threads import parallel_map
from cricshot.video.clip import Clip
from cricshot.vision.pixels import crop_frame, jpeg
from cricshot.vision.tracking import STEP_S, Track

Hand = Literal["right", "left"]

CLEAR_STROKE = 0.5
"""The score from which a movement is taken for a stroke."""
FAINT_STROKE = 0.3
"""Below this, none is said to have been seen."""
SHORTEST_GAP_S, _DOUBTFUL_GAP_S = 0.5, 0.8
"""Between two strokes; and between a stroke and a doubtful one, which may be its follow-through."""
THUMBNAIL_SIZE = 160


@dataclass(frozen=True)
class Stroke:
    """A stroke's times: as a player shows them in an `Analysis`, and else from the first frame."""

    start_s: float
    contact_s: float
    end_s: float

    def shifted(self, by_s: float) -> "Stroke":
        return Stroke(self.start_s + by_s, self.contact_s + by_s, self.end_s + by_s)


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

    @classmethod
    def round(cls, clip: Clip, track: Track, times: Floats, mirrored: bool) -> Self:
        """The window of a track at these times."""
        reach = STEP_S / 2 + 1e-3
        slots = np.flatnonzero((times > track.times[0] - reach) & (times < track.times[-1] + reach))
        frames = np.array([clip.index_at(t) for t in times[slots].clip(*track.times[[0, -1]])])
        squares = np.array([track.square_at(time) for time in clip.times[frames]])
        return cls(slots, frames, squares, mirrored)

    def crops(self, clip: Clip, size: int) -> Image:
        """The batter in each frame, as a right-hander: (N, size, size, 3)."""
        pairs = zip(self.frames, self.squares, strict=True)
        crops = np.stack(parallel_map(lambda pair: crop_frame(clip[pair[0]], pair[1], size), pairs))
        return crops[:, :, ::-1] if self.mirrored else crops


@dataclass(frozen=True)
class StrokeProposal:
    """A movement along one track that may be a stroke."""

    track: Track
    stroke: Stroke
    score: float
    """From 0 to 1: how sure the spotter is that a stroke is played."""
    hand: Hand
    slowdown: int
    """How many times slower than life the stroke seems to be shown."""
    seems_slow: bool = False
    """Whether it is clearest when sped up. Only `localise_all` tries every pace, and can tell."""

    def overruled(self, contact_s: float | None = None, hand: Hand | None = None) -> Self:
        """The proposal with the contact and the hand that somebody has marked, where they have."""
        stroke = self.stroke if contact_s is None else Stroke(contact_s, contact_s, contact_s)
        return replace(self, stroke=stroke, hand=hand or self.hand)

    def overlaps(self, contact_s: float, slowdown: int) -> bool:
        """Whether a stroke with that contact and pace is too near to be another."""
        slowest = max(self.slowdown, slowdown)
        is_plain = slowest == 1 and self.score >= CLEAR_STROKE
        gap_s = SHORTEST_GAP_S if is_plain else _DOUBTFUL_GAP_S * math.sqrt(slowest)
        return abs(self.stroke.contact_s - contact_s) < gap_s

    def at_contact(self, clip: Clip, size: int) -> Image:
        """The batter's crop at contact, as filmed."""
        time = self.stroke.contact_s
        return crop_frame(clip[clip.index_at(time)], self.track.square_at(time), size)

    def thumbnail(self, clip: Clip) -> bytes:
        """A JPEG of the batter at contact."""
        return jpeg(self.at_contact(clip, THUMBNAIL_SIZE))

    def window(self, clip: Clip, offsets_s: Sequence[float]) -> Window:
        """The frames at these offsets from contact, in the batter's own time."""
        times = self.stroke.contact_s + np.array(offsets_s) * self.slowdown
        return Window.round(clip, self.track, times, self.hand == "left")
