"""Makes harder copies of clips: slowed, held, joined, shrunk, tilted, dark and behind netting."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Self

import cv2
import numpy as np
from numpy.random import Generator

from cricshot.arrays import Floats, Image
from cricshot.dataset.examples import MarkedStroke
from cricshot.video.clip import Clip, DrawnPicture

VERSION = 1
"""Raise it with any change to the copies, since their features are cached."""
_FPS, _LONGEST_SIDE = 25, 640
_MOST_AROUND_S = 1.6


def netting(size: tuple[int, int], rng: Generator) -> tuple[Floats, Floats]:
    """A net of any gauge, seen askew: its (H, W) opacity, and its colour."""
    reach, mask = max(size), np.zeros((2 * size[1], 2 * size[0]), np.uint8)
    gap = max(4, min(size) * 0.012 * 12 ** rng.random())
    thickness = max(1, round(2 * gap * rng.uniform(0.04, 0.2)))
    first = rng.choice([0, np.pi / 4]) + rng.normal(0, 0.1)
    for angle in (first, first + np.pi / 2 + rng.normal(0, 0.15)):
        along, across = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        for offset in np.arange(-reach, reach, gap):
            middle = size + 2 * (offset + rng.normal(0, gap / 30)) * across
            ends = (middle + 2 * reach * np.outer([-1, 1], along)).astype(int).tolist()
            cv2.line(mask, ends[0], ends[1], (255,), thickness)
    soft = cv2.GaussianBlur(mask, (0, 0), 1 + 4 * rng.random() ** 2)
    opacity = cv2.resize(soft, size, interpolation=cv2.INTER_AREA) / 255 * rng.uniform(0.6, 1)
    colours = np.array([(25, 25, 25), (20, 70, 50), (215, 215, 205)])
    colour = rng.choice(colours, p=(0.6, 0.2, 0.2)) + rng.uniform(-20, 30, 3)
    return opacity.astype(np.float32), colour


@dataclass(frozen=True)
class Conditions:
    """What spoils each picture of one clip."""

    size: tuple[int, int]
    blur: float = 0
    net: tuple[Floats, Floats] | None = None
    light: Floats | None = None
    """Each colour's gain."""
    grain: float = 0

    @classmethod
    def random(cls, size: tuple[int, int], rng: Generator, share: float = 1) -> Self:
        """Draw each kind of spoiling, with its usual chance times `share`."""
        blurred, netted, dark = rng.random(3) < np.multiply(share, (0.2, 0.45, 0.25))
        light = 0.12 * 5 ** rng.random() * rng.uniform(0.75, 1.25, 3) if dark else None
        net = netting(size, rng) if netted else None
        return cls(size, blurred * rng.uniform(0.6, 1.6), net, light, dark * rng.uniform(0.5, 6))

    @cached_property
    def _cords(self) -> Image:
        return np.full((*self.size[::-1], 3), self.net[1] if self.net else 0).clip(0).astype("u1")

    @cached_property
    def _noise(self) -> Floats:
        shape = (self.size[1] + 64, self.size[0], 3)
        return np.random.default_rng(0).standard_normal(shape, np.float32) * self.grain

    def spoil(self, image: Image, number: int = 0) -> Image:
        """Spoil a picture. Its `number` moves the grain."""
        picture = cv2.GaussianBlur(image, (0, 0), self.blur) if self.blur else image
        if self.net:
            picture = cv2.blendLinear(self._cords, picture, self.net[0], 1 - self.net[0])
        if self.light is not None:
            grain = self._noise[number * 29 % 64 :][: self.size[1]]
            picture = cv2.add(cv2.transform(picture, np.diag(self.light)), grain, dtype=cv2.CV_8U)
        return np.asarray(picture)


