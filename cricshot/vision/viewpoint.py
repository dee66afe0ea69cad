"""Tells the camera's view and the batter's hand together, from the poses of a stroke.

Side-on, a right-hander from the leg side stands as a left-hander does from the off side, so neither
can be told without the other.
"""

from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from cricshot.arrays import Arrays, Floats, Ints
from cricshot.vision.pose import JOINTS, mirror_poses
from cricshot.vision.stroke import VIEWS, View

WEIGHTS = Path(__file__).with_name("viewpoint.safetensors")
PARTS = 4
"""A stroke's frames are averaged in so many parts, from the backlift to the finish."""
FEATURES = PARTS * (5 * len(JOINTS) + 1)
_HIPS = [JOINTS.index("left_hip"), JOINTS.index("right_hip")]
_PART_ENDS_S = (-0.12, 0.04, 0.2)
_PRIOR = np.array([1.0, 0.0, -1.0])
"""For each view, in logits. People film from the front far more often than the simulator does."""
_SPOTTER_WEIGHTS = np.array([1.0, 0.3, 0.3])
"""What the spotter's logit of the hand counts for in each view. Most that it saw is the front."""


def describe(poses: Floats, offsets_s: Floats) -> Floats:
    """From (N, joints, 6) poses, NaN where absent, at offsets from contact, to (FEATURES,)."""
    found = np.isfinite(poses).all(axis=(1, 2))
    poses, parts = poses[found], np.digitize(offsets_s[found], _PART_ENDS_S)
    flat = 4 * (poses[..., :2] - poses[:, _HIPS, :2].mean(axis=(0, 1)))
    joints = np.dstack([flat, 3 * poses[..., 3:]]).reshape(len(poses), -1)
    shares: Ints = parts == np.arange(PARTS)[:, None]
    means = shares @ np.column_stack([joints, np.ones(len(poses))])
    return np.ravel(means / shares.sum(axis=1, keepdims=True).clip(min=1)).astype(np.float32)


def read_viewpoint(
    poses: Floats, offsets_s: Floats, leftness: float, view: View | None = None
) -> tuple[View, float]:
    """The view, and the logit of a left-hander, from poses as filmed. One at least must be found.

    `leftness` is the spotter's logit. Where it is infinite it stands, as does a given `view`.
    """
    state = np.stack([describe(seen, offsets_s) for seen in (poses, mirror_poses(poses))])
    weights = _weights()
    for number in range(0, len(weights), 2):
        state = state.clip(min=0) if number else state
        state = state @ weights[f"{number}.weight"].T + weights[f"{number}.bias"]
    filmed, mirrored = state.reshape(2, len(VIEWS), 2)
    logits = (filmed + mirrored[:, ::-1]) / 2
    hands = np.outer(_SPOTTER_WEIGHTS, [leftness, -leftness])
    logits = logits - np.logaddexp(0, hands) + _PRIOR[:, None]
    chosen = VIEWS.index(view) if view else int(logits.max(axis=1).argmax())
    return VIEWS[chosen], float(logits[chosen, 1] - logits[chosen, 0])


@cache
def _weights() -> Arrays:
    return {name: value.astype(np.float32) for name, value in load_file(WEIGHTS).items()}
