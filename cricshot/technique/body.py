"""Turns two raw pose readings of each frame into smooth skeletons.

It first corrects MediaPipe's usual mistakes on a batter: the keeper, swapped limbs and stray arms.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cricshot.arrays import Flags, Floats
from cricshot.technique.geometry import FAINTEST_JOINT, JOINT, STEP_S, Skeleton
from cricshot.technique.reading import Readings
from cricshot.vision.pose import JOINTS, in_frame, mirror_poses

ANKLE_TO_SHOULDER = 0.779
"""Shin, thigh and trunk as a share of standing height, after Drillis and Contini."""
_SMOOTHING_S, _HIPS_S, _ZOOM_S = 0.04, 0.02, 0.3
_LONGEST_GAPS_S = ((-0.4, -0.2), (0.125, 0.07))
"""A joint is unknown where no frame this near shows it: before the backlift, and after it."""
_HELD_S = 0.025
"""The bat of the frame at contact stands for this long on each side of it."""
_STRAY = 0.06
"""A joint this many heights from its neighbours in time counts half."""

_SWAP_COST = 0.06
"""How much smoother a swap of sides must make the limbs, in metres of movement a frame."""
_FARTHEST_NOSE, _HEAD_STILL_S = 0.13, 0.1
"""How far the nose may be from the helmet, in box heights, for this long round contact."""
_FARTHEST_HANDS = 0.25
"""How far apart the hands may be, in heights."""
_LIMBS = tuple(
    [JOINT[f"front_{part}"] for part in parts]
    for parts in (("elbow", "wrist", "index"), ("knee", "ankle", "toe"))
)
_ARMS = [joint + side for joint in _LIMBS[0] for side in (0, 1)]


@dataclass(frozen=True, eq=False)
class Body:
    """The striker's smoothed pose through one stroke, and what maps it back to the clip."""

    skeleton: Skeleton
    """The skeleton from both readings together, which is what is measured."""
    per_reading: tuple[Skeleton, Skeleton]
    """The skeleton from each reading alone: as filmed, and in a mirror."""
    hips: Floats
    """(N, 2) in pixels of each frame that was read."""
    heights: Floats
    """(N,) the batter's standing height in pixels, which changes as the camera zooms."""
    readings: Readings

    @classmethod
    def of(cls, readings: Readings) -> Self | None:
        """Build the body from its pose readings, or return None if no pose fits the striker."""
        pixels = np.stack([in_frame(poses, readings.squares) for poses in readings.poses])
        fits = _fits_striker(pixels[..., :2], readings)
        if not fits.any():
            return None
        inside = np.minimum(pixels[..., :2], readings.size - pixels[..., :2]).min(axis=-1) >= 0
        hips = _hips_of(pixels[..., :2])
        poses = np.concatenate(
            [pixels[..., :2] - hips[..., None, :], pixels[..., 2:] * inside[..., None]], axis=-1
        )
        poses = np.concatenate([poses, readings.poses[..., 3:]], axis=-1)
        poses[~fits] = np.nan
        if readings.left_handed:
            # `mirror_poses` turns a share x into 1 - x, and these are offsets from the hips.
            poses = mirror_poses(poses) - np.eye(6)[0]

        times = readings.offsets_s
        poses = np.stack([_unswap_limbs(reading) for reading in poses])
        stature_m = float(np.nanmedian(_standing_height(poses[..., 3:])))
        zoom = np.log(_pixels_a_metre(poses) * stature_m)
        heights = np.exp(
            smooth(np.tile(times, 2), zoom.reshape(-1, 1), fits.ravel(), times, _ZOOM_S)
        )
        poses[..., :2] *= np.array([1, -1]) / heights[:, None]
        poses[..., 3:] *= np.array([1, -1, 1]) / stature_m
        poses = _hide_stray_arms(poses)
        between = smooth(np.tile(times, 2), hips.reshape(-1, 2), fits.ravel(), times, _HIPS_S)
        bats = (readings.bats - between[:, None]) * _axis_signs(readings) / heights[:, None]
        first, second, both = (_smoothed(times, p, bats) for p in (poses[:1], poses[1:], poses))
        return cls(both, (first, second), between, heights[:, 0], readings)

    def in_pixels(self, places: Floats, read: int) -> Floats:
        """Map (..., 2) skeleton points to pixels of the clip, in the `read`-th frame read."""
        pixels: Floats = self.hips[read] + places * _axis_signs(self.readings) * self.heights[read]
        return pixels


def _axis_signs(readings: Readings) -> Floats:
    """The directions of a skeleton's axes among the clip's pixels."""
    return np.array([-1.0 if readings.left_handed else 1.0, -1.0])


def smooth(
    times: Floats, values: Floats, weights: Floats | Flags, at: Floats, width_s: float
) -> Floats:
    """Fit a local line to (N, D) values, at (T,) other times. Those of no weight may be NaN."""
    gaps = (times - at[:, None]) / width_s
    # The heavy tail bridges sparse frames, between which a Gaussian would jump.
    near = weights * (1 + gaps**2 / 8) ** -4.5 + 1e-12
    total, lag, spread = ((near * gaps**power).sum(axis=1, keepdims=True) for power in range(3))
    # Frames all but at one moment give a level line, and not a wild one.
    spread = spread + total * (STEP_S / 2 / width_s) ** 2
    shares = near * (spread - lag * gaps) / (total * spread - lag**2)
    fitted: Floats = shares @ np.nan_to_num(values)
    return fitted


