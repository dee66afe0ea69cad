"""MediaPipe's usual mistakes on a batter: the keeper, swapped limbs, and arms off the bat."""

import numpy as np

from cricshot.arrays import Flags, Floats
from cricshot.technique.reading import Readings
from cricshot.technique.skeleton import FAINTEST_JOINT, JOINT

_SWAP_COST = 0.06
"""In metres of movement a frame: how much smoother a swap of sides must make the limbs."""
_FARTHEST_NOSE, _HEAD_STILL_S = 0.13, 0.1
"""In heights of the striker's box: from the helmet, for this long on each side of contact."""
_FARTHEST_HANDS = 0.25
"""In heights, from each other."""
_LIMBS = tuple(
    [JOINT[f"front_{part}"] for part in parts]
    for parts in (("elbow", "wrist", "index"), ("knee", "ankle", "toe"))
)
_ARMS = [joint + side for joint in _LIMBS[0] for side in (0, 1)]


def hips_of(joints: Floats) -> Floats:
    middle: Floats = joints[..., [JOINT["front_hip"], JOINT["back_hip"]], :].mean(axis=-2)
    return middle


def fits_striker(joints: Floats, readings: Readings) -> Flags:
    """(readings, N): whether a pose has its feet, hips and head where the striker has them.

    Even with the rest of the picture blurred, MediaPipe may give the batter the keeper's head.
    """
    left, top, right, bottom = readings.boxes.T
    height, across, nose = bottom - top, hips_of(joints)[..., 0], joints[..., JOINT["nose"], :]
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


def without_stray_arms(poses: Floats) -> Floats:
    """(..., joints, 6) in heights. Hands too far apart to be on one handle hide both arms."""
    front, back = (poses[..., JOINT[f"{side}_wrist"], :] for side in ("front", "back"))
    apart = np.linalg.norm((front - back)[..., :2], axis=-1) > _FARTHEST_HANDS
    stray = apart & (np.minimum(front[..., 2], back[..., 2]) >= FAINTEST_JOINT)
    poses = poses.copy()
    poses[..., _ARMS, 2] *= ~stray[..., None]
    return poses


def unswapped(poses: Floats) -> Floats:
    """(N, joints, 6) with arms or legs changed back where MediaPipe swapped them for a moment."""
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
