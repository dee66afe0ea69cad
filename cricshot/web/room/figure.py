"""A stroke as a moving stick figure, which is all that the wall ever holds of a clip."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cricshot.analysis import Evidence
from cricshot.arrays import Floats
from cricshot.vision.keypoints import GRIP, HEAD, TOE
from cricshot.vision.pose import BONES, JOINTS

_FAINTEST_JOINT = 0.3
_MARGIN = 9
"""Of a square of 100, to leave room for the head."""
_TRUNK = [JOINTS.index(j) for j in ("left_shoulder", "right_shoulder", "right_hip", "left_hip")]
_ANKLES = [JOINTS.index("left_ankle"), JOINTS.index("right_ankle")]


@dataclass(frozen=True)
class Figure:
    """The parts of a figure, each as an SVG path for every frame, in a square of 100."""

    trunk: tuple[str, ...]
    limbs: tuple[str, ...]
    head: tuple[str, ...]
    bat: tuple[str, ...]
    swing: str
    """The path of the bat's toe through the whole stroke."""

    @classmethod
    def of(cls, evidence: Evidence | None) -> Self | None:
        """The striker's figure, unless the model found no skeleton."""
        if evidence is None or not np.isfinite(evidence.skeletons).all(axis=(1, 2)).any():
            return None
        points = _filled(evidence.skeletons)
        # A camera that pans would leave the figure small in a wide square.
        feet, frames = points[:, _ANKLES].mean(axis=1), np.linspace(-1, 1, len(points))
        points -= np.outer(frames, frames @ feet / (frames @ frames))[:, None]
        low, high = points.min(axis=(0, 1)), points.max(axis=(0, 1))
        points = 50 + (points - (low + high) / 2) * (100 - 2 * _MARGIN) / max(*(high - low), 1)
        has_bat = points.shape[1] > TOE
        head = HEAD if has_bat else JOINTS.index("nose")

        def paths(*lines: list[int], end: str = "") -> tuple[str, ...]:
            return tuple("".join(_path(frame[line]) + end for line in lines) for frame in points)

        return cls(
            paths(_TRUNK, end="Z"),
            paths(*map(list, BONES)),
            paths([head, head]),
            paths([GRIP, TOE]) if has_bat else (),
            _curve(points[:, TOE]) if has_bat else "",
        )


def _filled(skeletons: Floats) -> Floats:
    """(N, joints, 2) places, with each faint sighting taken from the joint's clearer ones."""
    frames, confidence = np.arange(len(skeletons)), np.nan_to_num(skeletons[..., 2], nan=-1)
    clear = confidence >= np.minimum(_FAINTEST_JOINT, np.median(confidence, axis=0).clip(min=0))
    tracks = [
        [np.interp(frames, frames[seen], joint[seen, axis]) for axis in (0, 1)]
        for joint, seen in zip(skeletons.swapaxes(0, 1), clear.T, strict=True)
    ]
    return np.array(tracks).transpose(2, 0, 1)


def _path(points: Floats) -> str:
    return f"M{_pairs(points)}"


def _curve(points: Floats) -> str:
    """A smooth line from the first point to the last, which the others draw towards them."""
    ends = np.vstack([(points[:-1] + points[1:]) / 2, points[-1:]])
    return f"{_path(points[:1])}Q{_pairs(np.hstack([points, ends]).reshape(-1, 2))}"


def _pairs(points: Floats) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
