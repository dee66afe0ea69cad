"""The simulated body: from a pose's few numbers to 3D points, with bones that keep their length.

The origin is where the popping crease meets the line of middle stump. x runs to the bowler, y to a
right-hander's leg side, and z up. `motions.toml` explains each number of a pose.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cricshot.arrays import Floats
from cricshot.vision.keypoints import KEYPOINTS
from cricshot.vision.pose import JOINTS
from cricshot.vision.stroke import Hand

POINTS = (*KEYPOINTS, "bat_face", "ball")
"""`head` is its centre. `bat_face` is where the ball's centre is when the middle of the bat meets
it, so it tells which way the face looks."""
HEAD, GRIP, TOE, FACE, BALL = range(len(JOINTS), len(POINTS))
SHOULDERS, ELBOWS, WRISTS, KNUCKLES, HIPS, KNEES, ANKLES, TOES = (
    slice(first, first + 2) for first in range(1, len(JOINTS), 2)
)
"""Each picks the left and the right of a pair of `POINTS`."""
OTHER_SIDE = np.arange(len(POINTS))
OTHER_SIDE[1:HEAD] += np.tile([1, -1], HEAD // 2)

COLUMNS = {
    "left_foot": ("x", "y", "turn", "heel", "lift"),
    "right_foot": ("x", "y", "turn", "heel", "lift"),
    "hips": ("x", "y", "z", "turn"),
    "chest": ("lean_x", "lean_y", "turn", "tilt", "gaze"),
    "hands": ("x", "y", "z", "left_elbow", "right_elbow"),
    "bat": ("swing", "heading", "tilt", "roll"),
    "left_hand": ("x", "y", "z", "free", "below"),
}
CHANNELS = tuple(f"{part}.{name}" for part, names in COLUMNS.items() for name in names)
"""The numbers of a pose, in centimetres and degrees, for a right-hander of `USUAL_HEIGHT_M`."""
USUAL_HEIGHT_M = 1.78
IMPLEMENTS = {
    "bat": (0.55, 0.73),
    "baseball_bat": (0.6, 0.76),
    "club": (0.96, 0.98),
    "racket": (0.44, 0.6),
    "none": (0.05, 0.1),
}
"""What the hands may hold, each with its metres from the grip to its middle and to its toe."""

UP = np.array([0.0, 0.0, 1.0])
_SIDES, _NEXT_AXIS = np.array([[1.0], [-1.0]]), np.array([1, 2, 0])
_ENDS = np.cumsum([len(names) for names in COLUMNS.values()])
_THIGH, _SHIN, _UPPER_ARM, _FOREARM, _HAND = 0.44, 0.43, 0.29, 0.26, 0.08
_SPINE, _NECK, _HALF_SHOULDERS, _HALF_HIPS = 0.5, 0.185, 0.175, 0.1
_FOOT, _INSTEP, _SOLE, _KNEECAP = 0.15, 0.06, 0.025, 0.07
_HALF_GRIP, _BALL_OFF_BAT, _CLEAR_OF_TRUNK = 0.045, 0.055, 0.21
_STRAIGHTEST = 0.995


@dataclass(frozen=True)
class Player:
    """Who moves: a hand, a build and a manner. The default is a right-handed professional."""

    hand: Hand = "right"
    height_m: float = USUAL_HEIGHT_M
    breadth: float = 1.0
    """Of shoulders, hips and limbs, for that height."""
    arms: float = 1.0
    """Their length, for that height."""
    skill: float = 1.0
    """From 0, a junior's short stride, gentle push and held finish, to 1, a full swing."""
    tempo: float = 1.0
    """How many times faster than the key poses' own times the player moves."""
    faults: tuple[str, ...] = ()
    """Names from the ``faults`` table of `motions.toml`."""

    @classmethod
    def random(cls, rng: np.random.Generator, skill: float | None = None) -> Self:
        """Draw a player of either hand. The less skilled are slower, and more often children."""
        skill = float(rng.beta(1.2, 0.7)) if skill is None else skill
        height_m = rng.normal(1.77, 0.07) - (1 - skill) * rng.uniform(0, 0.45)
        tempo = (0.6 + 0.4 * skill) * rng.lognormal(0, 0.12)
        hand: Hand = "left" if rng.random() < 0.5 else "right"
        return cls(hand, height_m, rng.uniform(0.88, 1.15), rng.uniform(0.95, 1.05), skill, tempo)

    @property
    def scale(self) -> float:
        return self.height_m / USUAL_HEIGHT_M