def _smoothed(times: Floats, poses: Floats, bats: Floats) -> Skeleton:
    """Smooth (readings, N, joints, 6) poses, in heights, into one skeleton."""
    steps = np.arange(round(min(times[0], 0) / STEP_S), round(max(times[-1], 0) / STEP_S) + 1)
    grid = steps * STEP_S
    bat = np.where(np.abs(grid)[:, None, None] < _HELD_S, bats[np.abs(times).argmin()], np.nan)
    toe = np.column_stack([np.interp(grid, times, axis, np.nan, np.nan) for axis in bats[:, 1].T])
    times, poses = np.tile(times, len(poses)), poses.reshape(-1, len(JOINTS), 6)
    found = np.isfinite(poses[:, 0, 0])
    result = np.empty((len(grid), len(JOINTS), 6))
    for joint in range(len(JOINTS)):
        values = poses[:, joint]
        visible = np.nan_to_num(values[:, 2] + 0.02)
        strays = (smooth(times, values, visible, times, 2 * _SMOOTHING_S) - values)[:, :2]
        weights = np.nan_to_num(visible / (1 + (strays**2).sum(axis=1) / _STRAY**2))
        result[:, joint] = smooth(times, values, weights, grid, _SMOOTHING_S)
    result[..., 2] = smooth(times, poses[..., 2], found, grid, _SMOOTHING_S)
    known = (
        np.abs(times[found] - grid[:, None]) <= np.interp(grid, *_LONGEST_GAPS_S)[:, None]
    ).any(axis=1)
    result[~known] = np.nan
    visibility = np.nan_to_num(result[..., 2]).clip(0, 1)
    return Skeleton(grid, result[..., :2], result[..., 3:], visibility, bat, toe)


def _standing_height(points_3d: Floats) -> Floats:
    """The standing height that each pose's bones add up to, however it crouches."""
    lengths = [
        np.linalg.norm(
            points_3d[..., JOINT[f"{side}_{a}"], :] - points_3d[..., JOINT[f"{side}_{b}"], :],
            axis=-1,
        )
        for side in ("front", "back")
        for a, b in (("ankle", "knee"), ("knee", "hip"), ("hip", "shoulder"))
    ]
    stature: Floats = np.sum(lengths, axis=0) / 2 / ANKLE_TO_SHOULDER
    return stature


def _pixels_a_metre(poses: Floats) -> Floats:
    """How much larger each pose is in the picture than MediaPipe's model of it, seen flat."""
    in_picture, in_metres = (
        np.sqrt(poses[..., columns].var(axis=-2).sum(axis=-1))
        for columns in (slice(2), slice(3, 5))
    )
    scale: Floats = in_picture / in_metres
    return scale


def _hips_of(joints: Floats) -> Floats:
    middle: Floats = joints[..., [JOINT["front_hip"], JOINT["back_hip"]], :].mean(axis=-2)
    return middle


def _fits_striker(joints: Floats, readings: Readings) -> Flags:
    """(readings, N): whether a pose has its feet, hips and head where the striker has them.

    Even with the rest of the picture blurred, MediaPipe may give the batter the keeper's head.
    """
    left, top, right, bottom = readings.boxes.T
    height, across, nose = bottom - top, _hips_of(joints)[..., 0], joints[..., JOINT["nose"], :]
    feet = np.column_stack([(left + right) / 2, bottom])
    helmet = feet + readings.helmet - feet[readings.contact]
    astray = np.linalg.norm(nose - helmet, axis=-1) > _FARTHEST_NOSE * height
    fits: Flags = (
        (np.abs(joints[..., 1].max(axis=-1) - bottom) < 0.2 * height)
        & (top < nose[..., 1])
        & (nose[..., 1] < top + 0.4 * height)
        & (left < across)
        & (across < right)
        & ~(astray & (np.abs(readings.offsets_s) < _HEAD_STILL_S))
    )
    return fits


def _hide_stray_arms(poses: Floats) -> Floats:
    """Hide both arms of (..., joints, 6) poses, in heights, whose hands cannot share a handle."""
    front, back = (poses[..., JOINT[f"{side}_wrist"], :] for side in ("front", "back"))
    apart = np.linalg.norm((front - back)[..., :2], axis=-1) > _FARTHEST_HANDS
    stray = apart & (np.minimum(front[..., 2], back[..., 2]) >= FAINTEST_JOINT)
    poses = poses.copy()
    poses[..., _ARMS, 2] *= ~stray[..., None]
    return poses


def _unswap_limbs(poses: Floats) -> Floats:
    """Change back the arms or legs of (N, joints, 6) poses where MediaPipe swapped them."""
    poses = poses.copy()
    found = np.flatnonzero(np.isfinite(poses[:, 0, 0]))
    for front in _LIMBS if found.size else ():
        pair = np.array([front, np.add(front, 1)])
        limbs = poses[found][:, pair]
        ways = np.stack([limbs, limbs[:, ::-1]], axis=1)
        moves = np.linalg.norm(ways[1:, :, None, ..., 3:] - ways[:-1, None, ..., 3:], axis=-1)
        # Viterbi, over "as read" and "swapped".
        doubt = np.array([0, _SWAP_COST])
        costs, paths = doubt, np.array([[0], [1]])
        for move in moves.mean(axis=(-1, -2)):
            before = (costs + move).argmin(axis=1)
            costs = (costs + move).min(axis=1) + doubt
            paths = np.column_stack([paths[before], [0, 1]])
        poses[found[:, None, None], pair] = ways[np.arange(len(found)), paths[costs.argmin()]]
    return poses
