"""Finds jump cuts, where the scene stays and its colours with it, but time does not."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.ndimage import maximum_filter

from cricshot.arrays import Ints
from cricshot.video.picture import Picture

_SIZE = (80, 45)
_NEIGHBOURS = np.arange(-5, 6) != 0
"""Enough to reach past the repeated frames of slow motion."""
_SUDDEN = 2.5
_LEAST_CHANGE = 2.0
"""In luma levels. A keyframe's flicker on a still scene is less."""


def find_jumps(pictures: Sequence[Picture]) -> Ints:
    """The pictures that differ from the one before far more than any near them do."""
    if len(pictures) < 2:
        return np.zeros(0, int)
    every = max(1, pictures[0].size[0] // (2 * _SIZE[0]))
    lumas = (np.ascontiguousarray(picture.y[::every, ::every]) for picture in pictures)
    small = np.stack([cv2.resize(luma, _SIZE, interpolation=cv2.INTER_AREA) for luma in lumas])
    changes = np.abs(np.diff(small.astype(np.int16), axis=0)).mean(axis=(1, 2))
    usual = maximum_filter(changes, footprint=_NEIGHBOURS, mode="constant")
    return np.flatnonzero((changes > _SUDDEN * usual) & (changes > _LEAST_CHANGE)) + 1
