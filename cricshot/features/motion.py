"""The motion stream: optical flow between the stroke's crops, on a grid that shows the bat."""

import numpy as np

from cricshot.arrays import Floats
from cricshot.features.stream import Stream, register_stream
from cricshot.video.clip import Clip
from cricshot.vision import flow
from cricshot.vision.stroke import Window

GRID = 16
# What flow leaves unexplained is mostly the bat, which says more than the body does.
_GAINS = np.array([1, 1, 1, 4], np.float32)[:, None, None]


@register_stream
class Motion(Stream):
    """The move into each frame from the one before, so the first frame has none."""

    name, version, size = "motion", 1, flow.CHANNELS * GRID**2

    def extract(self, clip: Clip, stroke: Window) -> Floats:
        """Flow, (N, channels, rows, columns)."""
        maps = flow.motion_grids(stroke.crops(clip, self.setup.crop_size), GRID) * _GAINS
        maps[0] = np.nan
        return maps

    @staticmethod
    def attribute(maps: Floats, gradients: Floats, usual: Floats) -> Floats:
        parts: Floats = (gradients.reshape(-1, *maps.shape) * np.nan_to_num(maps)).sum(axis=2)
        return parts
