"""Reads the striker's joints and bat in the picture, in nine frames of one stroke.

The classifier's keypoints cover all but the stance at no cost. MediaPipe reads the four key frames
as well, and the two check each other.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np

from cricshot.analysis import Analysis
from cricshot.arrays import Floats, Image, Ints
from cricshot.video.clip import Clip
from cricshot.vision import keypoints
from cricshot.vision.backbone import Encoder
from cricshot.vision.framing import Framing
from cricshot.vision.pixels import CropModel, crop_frame
from cricshot.vision.pose import CROP_SIZE, JOINTS, in_frame, mirror_poses
from cricshot.vision.stroke import DOWNSWING_S, FOLLOW_THROUGH_S, OFFSETS_S, Window
from cricshot.vision.tracking import Track

KeypointReader = Callable[[Clip, Window], Floats | None]
"""A model's `FeatureExtractor.keypoints`."""

SLOTS, STANCE_SLOT, CONTACT_SLOT = 1 + len(OFFSETS_S), 0, 1 + OFFSETS_S.index(0)
"""The stance comes first, and then the classifier's window."""
STANCE_LEADS_S = (0.2, 0.45)
"""The least and the usual time from the stance's frame to the top of the backlift."""
_CLEAR_MARGIN, _FADE, _HEADROOM = 0.03, 0.08, 0.1
"""In heights of the striker's box: how far round it the picture stays sharp, and then fades."""
_BLUR = (51, 51)


@dataclass(frozen=True, eq=False)
class PoseEstimates:
    """The raw readings of N frames of one stroke, in pixels of the framed clip."""

    slots: Ints
    """(N,) which of the `SLOTS` each frame fills. A clip may lack the first ones or the last."""
    frames: Ints
    """(N,) indices into the clip."""
    times: Floats
    """(N,) as a player shows them."""
    offsets_s: Floats
    """(N,) from the frame of contact, in the batter's own time: slow motion is undone."""
    squares: Floats
    """(N, 4) the crops: left, top, right and bottom."""
    keypoints: Floats
    """(N, keypoints, 3) x, y and confidence from the keypoint finder."""
    poses: Floats
    """(2, N, joints, 3) the same from MediaPipe, as filmed and in a mirror. NaN where not read."""
    phases: dict[str, int]
    """Which of the N frames shows each phase that the clip has."""
    size: tuple[int, int]
    """The clip's width and height."""
    framing: Framing = Framing()


def estimate_poses(
    clip: Clip, analysis: Analysis, estimator: CropModel, reader: KeypointReader
) -> PoseEstimates:
    """Read the poses of a stroke that has been found."""
    evidence, stroke, slowdown = analysis.evidence, analysis.stroke, analysis.slowdown or 1
    assert evidence
    assert evidence.track
    assert stroke
    track = evidence.track
    slots, times, squares, points = _window(clip, analysis, reader)
    least_s, usual_s = np.multiply(STANCE_LEADS_S, slowdown)
    stance_s = max(min(stroke.start_s, stroke.backlift_s - usual_s), track.times[0])
    if stance_s <= stroke.backlift_s - least_s and stance_s < times[0]:
        stance, seen = _read_keypoints(clip, track, np.array([stance_s]), reader)
        # The lifter has learnt a stance from its joints alone.
        seen[:, len(JOINTS) :, 2] = 0
        slots, times = np.append(STANCE_SLOT, slots), np.append(stance_s, times)
        squares, points = np.vstack([stance.squares, squares]), np.vstack([seen, points])
    frames = np.array([clip.index_at_player_time(time) for time in times])
    row_of = {slot: row for row, slot in enumerate(slots.tolist())}
    early = [row for slot, row in row_of.items() if STANCE_SLOT < slot < CONTACT_SLOT - 1]
    rows = {
        "stance": row_of.get(STANCE_SLOT),
        "backlift": min(early, key=lambda row: abs(times[row] - stroke.backlift_s), default=None),
        "contact": row_of[CONTACT_SLOT],
        "follow-through": len(slots) - 1 if slots[-1] >= SLOTS - 2 else None,
    }
    phases = {phase: row for phase, row in rows.items() if row is not None}
    poses = np.full((2, len(slots), len(JOINTS), 3), np.nan)
    for phase, row in phases.items():
        pixels = crop_frame(track.framing.frame(clip[frames[row]]), squares[row], CROP_SIZE)
        crop = isolated(pixels, squares[row], track.box_at(times[row]), points[row])[None]
        poses[0, row] = in_frame(estimator(crop), squares[[row]])
        if phase == "contact":
            poses[1, row] = in_frame(mirror_poses(estimator(crop[:, :, ::-1])), squares[[row]])
    times = clip.player_times[frames]
    offsets_s = (times - times[phases["contact"]]) / slowdown
    size = track.framing.frame(clip[0]).size
    return PoseEstimates(
        slots, frames, times, offsets_s, squares, points, poses, phases, size, track.framing
    )


