"""Estimates the striker's pose through a stroke, and the bat at contact, and smooths them.

MediaPipe is not mirror-symmetric, so each frame is read as filmed and in a mirror. The mean of the
two estimates favours neither hand, and where they differ the picture does not settle the matter.
Its usual mistakes on a batter are corrected first: the keeper, swapped limbs and stray arms.
"""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from cricshot.arrays import Flags, Floats, Image, Ints
from cricshot.technique.geometry import FAINTEST_JOINT, JOINT, STEP_S, Skeleton
from cricshot.video.clip import Clip
from cricshot.vision import bat
from cricshot.vision.framing import Framing
from cricshot.vision.pixels import CropModel, crop, crop_frame
from cricshot.vision.pose import CROP_SIZE, JOINTS, in_frame, mirror_poses
from cricshot.vision.stroke import StrokeProposal, Window

OFFSETS_S = np.r_[-0.8, -0.68, -0.57, -0.45, -0.35, -0.27, np.arange(-6, 6) / 30, 0.25, 0.33, 0.42]
"""From contact, in the batter's own time: every frame of the swing, and fewer on each side."""
_CLEAR_MARGIN, _FADE = 0.03, 0.08
"""In heights of the striker's box: how far round it the picture stays sharp, and then fades."""
_BLUR = (51, 51)
_HELMET_RADIUS = 0.09
"""In heights of the striker's box."""
_GOING_DOWN_S = (-0.45, -0.15)

SMALLEST_BATTER = 60
"""The least standing height that is measured, in pixels."""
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
class PoseEstimates:
    """The raw poses and bats of N frames of one stroke, laid out as in the framed clip."""

    frames: Ints
    """(N,) indices into the clip."""
    offsets_s: Floats
    """(N,) from contact, in the batter's own time: slow motion is undone."""
    squares: Floats
    """(N, 4) the crops: left, top, right and bottom, in pixels of the clip."""
    boxes: Floats
    """(N, 4) the striker, in pixels of the clip."""
    poses: Floats
    """(2, N, joints, 6) as `PoseEstimator` gives them; the second was read in a mirror."""
    size: tuple[int, int]
    """The clip's width and height."""
    left_handed: bool
    bats: Floats
    """(N, 2, 2) grip and toe in pixels of the clip; NaN where not found, or not looked for."""
    helmet: Floats
    """(2,) the batter's, in pixels of the frame of contact; NaN if it was not found."""
    framing: Framing = Framing()

    @property
    def contact(self) -> int:
        """Which of the N frames is nearest to contact."""
        return int(np.abs(self.offsets_s).argmin())


def estimate_poses(
    clip: Clip, proposal: StrokeProposal, poses: CropModel, bats: CropModel, reach: int = 0
) -> PoseEstimates:
    """Read the poses, and the bat in the frame of contact and `reach` frames on each side of it."""
    contact_s, slowdown = proposal.stroke.contact_s, proposal.slowdown
    clip = proposal.track.framing.clip(clip)
    times = float(clip.times[clip.index_at(contact_s)]) + OFFSETS_S * slowdown
    # A gentle stroke's finish comes later than any of those.
    times = np.append(times, max(times[-1], proposal.stroke.end_s))
    window = Window.round(clip, proposal.track, times, mirrored=False)
    frames, first = np.unique(window.frames, return_index=True)
    squares, offsets_s = window.squares[first], (clip.times[frames] - contact_s) / slowdown
    contact = int(np.abs(offsets_s).argmin())
    near = slice(max(contact - reach, 0), contact + reach + 1)
    found = np.full((len(frames), 3, 2), np.nan)
    found[near] = _find_bats(clip, frames[near], squares[near].round(), bats)
    boxes = np.array([proposal.track.box_at(time) for time in clip.times[frames]])
    boxes = without_keeper(boxes, offsets_s, found[contact, 2])
    crops = np.stack(
        [
            _isolated_crop(clip.rgb(i), *place)
            for i, *place in zip(frames, squares, boxes, strict=True)
        ]
    )
    return PoseEstimates(
        frames,
        offsets_s,
        squares,
        boxes,
        np.stack([poses(crops), mirror_poses(poses(crops[:, :, ::-1]))]),
        (clip.width, clip.height),
        proposal.hand == "left",
        found[:, :2],
        found[contact, 2],
        proposal.track.framing,
    )


