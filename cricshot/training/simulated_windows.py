"""Windows of the simulator's takes, as the keypoint finder and all that reads it are trained on.

They use the key poses as they are set, since the fitted ones have seen clips that are scored.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator
from tqdm import tqdm

from cricshot.arrays import Arrays, Floats
from cricshot.features.cache import CachedClip, FeatureCache
from cricshot.shots import SHOTS
from cricshot.simulation.body import USUAL_HEIGHT_M, Player
from cricshot.simulation.camera import Camera, Take, film_at
from cricshot.simulation.motion import LOWERING, Motion, load_scripts, perform
from cricshot.simulation.render import Scene, draw_frames
from cricshot.training.simulated import BRISKER, VERSION, WAITING, random_shot
from cricshot.video.clip import Clip, DrawnPicture
from cricshot.vision.keypoints import KEYPOINTS
from cricshot.vision.stroke import DOWNSWING_S, FOLLOW_THROUGH_S, VIEWS, View, Window

_FIELDING = ("bowling", "running", "walking", "keeping")
_VIEWS: tuple[View | None, ...] = (None, "front", "front", "side", "side", "side", "behind")
"""Each is as likely. None is television's camera."""
_ELSEWHERE_S = 0.4
"""A window whose middle is further than this from a contact is not of that stroke."""


@dataclass(frozen=True)
class SimulatedWindow:
    """The few frames that a model sees of a player, a little mistimed and badly cropped."""

    take: Take
    window: Window
    early_s: float
    """By how much its middle comes before contact, in a professional's time. NaN for no stroke."""
    name: str

    @classmethod
    def of_shot(cls, shot: str, number: int, offsets_s: Sequence[float]) -> Self:
        """A right-hander's stroke, as the spotter would frame it."""
        rng = np.random.default_rng([[shot.name for shot in SHOTS].index(shot), number])
        motion = _perform([shot], rng, replace(Player.random(rng), hand="right"))
        return cls._film(f"{shot} {number}", motion, rng.normal(0, 0.035), offsets_s, rng)

    @classmethod
    def anywhere(cls, seed: int, offsets_s: Sequence[float]) -> Self:
        """Either hand, at about a contact, or at any other moment of batting or fielding."""
        rng = np.random.default_rng([seed, len(SHOTS), 1])
        kind = rng.choice(4, p=(0.58, 0.2, 0.16, 0.06))
        labels = (
            [random_shot(rng)],
            [random_shot(rng), LOWERING],
            [LOWERING, *map(str, rng.choice(WAITING, 2))],
            [str(rng.choice(_FIELDING))],
        )[kind]
        motion = _perform(labels, rng, Player.random(rng))
        early_s = np.nan if kind else rng.normal(0, rng.choice([0.05, 0.15]))
        return cls._film(str(seed), motion, early_s, offsets_s, rng)

    @classmethod
    def _film(
        cls, name: str, motion: Motion, early_s: float, offsets_s: Sequence[float], rng: Generator
    ) -> Self:
        stretch, phases = rng.lognormal(0, 0.1, 2), motion.actions[0].phases
        if phases and np.isfinite(early_s):
            lengths = np.diff(phases[1:]) / (DOWNSWING_S, FOLLOW_THROUGH_S)
            stretch *= lengths ** rng.random()
            middle_s = phases.contact - early_s * stretch[int(early_s < 0)]
        else:
            stretch *= rng.uniform(1, 2)
            times = np.arange(0, motion.duration_s, 0.05)
            middle_s = rng.choice(
                times[abs(times - (phases.contact if phases else -1)) > _ELSEWHERE_S]
            )
        moments = middle_s + np.multiply(offsets_s, np.where(np.less(offsets_s, 0), *stretch))
        take, slots = film_at(motion, _close_camera(rng), moments), np.arange(len(moments))
        squares = take.squares(slots)
        shift = rng.normal(0, 0.015, 2) + rng.normal(0, 0.004, (len(slots), 2))
        errors = np.tile(shift, 2) + rng.normal(0, 0.03) * np.array([-1, -1, 1, 1])
        squares += errors * (squares[:, 2:3] - squares[:, :1])
        return cls(take, Window(slots, slots, squares, False), early_s, f"{name} {[*offsets_s]}")

    @property
    def keypoints(self) -> Floats:
        """(N, keypoints, 2) exact places, as shares of the crop."""
        corners, far_corners = np.split(self.window.squares[:, None], 2, axis=-1)
        pixels = self.take.pixels[:, : len(KEYPOINTS), :2]
        return np.asarray((pixels - corners) / (far_corners - corners), np.float32)

    def clip(self) -> CachedClip:
        """Its pictures, which are drawn only if their features are not in the cache."""

        def draw() -> Clip:
            scene = Scene.random(np.random.default_rng([*self.name.encode()]), self.take)
            size, images = self.take.camera.size, draw_frames(self.take, scene)
            return Clip([DrawnPicture(size, image.copy) for image in images], self.take.times)

        return CachedClip(f"simulated window {VERSION} {self.name}", draw)


def shot_keypoints(shot: str, count: int, offsets_s: Sequence[float]) -> Arrays:
    """As `_gather`, for so many strokes of one shot."""
    return _gather(shot, count, offsets_s, lambda n: SimulatedWindow.of_shot(shot, n, offsets_s))


def any_keypoints(count: int, offsets_s: Sequence[float]) -> Arrays:
    """As `_gather`, for so many windows that may lie anywhere."""
    return _gather("any", count, offsets_s, lambda seed: SimulatedWindow.anywhere(seed, offsets_s))


def _gather(
    kind: str, count: int, offsets_s: Sequence[float], make: Callable[[int], SimulatedWindow]
) -> Arrays:
    """The windows' `keypoints`, `early_s`, `view` (its place in `VIEWS`) and `left`. Cached."""

    def simulate() -> Arrays:
        rows = [
            (w.keypoints, w.early_s, VIEWS.index(t.camera.view), t.motion.player.hand == "left")
            for w in map(make, tqdm(range(count), "simulating", mininterval=10, delay=10))
            for t in [w.take]
        ]
        columns = map(np.array, zip(*rows, strict=True))
        return dict(zip(("keypoints", "early_s", "view", "left"), columns, strict=True))

    cache = FeatureCache("simulated-keypoints", VERSION, *offsets_s)
    return cache.get(f"{kind}-{count}", simulate)


def _perform(labels: Sequence[str], rng: Generator, player: Player) -> Motion:
    brisk = replace(player, tempo=BRISKER * rng.uniform(0.8, 1.2) * player.tempo)
    return perform(labels, rng, brisk, rng.uniform(0.8, 1.8), load_scripts(fitted=False))


def _close_camera(rng: Generator) -> Camera:
    """A camera on any side, whose picture is little more than the crop."""
    view = _VIEWS[rng.integers(len(_VIEWS))]
    camera = Camera.random(rng, view) if view else Camera.broadcast(rng)
    focal, side = 0.5 * camera.distance_m / USUAL_HEIGHT_M, int(rng.integers(130, 260))
    return replace(camera, focal=focal, off_centre=(0, 0.03), size=(side, side))