def solve(poses: Floats, player: Player, implement: str) -> Floats:
    """From (T, channels) poses to (T, points, 3) metres. The ball is NaN.

    Where a pose asks for the impossible, the hips sink until the legs reach the feet, and the bat
    moves until it is clear of the trunk and the ground and both hands reach it.
    """
    left, right, hips, chest, hands, bat, left_hand = np.split(poses, _ENDS[:-1], axis=1)
    points = np.full((len(poses), len(POINTS), 3), np.nan)
    pelvis = _place_legs(points, np.stack([left, right], axis=1), hips, player)

    lean = np.radians(chest[:, :2])
    angle = length(lean) + 1e-9
    spine = np.hstack([lean / angle * np.sin(angle), np.cos(angle)])
    forward = _carried(heading(chest[:, 2]), UP, spine)
    across = _turned(cross(spine, forward), spine, chest[:, 3])
    neck, gaze = pelvis + _SPINE * spine, heading(chest[:, 4])
    points[:, SHOULDERS] = neck[:, None] + _SIDES * across[:, None] * (
        _HALF_SHOULDERS * player.breadth
    )
    points[:, HEAD] = neck + _NECK * unit(spine + 0.35 * gaze)
    points[:, 0] = points[:, HEAD] + 0.095 * gaze - 0.04 * UP

    ahead = heading(bat[:, 1])
    down = _turned(-UP, cross(ahead, UP), bat[:, 2])
    along = _turned(down, ahead, bat[:, 0])
    face = _turned(_turned(ahead, -down, bat[:, 0]), cross(ahead, down), bat[:, 3])
    middle_m, bat_m = IMPLEMENTS[implement]
    grip = neck + hands[:, :3] / 100
    nearest = pelvis + spine * dot(grip - pelvis, spine).clip(0, _SPINE + _NECK)
    grip = nearest + unit(grip - nearest) * length(grip - nearest).clip(min=_CLEAR_OF_TRUNK)

    free, below = left_hand[:, 3:4] / 100, left_hand[:, 4:] / 100
    holds = -_SIDES * (_HALF_GRIP * (1 - 2 * below) * along)[:, None]
    upper, lower = _UPPER_ARM * player.arms, (_FOREARM + _HAND) * player.arms
    lowest = 0.01 - bat_m * along[:, 2]
    for _ in range(4):
        grip[:, 2] = np.maximum(grip[:, 2], lowest)
        for side, pull in ((0, 1 - free), (1, 1)):
            arm = grip + holds[:, side] - points[:, SHOULDERS][:, side]
            grip -= pull * arm * (1 - 0.985 * (upper + lower) / length(arm)).clip(min=0)
    targets = grip[:, None] + holds
    targets[:, 0] += free * (neck + left_hand[:, :3] / 100 - targets[:, 0])

    # An arm at rest points forward and a little out, so that only an impossible one is singular.
    outward, forward = _SIDES * across[:, None], forward[:, None]
    rest, beside = 0.8 * forward + 0.6 * outward, 0.8 * outward - 0.6 * forward
    bends = _turned(-cross(forward, across[:, None]), beside, hands[:, 3:])
    elbows, knuckles = _bend(points[:, SHOULDERS], targets, upper, lower, rest, bends)
    points[:, ELBOWS], points[:, KNUCKLES] = elbows, knuckles
    points[:, WRISTS] = elbows + (knuckles - elbows) * _FOREARM / (_FOREARM + _HAND)
    points[:, GRIP], points[:, TOE] = grip, grip + bat_m * along
    points[:, FACE] = grip + middle_m * along + _BALL_OFF_BAT * face
    points *= player.scale
    return mirror(points) if player.hand == "left" else points


def mirror(points: Floats) -> Floats:
    """The (..., points, 3) of a player of the other hand."""
    mirrored: Floats = points[..., OTHER_SIDE, :] * (1, -1, 1)
    return mirrored