def _find_bats(clip: Clip, frames: Ints, squares: Floats, finder: CropModel) -> Floats:
    crops = [crop_frame(clip[i], s, bat.CROP_SIZE) for i, s in zip(frames, squares, strict=True)]
    corners, far_corners = squares[:, None, :2], squares[:, None, 2:]
    return corners + finder(np.stack(crops)) * (far_corners - corners)


def without_keeper(boxes: Floats, offsets_s: Floats, helmet: Floats) -> Floats:
    """Lower the boxes of a batter on one knee, which stay tall and take in the keeper's head."""
    _, top, _, bottom = boxes[np.abs(offsets_s).argmin()]
    excess = (helmet[1] - top) / (bottom - top) - _HELMET_RADIUS
    if not _HELMET_RADIUS / 2 < excess < 0.5:
        return boxes
    lowered = boxes.copy()
    lowered[:, 1] += np.interp(offsets_s, _GOING_DOWN_S, (0, excess)) * (boxes[:, 3] - boxes[:, 1])
    return lowered


def _isolated_crop(frame: Image, square: Floats, box: Floats) -> Image:
    """The crop with all but the striker blurred, or MediaPipe often reads the keeper."""
    pixels = crop(frame, square, CROP_SIZE)
    near, far = (box.reshape(2, 2) - square[:2]) * CROP_SIZE / (square[2] - square[0])
    places = np.arange(CROP_SIZE)[:, None] + 0.5
    outside = np.maximum(near - places, places - far) / max(far[1] - near[1], 1)
    beyond = np.maximum(outside[None, :, 0], outside[:, None, 1])
    veil = np.clip((beyond - _CLEAR_MARGIN) / _FADE, 0, 1).astype(np.float32)
    blurred = cv2.blur(cv2.blur(pixels, _BLUR), _BLUR)
    return np.asarray(cv2.blendLinear(pixels, blurred, 1 - veil, veil))


@dataclass(frozen=True, eq=False)
class Body:
    """The striker's smoothed pose through one stroke, and what maps it back to the clip."""

    skeleton: Skeleton
    """The skeleton from both estimates together, which is what is measured."""
    per_estimate: tuple[Skeleton, Skeleton]
    """The skeleton from each estimate alone: as filmed, and in a mirror."""
    hips: Floats
    """(N, 2) in pixels of each frame that was read."""
    heights: Floats
    """(N,) the batter's standing height in pixels, which changes as the camera zooms."""
    estimates: PoseEstimates

    @classmethod
    def of(cls, estimates: PoseEstimates) -> Self | None:
        """Build the body from its pose estimates, or return None if no pose fits the striker."""
        pixels = np.stack([in_frame(poses, estimates.squares) for poses in estimates.poses])
        fits = _fits_striker(pixels[..., :2], estimates)
        if not fits.any():
            return None
        inside = np.minimum(pixels[..., :2], estimates.size - pixels[..., :2]).min(axis=-1) >= 0
        hips = _hips_of(pixels[..., :2])
        poses = np.concatenate(
            [pixels[..., :2] - hips[..., None, :], pixels[..., 2:] * inside[..., None]], axis=-1
        )
        poses = np.concatenate([poses, estimates.poses[..., 3:]], axis=-1)
        poses[~fits] = np.nan
        if estimates.left_handed:
            # `mirror_poses` turns a share x into 1 - x, and these are offsets from the hips.
            poses = mirror_poses(poses) - np.eye(6)[0]

        times = estimates.offsets_s
        poses = np.stack([_unswap_limbs(estimate) for estimate in poses])
        stature_m = float(np.nanmedian(_standing_height(poses[..., 3:])))
        zoom = np.log(_pixels_a_metre(poses) * stature_m)
        both_times, weights = np.tile(times, 2), fits.ravel()
        heights = np.exp(smooth(both_times, zoom.reshape(-1, 1), weights, times, _ZOOM_S))
        poses[..., :2] *= np.array([1, -1]) / heights[:, None]
        poses[..., 3:] *= np.array([1, -1, 1]) / stature_m
        poses = _hide_stray_arms(poses)
        between = smooth(both_times, hips.reshape(-1, 2), weights, times, _HIPS_S)
        bats = (estimates.bats - between[:, None]) * _axis_signs(estimates) / heights[:, None]
        first, second, both = (_smoothed(times, p, bats) for p in (poses[:1], poses[1:], poses))
        return cls(both, (first, second), between, heights[:, 0], estimates)

    @property
    def is_too_small(self) -> bool:
        """Whether the batter covers too few pixels to be measured."""
        return bool(np.median(self.heights) < SMALLEST_BATTER)

    def in_pixels(self, places: Floats, read: int) -> Floats:
        """Map (..., 2) skeleton points to pixels of the clip, in the `read`-th frame read."""
        pixels: Floats = self.hips[read] + places * _axis_signs(self.estimates) * self.heights[read]
        return pixels


