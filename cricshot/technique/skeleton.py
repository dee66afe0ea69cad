"""The batter through a stroke: smooth, as a right-hander, and in units of the batter's height."""

from dataclasses import dataclass

import numpy as np

from cricshot.arrays import Floats
from cricshot.vision.pose import JOINTS

STEP_S = 0.01
JOINT = {n.replace("left", "front").replace("right", "back"): i for i, n in enumerate(JOINTS)}
"""A right-hander's left side is to the front, and so is that of a left-hander in a mirror."""
FAINTEST_JOINT = 0.3


@dataclass(frozen=True, eq=False)
class Skeleton:
    """T moments, `STEP_S` apart. Lengths are in standing heights, from between the hips."""

    offsets_s: Floats
    """(T,) from contact, in the batter's own time."""
    flat: Floats
    """(T, joints, 2) in the picture: right and up."""
    solid: Floats
    """(T, joints, 3) right, up and away from the camera, as MediaPipe infers them."""
    visibility: Floats
    """(T, joints) from 0 to 1."""
    bat: Floats
    """(T, 2, 2) grip and toe in the frame of contact, held for a moment; else NaN."""
    toe_path: Floats
    """(T, 2) the toe between two frames in a row that show it; else NaN."""

    def seen(self, joint: str, solid: bool = False) -> Floats:
        """(T, 2 or 3) one joint, NaN while it is hidden."""
        place = (self.solid if solid else self.flat)[:, JOINT[joint]]
        return np.where(self.visibility[:, JOINT[joint], None] >= FAINTEST_JOINT, place, np.nan)

    def middle(self, part: str) -> Floats:
        """(T, 2) halfway between a pair of joints, of which one may be hidden behind the other."""
        pair = [JOINT[f"front_{part}"], JOINT[f"back_{part}"]]
        shown = self.visibility[:, pair].max(axis=1) >= FAINTEST_JOINT
        return np.where(shown[:, None], self.flat[:, pair].mean(axis=1), np.nan)

    @property
    def hands(self) -> Floats:
        """(T, 2) the grip. Both hands are on the handle, so the clearer one counts for more."""
        joints = [JOINT[f"{s}_{part}"] for s in ("front", "back") for part in ("wrist", "index")]
        weights = self.visibility[:, joints, None] + 1e-6
        grip = (self.flat[:, joints] * weights).sum(axis=1) / weights.sum(axis=1)
        return np.where(weights.max(axis=1) >= FAINTEST_JOINT, grip, np.nan)

    def index_at(self, offset_s: float) -> int:
        return int(np.abs(self.offsets_s - offset_s).argmin())
