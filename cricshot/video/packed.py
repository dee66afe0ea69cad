"""A picture held as JPEG, so that a long clip keeps its detail in little memory."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from cricshot.video.colour import Colour
from cricshot.video.picture import Box, Picture

_QUALITIES = (92, 80, 60, 30, 5)


@dataclass(frozen=True, eq=False)
class Packed:
    planes: tuple[NDArray[np.uint8], ...]
    size: tuple[int, int]
    colour: Colour

    @classmethod
    def of(cls, picture: Picture, most_bytes: float) -> Self:
        """At the best quality that fits, or else the worst."""
        for quality in _QUALITIES:
            planes = tuple(
                cv2.imencode(".jpg", plane, (cv2.IMWRITE_JPEG_QUALITY, quality))[1]
                for plane in (picture.y, picture.u, picture.v)
            )
            if sum(map(len, planes)) <= most_bytes:
                break
        return cls(planes, picture.size, picture.colour)

    def rgb(self) -> NDArray[np.uint8]:
        return self._picture().rgb()

    def rgb_of(self, box: Box) -> NDArray[np.uint8]:
        return self._picture().rgb_of(box)

    def rgb_at(self, width: int, height: int) -> NDArray[np.uint8]:
        return self._picture().rgb_at(width, height)

    def _picture(self) -> Picture:
        y, u, v = (np.asarray(cv2.imdecode(p, cv2.IMREAD_GRAYSCALE), np.uint8) for p in self.planes)
        return Picture(y, u, v, self.colour)
