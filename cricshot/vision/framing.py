"""Puts right a picture that was filmed sideways, upside down or in poor light."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np

from cricshot.arrays import Image
from cricshot.video.clip import Clip, DrawnPicture, Frame

_DIM_BELOW, _WHITE, _MOST_GAIN = 140, 225, 8
"""A picture is dim if its highlights are below the first level. They are raised to the second."""


class Framing(NamedTuple):
    """What is done to each frame before a model sees it. Boxes are in pixels of the result."""

    turns: int = 0
    """Quarter turns, anticlockwise."""
    red: float = 1.0
    green: float = 1.0
    blue: float = 1.0
    """Each colour's gain."""

    @classmethod
    def exposing(cls, images: Sequence[Image]) -> Self:
        """Choose the gains that make dim images bright, with white highlights."""
        pixels = np.concatenate([image[::4, ::4].reshape(-1, 3) for image in images])
        highlights = np.percentile(pixels, 99.5, axis=0)
        if highlights.max() >= _DIM_BELOW:
            return cls()
        # Where nothing white is in view, the highlights have a colour of their own.
        levels = highlights.clip(min=max(0.65 * highlights.max(), _WHITE / _MOST_GAIN))
        return cls(0, *(_WHITE / levels).round(2).tolist())

    def image(self, image: Image) -> Image:
        lit = cv2.transform(image, np.diag(self[1:])) if max(self[1:]) > 1 else image
        return np.ascontiguousarray(np.rot90(lit, self.turns))

    def frame(self, frame: Frame) -> Frame:
        if self == Framing():
            return frame
        width, height = frame.size
        size = (height, width) if self.turns % 2 else (width, height)
        return DrawnPicture(size, lambda: self.image(frame.rgb()))

    def clip(self, clip: Clip) -> Clip:
        if self == Framing():
            return clip
        return Clip([self.frame(clip[i]) for i in range(len(clip))], clip.times, clip.start_s)
