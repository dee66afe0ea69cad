"""A skeleton as numbers that do not depend on where the crop lies."""

import numpy as np

from cricshot.arrays import Floats
from cricshot.vision.pose import BONES, JOINTS

POSTURE_SIZE = 5 * len(JOINTS) + 5 * len(BONES)
_HIPS = [JOINTS.index("left_hip"), JOINTS.index("right_hip")]
_STARTS, _ENDS = (list(ends) for ends in zip(*BONES, strict=True))


def postures(poses: Floats) -> Floats:
    """(N, joints, 6) to (N, POSTURE_SIZE): joints from the hips, and each bone's direction."""
    flat = poses[..., :2] - poses[:, _HIPS, :2].mean(axis=1, keepdims=True)
    parts = []
    for joints in (flat, poses[..., 3:]):
        bones = joints[:, _ENDS] - joints[:, _STARTS]
        parts += [joints, bones / (np.linalg.norm(bones, axis=-1, keepdims=True) + 0.01)]
    return np.hstack([part.reshape(len(poses), -1) for part in parts]).astype(np.float32)
