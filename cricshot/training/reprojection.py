"""Real strokes as other cameras would have seen them, by lifting their keypoints to 3D.

The simulator plays only the built-in shots. This shows the keypoint head a user's own shots from
every side too (after Varol et al., IJCV 2021).
"""

import numpy as np
from numpy.random import Generator

from cricshot.arrays import Flags, Floats
from cricshot.simulation.body import UP, USUAL_HEIGHT_M, heading, unit
from cricshot.simulation.camera import look_along
from cricshot.technique.lifter import inputs_of, lift, load_lifter
from cricshot.vision.keypoints import GRIP
from cricshot.vision.stroke import OFFSETS_S, VIEWS
from cricshot.vision.tracking import CROP_MARGIN

_TURN = 18
"""The standard deviation, in degrees, of a camera's small move round the batter."""
_FLESH = 0.06
"""How far the striker's box reaches beyond the joints, in heights."""


class Reprojector:
    """B strokes, as right-handers would play them, in three dimensions."""

    def __init__(self, points: Floats, present: Flags, from_front: Flags) -> None:
        """Lift (B, slots, keypoints, 2) places at `OFFSETS_S`. Each stroke needs a frame."""
        pixels = np.where(present[..., None, None], points, np.nan)
        # The lifter's first slot is the stance, which a window lacks.
        pixels = np.insert(pixels, 0, np.nan, axis=1)
        offsets_s = np.tile(np.append(np.nan, OFFSETS_S), (len(points), 1))
        views = np.where(from_front, VIEWS.index("front"), VIEWS.index("side"))
        lifted = lift(load_lifter(), *inputs_of(pixels, offsets_s, views))
        self._seen, self._from_front = points, from_front
        self._solid, self._present = lifted.points[:, 1:], present
        self._azimuths = lifted.azimuths

    def nearby(self, rng: Generator) -> Floats:
        """The places as they were seen, moved as a small turn of the camera would move them."""
        turned = self._azimuths + rng.normal(0, _TURN, len(self._seen))
        cameras = _cameras(len(turned), rng)
        moves = self._film(turned, *cameras) - self._film(self._azimuths, *cameras)
        return np.asarray(self._seen + moves, np.float32)

    def elsewhere(self, rng: Generator) -> Floats:
        """The places from either side or behind, or from the front if that is the other view."""
        count = len(self._seen)
        azimuths = rng.triangular(35, 90, 180, count) * rng.choice([-1, 1], count)
        azimuths = np.where(self._from_front, azimuths, rng.normal(0, _TURN, count))
        return self._film(azimuths, *_cameras(count, rng)).astype(np.float32)

    def _film(self, azimuths: Floats, slopes: Floats, distances: Floats) -> Floats:
        """(B, slots, keypoints, 2) shares of a crop that follows the batter."""
        rotations = look_along(-unit(heading(azimuths) + slopes[:, None] * UP))
        seen = self._solid @ rotations.mT[:, None]
        places = seen[..., :2] / (1 + seen[..., 2:] / distances[:, None, None, None])
        low, high = places[:, :, :GRIP].min(axis=2), places[:, :, :GRIP].max(axis=2)
        boxes = (high - low).max(axis=-1).mean(axis=1, where=self._present) + 2 * _FLESH
        centred = places - (low + high)[:, :, None] / 2
        return np.asarray(0.5 + centred / (CROP_MARGIN * boxes[:, None, None, None]))


def _cameras(count: int, rng: Generator) -> tuple[Floats, Floats]:
    """How steeply so many phones look down on the hips, and from how many heights away."""
    return rng.normal(0.05, 0.09, count), (3.5 * 6 ** rng.random(count)) / USUAL_HEIGHT_M
