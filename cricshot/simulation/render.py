"""Draws a take as video. A player is made of shaded tubes, which OpenCV fills from far to near."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self, get_args

import cv2
import numpy as np
from av import VideoFrame
from numpy.typing import ArrayLike

from cricshot.arrays import Floats, Image
from cricshot.simulation import body
from cricshot.simulation.body import BALL, UP, Player, cross, dot, heading, length, unit
from cricshot.simulation.camera import NEAREST_M, Take
from cricshot.simulation.motion import BALL_RADIUS_M, perform
from cricshot.video.clip import Clip
from cricshot.video.picture import Picture

Ground = Literal["field", "nets", "indoor", "street"]
GROUNDS: tuple[Ground, ...] = get_args(Ground)

_ROUND = np.linspace(0, 2 * np.pi, 17)
_BEARINGS = np.abs((np.degrees(_ROUND[:-1] + _ROUND[1] / 2) + 180) % 360 - 180)
"""Degrees from a tube's front to each of its strips of facets."""
_BANDS = 12
"""Facets along a tube. The two at each end round it off."""
_SUPERSAMPLE, _SUBPIXEL_BITS, _MOST_EXPOSURES = 2, 4, 5
_STUMPS_X, _FAR_STUMPS_X, _STUMP_M = -1.22, 18.9, 0.71
_WHITE, _DARK, _WILLOW, _ABSENT = (236, 234, 226), (28, 26, 28), (226, 200, 150), (-1, -1, -1)
_RED = (150, 28, 30)
_SKINS = np.array([(240, 200, 172), (205, 150, 112), (160, 108, 74), (92, 60, 44)])
_ROOMS: dict[Ground, tuple[float, float, float, float]] = {
    "field": (55, 75, 60, 14),
    "nets": (3, 26, 2.2, 3.6),
    "indoor": (4.5, 28, 7, 6),
    "street": (14, 40, 5.5, 7),
}
"""Metres to the wall behind the batter, to the far one and to each side, and the walls' height."""


@dataclass(frozen=True)
class Kit:
    """What a player wears. Colours are RGB, and None is something not worn."""

    skin: ArrayLike = (196, 142, 106)
    shirt: ArrayLike = (34, 92, 190)
    trousers: ArrayLike = (26, 52, 120)
    trim: ArrayLike = (250, 170, 40)
    pads: ArrayLike | None = _WHITE
    gloves: ArrayLike | None = _WHITE
    helmet: ArrayLike | None = (24, 40, 92)
    long_sleeves: bool = False
    shorts: bool = False

    @classmethod
    def random(cls, rng: np.random.Generator, padded: bool) -> Self:
        """Draw whites, a team's colours or everyday clothes."""
        skin = [np.interp(tone, range(4), c) for tone in [rng.uniform(0, 3)] for c in _SKINS.T]
        shirt, trousers, trim = (_colour(rng) for _ in range(3))
        whites, team, sleeves, bareheaded, shorts = rng.random(5) < (0.25, 0.6, 0.35, 0.15, 0.3)
        if whites:
            shirt = trousers = np.array(_WHITE) - rng.uniform(0, 15)
        elif team and padded:
            trousers = shirt * rng.uniform(0.7, 1)
        if not padded:
            return cls(skin, shirt, trousers * 0.7, trim, None, None, None, sleeves, shorts)
        pads = trousers * 1.05 if team and not whites else _WHITE
        helmet = None if bareheaded else (trim if whites else trousers) * 0.55
        return cls(skin, shirt, trousers, trim, pads, _WHITE, helmet, sleeves)


