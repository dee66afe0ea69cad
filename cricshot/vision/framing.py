"""Puts right a picture that was filmed sideways, upside down, in poor light or through a net."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np

from cricshot.arrays import Image
from cricshot.video.clip import Clip, DrawnPicture, Frame

_DIM_BELOW, _WHITE, _MOST_GAIN = 140, 225, 8
"""A picture is dim if its highlights are below the first level. They are raised to the second."""
_WIDTHS = (3, 5, 7, 9, 11, 15)
_REGULAR_FROM, _LEAST_CONTRAST = 0.6, 4
"""A net's correlation with itself a hole further on, and its mean contrast in levels of 255."""


class Framing(NamedTuple):
    """What is done to each frame before a model sees it. Boxes are in pixels of the result."""

    turns: int = 0
    """Quarter turns, anticlockwise."""
    red: float = 1.0
    green: float = 1.0
    blue: float = 1.0
    """Each colour's gain."""
    cords: int = 0
    """Dark lines of up to so many pixels are filled in. For light ones it is negative."""

    @classmethod
    def exposing(cls, images: Sequence[Image]) -> Self:
        """Choose the gains that make dim images bright, with white highlights."""
        pixels = np.concatenate([image[::4, ::4].reshape(-1, 3) for image in images])
        highlights = np.percentile(pixels, 99.5, axis=0)
        if highlights.max() >= _DIM_BELOW:
            return cls()
        # Where nothing white is in view, the highlights have a colour of their own.
        levels = highlights.clip(min=max(0.65 * highlights.max(), _WHITE / _MOST_GAIN))
        red, green, blue = (_WHITE / levels).round(2).tolist()
        return cls(0, red, green, blue)

    def image(self, image: Image) -> Image:
        lit = cv2.transform(image, np.diag(self[1:4])) if max(self[1:4]) > 1 else image
        if self.cords:
            operation = cv2.MORPH_CLOSE if self.cords > 0 else cv2.MORPH_OPEN
            lit = cv2.morphologyEx(lit, operation, np.ones((abs(self.cords),) * 2))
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


def find_cords(patch: Image) -> int:
    """The `Framing.cords` that take a net out of a picture, or 0 if no regular mesh covers it."""
    grey = cv2.cvtColor(patch, cv2.COLOR_RGB2GRAY)
    # Cords cover less than the holes do, so they lie on the side to which the detail is skewed.
    is_dark = (cv2.subtract(grey, cv2.blur(grey, (15, 15)), dtype=cv2.CV_32F) ** 3).sum() < 0
    operation = cv2.MORPH_BLACKHAT if is_dark else cv2.MORPH_TOPHAT
    lines = [cv2.morphologyEx(grey, operation, np.ones((width,) * 2)) for width in _WIDTHS]
    means = np.array([part.mean() for part in lines])
    # The narrowest that takes out nearly as much as a wider one does.
    enough = means[:-2] >= np.maximum(0.72 * means[2:], _LEAST_CONTRAST)
    if not enough.any() or _regularity(lines[first := int(enough.argmax())]) < _REGULAR_FROM:
        return 0
    return _WIDTHS[first + 1] * (1 if is_dark else -1)


def _regularity(lines: cv2.typing.MatLike) -> float:
    """How well a picture matches itself when it is moved, in the worse of two directions."""
    reach = min(lines.shape) // 4
    if reach < 12:
        return 0
    middle = lines[reach:-reach, reach:-reach]
    matches = cv2.matchTemplate(lines[reach:], middle, cv2.TM_CCOEFF_NORMED)
    down, across = np.nonzero(matches == cv2.dilate(matches, np.ones((5, 5))))
    scores, moves = matches[down, across], across - reach + 1j * down
    scores[np.abs(moves) < 4] = -1
    turns = np.angle(moves) - np.angle(moves[scores.argmax()])
    return float(scores[np.abs(np.sin(turns)) > 0.5].max(initial=0))
