"""Draw a stroke's frames with the skeleton and the bat."""

from collections.abc import Sequence

import cv2
import numpy as np

from cricshot.arrays import Floats, Image
from cricshot.explain.overlay import GOLD, INK, SKY, WHITE
from cricshot.technique.geometry import JOINT
from cricshot.technique.measures import KEY_PHASES
from cricshot.technique.result import PoseFrame, Technique
from cricshot.video.clip import Clip
from cricshot.vision.pixels import crop_frame
from cricshot.vision.pose import BONES

SIZE, _CAPTION_HEIGHT = 320, 30
_FRONT_JOINTS = {joint for name, joint in JOINT.items() if name.startswith("front")}
_SUBPIXEL_BITS = 4


def picture(clip: Clip, frame: PoseFrame, mirrored: bool = False) -> Image:
    """Draw the striker's crop, with the front arm and leg in blue and any bat in gold."""
    image = crop_frame(frame.framing.frame(clip[frame.index]), frame.square, SIZE).copy()
    zoom = SIZE / (frame.square[2] - frame.square[0])
    joints, bat = ((places - frame.square[:2]) * zoom for places in (frame.joints, frame.bat))
    for bone in sorted(BONES, key=_FRONT_JOINTS.issuperset):
        _line(image, joints[list(bone)], SKY if _FRONT_JOINTS.issuperset(bone) else WHITE)
    neck = joints[[JOINT["front_shoulder"], JOINT["back_shoulder"]]].mean(axis=0)
    _line(image, np.stack([neck, joints[JOINT["nose"]]]), WHITE)
    _line(image, bat, GOLD)
    return np.ascontiguousarray(image[:, ::-1]) if mirrored else image


def strip(clip: Clip, technique: Technique, mirrored: bool = False) -> Image:
    """Draw the four key frames in a row. A phase that the clip lacks keeps its place."""
    frames = {frame.phase: frame for frame in technique.key_frames}
    cells, blank = [], np.full((SIZE, SIZE, 3), INK, np.uint8)
    for phase in KEY_PHASES:
        frame = frames.get(phase)
        band = np.full((_CAPTION_HEIGHT, SIZE, 3), INK, np.uint8)
        text = f"{phase}  {frame.time_s:.2f} s" if frame else f"{phase}: not seen"
        cv2.putText(band, text, (8, 21), cv2.FONT_HERSHEY_SIMPLEX, 0.6, WHITE, 1, cv2.LINE_AA)
        cells.append(np.vstack([picture(clip, frame, mirrored) if frame else blank, band]))
    return np.hstack(cells)


def _line(image: Image, ends: Floats, colour: Sequence[int]) -> None:
    if np.isfinite(ends).all():
        start, end = (ends * 2**_SUBPIXEL_BITS).round().astype(int).tolist()
        # The dark edge keeps it clear on whites.
        for shade, width in ((INK, 3), (colour, 2)):
            cv2.line(image, start, end, shade, width, cv2.LINE_AA, _SUBPIXEL_BITS)
        for place in (start, end):
            cv2.circle(image, place, 3 << _SUBPIXEL_BITS, colour, -1, cv2.LINE_AA, _SUBPIXEL_BITS)
