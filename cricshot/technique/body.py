"""From two raw readings of each frame to smooth skeletons."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cricshot.arrays import Flags, Floats
from cricshot.technique.misreadings import fits_striker, hips_of, unswapped, without_stray_arms
from cricshot.technique.reading import Readings
from cricshot.technique.skeleton import JOINT, STEP_S, Skeleton
from cricshot.vision.pose import JOINTS, in_frame, mirror_poses

ANKLE_TO_SHOULDER = 0.779
"""Shin, thigh and trunk as a share of standing height, after Drillis and Contini."""
_SMOOTHING_S, _HIPS_S, _ZOOM_S = 0.04, 0.02, 0.3
_LONGEST_GAPS_S = ((-0.4, -0.2), (0.125, 0.07))
"""A joint is unknown where no frame this near shows it: before the backlift, and after it."""
_HELD_S = 0.025
"""The bat of the frame at contact stands for this long on each side of it."""
_STRAY = 0.06
"""In heights: a joint this far from its neighbours in time counts half."""


@dataclass(frozen=True, eq=False)
class Body:
    """The striker through one stroke."""

    skeleton: Skeleton
    """From both readings. This is what is measured."""
    opinions: tuple[Skeleton, Skeleton]
    """From each reading alone."""
    hips: Floats
    """(N, 2) in pixels of each frame that was read."""
    heights: Floats
    """(N,) the batter's standing height in pixels, which changes as the camera zooms."""
    readings: Readings

    @classmethod
    def of(cls, readings: Readings) -> Self | None:
        """None if no pose fits the striker."""
        pixels = np.stack([in_frame(poses, readings.squares) for poses in readings.poses])
        fits = fits_striker(pixels[..., :2], readings)
        if not fits.any():
            return None
        inside = np.minimum(pixels[..., :2], readings.size - pixels[..., :2]).min(axis=-1) >= 0
        hips = hips_of(pixels[..., :2])
        poses = np.concatenate(
            [pixels[..., :2] - hips[..., None, :], pixels[..., 2:] * inside[..., None]], axis=-1
        )
        poses = np.concatenate([poses, readings.poses[..., 3:]], axis=-1)
        poses[~fits] = np.nan
        if readings.left_handed:
            # `mirror_poses` turns a share x into 1 - x, and these are offsets from the hips.
            poses = mirror_poses(poses) - np.eye(6)[0]

        times = readings.offsets_s
        poses = np.stack([unswapped(reading) for reading in poses])
        stature_m = float(np.nanmedian(_stature(poses[..., 3:])))
        zoom = np.log(_pixels_a_metre(poses) * stature_m)
        heights = np.exp(
            smooth(np.tile(times, 2), zoom.reshape(-1, 1), fits.ravel(), times, _ZOOM_S)
        )
        poses[..., :2] *= np.array([1, -1]) / heights[:, None]
        poses[..., 3:] *= np.array([1, -1, 1]) / stature_m
        poses = without_stray_arms(poses)
        between = smooth(np.tile(times, 2), hips.reshape(-1, 2), fits.ravel(), times, _HIPS_S)
        bats = (readings.bats - between[:, None]) * _way(readings) / heights[:, None]
        first, second, both = (_smoothed(times, p, bats) for p in (poses[:1], poses[1:], poses))
        return cls(both, (first, second), between, heights[:, 0], readings)

    def in_pixels(self, places: Floats, read: int) -> Floats:
        """(..., 2) places of the skeleton, in the frame of the clip that was read `read`-th."""
        pixels: Floats = self.hips[read] + places * _way(self.readings) * self.heights[read]
        return pixels


def _way(readings: Readings) -> Floats:
    """The directions of a skeleton's axes among the clip's pixels."""
    return np.array([-1.0 if readings.left_handed else 1.0, -1.0])


def smooth(
    times: Floats, values: Floats, weights: Floats | Flags, at: Floats, width_s: float
) -> Floats:
    """(N, D) values, by a local straight line, at (T,) other times. Weightless ones may be NaN."""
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
    """(readings, N, joints, 6) poses, in heights, as one skeleton."""
    steps = np.arange(round(min(times[0], 0) / STEP_S), round(max(times[-1], 0) / STEP_S) + 1)
    grid = steps * STEP_S
    bat = np.where(np.abs(grid)[:, None, None] < _HELD_S, bats[np.abs(times).argmin()], np.nan)
    toe = np.column_stack([np.interp(grid, times, axis, np.nan, np.nan) for axis in bats[:, 1].T])
    times, poses = np.tile(times, len(poses)), poses.reshape(-1, len(JOINTS), 6)
    found = np.isfinite(poses[:, 0, 0])
    result = np.empty((len(grid), len(JOINTS), 6))
    for joint in range(len(JOINTS)):
        values = poses[:, joint]
        clearness = np.nan_to_num(values[:, 2] + 0.02)
        strays = (smooth(times, values, clearness, times, 2 * _SMOOTHING_S) - values)[:, :2]
        weights = np.nan_to_num(clearness / (1 + (strays**2).sum(axis=1) / _STRAY**2))
        result[:, joint] = smooth(times, values, weights, grid, _SMOOTHING_S)
    result[..., 2] = smooth(times, poses[..., 2], found, grid, _SMOOTHING_S)
    known = (
        np.abs(times[found] - grid[:, None]) <= np.interp(grid, *_LONGEST_GAPS_S)[:, None]
    ).any(axis=1)
    result[~known] = np.nan
    visibility = np.nan_to_num(result[..., 2]).clip(0, 1)
    return Skeleton(grid, result[..., :2], result[..., 3:], visibility, bat, toe)


def _stature(solid: Floats) -> Floats:
    """The standing height that each pose's bones add up to, however it crouches."""
    lengths = [
        np.linalg.norm(
            solid[..., JOINT[f"{side}_{a}"], :] - solid[..., JOINT[f"{side}_{b}"], :], axis=-1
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