def _window(
    clip: Clip, analysis: Analysis, reader: KeypointReader
) -> tuple[Ints, Floats, Floats, Floats]:
    """The slots, times, crops and keypoints of the classifier's window."""
    evidence, stroke = analysis.evidence, analysis.stroke
    assert evidence
    assert evidence.track
    assert stroke
    times, points = evidence.times, evidence.skeletons
    slots = np.arange(len(times)) + CONTACT_SLOT - np.abs(times - stroke.contact_s).argmin()
    if slots[0] > STANCE_SLOT and slots[-1] < SLOTS and np.isfinite(points).all():
        return slots, times, evidence.regions, points
    # A model with another backbone, or another window, has not read them.
    lengths = np.diff([stroke.backlift_s, stroke.contact_s, stroke.end_s])
    stretch = np.maximum(lengths / (DOWNSWING_S, FOLLOW_THROUGH_S), 1)
    times = stroke.contact_s + OFFSETS_S * np.where(np.less(OFFSETS_S, 0), *stretch)
    window, points = _read_keypoints(clip, evidence.track, times, reader)
    return window.slots + 1, clip.player_times[window.frames], window.squares, points


def _read_keypoints(
    clip: Clip, track: Track, times: Floats, reader: KeypointReader
) -> tuple[Window, Floats]:
    """The window at these times, which like the track's are the player's, and its keypoints."""
    track = replace(track, times=track.times - clip.start_s)
    window = Window.round(clip, track, times - clip.start_s, mirrored=False)
    if (found := reader(clip, window)) is None:
        crops = window.crops(clip, keypoints.CROP_SIZE)
        found = keypoints.load_keypoint_finder()(_encoder()(crops))
    return window, in_frame(found, window.squares)


@cache
def _encoder() -> Encoder:
    return Encoder(keypoints.BACKBONE, keypoints.CROP_SIZE)


def isolated(pixels: Image, square: Floats, box: Floats, points: Floats) -> Image:
    """The crop with all but the striker blurred, or MediaPipe often reads the keeper.

    A kneeling batter's box takes in the keeper's head, so its top comes from the keypoints.
    """
    joints, corners = points[: len(JOINTS), :2], box.reshape(2, 2)
    near, far = np.minimum(corners[0], joints.min(0)), np.maximum(corners[1], joints.max(0))
    near[1] = joints[:, 1].min() - _HEADROOM * (far[1] - near[1])
    near, far = (np.stack([near, far]) - square[:2]) * CROP_SIZE / (square[2] - square[0])
    places = np.arange(CROP_SIZE)[:, None] + 0.5
    outside = np.maximum(near - places, places - far) / max(far[1] - near[1], 1)
    beyond = np.maximum(outside[None, :, 0], outside[:, None, 1])
    veil = np.clip((beyond - _CLEAR_MARGIN) / _FADE, 0, 1).astype(np.float32)
    blurred = cv2.blur(cv2.blur(pixels, _BLUR), _BLUR)
    return np.asarray(cv2.blendLinear(pixels, blurred, 1 - veil, veil))