@dataclass(frozen=True)
class Scene:
    """All of a picture but the movement. The default is a bright day on a field."""

    ground: Ground = "field"
    kit: Kit = Kit()
    sun: tuple[float, float] = (-35.0, 55.0)
    """Its azimuth and elevation in degrees."""
    sunshine: float = 0.5
    """The share of the light that comes straight from it, and casts shadows."""
    light: tuple[float, ...] = (1.0, 1.0, 1.0)
    """The gain on red, green and blue."""
    shutter_s: float = 1 / 400
    grain: float = 0.0
    """The standard deviation of the sensor's noise, in levels of 255."""
    keeper: bool = False
    stumps: ArrayLike = _WILLOW
    ball: ArrayLike = _RED
    seed: int = 0
    """For the ground's own colours and patterns, the keeper and the grain."""

    @classmethod
    def random(cls, rng: np.random.Generator, take: Take, ground: Ground | None = None) -> Self:
        """Draw a scene that suits a take. Only a batter is likely to have pads or a keeper."""
        ground = ground or GROUNDS[rng.integers(len(GROUNDS))]
        batting = take.motion.implement == "bat"
        kit = Kit.random(rng, batting and rng.random() < (0.2 if ground == "street" else 0.85))
        sun = rng.uniform(-180, 180), rng.uniform(30, 80)
        sunshine = rng.uniform(0.15, 0.3 if ground == "indoor" else 0.6)
        light = rng.uniform(0.75, 1.2) * (1 + rng.normal(0, 0.04) * np.array([1, 0, -1]))
        shutter_s, grain = 0.001 * 16 ** rng.random(), rng.uniform(0, 4)
        keeper = batting and ground == "field" and take.camera.view != "behind"
        seed = int(rng.integers(2**31))
        stumps = _WILLOW if rng.random() < 0.5 else _colour(rng)
        ball = _RED if rng.random() < 0.6 else _WHITE
        lighting = sun, sunshine, tuple(light), shutter_s, grain
        return cls(ground, kit, *lighting, keeper, stumps, ball, seed)

    @property
    def to_sun(self) -> Floats:
        rise = np.radians(self.sun[1])
        direction: Floats = heading(self.sun[0]) * np.cos(rise) + UP * np.sin(rise)
        return direction


class _Mesh(NamedTuple):
    """Tubes as (tubes, rings, 17, 3) corners in metres, and their facets' RGB."""

    corners: Floats
    colours: Floats


def render(take: Take, scene: Scene) -> Clip:
    """Draw every frame of a take."""
    frames = (VideoFrame.from_ndarray(rgb, "rgb24") for rgb in draw_frames(take, scene))
    return Clip([Picture.of(frame) for frame in frames], take.times)


def draw_frames(take: Take, scene: Scene) -> Iterator[Image]:
    """Draw a take's RGB frames one at a time, so that a long one need not be held."""
    rng, motion = np.random.default_rng(scene.seed), take.motion
    backdrop, from_rays = _backdrop(take, scene, rng)
    figure = _Figure(motion.player, scene.kit, motion.implement, scene.ball)
    stumps = _stumps(scene.stumps)
    keeping = perform("keeping", rng, replace(Player.random(rng, 1), tempo=1))
    keeper = _Figure(keeping.player, Kit.random(rng, True), "none", scene.ball)
    arrivals = [ball.time_s for ball in motion.deliveries] or [np.inf]
    keeper_place = (-rng.uniform(2.2, 7), 0.3 if motion.player.hand == "left" else -0.3, 0)
    shutter = np.array([-0.5, 0.5]) * min(scene.shutter_s, 1 / 50 / take.slowdown)
    for frame, moment in enumerate(take.moments):
        to_pixels = take.camera.intrinsics @ take.rotations[frame]
        picture = cv2.warpPerspective(
            backdrop, to_pixels @ from_rays, take.camera.size, borderMode=cv2.BORDER_REFLECT
        ).astype(np.uint8)
        if scene.keeper:
            since_s = min((moment - arrival for arrival in arrivals), key=abs)
            [points] = keeping.points(np.array([since_s + 1.0]))
            _draw(picture, [keeper.mesh(points + keeper_place)], take, frame, scene)
        ends = take.project(motion.points(moment + shutter)[:, :BALL], frame)
        blur = float(length(np.diff(ends[..., :2], axis=0)).max())
        count = min(1 + int(blur / 2), _MOST_EXPOSURES)
        exposures = motion.points(moment + np.linspace(shutter[0], shutter[1], 2 * count + 1)[1::2])
        meshes = [figure.mesh(points) for points in exposures]
        if motion.implement in ("bat", "none"):
            meshes = [_Mesh(*map(np.vstack, zip(mesh, stumps, strict=True))) for mesh in meshes]
        _draw(picture, meshes, take, frame, scene)
        grain = rng.standard_normal((*picture.shape[:2], 1), np.float32) * np.float32(scene.grain)
        yield (picture * np.array(scene.light, np.float32) + grain).clip(0, 255).astype(np.uint8)