def _axis_signs(estimates: PoseEstimates) -> Floats:
    """The directions of a skeleton's axes among the clip's pixels."""
    return np.array([-1.0 if estimates.left_handed else 1.0, -1.0])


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
    """Smooth (estimates, N, joints, 6) poses, in heights, into one skeleton."""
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
    longest_gaps_s = np.interp(grid, *_LONGEST_GAPS_S)
    known = (np.abs(times[found] - grid[:, None]) <= longest_gaps_s[:, None]).any(axis=1)
    result[~known] = np.nan
    visibility = np.nan_to_num(result[..., 2]).clip(0, 1)
    return Skeleton(grid, result[..., :2], result[..., 3:], visibility, bat, toe)


def _standing_height(points_3d: Floats) -> Floats:
    """The standing height that each pose's bones add up to, however it crouches."""
    chain = ("ankle", "knee", "hip", "shoulder")
    sides = [[JOINT[f"{side}_{part}"] for part in chain] for side in ("front", "back")]
    lengths = np.linalg.norm(np.diff(points_3d[..., sides, :], axis=-2), axis=-1)
    stature: Floats = lengths.sum(axis=(-2, -1)) / 2 / ANKLE_TO_SHOULDER
    return stature


def _pixels_a_metre(poses: Floats) -> Floats:
    """How much larger each pose is in the picture than MediaPipe's model of it, seen flat."""
    variances = poses.var(axis=-2)
    scale: Floats = np.sqrt(variances[..., :2].sum(axis=-1) / variances[..., 3:5].sum(axis=-1))
    return scale


def _hips_of(joints: Floats) -> Floats:
    middle: Floats = joints[..., [JOINT["front_hip"], JOINT["back_hip"]], :].mean(axis=-2)
    return middle


def _fits_striker(joints: Floats, estimates: PoseEstimates) -> Flags:
    """(estimates, N): whether a pose has its feet, hips and head where the striker has them.

    Even with the rest of the picture blurred, MediaPipe may give the batter the keeper's head.
    """
    left, top, right, bottom = estimates.boxes.T
    height, across, nose = bottom - top, _hips_of(joints)[..., 0], joints[..., JOINT["nose"], :]
    feet = np.column_stack([(left + right) / 2, bottom])
    helmet = feet + estimates.helmet - feet[estimates.contact]
    astray = np.linalg.norm(nose - helmet, axis=-1) > _FARTHEST_NOSE * height
    fits: Flags = (
        (np.abs(joints[..., 1].max(axis=-1) - bottom) < 0.2 * height)
        & (top < nose[..., 1])
        & (nose[..., 1] < top + 0.4 * height)
        & (left < across)
        & (across < right)
        & ~(astray & (np.abs(estimates.offsets_s) < _HEAD_STILL_S))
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
