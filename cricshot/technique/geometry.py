"""The batter's skeleton through a stroke, and the curves that are measured on it.

Each curve has one value for each of the skeleton's T moments, and is NaN while a joint is hidden.
Angles are in degrees and lengths in per cent of the batter's standing height. From the bowler's
end a right-hander's off side is the picture's left, and sideways distances are positive that way.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cricshot.arrays import Floats
from cricshot.vision.pose import JOINTS

STEP_S = 0.01
JOINT = {n.replace("left", "front").replace("right", "back"): i for i, n in enumerate(JOINTS)}
"""A right-hander's left side is to the front, and so is that of a left-hander in a mirror."""
FAINTEST_JOINT = 0.3

CurveFunction = Callable[["Skeleton"], Floats]

_MASSES = {
    "shoulder": 0.138,
    "elbow": 0.019,
    "wrist": 0.017,
    "hip": 0.181,
    "knee": 0.070,
    "ankle": 0.035,
}
"""Winter's shares of body mass, each segment's split between its ends. The head has the rest."""
_MIDDLE_OF_BLADE = 0.7
"""The share of the way from the grip to the toe."""


@dataclass(frozen=True, eq=False)
class Skeleton:
    """The batter at T moments, `STEP_S` apart: smoothed, and mirrored to a right-hander.

    Lengths are in standing heights, from between the hips.
    """

    offsets_s: Floats
    """(T,) from contact, in the batter's own time."""
    points_2d: Floats
    """(T, joints, 2) in the picture: right and up."""
    points_3d: Floats
    """(T, joints, 3) right, up and away from the camera, as MediaPipe infers them."""
    visibility: Floats
    """(T, joints) from 0 to 1."""
    bat: Floats
    """(T, 2, 2) grip and toe in the frame of contact, held for a moment; else NaN."""
    toe_path: Floats
    """(T, 2) the toe between two frames in a row that show it; else NaN."""

    def joint(self, name: str, in_3d: bool = False) -> Floats:
        """(T, 2 or 3) one joint, NaN while it is hidden."""
        place = (self.points_3d if in_3d else self.points_2d)[:, JOINT[name]]
        return np.where(self.visibility[:, JOINT[name], None] >= FAINTEST_JOINT, place, np.nan)

    def middle(self, part: str) -> Floats:
        """(T, 2) halfway between a pair of joints, of which one may be hidden behind the other."""
        pair = [JOINT[f"front_{part}"], JOINT[f"back_{part}"]]
        shown = self.visibility[:, pair].max(axis=1) >= FAINTEST_JOINT
        return np.where(shown[:, None], self.points_2d[:, pair].mean(axis=1), np.nan)

    @property
    def hands(self) -> Floats:
        """(T, 2) the grip. Both hands are on the handle, so the clearer one counts for more."""
        joints = [JOINT[f"{s}_{part}"] for s in ("front", "back") for part in ("wrist", "index")]
        weights = self.visibility[:, joints, None] + 1e-6
        grip = (self.points_2d[:, joints] * weights).sum(axis=1) / weights.sum(axis=1)
        return np.where(weights.max(axis=1) >= FAINTEST_JOINT, grip, np.nan)

    def point(self, name: str) -> Floats:
        """(T, 2) a joint, the middle of a pair such as ``hips``, or one of the points below."""
        if name == "hands":
            return self.hands
        if name == "blade":
            return self.bat[:, 0] + _MIDDLE_OF_BLADE * (self.bat[:, 1] - self.bat[:, 0])
        if name == "centre_of_mass":
            head = (1 - 2 * sum(_MASSES.values())) * self.joint("nose")
            return sum((2 * mass * self.middle(part) for part, mass in _MASSES.items()), head)
        return self.joint(name) if name in JOINT else self.middle(name.removesuffix("s"))

    def index_at(self, offset_s: float) -> int:
        return int(np.abs(self.offsets_s - offset_s).argmin())


def front_knee_bend(skeleton: Skeleton) -> Floats:
    return _bend(skeleton, "front", "hip", "knee", "ankle")


def knee_bend(skeleton: Skeleton) -> Floats:
    """Measure the mean bend of both knees."""
    return (front_knee_bend(skeleton) + _bend(skeleton, "back", "hip", "knee", "ankle")) / 2


def front_elbow_bend(skeleton: Skeleton) -> Floats:
    return _bend(skeleton, "front", "shoulder", "elbow", "wrist")


def _bend(skeleton: Skeleton, side: str, *parts: str) -> Floats:
    """Measure the 3D bend at the middle one of three joints: 0 for a straight limb."""
    upper, lower = np.diff([skeleton.joint(f"{side}_{part}", in_3d=True) for part in parts], axis=0)
    sine, cosine = np.linalg.norm(np.cross(upper, lower), axis=-1), (upper * lower).sum(axis=-1)
    bend: Floats = np.degrees(np.arctan2(sine, cosine))
    return bend


def trunk_lean(skeleton: Skeleton) -> Floats:
    """Measure the trunk's angle from upright, towards the off side."""
    across, up = (skeleton.middle("shoulder") - skeleton.middle("hip")).T
    lean: Floats = np.degrees(np.arctan2(-across, up))
    return lean


def offside(point: str, origin: str) -> CurveFunction:
    """Make the curve of how far one `Skeleton.point` lies to the off side of another."""
    return lambda skeleton: 100 * (skeleton.point(origin) - skeleton.point(point))[:, 0]


def above(point: str, origin: str) -> CurveFunction:
    """Make the curve of how far one point lies above another."""
    return lambda skeleton: 100 * (skeleton.point(point) - skeleton.point(origin))[:, 1]


def forward(point: str, origin: str) -> CurveFunction:
    """Make the curve of how far one point lies towards the bowler from another, seen side-on."""

    def curve(skeleton: Skeleton) -> Floats:
        # From either side of the wicket, the bowler is the way that the front foot lies.
        front, back = (skeleton.points_2d[:, JOINT[f"{s}_ankle"], 0] for s in ("front", "back"))
        return float(np.sign(np.nansum(front - back))) * offside(origin, point)(skeleton)

    return curve


hands_above_hips = above("hands", "hips")


def hand_speed(skeleton: Skeleton) -> Floats:
    """Measure the hands' speed across the picture and past the hips, in heights a second."""
    return _speed(skeleton.hands - skeleton.middle("hip"))


def toe_speed(skeleton: Skeleton) -> Floats:
    """Measure the speed of the bat's toe past the hips, in heights a second."""
    return _speed(skeleton.toe_path)


def _speed(path: Floats) -> Floats:
    path = np.pad(path, ((1, 1), (0, 0)), constant_values=np.nan)
    speed: Floats = np.linalg.norm(path[2:] - path[:-2], axis=-1) / (2 * STEP_S)
    return speed


def bat_angle(skeleton: Skeleton) -> Floats:
    """Measure the bat's angle from hanging straight down, to either side: 90 is level."""
    across, up = (skeleton.bat[:, 1] - skeleton.bat[:, 0]).T
    angle: Floats = np.degrees(np.arctan2(np.abs(across), -up))
    return angle