@dataclass(frozen=True)
class HarderCopy:
    """A clip played in another way, and filmed in worse conditions."""

    moments: Floats
    """(N,) the time in the original that each frame shows."""
    strokes: list[MarkedStroke]
    seed: int

    @classmethod
    def of(cls, strokes: Sequence[MarkedStroke], span_s: tuple[float, float], seed: int) -> Self:
        """Plan a copy of the part of a clip that has its first stroke, or else of its start."""
        rng, pace = np.random.default_rng(seed), (strokes[0].slowdown or 1) if strokes else 1
        slowdown = rng.choice([1, rng.uniform(1.4, 3), rng.uniform(3, 9)], p=(0.6, 0.25, 0.15))
        slowdown = float(slowdown) if pace == 1 else 1.0
        around_s = max(0.55, _MOST_AROUND_S / slowdown**0.7) * pace
        middle_s = strokes[0].contact_s if strokes else span_s[0] + around_s
        first_s, last_s = np.clip([middle_s - around_s, middle_s + around_s], *span_s)
        played = np.arange(first_s, last_s + 1e-6, 1 / _FPS / slowdown)
        waits, holds, lowers, repeats = rng.random(4) < np.divide((0.4, 0.5, 0.3, 0.25), slowdown)
        parts = [np.full(waits * rng.integers(5, 20), first_s), played]
        parts.append(np.full(holds * rng.integers(8, 30), played[-1]))
        if lowers:
            # Slowly and backwards, a stroke looks like a batter who comes back to the stance.
            parts.append(np.arange(played[-1], first_s, -1 / _FPS / slowdown / rng.uniform(1.5, 3)))
        starts_s = [len(parts[0]) / _FPS, *[sum(map(len, parts)) / _FPS] * bool(repeats)]
        moved = [
            _moved(stroke, start_s - first_s * slowdown, slowdown)
            for start_s in starts_s
            for stroke in strokes
            if first_s <= stroke.contact_s <= last_s
        ]
        return cls(np.concatenate(parts + [played] * bool(repeats)), moved, seed)

    def clip(self, original: Clip) -> Clip:
        """The copy, whose frames are drawn as they are read."""
        rng, sides = np.random.default_rng([self.seed, 1]), (original.width, original.height)
        scale = min(1, _LONGEST_SIDE / max(sides))
        size = round(sides[0] * scale), round(sides[1] * scale)
        shrunk, tilted, blended = rng.random(3) < (0.25, 0.3, 0.5)
        zoom, tilt = 0.27 ** (shrunk * rng.random()), tilted * rng.normal(0, 10)
        smaller = round(size[0] * zoom), round(size[1] * zoom)
        warp = np.array(cv2.getRotationMatrix2D((smaller[0] / 2, smaller[1] / 2), tilt, 1), float)
        warp[:, 2] += np.subtract(size, smaller) * rng.uniform(0.2, 0.8, 2)
        conditions = Conditions.random(size, rng)
        places = np.interp(self.moments, original.times, np.arange(len(original)))
        read = cache(lambda number: original[min(number, len(original) - 1)].rgb_at(*smaller))

        @cache
        def draw(number: int) -> Image:
            low, share = divmod(places[number] if blended else round(places[number]), 1)
            picture: cv2.typing.MatLike = read(int(low))
            if share > 0.1:
                picture = cv2.addWeighted(picture, 1 - share, read(int(low) + 1), share, 0)
            placed = cv2.warpAffine(picture, warp, size, borderMode=cv2.BORDER_REPLICATE)
            return conditions.spoil(np.asarray(placed), number)

        frames = [DrawnPicture(size, partial(draw, number)) for number in range(len(places))]
        return Clip(frames, np.arange(len(frames)) / _FPS)


def _moved(stroke: MarkedStroke, zero_s: float, slowdown: float) -> MarkedStroke:
    backlift_s, finish_s = (
        None if time_s is None else zero_s + time_s * slowdown
        for time_s in (stroke.backlift_s, stroke.finish_s)
    )
    return replace(
        stroke,
        contact_s=zero_s + stroke.contact_s * slowdown,
        slowdown=stroke.slowdown and stroke.slowdown * slowdown,
        backlift_s=backlift_s,
        finish_s=finish_s,
        box=None,
    )
