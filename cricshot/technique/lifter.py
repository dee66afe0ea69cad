"""The pose lifter: from a right-hander's joints in the picture to their places on the pitch.

A small network, which learnt from the simulator, infers each joint's depth and where the camera
stands. It starts from the joints as they were seen, and adds only a correction to them. It also
tells a drive or a block from other shots, which the classifier cannot do once the stroke is faulty.
"""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors.numpy import load_file

from cricshot.arrays import Arrays, Floats, Ints
from cricshot.technique.geometry import HIPS
from cricshot.technique.poses import CONTACT_SLOT, SLOTS
from cricshot.vision.keypoints import KEYPOINTS
from cricshot.vision.pose import JOINTS
from cricshot.vision.stroke import VIEWS

WEIGHTS = Path(__file__).with_name("lifter.safetensors")
_PLACES, _FRAME, _STROKE = 3 * len(KEYPOINTS), 128, 256
_BLOCKS = [f"stroke_{depth}" for depth in range(4)]
LAYERS = {
    "read": (_PLACES + 4 + len(VIEWS), _FRAME),
    "frame": (_FRAME, _FRAME),
    "gather": (SLOTS * _FRAME, _STROKE),
    **dict.fromkeys(_BLOCKS, (_STROKE, _STROKE)),
    "straight": (_STROKE, 1),
    "camera": (_STROKE, 9),
    "scatter": (_STROKE, SLOTS * _FRAME),
    "mix": (_FRAME, _FRAME),
    "places": (_FRAME, _PLACES),
    "zoom": (_FRAME, 1),
    "travel": (_FRAME, 3),
}
"""Each linear layer's inputs and outputs."""
_SPREAD = 0.24
"""How far a batter's joints usually lie from their middle in the picture, in heights."""


class Lifted(NamedTuple):
    """B strokes in three dimensions, in standing heights. Training fills it with tensors."""

    seen: Any
    """(B, slots, keypoints, 3) from the hips, along the camera's axes."""
    rotations: Any
    """(B, 3, 3) the camera's axes on the pitch: right, down and ahead."""
    travel: Any
    """(B, slots, 3) the hips from where they are at contact."""
    straight: Any
    """(B,) the log odds that a shot with a straight bat was meant, however it was played."""

    @property
    def points(self) -> Any:
        """(B, slots, keypoints, 3) along the pitch's axes, from the hips at contact."""
        return self.seen @ self.rotations[:, None] + self.travel[:, :, None]

    @property
    def azimuths(self) -> Floats:
        """(B,) the camera's, in degrees: 0 at the bowler's end, and -90 on the off side."""
        x, y, _ = -self.rotations[:, 2].T
        return np.asarray(np.degrees(np.arctan2(y, x)))


def inputs_of(pixels: Floats, offsets_s: Floats, views: Ints) -> tuple[Floats, Floats]:
    """The network's features, and the places that it starts from.

    `pixels` are (B, slots, keypoints, 2) and `offsets_s` (B, slots), both NaN where unknown.
    `views` are places in `VIEWS`.
    """
    hips = pixels[:, :, HIPS].mean(axis=2, keepdims=True)
    places, joints = pixels - hips, (pixels - hips)[:, :, : len(JOINTS)]
    known = np.isfinite(places[..., :1])
    counts = known[:, :, : len(JOINTS)].sum(axis=2, keepdims=True)
    middles = np.nansum(joints, axis=2, keepdims=True) / counts.clip(min=1)
    squares = np.nansum((joints - middles) ** 2, axis=(1, 2, 3), keepdims=True)
    heights = np.sqrt(squares / counts.sum(axis=1, keepdims=True)) / _SPREAD
    places = np.where(known, places / heights, 0)
    moves = np.nan_to_num((hips - hips[:, [CONTACT_SLOT]]) / heights)[:, :, 0]
    parts = (
        np.concatenate([4 * places, ~known], axis=-1).reshape(len(pixels), SLOTS, -1),
        4 * moves,
        np.nan_to_num(offsets_s).clip(-1.5, 1.5)[..., None],
        np.ones((*offsets_s.shape, 1)),
        np.eye(len(VIEWS))[views, None].repeat(SLOTS, axis=1),
    )
    features = np.concatenate(parts, axis=-1, dtype=np.float32) * (counts[:, :, 0] > 0)
    return features, np.concatenate([places, 0 * known], axis=-1, dtype=np.float32)


def lift(
    weights: Mapping[str, Any],
    features: Any,
    places: Any,
    relu: Callable[[Any], Any] = lambda state: state.clip(min=0),
) -> Lifted:
    """Run the network. It is written once, in what numpy's arrays and torch's tensors share.

    Training passes torch's own `relu`, whose gradient is far quicker than that of `clip`.
    """

    def linear(name: str, state: Any) -> Any:
        return state @ weights[f"{name}_weight"] + weights[f"{name}_bias"]

    def residual(name: str, state: Any) -> Any:
        return state + relu(linear(name, state))

    count = len(features)
    frames = residual("frame", relu(linear("read", features)))
    stroke = linear("gather", frames.reshape(count, -1))
    for name in _BLOCKS:
        stroke = stroke + linear(name, relu(stroke))
    frames = residual("mix", frames + linear("scatter", stroke).reshape(frames.shape)) / 10
    seen = places + places * linear("zoom", frames)[..., None]
    seen = seen + linear("places", frames).reshape(places.shape)
    rotations = linear("camera", stroke).reshape(count, 3, 3) / 4
    return Lifted(seen, rotations, linear("travel", frames), linear("straight", stroke)[:, 0])


@cache
def load_lifter() -> Arrays:
    return {name: values.astype(np.float32) for name, values in load_file(WEIGHTS).items()}
