"""Turns a video's own colour coding into 8-bit RGB for an ordinary (SDR, BT.709) screen."""

from dataclasses import dataclass
from functools import cache
from typing import Literal, Self

import cv2
import numpy as np
from av import VideoFrame
from av.video.reformatter import ColorPrimaries, ColorRange, ColorTrc
from numpy.typing import NDArray

Transfer = Literal["sdr", "hlg", "pq"]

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


@dataclass(frozen=True)
class Colour:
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

    def to_rgb(self, yuv: NDArray[np.uint8]) -> NDArray[np.uint8]:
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
def _rgb_matrix(colour: Colour) -> NDArray[np.float64]:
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
