"""Filming a motion: cameras, exact 2D joints and boxes, and poses with MediaPipe's errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from cricshot.arrays import Floats, Ints
from cricshot.errors import ArgumentError
from cricshot.simulation import body
from cricshot.simulation.body import HEAD, HIPS, OTHER_SIDE, SHOULDERS, UP, cross, heading, unit
from cricshot.simulation.motion import Motion
from cricshot.vision.pose import JOINTS, mirror_poses
from cricshot.vision.stroke import VIEWS, View
from cricshot.vision.tracking import STEP_S, Track

NEAREST_M = 0.2
"""What is nearer to the lens than this, or behind it, is projected as if it were this far."""

_AZIMUTHS = {"front": (0, 45), "side": (45, 135), "behind": (135, 180)}
_FLESH_M = np.array([0.05, *np.repeat([0.09, 0.06, 0.06, 0.06, 0.13, 0.1, 0.08, 0.06], 2), 0.17])
"""How far the body and its kit reach round each joint, and round the head's centre."""
_SHAKE_HZ = np.array([0.4, 1.1, 2.9])
_TRACK_REACH_S = 0.5


@dataclass(frozen=True)
class Camera:
    """A pinhole camera that looks at the player. The default is television's, from afar."""

    azimuth: float = 0.0
    """Degrees round the player: 0 at the bowler's end, and -90 on a right-hander's off side."""
    distance_m: float = 75.0
    """From the nearest that the player comes."""
    height_m: float = 11.0
    focal: float = 16.0
    """The focal length over the picture's height."""
    roll: float = 0.0
    """Degrees."""
    shake: float = 0.0
    """How far an unsteady hand moves the picture, as a share of its height."""
    pan: float = 0.0
    """From 0, a fixed camera, to 1, which keeps the player's hips still in the picture."""
    off_centre: tuple[float, float] = (0.0, 0.0)
    """Where the player is, right of and below the middle, as shares of the picture's height."""
    size: tuple[int, int] = (640, 360)
    """Width and height in pixels."""

    @classmethod
    def random(cls, rng: np.random.Generator, view: View | None = None) -> Self:
        """Draw a phone or a camera on a tripod, a few metres away and on any side."""
        azimuth = rng.uniform(*_AZIMUTHS[view or VIEWS[rng.integers(3)]]) * rng.choice([-1, 1])
        distance_m, in_hand = 3 * 7 ** rng.random(), rng.random() < 0.5
        height_m = rng.uniform(0.5, 1.9) + (rng.random() < 0.2) * rng.uniform(0, 0.35) * distance_m
        tall, upright = rng.uniform(0.2, 0.65), rng.random() < 0.35
        room = (1 - 1.4 * tall) * np.array([0.1 if upright else 0.5, 0.25])
        x, y = rng.uniform(-room, room)
        return cls(
            azimuth,
            distance_m,
            height_m,
            focal=max(0.75, (0.7 if upright else 1) * tall * distance_m / body.USUAL_HEIGHT_M),
            roll=rng.normal(0, 3 if in_hand else 1),
            shake=in_hand * rng.uniform(0, 0.012),
            pan=in_hand * rng.random(),
            off_centre=(x, y),
            size=(360, 640) if upright else (640, 360),
        )

    @classmethod
    def broadcast(cls, rng: np.random.Generator) -> Self:
        """Draw television's main camera, which is high above the bowler's arm."""
        azimuth, height_m = rng.normal(0, 4), rng.uniform(6, 16)
        x, y = rng.normal((0, -0.08), 0.07)
        focal, pan = rng.uniform(11, 22), rng.uniform(0, 0.6)
        return cls(azimuth, height_m=height_m, focal=focal, pan=pan, off_centre=(x, y))

    @property
    def view(self) -> View:
        away = abs((self.azimuth + 180) % 360 - 180)
        return next(view for view in VIEWS if away <= _AZIMUTHS[view][1])

    @cached_property
    def intrinsics(self) -> Floats:
        """(3, 3), from the camera's axes to homogeneous pixels."""
        (width, height), (x, y) = self.size, np.multiply(self.off_centre, self.size[1])
        focal = self.focal * height
        return np.array([[focal, 0, width / 2 + x], [0, focal, height / 2 + y], [0, 0, 1]])

    def rotations(self, aims: Floats, times: Floats) -> Floats:
        """(T, 3, 3), whose rows point right, down and ahead, to look along (T, 3) `aims`."""
        # The shake's phases come from the camera's place, so that it needs no seed of its own.
        phases = np.arange(1, 10).reshape(3, 3) * (self.azimuth + self.distance_m)
        waves = np.sin(2 * np.pi * _SHAKE_HZ * times[:, None, None] + phases) / np.sqrt(_SHAKE_HZ)
        shakes = self.shake * waves.mean(axis=-1)
        ahead = unit(aims)
        right = unit(cross(ahead, UP))
        ahead = unit(ahead + (shakes[:, :1] * right + shakes[:, 1:2] * UP) / self.focal)
        return look_along(ahead, np.radians(self.roll) + shakes[:, 2:])


