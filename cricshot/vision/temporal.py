"""A small temporal network over a stroke's keypoints, in which attention weighs the frames.

Its forward pass is written once, for numpy's arrays and for torch's.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from cricshot.arrays import Flags, Floats
from cricshot.vision.keypoints import KEYPOINTS, LINKS

FEATURES = 2 * (len(KEYPOINTS) + len(LINKS))
DILATIONS = (1, 2)
_HIPS = [KEYPOINTS.index("left_hip"), KEYPOINTS.index("right_hip")]
_STARTS, _ENDS = (list(ends) for ends in zip(*LINKS, strict=True))


@dataclass(frozen=True)
class TemporalNetwork:
    """Dilated convolutions in time, after which each frame casts a vote for each output."""

    embed: Floats
    """(FEATURES, width)."""
    places: Floats
    """(slots, width): added to the frame at each offset from contact."""
    kernels: Floats
    """(layers, 3 * width, width)."""
    shifts: Floats
    """(layers, width)."""
    interest: Floats
    """(width,): what in a frame draws attention."""
    votes: Floats
    """(width, outputs)."""
    bias: Floats
    """(outputs,)."""

    @classmethod
    def random(cls, slots: int, outputs: int, width: int, rng: np.random.Generator) -> Self:
        """Draw an untrained network."""
        layers = len(DILATIONS)
        weights = (
            rng.normal(0, (3 * FEATURES) ** -0.5, (FEATURES, width)),
            np.zeros((slots, width)),
            rng.normal(0, (9 * width) ** -0.5, (layers, 3 * width, width)),
            *(np.zeros(shape) for shape in ([layers, width], [width], [width, outputs], [outputs])),
        )
        return cls(*(values.astype(np.float32) for values in weights))

    def outputs(self, points: Floats, present: Flags) -> Floats:
        """From (B, slots, keypoints, 2) places and a (B, slots) mask to (B, outputs)."""
        return np.asarray(encode(self, points, present)[0] @ self.votes + self.bias)


def from_hips(points: Any) -> Any:
    """(..., keypoints, 2) places, with the middle of the hips at 0."""
    return points - points[..., _HIPS, :].mean(axis=-2, keepdims=True)


def encode(net: Any, points: Any, present: Any, xp: Any = np) -> tuple[Any, Any]:
    """A batch's (B, width) embeddings and (B, slots) attention. `xp` is numpy or torch."""
    links = points[:, :, _ENDS] - points[:, :, _STARTS]
    directions = links / ((links**2).sum(axis=-1, keepdims=True) + 4e-4) ** 0.5
    both = xp.concatenate([7 * from_hips(points), 1.5 * directions], axis=2)
    seen, slots = present[..., None], present.shape[1]
    state = (both.reshape(*present.shape, -1) @ net.embed + net.places).clip(min=0) * seen
    for kernel, shift, gap in zip(net.kernels, net.shifts, DILATIONS, strict=True):
        normal = _normalised(state) * seen
        margin = xp.zeros_like(normal[:, :gap])
        padded = xp.concatenate([margin, normal, margin], axis=1)
        around = xp.concatenate([padded[:, :slots], normal, padded[:, -slots:]], axis=2)
        state = state + (around @ kernel + shift).clip(min=0)
    state = _normalised(state)
    odds = xp.exp((state @ net.interest).clip(-20, 20)) * present
    attention = odds / odds.sum(axis=1, keepdims=True).clip(min=1e-12)
    return (attention[..., None] * state).sum(axis=1), attention


def _normalised(state: Any) -> Any:
    centred = state - state.mean(axis=-1, keepdims=True)
    return centred * ((centred * centred).mean(axis=-1, keepdims=True) + 1e-5) ** -0.5
