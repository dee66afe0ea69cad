"""The striker's skeleton, from MediaPipe run on the striker's crop."""

import hashlib
import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryFile
from types import ModuleType

import numpy as np

from cricshot.arrays import Floats, Image
from cricshot.downloads import fetch
from cricshot.errors import DownloadError, ModelError
from cricshot.runtime.threads import has_other_threads

MODEL_URL = (
    "https://storage.googleapis.com/mediapipe-models/pose_landmarker/"
    "pose_landmarker_full/float16/1/pose_landmarker_full.task"
)
MODEL_SHA256 = "5134a3aad27a58b93da0088d431f366da362b44e3ccfbe3462b3827a839011b1"
CROP_SIZE = 256

_SIDED = ("shoulder", "elbow", "wrist", "index", "hip", "knee", "ankle", "toe")
JOINTS = ("nose", *(f"{side}_{part}" for part in _SIDED for side in ("left", "right")))
_LANDMARKS = (0, 11, 12, 13, 14, 15, 16, 19, 20, 23, 24, 25, 26, 27, 28, 31, 32)
_LIMBS = (
    ("shoulder", "elbow"),
    ("elbow", "wrist"),
    ("shoulder", "hip"),
    ("hip", "knee"),
    ("knee", "ankle"),
    ("ankle", "toe"),
)
BONES = tuple(
    (JOINTS.index(a), JOINTS.index(b))
    for a, b in (
        ("left_shoulder", "right_shoulder"),
        ("left_hip", "right_hip"),
        *((f"{side}_{a}", f"{side}_{b}") for a, b in _LIMBS for side in ("left", "right")),
    )
)
OTHER_SIDE = (0, *(i + 1 if i % 2 else i - 1 for i in range(1, len(JOINTS))))
_LOG_LINE = re.compile(
    rb"(INFO: Created TensorFlow Lite|WARNING: All log messages|[IWE]\d{4} \d\d:\d\d:\d).*\n"
)
_STDERR_LOCK = threading.Lock()


class PoseEstimator:
    """A pose model, with a landmarker for each process, as a fork lacks its parent's threads."""

    def __init__(self, model: bytes) -> None:
        self.digest, self._model = hashlib.sha256(model).hexdigest(), model
        _landmarker(model, os.getpid())

    def __call__(self, crops: Image) -> Floats:
        """From (N, S, S, 3) crops to (N, joints, 6) poses, NaN where none is found.

        The six are x and y as shares of the crop, visibility, and metres from the hips (x, y, z).
        """
        return _landmarker(self._model, os.getpid())(crops)


class _Landmarker:
    """One MediaPipe landmarker. It is not thread-safe, so calls take turns."""

    def __init__(self, model: bytes) -> None:
        from mediapipe.tasks.python import BaseOptions, vision

        self._lock, self._has_logged = threading.Lock(), False
        options = vision.PoseLandmarkerOptions(
            BaseOptions(model_asset_buffer=model),
            min_pose_detection_confidence=0.1,
            min_pose_presence_confidence=0.2,
        )
        with _without_log_lines():
            self._landmarker = vision.PoseLandmarker.create_from_options(options)
        # It lasts as long as the process. MediaPipe would close it on a thread that is gone by
        # then, which raises at exit and hangs a forked child.
        self._landmarker.close = lambda: None

    def __call__(self, crops: Image) -> Floats:
        import mediapipe

        poses = np.full((len(crops), len(JOINTS), 6), np.nan, np.float32)
        for pose, pixels in zip(poses, crops, strict=True):
            image = mediapipe.Image(mediapipe.ImageFormat.SRGB, np.ascontiguousarray(pixels))
            # Its last log line comes with the first pose that it finds.
            with self._lock, nullcontext() if self._has_logged else _without_log_lines():
                found = self._landmarker.detect(image)
                self._has_logged |= bool(found.pose_landmarks)
            if found.pose_landmarks:
                flat, solid = found.pose_landmarks[0], found.pose_world_landmarks[0]
                pose[:] = [
                    (flat[i].x, flat[i].y, flat[i].visibility, solid[i].x, solid[i].y, solid[i].z)
                    for i in _LANDMARKS
                ]
        return poses


def load_pose_estimator() -> PoseEstimator:
    """Load the pose model. Raises ModelError, naming the cause, where it cannot be had."""
    try:
        with _deferring_pyplot():
            import mediapipe.tasks.python  # noqa: F401
    except ImportError as error:
        state = "is not installed" if error.name == "mediapipe" else f"did not load ({error})"
        raise ModelError(f"MediaPipe {state}.") from error
    model = _model_bytes()
    try:
        return PoseEstimator(model)
    except (OSError, RuntimeError, ValueError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise ModelError(f"MediaPipe could not load the pose model ({cause}).") from error


@cache
def _landmarker(model: bytes, process: int) -> _Landmarker:
    return _Landmarker(model)


@contextmanager
def _deferring_pyplot() -> Iterator[None]:
    """MediaPipe imports pyplot, a sixth of a command's time, for one function that we do not call.

    It gets a module that imports the real one when it is first used, unless another thread of the
    program could be given that module too.
    """
    deferred = ModuleType("matplotlib.pyplot")
    is_safe = "matplotlib" not in sys.modules and not has_other_threads()
    names = ("matplotlib", deferred.__name__) if is_safe else ()
    vars(deferred)["pyplot"] = deferred
    sys.modules.update(dict.fromkeys(names, deferred))
    try:
        yield
    finally:
        for name in names:
            del sys.modules[name]
        vars(deferred)["__getattr__"] = lambda part: getattr(import_module(deferred.__name__), part)


@contextmanager
def _without_log_lines() -> Iterator[None]:
    """Hold back standard error, and pass on all but MediaPipe's lines, which no setting stops."""
    with _STDERR_LOCK, TemporaryFile() as held, os.fdopen(os.dup(2), "wb") as stderr:
        os.dup2(held.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr.fileno(), 2)
            held.seek(0)
            stderr.write(_LOG_LINE.sub(b"", held.read()))


def mirror_poses(poses: Floats) -> Floats:
    """The (..., joints, 6) poses that a mirrored crop would show."""
    mirrored = poses[..., OTHER_SIDE, :]
    mirrored[..., 0] = 1 - mirrored[..., 0]
    mirrored[..., 3] *= -1
    return mirrored


def in_frame(poses: Floats, squares: Floats) -> Floats:
    """Place the poses of N crops in their frames, as (N, joints, 3): x, y and visibility."""
    corners, far_corners = squares[:, None, :2], squares[:, None, 2:]
    joints = corners + poses[..., :2] * (far_corners - corners)
    return np.concatenate([joints, poses[..., 2:3]], axis=-1)


def model_file() -> Path:
    """The user's own file, which is not checked, or else the download."""
    if chosen := os.environ.get("CRICSHOT_POSE_MODEL"):
        return Path(chosen).expanduser()
    try:
        return fetch(MODEL_URL, "pose_landmarker_full.task", MODEL_SHA256)
    except DownloadError as error:
        advice = "Try again, or set CRICSHOT_POSE_MODEL to a copy of that pose model."
        raise ModelError(f"{error} {advice}") from error


def _model_bytes() -> bytes:
    try:
        return model_file().read_bytes()
    except OSError as error:
        # Without its path, since a page's visitors read this too.
        raise ModelError(
            f"The pose model's file could not be read ({error.strerror}). Check "
            "CRICSHOT_POSE_MODEL."
        ) from error
