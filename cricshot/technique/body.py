"""Joins the readings of a stroke into one skeleton in three dimensions.

The usual mistakes of each reader are dealt with first: MediaPipe's keeper and swapped limbs, and a
bat that the keypoint finder puts on a pad. Where the readers still differ, a measure is withheld.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cricshot.arrays import Flags, Floats
from cricshot.technique.geometry import HIPS, POINT, Skeleton
from cricshot.technique.lifter import Lifted, inputs_of, lift, load_lifter
from cricshot.technique.poses import SLOTS, PoseEstimates
from cricshot.vision.keypoints import GRIP, HEAD, TOE, mirror_keypoints
from cricshot.vision.pose import OTHER_SIDE
from cricshot.vision.stroke import VIEWS, View
from cricshot.vision.tracking import CROP_MARGIN

SMALLEST_BATTER = 60
"""The least height in the picture that is measured, in pixels."""
_FAINTEST_KEYPOINT, _SURE_KEYPOINT, _FAINTEST_BAT = 0.3, 0.8, 0.5
"""The keypoint finder's confidence. It gives about the second to a point that is plain to see."""
_ASTRAY, _FARTHEST_HANDS = 0.12, 0.15
_SHORTEST_BAT, _LONGEST_BAT = 0.22, 0.7
_SELF_AGREEMENT = 0.06
"""These are in heights of the striker's box."""
_WRISTS = [POINT["front_wrist"], POINT["back_wrist"]]
_LIMBS = (slice(POINT["front_shoulder"], HIPS[0]), slice(POINT["front_knee"], HEAD))
"""The arms and the legs."""


@dataclass(frozen=True, eq=False)
class Body:
    """The striker through one stroke."""

    skeleton: Skeleton
    """From both readers together, which is what is measured."""
    as_seen: Skeleton
    """The same with the lifter's depths, and none of its corrections to the picture."""
    per_reader: tuple[Skeleton, Skeleton]
    """As the keypoint finder saw it, and as MediaPipe did, each where it has a reading."""
    pixels: Floats
    """(N, keypoints, 2) as they were seen, with the front side as the left. NaN where hidden."""
    azimuth: float
    """The camera's, in degrees: 0 at the bowler's end, and -90 on the batter's off side."""
    straight: float
    """The lifter's log odds that a shot with a straight bat was meant."""
    estimates: PoseEstimates

    @classmethod
    def of(cls, estimates: PoseEstimates, left_handed: bool, view: View) -> Self | None:
        """Build the body, or return None if the batter's hips are not seen at contact."""
        pixels = readings(estimates)
        if left_handed:
            pixels = mirror_keypoints(pixels)
        if np.isnan(pixels[:, estimates.phases["contact"], HIPS]).any():
            return None
        slotted, offsets_s = np.full((3, SLOTS, TOE + 1, 2), np.nan), np.full((3, SLOTS), np.nan)
        slotted[:, estimates.slots], offsets_s[:, estimates.slots] = pixels, estimates.offsets_s
        features, places = inputs_of(slotted, offsets_s, np.full(3, VIEWS.index(view)))
        lifted = lift(load_lifter(), features, places)
        hidden = np.isnan(pixels[0] - pixels[0][:, HIPS].mean(axis=1, keepdims=True))[..., :1]
        # Only the keypoint finder gives the middle of the head, for which the nose can stand in.
        hidden[:, HEAD] &= hidden[:, POINT["nose"]]
        points = np.vstack([lifted.points[:1], _uncorrected(lifted, places[..., :2]).points])
        points = np.where(hidden, np.nan, points[:, estimates.slots].astype(float))
        both, as_seen, first, second = (Skeleton(estimates.offsets_s, one) for one in points)
        seen = pixels[0] * (-1, 1) + (1, 0) if left_handed else pixels[0]
        azimuth, straight = float(lifted.azimuths[0]), float(lifted.straight[0])
        return cls(both, as_seen, (first, second), seen, azimuth, straight, estimates)

    def points_at_camera(self, start: str, end: str) -> bool:
        """Whether the line between two points is within 45° of the camera's at contact."""
        line = (self.skeleton.point(end) - self.skeleton.point(start))[
            self.estimates.phases["contact"]
        ]
        sight = np.cos(np.radians(self.azimuth)), np.sin(np.radians(self.azimuth)), 0
        return bool(2 * (line @ sight) ** 2 > line @ line)

    @property
    def is_side_on(self) -> bool:
        """Whether the camera seems nearer to square of the wicket than to either end."""
        return abs(abs(self.azimuth) - 90) < 45

    @property
    def is_too_small(self) -> bool:
        """Whether the batter covers too few pixels to be measured."""
        return bool(np.median(_heights(self.estimates)) < SMALLEST_BATTER)


