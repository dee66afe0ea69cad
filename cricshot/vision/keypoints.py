"""The keypoint finder: the striker's joints and bat, from the backbone's tokens.

It is a small convolutional head, which learnt from the simulator's pictures and from real frames.
"""

from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from cricshot.arrays import Arrays, Floats, softmax
from cricshot.runtime.graph import INPUT, Graph
from cricshot.vision.backbone import PATCH, Backbone
from cricshot.vision.pose import BONES, JOINTS, OTHER_SIDE

WEIGHTS = Path(__file__).with_name("keypoints.safetensors")
BACKBONE, CROP_SIZE = Backbone(), 168
"""What `WEIGHTS` were trained on."""
KEYPOINTS = (*JOINTS, "head", "bat_grip", "bat_toe")
HEAD, GRIP, TOE = range(len(JOINTS), len(KEYPOINTS))
LINKS = (*BONES, (GRIP, TOE))
CELLS = 2 * CROP_SIZE // PATCH
"""The heatmaps are this many cells a side: two for each of the backbone's patches."""
DILATIONS = (1, 2, 3, 1)
_NEAR = 0.07
"""A point's confidence is the part of its heatmap within about this share of the crop."""


class KeypointFinder:
    """The head, ready to run."""

    def __init__(self, weights: Arrays) -> None:
        floats = {name: value.astype(np.float32) for name, value in weights.items()}
        self.embedding = floats["embed.weight"]
        """Its first layer, (width, the backbone's width)."""
        graph = Graph(floats, ["N", CELLS // 2, CELLS // 2, BACKBONE.width])
        state = graph.add("Add", graph.linear(INPUT, *graph.parameters("embed")), floats["places"])
        state = graph.add("Transpose", graph.add("Gelu", state), perm=(0, 3, 1, 2))
        state = graph.convolve(graph.residual_stack(state, DILATIONS), *graph.parameters("out.0"))
        self._logits = graph.session(graph.add("DepthToSpace", state, blocksize=2, mode="CRD"))

    def __call__(self, tokens: Floats) -> Floats:
        """From N crops' tokens to (N, keypoints, 3): x and y as shares of the crop, and confidence.

        A point beyond the crop is put at its edge.
        """
        logits = self._logits(tokens.astype(np.float32))
        flat, middles = logits.reshape(*logits.shape[:2], -1), (np.arange(CELLS) + 0.5) / CELLS
        # Sharpened, so that a faint second peak does not draw the point towards it.
        heat, sharp = (softmax(power * flat).reshape(logits.shape) for power in (1, 2))
        x, y = (sharp.sum(axis=axis) @ middles for axis in (2, 3))
        across, down = (np.exp(-(((middles - at[..., None]) / _NEAR) ** 2) / 2) for at in (x, y))
        confidence = np.einsum("nkrc,nkr,nkc->nk", heat, down, across)
        return np.stack([x, y, confidence], axis=-1, dtype=np.float32)


@cache
def load_keypoint_finder() -> KeypointFinder:
    return KeypointFinder(load_file(WEIGHTS))


def mirror_keypoints(points: Floats) -> Floats:
    """The (..., keypoints, 2 or 3) points that a mirrored crop would show."""
    mirrored = points[..., [*OTHER_SIDE, HEAD, GRIP, TOE], :]
    mirrored[..., 0] = 1 - mirrored[..., 0]
    return mirrored