def _draw(picture: Image, exposures: list[_Mesh], take: Take, frame: int, scene: Scene) -> None:
    """Add the mean of a mesh's exposures to a picture, over its shadow."""
    sun, middle = scene.to_sun, exposures[len(exposures) // 2].corners[:, ::2, ::2]
    shade = np.zeros(picture.shape[:2], np.uint8)
    cast = take.project(
        (middle - sun * middle[..., 2:] / sun[2]).reshape(len(middle), -1, 3), frame
    )
    for tube in cast[(cast[..., 2] > NEAREST_M).all(axis=1), :, :2]:
        cv2.fillConvexPoly(shade, cv2.convexHull(tube.astype(np.int32)), (255,), cv2.LINE_AA)
    softened = cv2.merge([cv2.blur(shade, (3, 3))] * 3)
    picture -= cv2.multiply(picture, softened, scale=0.8 * scene.sunshine / 255).astype(np.uint8)

    facets = [_facets(mesh, take, frame, scene) for mesh in exposures]
    spots = np.concatenate([outlines.reshape(-1, 2) for outlines, _ in facets])
    low = np.floor(spots.min(axis=0, initial=1e6)).astype(int).clip(0, take.camera.size)
    high = np.ceil(spots.max(axis=0, initial=0)).astype(int).clip(0, take.camera.size)
    if (high <= low).any():
        return
    part = picture[low[1] : high[1], low[0] : high[0]]
    total = np.zeros((*part.shape[:2], 4), np.float32)
    for outlines, colours in facets:
        layer = np.zeros((*(high - low)[::-1] * _SUPERSAMPLE, 4), np.uint8)
        fixed = (((outlines - low) * _SUPERSAMPLE - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32)
        for outline, colour in zip(fixed, colours.tolist(), strict=True):
            cv2.fillConvexPoly(layer, outline, colour, cv2.LINE_8, _SUBPIXEL_BITS)
        total += cv2.resize(layer, part.shape[1::-1], interpolation=cv2.INTER_AREA)
    total = cv2.GaussianBlur(total / len(facets), (3, 3), 0.5).astype(np.float32)
    part[:] = (part * (1 - total[..., 3:] / 255) + total[..., :3]).clip(0, 255)


def _facets(mesh: _Mesh, take: Take, frame: int, scene: Scene) -> tuple[Floats, Floats]:
    """The facets that face the camera, farthest first: (F, 4, 2) pixels, and their lit RGBA."""

    def quads(grid: Floats) -> list[Floats]:
        return [grid[:, :-1, :-1], grid[:, :-1, 1:], grid[:, 1:, 1:], grid[:, 1:, :-1]]

    a, b, c, d = quads(mesh.corners)
    normals, to_lens = cross(c - a, d - b), take.position - a
    seen = (dot(normals, to_lens)[..., 0] > 0) & (mesh.colours[..., 0] >= 0)
    outlines = np.stack([q[seen] for q in quads(take.project(mesh.corners, frame))], axis=1)
    normals = unit(normals[seen])
    sky = 0.62 + 0.2 * normals[:, 2:] + 0.36 * dot(normals, unit(to_lens[seen]))
    sunlight = 0.4 + 0.9 * dot(normals, scene.to_sun).clip(min=0)
    lit = mesh.colours[seen] * ((1 - scene.sunshine) * sky + scene.sunshine * sunlight)
    colours = np.column_stack([lit.clip(0, 255), np.full(len(lit), 255)])
    depths = outlines[..., 2]
    order = np.argsort(-depths.sum(axis=1))
    order = order[depths[order].min(axis=1) > NEAREST_M]
    return outlines[order, :, :2], colours[order]


class _Tube:
    """A rounded tube's shape and paint, apart from where it lies.

    `depths` and `widths` are its half-sizes in centimetres, evenly from start to end: towards its
    front, and across. Its ends bulge by `cap` times their radius.
    """

    def __init__(
        self,
        colour: ArrayLike,
        depths: ArrayLike,
        widths: ArrayLike | None = None,
        cap: float = 0.9,
    ) -> None:
        self.shares = np.pad(np.linspace(0, 1, _BANDS - 3), 2, "edge")
        self.radii = np.column_stack(
            [
                np.interp(self.shares, np.linspace(0, 1, len(sizes)), sizes) / 100
                for sizes in map(np.atleast_1d, (depths, depths if widths is None else widths))
            ]
        )
        bulge = np.concatenate([(-1, -0.7), np.zeros(_BANDS - 3), (0.7, 1)])
        self.beyond = bulge * cap * self.radii.min(axis=1)
        self.radii *= np.sqrt(1 - bulge**2)[:, None]
        self.colours = np.full((_BANDS, len(_BEARINGS), 3), colour, float)

    def painted(
        self, colour: ArrayLike, first: int, last: int = _BANDS, arc: tuple[int, int] = (0, 180)
    ) -> Self:
        """Paint the bands from `first` up to `last`, between two bearings from the front."""
        self.colours[first:last, (arc[0] <= _BEARINGS) & (arc[1] >= _BEARINGS)] = colour
        return self


def _mesh(tubes: list[_Tube], frames: Floats, girth: float = 1.0) -> _Mesh:
    """Lay tubes in (tubes, 4, 3) frames: start, end, and which way is front at each of those."""
    shares, beyond, radii, colours = (
        np.array([getattr(tube, name) for tube in tubes])
        for name in ("shares", "beyond", "radii", "colours")
    )
    start, end, first, last = frames.transpose(1, 0, 2)[:, :, None]
    axis, shares = unit(end - start), shares[..., None]
    centres = start + shares * (end - start) + girth * beyond[..., None] * axis
    across = unit(cross(axis, first + shares * (last - first)))
    front, across = cross(across, axis) * radii[..., :1], across * radii[..., 1:]
    offsets = np.column_stack([np.cos(_ROUND), np.sin(_ROUND)]) @ np.stack([front, across], axis=2)
    return _Mesh(centres[:, :, None] + girth * offsets, colours)


class _Figure:
    """A dressed player with a bat or the like, and the ball."""

    def __init__(self, player: Player, kit: Kit, implement: str, ball: ArrayLike) -> None:
        self.scale, self.girth = player.scale, player.scale * player.breadth**0.7
        skin, shirt, trousers, trim = kit.skin, kit.shirt, kit.trousers, kit.trim
        sleeve, side = shirt if kit.long_sleeves else skin, (70, 110)
        thigh, shin = _Tube(trousers, (9.3, 8.8, 7.8, 6.5)), _Tube(trousers, (6.3, 6.3, 5.2, 4.4))
        if kit.pads is not None:
            shin = _Tube(kit.pads, (9.2, 8.6, 8, 7, 6.4), (8.8, 8.6, 8.2, 7.5, 7), cap=0.6)
            thigh = _Tube(trousers, (9.5, 9.2, 8.6, 9, 9)).painted(kit.pads, 7, arc=(0, 100))
            shin.painted(np.multiply(trousers, 0.9), 0, arc=(120, 180))
            shin.colours[3:, ::2] *= 0.88
            for strap in (4, 8):
                shin.painted(np.multiply(kit.pads, 0.8), strap, strap + 1, (110, 180))
        elif kit.shorts:
            shin, thigh = _Tube(skin, (5.4, 6, 4.6, 3.4)), thigh.painted(skin, 8)
        hand = _Tube(skin, (2.8, 3.8, 3.4))
        if kit.gloves is not None:
            hand = _Tube(kit.gloves, (4.4, 5.6, 5.4)).painted(trim, 6, 8, (0, 70))
        limbs = [
            _Tube(shirt, (6, 5.7, 5, 4.2)).painted(trim, 6, 7).painted(sleeve, 7),
            _Tube(sleeve, (4.2, 4.4, 3.6, 2.9)),
            hand,
            thigh,
            shin,
            _Tube(_WHITE, (5.2, 4.6, 3.4, 2.4), (4.2, 4.6, 4.8, 3.8)).painted(trim, 4, 6, side),
        ]
        trunk = _Tube(shirt, (11.5, 11, 10.8, 12, 12, 9), (16.5, 15.5, 15, 16.5, 18, 17.5), 0.75)
        trunk.painted(trim, 3, 9, (80, 105)).painted(trousers, 0, 3).painted(trim, 7, 8, (0, 40))
        trunk.painted(trim, 6, 9, (160, 180))
        head = _Tube(skin, (6.5, 8.8, 9.6, 9.2), (5.2, 7, 7.7, 7.5), 0.85)
        head.painted(_DARK, 9).painted(_DARK, 4, arc=(105, 180))
        head.painted(np.multiply(skin, (0.7, 0.5, 0.5)), 3, 4, (0, 20))
        shell = _ABSENT if kit.helmet is None else kit.helmet
        grille = _ABSENT if kit.helmet is None else (150, 152, 158)
        helmet = _Tube(shell, (12.2, 12.4, 11.6), (10.6, 10.8, 10.2))
        helmet.painted(_ABSENT, 0, 2).painted(_ABSENT, 0, 7, (0, 70))
        bar = _Tube(grille, 12.5, 10.2, 0).painted(_ABSENT, 0, 2).painted(_ABSENT, 10)
        bar.painted(_ABSENT, 0, arc=(100, 180))
        face = [head, helmet, _Tube(shell, 9.5, 9, 0.05), bar, bar, _Tube(skin, (1.7, 0.9))]
        eye = _Tube(_DARK, 0.9)
        handle, blade, self.handle_share = _implement(implement, trim)
        self.tubes = [*limbs, eye] * 2 + [trunk, _Tube(skin, 5.4), *face, handle, blade]
        self.tubes.append(_Tube(ball, 100 * BALL_RADIUS_M / self.girth, cap=1))

    def mesh(self, points: Floats) -> _Mesh:
        """The figure at (points, 3) metres, with the ball if that is in play."""
        shoulders, hips, head = points[body.SHOULDERS], points[body.HIPS], points[body.HEAD]
        neck, pelvis, cm = shoulders.mean(axis=0), hips.mean(axis=0), self.scale / 100
        spine, gaze = unit(neck - pelvis), unit((points[0] - head) * (1, 1, 0.5))
        chest, belly = (unit(cross(pair[0] - pair[1], spine)) for pair in (shoulders, hips))
        crown = unit(UP + 0.4 * spine - gaze * dot(UP + 0.4 * spine, gaze))

        def on_head(ahead: float, low: float, high: float) -> tuple[Floats, ...]:
            base = head + ahead * cm * gaze
            return base + low * cm * crown, base + high * cm * crown, gaze, gaze

        frames = list[tuple[Floats, ...]]()
        for first, outward in ((1, 1), (2, -1)):
            shoulder, elbow, wrist, knuckles, hip, knee, ankle, toe = points[first : body.HEAD : 2]
            bent = unit(2 * knee - hip - ankle)
            crook, heel = (
                2 * elbow - shoulder - wrist,
                ankle + 0.2 * (ankle - toe) + 0.1 * (ankle - knee),
            )
            eye = head + cm * (8.2 * gaze + 1.5 * crown + 3.2 * outward * cross(crown, gaze))
            frames += [
                (shoulder, elbow, crook, crook),
                (elbow, wrist, crook, crook),
                (wrist + 0.2 * (knuckles - wrist), knuckles, crook, crook),
                (hip, knee, bent, bent),
                (knee, ankle, bent, bent),
                (heel, toe, knee - ankle, knee - ankle),
                (eye - 0.6 * cm * cross(crown, gaze), eye + 0.6 * cm * cross(crown, gaze), UP, UP),
            ]
        grip, toe, middle = points[body.GRIP : BALL]
        along = unit(toe - grip)
        splice, face = grip + self.handle_share * (toe - grip), middle - grip
        frames += [(pelvis - 2 * cm * spine, neck - cm * spine, belly, chest)]
        frames += [(neck, head - 6 * cm * crown, chest, chest)]
        frames += [on_head(0, -6.5, 4.5), on_head(0, -3.5, 5.5), on_head(7.5, 4, 5)]
        frames += [on_head(1.5, -4.5, -4), on_head(1, -9.5, -9), on_head(9.4, -2, 0.5)]
        frames += [(grip - 12 * cm * along, splice, face, face), (splice, toe, face, face)]
        if np.isfinite(ball := points[BALL]).all():
            frames.append((ball, ball + UP / 1000, heading(0), heading(0)))
        return _mesh(self.tubes[: len(frames)], np.array(frames), self.girth)


def _implement(name: str, trim: ArrayLike) -> tuple[_Tube, _Tube, float]:
    """A handle, what is on the end of it, and the share of the way to the toe where they meet."""
    if name == "bat":
        blade = _Tube(_WILLOW, (1.6, 2.2, 2.8, 2.8, 1.8), (5, 5.8, 5.8, 5.8, 5.8), 0.5)
        return (
            _Tube(trim, 1.8),
            blade.painted(trim, 3, 5, (0, 50)).painted(trim, 3, 6, (130, 180)),
            0.25,
        )
    if name == "baseball_bat":
        return _Tube(_DARK, 1.4), _Tube(trim, (1.4, 2.4, 3.3, 3.3)), 0.25
    if name == "club":
        return _Tube((170, 172, 178), (1.2, 0.7)), _Tube(_DARK, 3, 4.5), 0.96
    if name == "racket":
        strings = _Tube(trim, 1, (2, 9, 12.5, 13, 11.5, 5)).painted(_WHITE, 3, 9, (0, 60))
        return _Tube(_DARK, 1.6), strings.painted(_WHITE, 3, 9, (120, 180)), 0.4
    return _Tube(_ABSENT, 1), _Tube(_ABSENT, 1), 0.5


def _stumps(colour: ArrayLike) -> _Mesh:
    """The striker's three stumps and their bails."""
    feet = [np.array([_STUMPS_X, y, 0]) for y in (-0.1, 0, 0.1)]
    ends = [(foot, foot + _STUMP_M * UP) for foot in feet]
    ends.append((ends[0][1] + UP / 50, ends[2][1] + UP / 50))
    frames = np.array([(*pair, heading(0), heading(0)) for pair in ends])
    return _mesh([_Tube(colour, 1.8)] * 3 + [_Tube(colour, 0.8)], frames)


def _backdrop(take: Take, scene: Scene, rng: np.random.Generator) -> tuple[Image, Floats]:
    """A picture of the empty ground that covers every frame, and (3, 3) from its pixels to rays.

    The camera only turns, so each frame's background is a warp of this one. Walls are seen from
    the inside alone, and so never hide the player.
    """
    (width, height), lens = take.camera.size, take.camera.intrinsics
    rotation = take.rotations[len(take.rotations) // 2]
    corners = np.array([(0, 0, 1), (width, 0, 1), (0, height, 1), (width, height, 1)])
    rays = corners @ np.linalg.inv(lens).T @ take.rotations @ rotation.T
    spots = ((rays / rays[..., 2:].clip(min=0.1)) @ lens.T).reshape(-1, 3)[:, :2]
    low, high = (
        spots.min(axis=0).clip(min=-width) - 1,
        spots.max(axis=0).clip(max=2 * width + height) + 1,
    )
    size = np.ceil(high - low).astype(int)
    to_rays = rotation.T @ np.linalg.inv(lens) @ [[1, 0, low[0]], [0, 1, low[1]], [0, 0, 1]]
    us, vs = ((np.arange(n * _SUPERSAMPLE, dtype=np.float32) + 0.5) / _SUPERSAMPLE for n in size)
    dx, dy, dz = (a * us + (b * vs + c)[:, None] + 1e-9 for a, b, c in to_rays.tolist())
    (x, y, z), (behind, far, aside, wall_m) = take.position.tolist(), _ROOMS[scene.ground]
    to_end = np.maximum((far - x) / dx, (-behind - x) / dx)
    to_wall = np.minimum(to_end, np.maximum((aside - y) / dy, (-aside - y) / dy))
    to_ground = -z / np.minimum(dz, -1e-6)
    on_wall = (to_wall > 0) & (to_wall < to_ground)
    reach = np.where(on_wall, to_wall, to_ground)
    xs, ys, zs = x + reach * dx, y + reach * dy, z + reach * dz
    floor, wall = _floor(scene.ground, xs, ys, rng), _wall(scene.ground, rng)
    scale = len(wall) / wall_m
    along = np.where(to_wall == to_end, ys, xs)
    picture = np.where(
        on_wall[..., None], _tiled(wall, along * scale, (wall_m - zs) * scale), floor
    )
    sky = (
        (225, 225, 220)
        if scene.ground == "indoor"
        else rng.uniform((150, 190, 225), (215, 220, 240))
    )
    picture[np.where(on_wall, zs > wall_m, dz >= 0)] = sky
    shrunk = cv2.resize(picture, size.tolist(), interpolation=cv2.INTER_AREA)
    return cv2.GaussianBlur(shrunk, (5, 5), 0.7).astype(np.uint8), to_rays


def _floor(ground: Ground, xs: Floats, ys: Floats, rng: np.random.Generator) -> Image:
    """The ground's colour at these places: grass or a hard floor, the pitch and its creases."""
    grass, clay = (
        rng.uniform((70, 118, 48), (115, 150, 80)),
        rng.normal((196, 178, 136), 4) * rng.uniform(0.85, 1.1),
    )
    hard = rng.uniform(85, 165) + rng.uniform(0, 1) * np.array([25, 8, -15])
    around, pitch = {
        "field": (grass, clay),
        "nets": (grass, clay if rng.random() < 0.5 else grass * (0.7, 0.95, 1.1)),
        "indoor": (0.5 * (hard + _colour(rng)), grass * (0.6, 0.9, 1.2)),
        "street": (hard, hard * 1.04),
    }[ground]
    aside = np.abs(ys)
    inward = np.minimum(xs - _STUMPS_X, _FAR_STUMPS_X - xs)
    creases = (np.abs(inward - 1.22) < 0.04) & (aside < 1.83)
    creases |= (np.abs(inward) < 0.04) & (aside < 1.32)
    creases |= (np.abs(aside - 1.32) < 0.025) & (np.abs(inward) < 1.22)
    mown = (ys // 3.04 % 2 > 0) * (ground == "field")
    kinds = np.where(creases, 3, np.where((aside < 1.52) & (inward > -1.3), 2, mown))
    paint = pitch * 1.2 if ground == "street" else _WHITE
    colours = np.array([around, around * 1.1, pitch, paint]).clip(0, 255).astype(np.uint8)
    noise = rng.normal(64, 3.2, (64, 64, 1)) + rng.normal(0, 0.7, (64, 64, 3))
    mottle = sum(_tiled(noise.astype(np.uint8), xs * n, ys * n) / 2 for n in (1.3, 14))
    return (colours[kinds] * mottle / 64).clip(0, 255).astype(np.uint8)


def _wall(ground: Ground, rng: np.random.Generator) -> Image:
    """A picture that repeats along the walls: a crowd, a net before trees, a hall, or houses."""
    height, width = 256, 768
    blotches = rng.normal(0, 1, (*{"field": (48, 200)}.get(ground, (14, 42)), 1))
    blotches = blotches + rng.normal(0, 0.4, (*blotches.shape[:2], 3))
    base, contrast = {"field": ((104, 106, 118), 22), "nets": ((72, 100, 62), 20)}.get(
        ground, (0, 5)
    )
    pattern = contrast * cv2.resize(blotches, (width, height), interpolation=cv2.INTER_CUBIC)
    wall = pattern + base
    for left in range(0, width, 128):
        panel = wall[:, left : left + 128]
        if ground == "field":
            panel[-20:] = 0.6 * _colour(rng) + 40
        elif ground == "nets":
            panel[::5] = panel[:, ::5] = 45
            panel[:, :3] = 170 if left % 256 else 45
        else:
            panel += 0.25 * _colour(rng) + rng.uniform(90, 160) if ground == "street" else 205
            for x, y in rng.integers(0, (100, 200), (3, 2)):
                panel[y : y + rng.integers(20, 70), x : x + 26] = 0.6 * _colour(rng) + 30
    if ground == "indoor":
        wall[-rng.integers(50, 130) :] = _colour(rng)
    return wall.clip(0, 255).astype(np.uint8)


def _tiled(tile: Image, xs: Floats, ys: Floats) -> Image:
    """Sample a repeating picture at these pixels of it."""
    return np.asarray(cv2.remap(tile, xs, ys, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP))


def _colour(rng: np.random.Generator) -> Floats:
    """Any colour of cloth or paint, as RGB."""
    shades: Floats = 20 + rng.uniform(40, 225) * rng.random(3) ** 1.3
    return shades