def _place_legs(points: Floats, feet: Floats, hips: Floats, player: Player) -> Floats:
    """Fill in the hips, knees, ankles and toes, and return the middle of the hips, (T, 3)."""
    pointing, heels = heading(feet[..., 2]), feet[..., 3].clip(0, 85)
    toes = np.dstack([feet[..., :2], feet[..., 4].clip(min=0)]) / 100 + _SOLE * UP
    ankles = toes + _FOOT * _turned(-pointing, UP, heels) + _INSTEP * _turned(UP, pointing, heels)
    sockets = _SIDES * heading(hips[:, 3:] + 90) * (_HALF_HIPS * player.breadth)
    pelvis = hips[:, :3] / 100
    spans = length((pelvis[:, None] + sockets - ankles)[..., :2])[..., 0]
    rises = np.sqrt(((0.99 * (_THIGH + _SHIN)) ** 2 - spans**2).clip(min=0.04))
    pelvis[:, 2] = np.minimum(pelvis[:, 2], (ankles[..., 2] + rises).min(axis=1))
    points[:, HIPS] = roots = pelvis[:, None] + sockets
    bends = heading(0.6 * feet[..., 2] + 0.4 * hips[:, 3:])
    points[:, KNEES], points[:, ANKLES] = _bend(roots, ankles, _THIGH, _SHIN, -UP, bends)
    points[:, TOES] = toes + points[:, ANKLES] - ankles
    return pelvis


def _bend(
    roots: Floats, targets: Floats, upper: float, lower: float, rest: Floats, bends: Floats
) -> tuple[Floats, Floats]:
    """Two-bone inverse kinematics: each limb's middle joint, and its end, as near as it reaches.

    `bends` is where the joint points when the limb lies along `rest`. A joint that would go under
    the ground swings round the limb until it rests on it.
    """
    axis = unit(targets - roots)
    span = length(targets - roots).clip(abs(upper - lower) + 0.02, _STRAIGHTEST * (upper + lower))
    part = (span**2 + upper**2 - lower**2) / (2 * span)
    centre, radius = roots + part * axis, np.sqrt(upper**2 - part**2)
    out = _carried(bends, rest, axis)
    least = (_KNEECAP - centre[..., 2:]) / radius
    if (sunk := out[..., 2:] < least).any():
        rising = unit(UP - axis[..., 2:] * axis)
        level, share = cross(axis, rising), (least / (rising[..., 2:] + 1e-9)).clip(-1, 1)
        raised = share * rising + np.copysign(np.sqrt(1 - share**2), dot(out, level)) * level
        out = np.where(sunk, raised, out)
    return centre + radius * out, roots + span * axis


def _carried(vectors: Floats, start: Floats, end: Floats) -> Floats:
    """Vectors at right angles to `start`, after the least rotation that takes it to `end`."""
    return unit(vectors - dot(vectors, end) / (1 + 1e-12 + dot(start, end)) * (start + end))


def _turned(start: Floats, towards: Floats, degrees: Floats) -> Floats:
    angles = np.radians(degrees)[..., None]
    turned: Floats = start * np.cos(angles) + towards * np.sin(angles)
    return turned


def heading(degrees: Floats | float) -> Floats:
    """Level unit vectors: 0 is to the bowler, and 90 to a right-hander's leg side."""
    return _turned(np.array([1.0, 0, 0]), np.array([0, 1.0, 0]), np.asarray(degrees))


def dot(a: Floats, b: Floats) -> Floats:
    """Dot products along the last axis, which is kept."""
    products: Floats = np.vecdot(a, b)[..., None]
    return products


def cross(a: Floats, b: Floats) -> Floats:
    """As `np.cross`, which is slow on small arrays."""
    return (a * b.take(_NEXT_AXIS, -1) - a.take(_NEXT_AXIS, -1) * b).take(_NEXT_AXIS, -1)


def length(vectors: Floats) -> Floats:
    """Lengths along the last axis, which is kept."""
    return np.sqrt(dot(vectors, vectors))


def unit(vectors: Floats) -> Floats:
    return vectors / (length(vectors) + 1e-12)
