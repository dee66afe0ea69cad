"""The guide's picture of each built-in shot: its model stroke, rendered once and then cached."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image as Pictures

from cricshot.arrays import Floats, Image
from cricshot.files import atomic_file, content_id, digest
from cricshot.simulation.body import Player
from cricshot.simulation.camera import Camera, film_at
from cricshot.simulation.motion import Motion, perform
from cricshot.simulation.render import Scene, draw_frames
from cricshot.video.writer import write_video
from cricshot.workspace import workspace_folder

_FPS = 25
_WIDE = Camera(distance_m=40, height_m=5, focal=14, off_centre=(0, 0.1), size=(854, 480))
_CLOSE = Camera(distance_m=40, height_m=5, focal=15, off_centre=(0, 0.1), size=(176, 176))
_ANIMATED_S = np.linspace(-0.3, 0.42, 13)
"""An animation's frames from contact. Two of the stance and the first move go before them."""
_FRAME_MS, _HELD_MS = 120, 600


def video_of(shot: str) -> Path:
    """An MP4 file of the shot from the bowler's end, at life speed."""
    if not (path := _folder() / f"{shot}.mp4").is_file():
        motion = _model_stroke(shot)
        moments = np.arange(0, motion.duration_s, 1 / _FPS)
        with atomic_file(path) as partial:
            write_video(partial, _labelled_frames(motion, _WIDE, moments), moments)
    return path


def animation_of(shot: str) -> bytes:
    """A small animated WebP of the shot, at half speed, for where no video can be served."""
    if not (path := _folder() / f"{shot}.webp").is_file():
        motion = _model_stroke(shot)
        contact_s = motion.deliveries[0].time_s
        moments = np.append((0, contact_s / 2), contact_s + _ANIMATED_S)
        first, *rest = map(Pictures.fromarray, _labelled_frames(motion, _CLOSE, moments))
        lengths = [_FRAME_MS] * len(rest) + [_HELD_MS]
        with atomic_file(path) as partial:
            first.save(partial, "WEBP", append_images=rest, duration=lengths, quality=40, kmax=0)
    return path.read_bytes()


def _model_stroke(shot: str) -> Motion:
    return perform(shot, np.random.default_rng(0), Player(), variety=0)


def _labelled_frames(motion: Motion, camera: Camera, moments: Floats) -> Iterator[Image]:
    """The word is part of the picture, so that no copy of it can pass for footage."""
    width, height = camera.size
    font = cv2.FONT_HERSHEY_SIMPLEX, max(0.4, height / 680)
    (length, tall), _ = cv2.getTextSize("Simulated", *font, 1)
    left, margin = width - length - tall, tall // 2
    for frame in draw_frames(film_at(motion, camera, moments), Scene()):
        frame[: tall + 2 * margin, left:] //= 4
        cv2.putText(frame, "Simulated", (left + margin, tall + margin), *font, (255,) * 3)
        yield frame


def _folder() -> Path:
    return workspace_folder("cache") / "guide" / _simulator_digest()


@cache
def _simulator_digest() -> str:
    return digest(*map(content_id, sorted(Path(__file__).parent.glob("*.*"))))
