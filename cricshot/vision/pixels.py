"""Resizing and cropping, done one way for training and for use."""

from base64 import b64encode
from collections.abc import Callable

import cv2
import numpy as np

from cricshot.arrays import Floats, Image
from cricshot.video.clip import Frame
from cricshot.video.picture import Box, window

CropModel = Callable[[Image], Floats]
"""A frozen model that gives one result for each of N crops."""


def resize(image: Image, width: int, height: int) -> Image:
    """Resize without aliasing. Halving first is several times faster than one area resize."""
    while image.shape[1] >= 2 * width and image.shape[0] >= 2 * height:
        half = (image.shape[1] // 2, image.shape[0] // 2)
        image = np.asarray(cv2.resize(image, half, interpolation=cv2.INTER_LINEAR))
    method = cv2.INTER_AREA if image.shape[0] > height else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(image, (width, height), interpolation=method))


def crop(frame: Image, square: Floats, size: int) -> Image:
    """The square (left, top, right, bottom) of a frame at `size` pixels a side.

    Beyond the frame the edge pixels go on. Black there would tell the model that a clip came
    tightly cropped, and so which source it is from.
    """
    box, margins = _placed(square, frame.shape[1], frame.shape[0])
    return _filled(window(frame, box), margins, size)


def crop_frame(frame: Frame, square: Floats, size: int) -> Image:
    """As `crop` of the frame's RGB, and several times quicker."""
    box, margins = _placed(square, *frame.size)
    return _filled(frame.rgb_of(box), margins, size)


def _placed(square: Floats, width: int, height: int) -> tuple[Box, list[int]]:
    """The part of the square inside the frame, and the rest: above, below, before and after."""
    side = max(2, round(float(square[2] - square[0])))
    left = min(max(round(float(square[0])), 1 - side), width - 1)
    top = min(max(round(float(square[1])), 1 - side), height - 1)
    margins = [max(m, 0) for m in (-top, top + side - height, -left, left + side - width)]
    inside = (side - sum(margins[2:]), side - sum(margins[:2]))
    return Box(max(left, 0), max(top, 0), *inside), margins


def _filled(inside: Image, margins: list[int], size: int) -> Image:
    above, below, before, after = margins
    padded = cv2.copyMakeBorder(inside, above, below, before, after, cv2.BORDER_REPLICATE)
    return resize(np.asarray(padded), size, size)


def jpeg(image: Image) -> bytes:
    _, content = cv2.imencode(".jpg", image[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, 88))
    return content.tobytes()


def data_address(picture: bytes) -> str:
    """A JPEG as the source of an image in a page."""
    return f"data:image/jpeg;base64,{b64encode(picture).decode()}"