def look_along(ahead: Floats, roll: Floats | float = 0) -> Floats:
    """The (T, 3, 3) rotations of cameras that face along unit vectors, rolled by radians."""
    right = unit(cross(ahead, UP))
    right = right * np.cos(roll) + cross(ahead, right) * np.sin(roll)
    return np.stack([right, cross(ahead, right), ahead], axis=1)


@dataclass(frozen=True)
class PoseErrors:
    """How MediaPipe goes wrong. The defaults are measured by ``benchmarks/simulation.py``."""

    jitter_m: tuple[float, ...] = (0.015, 0.014, 0.028, 0.027, 0.027, 0.016, 0.023, 0.017, 0.023)
    """The typical error in the picture of the nose and of each pair of joints."""
    depth_m: tuple[float, ...] = (0.066, 0.057, 0.067, 0.094, 0.098, 0.017, 0.045, 0.074, 0.085)
    """The same, along the line of sight."""
    hidden: float = 2.3
    """How many times greater the first is for a joint that is hidden."""
    metres: tuple[float, float, float] = (0.82, 0.92, 0.48)
    """MediaPipe's x, y and z over an adult's true ones. It gives a child the same."""
    swapped: float = 0.017
    """The share of frames in which left and right change places."""
    legs_swapped: float = 0.011
    """The share in which only the legs do."""
    lost: float = 0.052
    """The share with no pose."""

    def added(self, poses: Floats, crop_m: Floats, rng: np.random.Generator) -> Floats:
        """Spoil (N, joints, 6) poses of an adult, whose crops are (N,) metres wide."""
        count, pairs = len(poses), (np.arange(len(JOINTS)) + 1) // 2
        # As much error again lasts through a clip, a limb's joints go wrong together, and some
        # clips and frames are far worse than the rest.
        draws = rng.standard_normal((count + 1, len(JOINTS), 3))
        draws = draws[1:] + draws[0]
        for inner, outer in _LINKS:
            draws[:, outer] = 0.8 * draws[:, inner] + 0.6 * draws[:, outer]
        factors = rng.lognormal(0, 0.5) * rng.lognormal(0, 0.7, (count, 1, 1))
        draws *= (factors * self.hidden ** (1 - poses[..., 2:3])) ** np.array([1, 1, 0.5])
        draws *= np.column_stack([self.jitter_m, self.jitter_m, self.depth_m])[pairs]
        spoilt = poses.copy()
        spoilt[..., :2] += draws[..., :2] / crop_m[:, None, None]
        spoilt[..., 2] = (poses[..., 2] - np.abs(rng.normal(0, 0.05, draws.shape[:2]))).clip(0, 1)
        solid = poses[..., 3:] * self.metres + draws
        spoilt[..., 3:] = solid - solid[:, HIPS].mean(axis=1, keepdims=True)
        chances = rng.random((3, count))
        for first, frames in ((0, chances[0] < self.swapped), (11, chances[1] < self.legs_swapped)):
            spoilt[frames, first:] = spoilt[frames][:, OTHER_SIDE[first:HEAD]]
        spoilt[chances[2] < self.lost] = np.nan
        return spoilt


_LINKS = (
    (body.ELBOWS, body.WRISTS),
    (body.WRISTS, body.KNUCKLES),
    (body.KNEES, body.ANKLES),
    (body.ANKLES, body.TOES),
)


