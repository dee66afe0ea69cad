"""What the frozen models make of a stroke's window. Training and use both start from this."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Protocol

import numpy as np

from cricshot.arrays import Floats, Image, Ints
from cricshot.runtime.workers import spread, workers
from cricshot.video.clip import Clip
from cricshot.vision import pose
from cricshot.vision.motion import FINE_GRID, motion_grids
from cricshot.vision.pixels import crop_frame
from cricshot.vision.stroke import Window

_View = tuple[int, tuple[float, ...], bool]
"""A frame, the square in it, and whether that is mirrored."""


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

    @property
    def has_pose(self) -> bool:
        return self.poses is not None and bool(np.isfinite(self.poses).any())


@dataclass(frozen=True)
class Senses:
    encoder: Reader
    crop_size: int
    pose_reader: Reader | None

    def glimpses(self, clip: Clip, windows: Sequence[Window]) -> list[Glimpse]:
        """A crop that several windows share is looked at once."""
        views = [
            [(int(f), tuple(s), w.mirrored) for f, s in zip(w.frames, w.squares, strict=True)]
            for w in windows
        ]
        places = {view: i for i, view in enumerate(dict.fromkeys(chain(*views)))}

        def cropped(view: _View, size: int) -> Image:
            frame, square, mirrored = view
            pixels = crop_frame(clip[frame], np.array(square), size)
            return pixels[:, ::-1] if mirrored else pixels

        def posed(reader: Reader) -> Floats:
            return reader.read(np.stack([cropped(view, pose.CROP_SIZE) for view in places]))

        # MediaPipe keeps to one core, so it starts first and the backbone takes what is left.
        posing = self.pose_reader and workers().submit(posed, self.pose_reader)
        looks = np.stack(spread(lambda view: cropped(view, self.crop_size), places))
        tokens = self.encoder.read(looks)
        rows = [[places[view] for view in window] for window in views]
        moves = [motion_grids(looks[r], FINE_GRID) for r in rows]
        poses = posing.result() if posing else None
        return [
            Glimpse(w.slots, tokens[r], motion, None if poses is None else poses[r])
            for w, r, motion in zip(windows, rows, moves, strict=True)
        ]
