"""The simulator's takes as the finder, the spotter and the gate are trained on them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator

from cricshot.arrays import Floats, Image
from cricshot.dataset.examples import MarkedStroke
from cricshot.shots import find_shot
from cricshot.simulation.body import Player
from cricshot.simulation.camera import Camera, Take, film_at
from cricshot.simulation.motion import LOWERING, Motion, drills, known_labels, perform
from cricshot.simulation.render import Scene, draw_frames
from cricshot.training.hardship import Conditions
from cricshot.video.clip import Clip, DrawnPicture
from cricshot.vision.pixels import crop
from cricshot.vision.tracking import STEP_S

VERSION = 2
"""Raise it with any change to the takes or to their pictures, since their features are cached."""
WAITING = ("tapping", "leaving", "standing")
_OTHERS = ("bowling", "bowling", "running", "walking", "keeping", "baseball", "golf", "tennis")
_SCALE = 0.7
BRISKER = 1.3
"""The marked phases of real strokes are so many times shorter than those of the key poses."""


def random_shot(rng: Generator) -> str:
    return str(rng.choice([*filter(find_shot, known_labels()), *drills()]))


def random_camera(rng: Generator) -> Camera:
    """A camera on any side, with a small picture, which is quicker to draw."""
    camera = Camera.random(rng, ("front", "side", "side", "side", "behind")[rng.integers(5)])
    return replace(camera, size=(round(camera.size[0] * _SCALE), round(camera.size[1] * _SCALE)))


@dataclass(frozen=True)
class SimulatedClip:
    """A few seconds of a stroke, of a batter who plays none, or of somebody else."""

    motion: Motion
    camera: Camera
    slowdown: float
    seed: int

    @classmethod
    def of(cls, seed: int) -> Self:
        rng = np.random.default_rng(seed)
        kind, slowdown = rng.choice(4, p=(0.56, 0.12, 0.14, 0.18)), 1.0
        labels = [random_shot(rng)]
        if kind == 0:
            labels = ["tapping"] * (rng.random() < 0.3) + labels + [LOWERING] * (rng.random() < 0.7)
        elif kind == 1:
            slowdown = rng.uniform(2, 4)
        elif kind == 2:
            labels = [LOWERING, *map(str, rng.choice(WAITING, 2))]
        else:
            labels = [str(rng.choice(_OTHERS))]
        player = Player.random(rng, None if slowdown > 1 else rng.random())
        player = replace(player, tempo=BRISKER * player.tempo)
        return cls(perform(labels, rng, player), random_camera(rng), slowdown, seed)

    @property
    def is_batter(self) -> bool:
        return self.motion.actions[0].label not in _OTHERS

    @property
    def moments(self) -> Floats:
        """The motion's time at each frame. There is a frame for each step of a track."""
        first_s, last_s = 0.0, min(self.motion.duration_s, 6)
        if self.slowdown > 1 and (phases := self.motion.actions[0].phases):
            first_s, last_s = phases.backlift - 0.3, phases.finish + 0.1
        return np.arange(first_s, last_s, STEP_S / self.slowdown)

    @property
    def strokes(self) -> list[MarkedStroke]:
        hand, view, first_s = self.motion.player.hand, self.camera.view, self.moments[0]
        events = (np.subtract(a.phases or (), first_s) for a in self.motion.actions if a.is_stroke)
        return [
            MarkedStroke(contact_s, hand, view, self.slowdown, backlift_s, finish_s)
            for _, backlift_s, contact_s, finish_s in ((e * self.slowdown).tolist() for e in events)
        ]

    def pictures(self, moments: Floats) -> tuple[Take, list[Image]]:
        """Film the motion at these times of its own, and draw each frame."""
        take = film_at(self.motion, self.camera, moments, self.slowdown)
        scene = Scene.random(np.random.default_rng([self.seed, 1]), take)
        return take, list(draw_frames(take, scene))

    def crop(self, size: int) -> Image:
        """The player's crop in the middle frame."""
        take, [image] = self.pictures(np.median(self.moments, keepdims=True))
        return crop(image, take.track.square_at(0), size)

    def clip(self) -> Clip:
        take, images = self.pictures(self.moments)
        conditions = Conditions.random(self.camera.size, np.random.default_rng([self.seed, 2]), 0.4)
        spoilt = (conditions.spoil(image, number) for number, image in enumerate(images))
        return Clip([DrawnPicture(self.camera.size, image.copy) for image in spoilt], take.times)