@dataclass(frozen=True)
class Take:
    """A motion as one camera saw it, in T frames."""

    motion: Motion
    camera: Camera
    moments: Floats
    """(T,) each frame's time in the motion."""
    slowdown: float
    points: Floats
    """(T, points, 3) metres on the ground."""
    position: Floats
    """(3,) the camera's."""
    rotations: Floats
    """(T, 3, 3) the camera's."""

    @property
    def times(self) -> Floats:
        """(T,) seconds from the first frame, as the video plays."""
        return (self.moments - float(self.moments[0])) * self.slowdown

    def time_of(self, moment_s: float) -> float:
        """When the video shows a time of the motion, such as a phase's."""
        return float(moment_s - self.moments[0]) * self.slowdown

    def project(self, points: Floats, frame: int | slice = slice(None)) -> Floats:
        """From (..., N, 3) metres to x and y in pixels, and the depth in metres."""
        seen = (points - self.position) @ self.rotations[frame].mT
        seen[..., 2] = seen[..., 2].clip(min=NEAREST_M)
        pixels: Floats = seen @ self.camera.intrinsics.T
        pixels[..., :2] /= pixels[..., 2:]
        return pixels

    @cached_property
    def pixels(self) -> Floats:
        """(T, points, 3): each point's exact x and y, and its depth in metres."""
        return self.project(self.points)

    @cached_property
    def track(self) -> Track:
        """The player's exact box in each frame, without the bat. It may leave the picture."""
        joints = self.pixels[:, : HEAD + 1]
        flesh = _FLESH_M[:, None] * self._pixels_a_metre(joints[..., 2:])
        corners = (joints[..., :2] - flesh).min(axis=1), (joints[..., :2] + flesh).max(axis=1)
        return Track(self.times, np.hstack(corners), np.ones(len(joints)))

    def squares(self, frames: Ints) -> Floats:
        """(N, 4) the crops that the models would see in these frames."""
        return self.track.squares_at(self.track.times[frames])

    def poses(
        self,
        frames: Ints | None = None,
        rng: np.random.Generator | None = None,
        errors: PoseErrors = PoseErrors(),
    ) -> Floats:
        """(N, joints, 6), as `PoseEstimator` gives them. They are exact unless `rng` is given."""
        frames = np.arange(len(self.moments)) if frames is None else frames
        squares, joints = self.squares(frames)[:, None], self.pixels[frames, :HEAD]
        sides = squares[..., 2:] - squares[..., :2]
        solid = self.points[frames, :HEAD] @ self.rotations[frames].mT
        solid -= solid[:, HIPS].mean(axis=1, keepdims=True)
        adult = solid / self.motion.player.scale
        in_picture = ((joints[..., :2] >= 0) & (joints[..., :2] < self.camera.size)).all(axis=-1)
        flat = (joints[..., :2] - squares[..., :2]) / sides
        poses = np.dstack([flat, _visibility(adult) * in_picture, adult if rng else solid])
        if rng:
            crop_m = sides[:, 0, 0] / self._pixels_a_metre(joints[:, HIPS.start, 2])
            poses = errors.added(poses, crop_m, rng)
        return poses.astype(np.float32)

    def _pixels_a_metre(self, depths: Floats) -> Floats:
        """For an adult's metre, so that a child's kit and errors are in proportion."""
        return float(self.camera.intrinsics[0, 0]) * self.motion.player.scale / depths


def film(motion: Motion, camera: Camera, fps: float = 25.0, slowdown: float = 1.0) -> Take:
    """Film a whole motion, to be played at `fps` and `slowdown` times slower than life."""
    if not (fps > 0 and slowdown > 0):
        raise ArgumentError("The frame rate and the slowdown must be above 0.")
    return film_at(motion, camera, np.arange(0, motion.duration_s, 1 / fps / slowdown), slowdown)


def film_at(motion: Motion, camera: Camera, moments: Floats, slowdown: float = 1.0) -> Take:
    """Film a motion at these rising times of its own. Past its ends the player is still."""
    points = motion.points(moments)
    hips = points[:, HIPS].mean(axis=1)
    centre = np.append(hips[:, :2].mean(axis=0), 0.55 * motion.player.height_m)
    outward = heading(camera.azimuth)
    position = centre + (camera.distance_m + ((hips - centre) @ outward).max()) * outward
    position[2] = camera.height_m
    aims = centre + camera.pan * (hips - centre) * (1, 1, 0.3) - position
    return Take(
        motion, camera, moments, slowdown, points, position, camera.rotations(aims, moments)
    )


def window_poses(
    motion: Motion,
    camera: Camera,
    offsets_s: Sequence[float] | Floats,
    rng: np.random.Generator | None = None,
) -> Floats:
    """What the pose stream would extract at these offsets from a motion's first contact.

    That is (offsets, joints, 6), with a left-hander mirrored. A motion with no contact is taken at
    its middle. With `rng`, MediaPipe's errors are added.
    """
    contacts = (action.phases.contact for action in motion.actions if action.phases)
    wanted = next(contacts, motion.duration_s / 2) + np.asarray(offsets_s)
    before = wanted.min() - np.arange(STEP_S, _TRACK_REACH_S, STEP_S)
    after = wanted.max() + np.arange(STEP_S, _TRACK_REACH_S, STEP_S)
    moments = np.unique(np.concatenate([before, wanted, after]))
    poses = film_at(motion, camera, moments).poses(moments.searchsorted(wanted), rng)
    return mirror_poses(poses) if motion.player.hand == "left" else poses


def _visibility(solid: Floats) -> Floats:
    """(N, joints), near 0 for a limb's joint that lies behind the trunk or its fellow."""
    spine = solid[:, SHOULDERS].mean(axis=1, keepdims=True)
    share = (body.dot(solid[..., :2], spine[..., :2]) / body.dot(spine, spine)).clip(0, 1)
    covered = np.zeros(solid.shape[:2])
    for cover, width_m in ((share * spine, 0.27), (solid[:, OTHER_SIDE[:HEAD]], 0.14)):
        apart = solid - cover
        near = np.exp(-((body.length(apart[..., :2])[..., 0] / width_m) ** 2))
        covered = np.maximum(covered, near * (apart[..., 2] / 0.15).clip(0, 1))
    # MediaPipe is sure of the trunk and the head from every side.
    covered[:, : SHOULDERS.stop] = covered[:, HIPS] = 0
    return 1 - covered
