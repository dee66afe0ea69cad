"""One picture, held as YUV planes or as JPEG, and its conversion to 8-bit SDR (BT.709) RGB."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, NamedTuple, Self

import cv2
import numpy as np
from av import VideoFrame
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc
from numpy.typing import NDArray

from cricshot.arrays import Image

Transfer = Literal["sdr", "hlg", "pq"]
Plane = NDArray[np.uint8]

BYTES_PER_PIXEL = 1.5
# The shares of red and blue in luma, by FFmpeg's AVColorSpace number.
_BT601 = (0.299, 0.114)
_LUMA_WEIGHTS = {1: (0.2126, 0.0722), 7: (0.212, 0.087), 9: (0.2627, 0.0593), 10: (0.2627, 0.0593)}
_TRANSFERS: dict[int, Transfer] = {ColorTrc.ARIB_STD_B67: "hlg", ColorTrc.SMPTE2084: "pq"}
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
)
_HDR_WHITE_NITS = 203.0  # A white shirt, by ITU-R BT.2408.
_KNEE = 0.6  # Light below this share of white is kept as it is; highlights roll off above it.
_SDR_GAMMA = 2.4
_NATIVE_FORMATS = ("yuv420p", "yuvj420p")
_JPEG_QUALITIES = (92, 80, 60, 30, 5)


@dataclass(frozen=True)
class ColourSpace:
    """How 8-bit Y, Cb and Cr samples stand for colours."""

    luma_weights: tuple[float, float] = _BT601
    full_range: bool = False
    transfer: Transfer = "sdr"
    wide_gamut: bool = False

    @classmethod
    def of(cls, frame: VideoFrame) -> Self:
        """Read the tags of a YUV frame.

        An untagged one is BT.601 at any size. FFmpeg and OpenCV write such files so, and a guess
        from the size would change a clip's colours when it is resized or padded.
        """
        return cls(
            _LUMA_WEIGHTS.get(frame.colorspace, _BT601),
            frame.color_range == ColorRange.JPEG or frame.format.name.startswith("yuvj"),
            _TRANSFERS.get(frame.color_trc, "sdr"),
            frame.color_primaries == ColorPrimaries.BT2020,
        )

    @property
    def black(self) -> int:
        """The luma of black."""
        return 0 if self.full_range else 16

    def to_rgb(self, yuv: NDArray[np.uint8]) -> Image:
        """Convert (H, W, 3) samples to (H, W, 3) RGB."""
        rgb = cv2.transform(yuv, _rgb_matrix(self))
        if self.wide_gamut:
            # Gamuts convert in linear light. Squares are near enough to it, and a square root
            # is several times quicker than a power.
            squares = cv2.LUT(rgb, _sdr_levels(self.transfer) ** 2)
            squares = cv2.transform(squares, _BT2020_TO_BT709)
            rgb = cv2.convertScaleAbs(cv2.sqrt(np.maximum(squares, 0, out=squares)))
        elif self.transfer != "sdr":
            rgb = cv2.LUT(rgb, _sdr_levels(self.transfer).round().astype(np.uint8))
        return np.asarray(rgb, np.uint8)


@cache
def _rgb_matrix(colour: ColourSpace) -> NDArray[np.float64]:
    """The (3, 4) affine map from Y, Cb, Cr to R, G, B."""
    red, blue = colour.luma_weights
    luma = np.array([red, 1 - red - blue, blue])
    cb = (np.array([0, 0, 1]) - luma) / (2 - 2 * blue)
    cr = (np.array([1, 0, 0]) - luma) / (2 - 2 * red)
    spans = np.array([255, 255, 255] if colour.full_range else [219, 224, 224]) / 255
    matrix = np.linalg.inv(np.stack([luma, cb, cr]) * spans[:, None])
    return np.column_stack([matrix, -matrix @ np.array([colour.black, 128, 128])])


@cache
def _sdr_levels(transfer: Transfer) -> NDArray[np.float32]:
    """The SDR level (0-255) of each of the 256 coded levels; curves from ITU-R BT.2100."""
    signal = np.linspace(0, 1, 256)
    if transfer == "sdr":
        return (255 * signal).astype(np.float32)
    if transfer == "hlg":
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        nits = 1000 * np.where(signal <= 0.5, signal**2 / 3, bright) ** 1.2
    else:
        root = signal ** (1 / 78.84375)
        ratio = np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)
        nits = 10_000 * ratio ** (1 / 0.1593017578125)
    light = nits / _HDR_WHITE_NITS
    excess = np.maximum(light - _KNEE, 0) / (1 - _KNEE)
    light = np.minimum(light, _KNEE) + (1 - _KNEE) * excess / (1 + excess)
    return np.asarray(255 * light ** (1 / _SDR_GAMMA), np.float32)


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
    colour: ColourSpace

    @classmethod
    def of(cls, frame: VideoFrame) -> Self:
        """Take a decoded frame of any pixel format, sharing its memory where possible."""
        colour = ColourSpace.of(frame)
        if frame.format.name in _NATIVE_FORMATS and frame.planes[0].line_size < 0:
            # PyAV's buffer for a bottom-up plane runs outside it. Any conversion sets it right.
            frame = frame.reformat(format="yuv444p", threads=1)
        if frame.format.name not in _NATIVE_FORMATS:
            is_rgb = frame.format.is_rgb or frame.format.has_palette
            colour = replace(colour, luma_weights=_BT601, full_range=True) if is_rgb else colour
            frame = frame.reformat(
                format="yuv420p",
                # Naming one matrix at both ends changes only the depth and the subsampling.
                src_colorspace=None if is_rgb else Colorspace.ITU601,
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

    def rgb(self) -> Image:
        """Convert the picture to a new (H, W, 3) array of SDR RGB."""
        width, height = self.size
        u, v = (cv2.resize(plane, None, fx=2, fy=2)[:height, :width] for plane in (self.u, self.v))
        return self.colour.to_rgb(np.asarray(cv2.merge([self.y, u, v]), np.uint8))

    def rgb_of(self, box: Box) -> Image:
        """Convert one part of the picture to RGB, without converting the rest."""
        # A pixel's colour is blended from samples up to two pixels away.
        left, top = (max(0, start // 2 * 2 - 2) for start in box[:2])
        inner = box._replace(left=box.left - left, top=box.top - top)
        outer = Box(left, top, inner.left + box.width + 2, inner.top + box.height + 2)
        return window(self.cropped(outer).rgb(), inner)

    def rgb_at(self, width: int, height: int) -> Image:
        """Shrink the picture to that size, and then convert it to RGB."""
        planes = [scaled(plane, (width, height)) for plane in (self.y, self.u, self.v)]
        return self.colour.to_rgb(np.asarray(cv2.merge(planes), np.uint8))

    def upright(self, orientation: Orientation) -> Self:
        """The picture turned and mirrored."""
        y, u, v = map(orientation.apply, (self.y, self.u, self.v))
        return replace(self, y=y, u=u, v=v)

    def cropped(self, box: Box) -> Self:
        """A view of a part of the picture."""
        half = Box(box.left // 2, box.top // 2, _half(box.width), _half(box.height))
        y, u, v = map(window, (self.y, self.u, self.v), (box, half, half))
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
        """The picture at that size, centred on black if stretching would change its shape."""
        if self.size == (width, height):
            return self
        scale = min(width / self.size[0], height / self.size[1])
        inner_width, inner_height = (max(1, round(side * scale)) for side in self.size)
        if inner_width * inner_height > 0.97 * width * height:
            return self.resized(width, height)
        left, top = (width - inner_width) // 2, (height - inner_height) // 2
        grey = np.full((_half(height), _half(width)), 128, np.uint8)
        black = np.full((height, width), self.colour.black, np.uint8)
        canvas = replace(self, y=black, u=grey, v=grey.copy())
        inner = self.resized(inner_width, inner_height)
        middle = canvas.cropped(Box(left, top, *inner.size))
        middle.y[:], middle.u[:], middle.v[:] = inner.y, inner.u, inner.v
        return canvas


def _half(length: int) -> int:
    return (length + 1) // 2


def window(plane: Plane, box: Box) -> Plane:
    """Return the part of an image that a box covers, as a view."""
    return plane[box.top : box.top + box.height, box.left : box.left + box.width]


def scaled(plane: Plane, size: tuple[int, int]) -> Plane:
    """Resize an image to a (width, height), without aliasing."""
    # Bilinear scaling aliases below half size, and area averaging is quick only by whole factors.
    halved: cv2.typing.MatLike = plane
    while halved.shape[1] >= 2 * size[0] and halved.shape[0] >= 2 * size[1]:
        halved = cv2.resize(halved, (halved.shape[1] // 2, halved.shape[0] // 2))
    return np.asarray(cv2.resize(halved, size), np.uint8)


@dataclass(frozen=True, eq=False)
class JpegPicture:
    """A picture held as JPEG, so that a long clip keeps its detail in little memory."""

    planes: tuple[NDArray[np.uint8], ...]
    size: tuple[int, int]
    colour: ColourSpace

    @classmethod
    def of(cls, picture: Picture, most_bytes: float) -> Self:
        """Compress a picture at the best quality that fits in `most_bytes`, or else the worst."""
        for quality in _JPEG_QUALITIES:
            planes = tuple(
                cv2.imencode(".jpg", plane, (cv2.IMWRITE_JPEG_QUALITY, quality))[1]
                for plane in (picture.y, picture.u, picture.v)
            )
            if sum(map(len, planes)) <= most_bytes:
                break
        return cls(planes, picture.size, picture.colour)

    def rgb(self) -> Image:
        return self._picture().rgb()

    def rgb_of(self, box: Box) -> Image:
        return self._picture().rgb_of(box)

    def rgb_at(self, width: int, height: int) -> Image:
        return self._picture().rgb_at(width, height)

    def _picture(self) -> Picture:
        y, u, v = (np.asarray(cv2.imdecode(p, cv2.IMREAD_GRAYSCALE), np.uint8) for p in self.planes)
        return Picture(y, u, v, self.colour)
