"""A batter of known angles and lengths, and the readings that a perfect pose model would give.

Places are (off side, up, towards the bowler), in heights, from between the hips.
"""

from dataclasses import dataclass

import numpy as np

from cricshot.technique.body import OFFSETS_S, PoseEstimates
from cricshot.technique.geometry import JOINT
from cricshot.vision.pose import mirror_poses

SHIN, THIGH, TRUNK, UPPER_ARM, BAT = 0.246, 0.245, 0.288, 0.186, 0.4
OFF, UP, ON = np.eye(3)
CAMERAS = {
    "bowler": (-OFF, UP, -ON),
    "keeper": (OFF, UP, ON),
    "point": (ON, UP, -OFF),
    "square leg": (-ON, UP, OFF),
}
"""Each one's right, up and away."""
STATURE_M = 1.7


def down(degrees, towards):
    """A unit vector that far from straight down."""
    return -UP * np.cos(np.radians(degrees)) + towards * np.sin(np.radians(degrees))


@dataclass(frozen=True)
class Posture:
    front_knee: float = 20
    back_knee: float = 20
    lean: float = 25
    elbow_lift: float = 60
    """The front upper arm, from hanging down towards the bowler."""
    stride: float = 0.25
    across: float = 0
    """The front leg's shift to the off side."""
    hands: tuple[float, float, float] = (0.15, 0.05, 0)

    def joints(self):
        neck = -TRUNK * down(self.lean, -OFF)
        joints = {"nose": neck + 0.1 * UP + 0.02 * OFF}
        for side, way, bend in (("front", 1, self.front_knee), ("back", -1, self.back_knee)):
            hip = way * (self.stride * ON + self.across * OFF) / 2
            knee = hip + THIGH * down(bend / 2, OFF)
            ankle = knee + SHIN * down(bend / 2, -OFF)
            shoulder = hip + neck
            parts = {
                "shoulder": shoulder,
                "elbow": shoulder + UPPER_ARM * down(self.elbow_lift, way * ON),
                "wrist": np.array(self.hands),
                "index": np.array(self.hands),
                "hip": hip,
                "knee": knee,
                "ankle": ankle,
                "toe": ankle + 0.08 * OFF - 0.03 * UP,
            }
            joints |= {f"{side}_{part}": place for part, place in parts.items()}
        return np.array([joints[name] for name in JOINT])


def film(
    posture=Posture(),
    camera="bowler",
    offsets_s=OFFSETS_S,
    height_px=lambda offset_s: 300,
    left_handed=False,
    bat_angle=np.nan,
    swing=None,
):
    """`posture` may be a function of the time from contact. The camera pans as it films.

    The bat is held `bat_angle` to the off side, or has a `swing` of so many degrees a second.
    """
    axes, poses, squares, boxes, bats = np.array(CAMERAS[camera]), [], [], [], []
    for offset_s in offsets_s:
        now = posture(offset_s) if callable(posture) else posture
        seen, height = now.joints() @ axes.T * (1, -1, 1), height_px(offset_s)
        hips = np.array([640 + 90 * offset_s, 360])
        pixels = hips + seen[:, :2] * height
        squares.append(np.concatenate([hips - 0.7 * height, hips + 0.7 * height]))
        boxes.append(np.concatenate([pixels.min(axis=0) - 5, pixels.max(axis=0) + 5]))
        shares = seen[:, :2] / 1.4 + 0.5
        poses.append(np.column_stack([shares, np.ones(len(seen)), seen * STATURE_M]))
        blade = down(bat_angle, OFF) if swing is None else down(swing * offset_s, ON)
        ends = (now.hands + np.outer([0, BAT], blade)) @ axes.T
        bats.append(hips + ends[:, :2] * (1, -1) * height)
    poses, squares, boxes, bats = map(np.array, (poses, squares, boxes, bats))
    if left_handed:
        poses, bats = mirror_poses(poses), bats * (-1, 1) + (1280, 0)
        squares, boxes = (
            sides[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (1280, 0, 1280, 0)
            for sides in (squares, boxes)
        )
    frames, both = np.arange(len(poses)), np.stack([poses, poses])
    return PoseEstimates(
        frames,
        np.array(offsets_s),
        squares,
        boxes,
        both,
        (1280, 720),
        left_handed,
        bats,
        np.full(2, np.nan),
    )
