"""What the frozen models make of a stroke's window. Training and use both start from this."""

from dataclasses import dataclass
from typing import Protocol

from cricshot.arrays import Floats, Image, Ints
from cricshot.video.clip import Clip
from cricshot.vision import pose
from cricshot.vision.motion import motion_grids
from cricshot.vision.stroke import Window


class Reader(Protocol):
    def read(self, crops: Image) -> Floats:
        """One result for each of N crops."""


@dataclass(frozen=True)
class Glimpse:
    """N frames, as a right-hander would play them."""

    slots: Ints
    tokens: Floats
    """(N, rows, columns, width) from the backbone."""
    motion: Floats
    """(N, channels, rows, columns): the move into each frame; the first has none."""
    poses: Floats | None
    """(N, joints, 6), NaN where none was found; None without a pose model."""


@dataclass(frozen=True)
class Senses:
    encoder: Reader
    crop_size: int
    pose_reader: Reader | None

    def glimpse(self, clip: Clip, window: Window) -> Glimpse:
        crops = window.crops(clip, self.crop_size)
        poses = None
        if self.pose_reader:
            poses = self.pose_reader.read(window.crops(clip, pose.CROP_SIZE))
        return Glimpse(window.slots, self.encoder.read(crops), motion_grids(crops), poses)
