"""Read the striker's pose through a stroke, as filmed and in a mirror, and the bat at contact.

MediaPipe is not mirror-symmetric, so the two readings are two estimates of one pose. Their mean
favours neither hand, and where they differ the picture does not settle the matter.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from cricshot.arrays import Floats, Image, Ints
from cricshot.video.clip import Clip
from cricshot.vision import bat
from cricshot.vision.pixels import CropModel, crop, crop_frame
from cricshot.vision.pose import CROP_SIZE, mirror_poses
from cricshot.vision.stroke import StrokeProposal, Window

OFFSETS_S = np.r_[-0.8, -0.68, -0.57, -0.45, -0.35, -0.27, np.arange(-6, 6) / 30, 0.25, 0.33, 0.42]
"""From contact, in the batter's own time: every frame of the swing, and fewer on each side."""
_CLEAR_MARGIN, _FADE = 0.03, 0.08
"""In heights of the striker's box: how far round it the picture stays sharp, and then fades."""
_BLUR = (51, 51)
_HELMET_RADIUS = 0.09
"""In heights of the striker's box."""
_GOING_DOWN_S = (-0.45, -0.15)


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
    """(2, N, joints, 6) as `PoseEstimator` gives them; the second was read in a mirror."""
    size: tuple[int, int]
    """The clip's width and height."""
    left_handed: bool
    bats: Floats
    """(N, 2, 2) grip and toe in pixels of the clip; NaN where not found, or not looked for."""
    helmet: Floats
    """(2,) the batter's, in pixels of the frame of contact; NaN if it was not found."""

    @property
    def contact(self) -> int:
        """Which of the N frames is nearest to contact."""
        return int(np.abs(self.offsets_s).argmin())


def read_stroke(
    clip: Clip,
    proposal: StrokeProposal,
    poses: CropModel,
    bats: CropModel,
    slowdown: float,
    reach: int = 0,
) -> Readings:
    """Read the poses, and the bat in the frame of contact and `reach` frames on each side of it."""
    contact_s = proposal.stroke.contact_s
    nearest_s = float(clip.times[clip.index_at(contact_s)])
    window = Window.round(clip, proposal.track, nearest_s + OFFSETS_S * slowdown, mirrored=False)
    frames, first = np.unique(window.frames, return_index=True)
    squares, offsets_s = window.squares[first], (clip.times[frames] - contact_s) / slowdown
    contact = int(np.abs(offsets_s).argmin())
    near, found = (
        slice(max(contact - reach, 0), contact + reach + 1),
        np.full((len(frames), 3, 2), np.nan),
    )
    found[near] = _find_bats(clip, frames[near], squares[near].round(), bats)
    boxes = np.array([proposal.track.box_at(time) for time in clip.times[frames]])
    boxes = without_keeper(boxes, offsets_s, found[contact, 2])
    crops = np.stack(
        [_alone(clip.rgb(i), *place) for i, *place in zip(frames, squares, boxes, strict=True)]
    )
    return Readings(
        frames,
        offsets_s,
        squares,
        boxes,
        np.stack([poses(crops), mirror_poses(poses(crops[:, :, ::-1]))]),
        (clip.width, clip.height),
        proposal.hand == "left",
        found[:, :2],
        found[contact, 2],
    )


def _find_bats(clip: Clip, frames: Ints, squares: Floats, finder: CropModel) -> Floats:
    crops = [crop_frame(clip[i], s, bat.CROP_SIZE) for i, s in zip(frames, squares, strict=True)]
    corners, far_corners = squares[:, None, :2], squares[:, None, 2:]
    return corners + finder(np.stack(crops)) * (far_corners - corners)


def without_keeper(boxes: Floats, offsets_s: Floats, helmet: Floats) -> Floats:
    """When the batter goes down on one knee, the box stays tall and takes in the keeper's head."""
    _, top, _, bottom = boxes[np.abs(offsets_s).argmin()]
    excess = (helmet[1] - top) / (bottom - top) - _HELMET_RADIUS
    if not _HELMET_RADIUS / 2 < excess < 0.5:
        return boxes
    lowered = boxes.copy()
    lowered[:, 1] += np.interp(offsets_s, _GOING_DOWN_S, (0, excess)) * (boxes[:, 3] - boxes[:, 1])
    return lowered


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
