"""One picture, held at half the size of RGB until somebody looks at it."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import cv2
import numpy as np
from av import VideoFrame
from av.video.reformatter import ColorRange, Colorspace
from numpy.typing import NDArray

from cricshot.video.colour import Colour

Plane = NDArray[np.uint8]

BYTES_PER_PIXEL = 1.5

_NATIVE_FORMATS = ("yuv420p", "yuvj420p")


class Box(NamedTuple):
    """A part of a picture, in pixels from its top left corner."""

    left: int
    top: int
    width: int
    height: int


class Orientation(NamedTuple):
    """What makes a stored picture upright: first the transpose, then the flips."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False

    @classmethod
    def of(cls, frame: VideoFrame) -> Self:
        """Read the display matrix, to the nearest quarter turn.

        `VideoFrame.rotation` will not do: it reports a mirror image as a half turn.
        """
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls()
        # A stored point (x, y) is shown at (ax + cy, bx + dy).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        return cls(True, c < 0, b < 0) if abs(b) > abs(a) else cls(False, a < 0, d < 0)

    def apply(self, plane: Plane) -> Plane:
        """Turn an (H, W) plane upright."""
        turned = cv2.transpose(plane) if self.transpose else plane
        if self.flip_x:
            turned = cv2.flip(turned, 1)
        if self.flip_y:
            turned = cv2.flip(turned, 0)
        return np.asarray(turned, np.uint8)


@dataclass(frozen=True, eq=False)
class Picture:
    """Planes of 8-bit 4:2:0 video: `y` is (H, W); `u` and `v` are half that, rounded up.

    The planes are never written to, so threads may share a picture.
    """

    y: Plane
    u: Plane
    v: Plane
    colour: Colour

    @classmethod
    def of(cls, frame: VideoFrame) -> Self:
        """Take a decoded frame of any pixel format, sharing its memory where possible."""
        colour = Colour.of(frame)
        if frame.format.name in _NATIVE_FORMATS and frame.planes[0].line_size < 0:
            # PyAV's buffer for a bottom-up plane runs outside it. Any conversion sets it right.
            frame = frame.reformat(format="yuv444p", threads=1)
        if frame.format.name not in _NATIVE_FORMATS:
            if frame.format.is_rgb or frame.format.has_palette:
                colour = replace(colour, luma_weights=Colour().luma_weights, full_range=True)
                source_space = None
            else:
                # Naming one matrix at both ends changes only the depth and the subsampling.
                source_space = Colorspace.ITU601
            frame = frame.reformat(
                format="yuv420p",
                src_colorspace=source_space,
                dst_colorspace=Colorspace.ITU601,
                dst_color_range=ColorRange.JPEG if colour.full_range else ColorRange.MPEG,
                threads=1,
            )
        y, u, v = (
            np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, -1)[:, : plane.width]
            for plane in frame.planes
        )
        return cls(y, u, v, colour)

    @property
    def size(self) -> tuple[int, int]:
        """Width and height in pixels."""
        return self.y.shape[1], self.y.shape[0]

    def rgb(self) -> NDArray[np.uint8]:
        """A new (H, W, 3) array of SDR RGB."""
        width, height = self.size
        u, v = (cv2.resize(plane, None, fx=2, fy=2)[:height, :width] for plane in (self.u, self.v))
        return self.colour.to_rgb(np.asarray(cv2.merge([self.y, u, v]), np.uint8))

    def rgb_of(self, box: Box) -> NDArray[np.uint8]:
        """That part of `rgb`, without converting the rest."""
        # A pixel's colour is blended from samples up to two pixels away.
        left, top = (max(0, start // 2 * 2 - 2) for start in box[:2])
        inner = box._replace(left=box.left - left, top=box.top - top)
        outer = Box(left, top, inner.left + box.width + 2, inner.top + box.height + 2)
        return window(self.cropped(outer).rgb(), inner)

    def rgb_at(self, width: int, height: int) -> NDArray[np.uint8]:
        """`rgb` at a smaller size, shrunk before it is converted."""
        planes = [scaled(plane, (width, height)) for plane in (self.y, self.u, self.v)]
        return self.colour.to_rgb(np.asarray(cv2.merge(planes), np.uint8))

    def upright(self, orientation: Orientation) -> Self:
        """The picture turned and mirrored."""
        y, u, v = map(orientation.apply, (self.y, self.u, self.v))
        return replace(self, y=y, u=u, v=v)

    def cropped(self, box: Box) -> Self:
        """A view of a part of the picture."""
        y, u, v = map(window, (self.y, self.u, self.v), (box, _halved(box), _halved(box)))
        return replace(self, y=y, u=u, v=v)

    def resized(self, width: int, height: int) -> Self:
        """A copy at that size, which keeps none of the decoder's memory alive."""
        half = _half(width), _half(height)
        y, u, v = map(scaled, (self.y, self.u, self.v), ((width, height), half, half))
        return replace(self, y=y, u=u, v=v)

    def within(self, short_side: int) -> Self:
        """A copy whose shorter side is no longer than that."""
        scale = min(1.0, short_side / min(self.size))
        return self.resized(*(max(2, round(side * scale)) for side in self.size))

    def fitted(self, width: int, height: int) -> Self:
        """A copy at that size, centred on black if stretching would change its shape."""
        scale = min(width / self.size[0], height / self.size[1])
        inner_width, inner_height = (max(1, round(side * scale)) for side in self.size)
        if inner_width * inner_height > 0.97 * width * height:
            return self.resized(width, height)
        box = Box(
            (width - inner_width) // 2, (height - inner_height) // 2, inner_width, inner_height
        )
        grey = np.full((_half(height), _half(width)), 128, np.uint8)
        black = np.full((height, width), self.colour.black, np.uint8)
        canvas = replace(self, y=black, u=grey, v=grey.copy())
        middle, inner = canvas.cropped(box), self.resized(inner_width, inner_height)
        middle.y[:], middle.u[:], middle.v[:] = inner.y, inner.u, inner.v
        return canvas


def _half(length: int) -> int:
    return (length + 1) // 2


def _halved(box: Box) -> Box:
    return Box(box.left // 2, box.top // 2, _half(box.width), _half(box.height))


def window(plane: Plane, box: Box) -> Plane:
    return plane[box.top : box.top + box.height, box.left : box.left + box.width]


def scaled(plane: Plane, size: tuple[int, int]) -> Plane:
    # Bilinear scaling aliases below half size, and area averaging is quick only by whole factors.
    halved: cv2.typing.MatLike = plane
    while halved.shape[1] >= 2 * size[0] and halved.shape[0] >= 2 * size[1]:
        halved = cv2.resize(halved, (halved.shape[1] // 2, halved.shape[0] // 2))
    return np.asarray(cv2.resize(halved, size), np.uint8)
