"""The pose stream: the striker's skeleton, as numbers that do not depend on where the crop lies."""

import numpy as np

from cricshot.arrays import Floats
from cricshot.features.stream import Stream, StreamSetup, register_stream
from cricshot.video.clip import Clip
from cricshot.vision.pose import BONES, CROP_SIZE, JOINTS, load_pose_estimator
from cricshot.vision.stroke import Window
from cricshot.vision.temporal import from_hips

_STARTS, _ENDS = (list(ends) for ends in zip(*BONES, strict=True))


@register_stream
class Pose(Stream):
    """MediaPipe's joints, in the picture and in three dimensions, as release 0.1.0 read them."""

    name, version, size = "pose", 1, 5 * len(JOINTS) + 5 * len(BONES)
    optional = mixed_units = one_core = on_request = True

    def __init__(self, setup: StreamSetup) -> None:
        super().__init__(setup)
        self.estimator = load_pose_estimator()

    @property
    def depends_on(self) -> str:
        return self.estimator.digest

    def extract(self, clip: Clip, stroke: Window) -> Floats:
        """Poses, (N, joints, 6), as `PoseEstimator` gives them."""
        return self.estimator(stroke.crops(clip, CROP_SIZE))

    @staticmethod
    def pool(maps: Floats) -> Floats:
        """The joints from the hips, and each bone's direction."""
        flat = from_hips(maps[..., :2])
        parts = []
        for joints in (flat, maps[..., 3:]):
            bones = joints[:, _ENDS] - joints[:, _STARTS]
            parts += [joints, bones / (np.linalg.norm(bones, axis=-1, keepdims=True) + 0.01)]
        return np.hstack([part.reshape(len(maps), -1) for part in parts])