def readings(estimates: PoseEstimates) -> Floats:
    """(3, N, keypoints, 2) pixels: from both readers, and from each where it has a reading."""
    found, sure = estimates.keypoints[..., :2], estimates.keypoints[..., 2:]
    poses, heights = _fitting_poses(estimates), _heights(estimates)
    # MediaPipe is not mirror-symmetric, and is wrong where it differs from its own mirror image.
    apart = np.linalg.norm(poses[0, ..., :2] - poses[1, ..., :2], axis=-1) / heights[:, None]
    poses[..., 2] /= 1 + (np.nan_to_num(apart) / _SELF_AGREEMENT) ** 2
    poses = np.pad(poses, ((0, 0), (0, 0), (0, TOE + 1 - HEAD), (0, 0)))
    seen, visible = np.nan_to_num(poses[..., :2]), np.nan_to_num(poses[..., 2:])
    found_weight = (sure >= _FAINTEST_KEYPOINT) * (sure / _SURE_KEYPOINT) ** 4
    places = np.stack([found, *seen])
    weights = np.stack([found_weight, *(visible**2 / 2)])
    shares = np.array([(1, 1, 1), (1, 1e-6, 1e-6), (1e-6, 1, 1)])[..., None, None, None] * weights
    total = shares.sum(axis=1)
    pixels = (shares * places).sum(axis=1) / np.where(total > 0, total, np.nan)
    outside = ((pixels[0] < 0) | (pixels[0] > estimates.size)).any(axis=-1)
    pixels[:, outside] = np.nan
    pixels[:, ~is_bat(estimates.keypoints, pixels[2][:, _WRISTS], heights), GRIP:] = np.nan
    return np.asarray(pixels)


def is_bat(points: Floats, wrists: Floats, heights: Floats) -> Flags:
    """Whether each of N (keypoints, 3) holds a bat: clear, of a bat's length, and in the hands."""
    grip, toe = points[:, GRIP, :2], points[:, TOE, :2]
    lengths = np.linalg.norm(toe - grip, axis=-1) / heights
    to_hands = np.fmin(*np.linalg.norm(wrists - grip[:, None], axis=-1).T)
    return np.asarray(
        (points[:, GRIP:, 2].min(axis=1) >= _FAINTEST_BAT)
        & (to_hands <= _FARTHEST_HANDS * heights)
        & (lengths >= _SHORTEST_BAT)
        & (lengths <= _LONGEST_BAT)
    )


def _uncorrected(lifted: Lifted, places: Floats) -> Lifted:
    """Put each point that was seen back at its place in the picture, at the lifter's scale."""
    seen, flat = lifted.seen.copy(), lifted.seen[..., :2]
    zoom, size = ((places * other).sum(axis=(2, 3), keepdims=True) for other in (flat, places))
    seen[..., :2] = np.where(places != 0, places * zoom / (size + 1e-9), flat)
    return lifted._replace(seen=seen)


def _heights(estimates: PoseEstimates) -> Floats:
    """(N,) of the striker's box, in pixels."""
    return (estimates.squares[:, 2] - estimates.squares[:, 0]) / CROP_MARGIN


def _fitting_poses(estimates: PoseEstimates) -> Floats:
    """MediaPipe's poses, with the keypoints' left and right, and NaN if they are another's."""
    corners, heights = estimates.squares[:, None, :2], _heights(estimates)[:, None, None]
    guide = (estimates.keypoints[:, :HEAD, :2] - corners) / heights

    def gaps(poses: Floats) -> Floats:
        return np.asarray(np.linalg.norm((poses[..., :2] - corners) / heights - guide, axis=-1))

    poses, swapped = estimates.poses.copy(), estimates.poses[:, :, OTHER_SIDE]
    gains = gaps(poses) - gaps(swapped)
    for part in (*_LIMBS, slice(HIPS[0], HIPS[1] + 1)):
        better = gains[..., part].sum(axis=-1) > 0
        poses[better, part] = swapped[better, part]
    apart = gaps(poses)
    poses[(np.median(apart, axis=-1) > _ASTRAY) | (apart[..., 0] > 1.5 * _ASTRAY)] = np.nan
    return poses
