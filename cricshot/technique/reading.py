"""Read the striker's pose through a stroke, as filmed and in a mirror, and the bat at contact.

MediaPipe is not mirror-symmetric, so the two readings are two opinions of one pose. Their mean
favours neither hand, and where they differ the picture does not settle the matter.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from cricshot.arrays import Floats, Image, Ints
from cricshot.models.glimpse import Reader
from cricshot.technique import bat
from cricshot.video.clip import Clip
from cricshot.vision.pixels import crop
from cricshot.vision.pose import CROP_SIZE, mirror_poses
from cricshot.vision.spotter import Spot
from cricshot.vision.stroke import window_round

OFFSETS_S = np.r_[-0.8, -0.68, -0.57, -0.45, -0.35, -0.27, np.arange(-6, 6) / 30, 0.25, 0.33, 0.42]
"""From contact, in the batter's own time: every frame of the swing, and fewer on each side."""
_CLEAR_MARGIN, _FADE = 0.03, 0.08
"""In heights of the striker's box: how far round it the picture stays sharp, and then fades."""
_BLUR = (51, 51)


@dataclass(frozen=True, eq=False)
class Readings:
    """N frames of one stroke, laid out as in the clip."""

    frames: Ints
    """(N,) indices into the clip."""
    offsets_s: Floats
    """(N,) from contact, in the batter's own time: slow motion is undone."""
    squares: Floats
    """(N, 4) the crops: left, top, right and bottom, in pixels of the clip."""
    boxes: Floats
    """(N, 4) the striker, in pixels of the clip."""
    poses: Floats
    """(2, N, joints, 6) as `PoseReader` gives them; the second was read in a mirror."""
    size: tuple[int, int]
    """The clip's width and height."""
    left_handed: bool
    bats: Floats
    """(N, 2, 2) grip and toe in pixels of the clip; NaN where not found, or not looked for."""

    @property
    def contact(self) -> int:
        """Which of the N frames is nearest to contact."""
        return int(np.abs(self.offsets_s).argmin())


def read_poses(clip: Clip, spot: Spot, poses: Reader, slowdown: float) -> Readings:
    contact_s = spot.stroke.contact_s
    nearest_s = float(clip.times[clip.index_at(contact_s)])
    window = window_round(clip, spot.track, nearest_s, OFFSETS_S * slowdown, mirrored=False)
    frames, first = np.unique(window.frames, return_index=True)
    squares = window.squares[first]
    boxes = np.array([spot.track.box_at(time) for time in clip.times[frames]])
    crops = np.stack(
        [_alone(clip.rgb(i), *place) for i, *place in zip(frames, squares, boxes, strict=True)]
    )
    return Readings(
        frames,
        (clip.times[frames] - contact_s) / slowdown,
        squares,
        boxes,
        np.stack([poses.read(crops), mirror_poses(poses.read(crops[:, :, ::-1]))]),
        (clip.width, clip.height),
        spot.left_handed > 0.5,
        np.full((len(frames), 2, 2), np.nan),
    )


def read_bats(clip: Clip, readings: Readings, finder: Reader, reach: int) -> Readings:
    """With the bat in the frame of contact, and in `reach` frames on each side of it."""
    near = slice(max(readings.contact - reach, 0), readings.contact + reach + 1)
    frames, squares, bats = (
        readings.frames[near],
        readings.squares[near].round(),
        readings.bats.copy(),
    )
    crops = [crop(clip.rgb(i), s, bat.CROP_SIZE) for i, s in zip(frames, squares, strict=True)]
    corners, sides = squares[:, None, :2], np.ptp(squares[:, None, ::2], axis=-1, keepdims=True)
    bats[near] = corners + finder.read(np.stack(crops)) * sides
    return replace(readings, bats=bats)


def _alone(frame: Image, square: Floats, box: Floats) -> Image:
    """The crop with all but the striker blurred, or MediaPipe often reads the keeper."""
    pixels = crop(frame, square, CROP_SIZE)
    near, far = (box.reshape(2, 2) - square[:2]) * CROP_SIZE / (square[2] - square[0])
    places = np.arange(CROP_SIZE)[:, None] + 0.5
    outside = np.maximum(near - places, places - far) / max(far[1] - near[1], 1)
    beyond = np.maximum(outside[None, :, 0], outside[:, None, 1])
    veil = np.clip((beyond - _CLEAR_MARGIN) / _FADE, 0, 1).astype(np.float32)
    blurred = cv2.blur(cv2.blur(pixels, _BLUR), _BLUR)
    return np.asarray(cv2.blendLinear(pixels, blurred, 1 - veil, veil))
