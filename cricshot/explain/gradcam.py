"""Grad-CAM: where in each frame a model found more of one shot than of the others.

The gradient is multiplied by the activation place by place, and not averaged over the picture
first (the HiResCAM form). The model weighs each place differently: a bat above the head is not a
bat by the knees, and an averaged gradient would lose that.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from cricshot.arrays import Floats

_BLUR_PATCHES = 0.7
"""A transformer parks some of what it sees in lone background patches; this evens them out."""


def heatmaps(parts: Sequence[Floats]) -> Floats:
    """Turn each input's gradient times activation into maps from 0 to 1.

    All are (classes, N, rows, columns). A shot's heat is its lead over the mean shot.
    """
    total = np.sum(parts, axis=0)
    heat = (total - total.mean(axis=0)).clip(min=0)
    scaled: Floats = heat / heat.max(axis=(1, 2, 3), keepdims=True).clip(min=1e-20)
    return scaled


def stroke_heatmaps(parts: Sequence[Floats]) -> Floats:
    """As `heatmaps`, for maps of a square crop on different grids: they take the coarsest."""
    side = min(part.shape[-1] for part in parts)
    return heatmaps([_smoothed(part, side) for part in parts])


def _smoothed(maps: Floats, side: int) -> Floats:
    """Blurred on a grid of `side` cells, with the same total."""
    shrunk = (
        cv2.resize(m, (side, side), interpolation=cv2.INTER_AREA) for m in np.concatenate(maps)
    )
    blurred = np.array([cv2.GaussianBlur(m, (3, 3), _BLUR_PATCHES) for m in shrunk])
    return np.asarray(blurred.reshape(*maps.shape[:2], side, side) * (maps.shape[-1] / side) ** 2)
