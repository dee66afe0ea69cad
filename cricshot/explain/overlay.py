"""Draw the evidence on a clip's frames. Times are the player's, as in an `Analysis`.

Each function takes the clip as it was read, and draws it as the model saw it: upright and bright.
`marks_at` decides what is drawn. It is painted here for files, and by the page's script on screen.
"""

from collections.abc import Collection, Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from cricshot.analysis import Analysis, Evidence
from cricshot.arrays import Floats, Image, Ints
from cricshot.video.clip import Clip
from cricshot.video.source import StrPath
from cricshot.video.writer import write_video
from cricshot.vision.framing import Framing
from cricshot.vision.keypoints import GRIP, LINKS
from cricshot.vision.pixels import crop_frame
from cricshot.vision.stroke import THUMBNAIL_SIZE
from cricshot.vision.tracking import STEP_S

LONG_SIDE = 960
KEY_FRAME_SIZE = 256
SLOWDOWN = 4
"""How many times slower than life the replay shows a stroke, unless the clip is slower still."""
KEY_FRAMES = 8
HELD_S = 0.16
"""Without a stroke, the replay is only the frames that the model saw, each for this long."""
LEAD_S = 1.5
"""How much of the clip the replay shows on each side of the stroke."""

Colour = tuple[int, int, int]
WHITE, GOLD, SKY, INK = (255, 255, 255), (251, 191, 36), (103, 232, 249), (15, 23, 42)
_LEVELS = np.linspace(0, 1, 256)[:, None]
HEAT_COLOURS: Image = np.column_stack(
    [
        cv2.applyColorMap((_LEVELS * 135 + 120).astype(np.uint8), cv2.COLORMAP_INFERNO)[:, 0, ::-1],
        255 * 0.7 * ((_LEVELS - 0.08) * 2.5).clip(0, 1),
    ]
).astype(np.uint8)
"""(256, 4): the red, green, blue and opacity of each level of Grad-CAM."""
_FAINTEST_JOINT = 0.3
_BONES = np.array(LINKS)
_ROUND_A_BOX = np.array([(0, 1), (2, 1), (2, 3), (0, 3), (0, 1)])


class Layer(StrEnum):
    """A kind of evidence that can be drawn on a frame, by the name that the page gives it."""

    HEATMAP = "Grad-CAM"
    BOX = "Striker"
    SKELETON = "Skeleton"


ALL_LAYERS = tuple(Layer)


class Heat(NamedTuple):
    """Which Grad-CAM lies on a frame, and where."""

    place: float
    """Among the evidence's frames: at 2.5, the third's and the fourth's maps are blended."""
    region: Floats
    """(4,) left, top, right and bottom."""


class Lines(NamedTuple):
    """Lines of one look, with round ends. One of no length is a dot."""

    layer: Layer
    colour: Colour
    width: int
    """In pixels of the drawing."""
    points: Floats
    """(lines, points, 2)."""


class Marks(NamedTuple):
    """The evidence on one frame, for any shot, in pixels of the clip."""

    heat: Heat | None
    lines: list[Lines]


class ReplayFrame(NamedTuple):
    """One frame of a replay."""

    number: int
    """Its index in the clip."""
    time_s: float
    shown_s: float
    """When it comes up in the replay."""
    slowing: int
    caption: str
    colour: Colour
    """The caption's."""


def zoom_for(clip: Clip) -> float:
    """The scale at which whole frames are drawn."""
    return LONG_SIDE / max(clip.width, clip.height)


def replay_frames(clip: Clip, analysis: Analysis) -> list[ReplayFrame]:
    """The clip round the stroke, slowed over the frames that the model saw."""
    times, stroke, at = _evidence(analysis).times, analysis.stroke, clip.index_at_player_time
    if stroke:
        numbers = np.arange(at(stroke.start_s - LEAD_S), at(stroke.end_s + LEAD_S) + 1)
        lengths_s = np.diff(clip.times, append=clip.duration_s)[numbers]
        slowest = max(1, round(SLOWDOWN / (analysis.slowdown or 1)))
    else:
        numbers, lengths_s, slowest = np.array([*map(at, times)]), np.full(len(times), HELD_S), 1
    frames, shown_s, contact = [], 0.0, stroke and at(stroke.contact_s)
    for number, length_s in zip(numbers.tolist(), lengths_s.tolist(), strict=True):
        time_s = float(clip.player_times[number])
        slowing = slowest if _covers(times, time_s) else 1
        pace = "  contact" if number == contact else f"  1/{slowing} speed" * (slowing > 1)
        caption = f"{time_s:.2f} s{pace}", GOLD if number == contact else WHITE
        frames.append(ReplayFrame(number, time_s, shown_s, slowing, *caption))
        shown_s += length_s * slowing
    return frames


def write_replay(
    path: StrPath, clip: Clip, analysis: Analysis, shot: str, layers: Collection[Layer] = ALL_LAYERS
) -> None:
    """Write the `replay_frames` as H.264, with their captions and the evidence for `shot`."""
    evidence, frames = _evidence(analysis), replay_frames(clip, analysis)
    clip, zoom = evidence.framing.clip(clip), zoom_for(clip)

    def images() -> Iterator[Image]:
        for frame in frames:
            image = _whole_frame(clip, frame.number, zoom)
            _paint(image, marks_at(evidence, frame.time_s, layers), evidence, shot, (0, 0), zoom)
            _caption(image, frame.caption, frame.colour)
            yield image

    write_video(path, images(), [frame.shown_s for frame in frames])


def write_plain_replay(path: StrPath, clip: Clip, frames: Sequence[ReplayFrame]) -> None:
    """Write a replay with nothing drawn on it. The clip is given in the evidence's `framing`."""
    images = (_whole_frame(clip, frame.number, min(1, zoom_for(clip))) for frame in frames)
    write_video(path, images, [frame.shown_s for frame in frames])


def replay_moments(clip: Clip, analysis: Analysis) -> Floats:
    """When each key frame comes up in the replay, in seconds."""
    times, shown = zip(*((f.time_s, f.shown_s) for f in replay_frames(clip, analysis)), strict=True)
    return np.asarray(np.interp(_evidence(analysis).times[key_indices(analysis)], times, shown))


def key_frames(
    clip: Clip, analysis: Analysis, shot: str, layers: Collection[Layer] = ALL_LAYERS
) -> list[Image]:
    """Draw what the model saw at each of `key_indices`, with the evidence for `shot`."""
    evidence, images = _evidence(analysis), []
    for index in key_indices(analysis):
        time, region = evidence.times[index], evidence.regions[index]
        sides = region[2:] - region[:2]
        square = np.concatenate([region[:2], region[:2] + sides.max()])
        zoom = KEY_FRAME_SIZE / sides.max()
        width, height = (sides * zoom).round().clip(min=1).astype(int)
        frame = evidence.framing.frame(clip[clip.index_at_player_time(time)])
        image = crop_frame(frame, square, KEY_FRAME_SIZE)[:height, :width].copy()
        marks = marks_at(evidence, time, {*layers} - {Layer.BOX})
        _paint(image, marks, evidence, shot, region[:2], zoom)
        images.append(image)
    return images


def key_indices(analysis: Analysis) -> Ints:
    """Which of the evidence's frames are shown: all that ours saw, or those that counted most."""
    order = np.argsort(-_evidence(analysis).attention, kind="stable")
    return np.sort(order if analysis.stroke else order[:KEY_FRAMES])


def contact_index(analysis: Analysis) -> int | None:
    """Which of the evidence's frames is the one at contact."""
    stroke = analysis.stroke
    return int(np.abs(_evidence(analysis).times - stroke.contact_s).argmin()) if stroke else None


def thumbnail(clip: Clip, analysis: Analysis) -> Image:
    """Draw the batter at a stroke's contact, small and plain."""
    evidence, index = _evidence(analysis), contact_index(analysis) or 0
    frame = evidence.framing.frame(clip[clip.index_at_player_time(evidence.times[index])])
    return crop_frame(frame, evidence.regions[index], THUMBNAIL_SIZE)


def marked_frame(
    clip: Clip, analysis: Analysis, time_s: float, framing: Framing = Framing()
) -> Image:
    """Draw one whole frame, with a box round any striker. Without evidence, `framing` is used."""
    evidence = analysis.evidence
    clip = (evidence.framing if evidence else framing).clip(clip)
    image = _whole_frame(clip, clip.index_at_player_time(time_s), zoom := zoom_for(clip))
    if evidence:
        _paint(image, marks_at(evidence, time_s, [Layer.BOX]), evidence, "", (0, 0), zoom)
    return image


def marks_at(evidence: Evidence, time_s: float, layers: Collection[Layer] = ALL_LAYERS) -> Marks:
    """The evidence at a time. Between the frames that the model saw, it is interpolated."""
    heat, lines, track = None, [], evidence.track
    if _covers(evidence.times, time_s):
        place = float(np.interp(time_s, evidence.times, np.arange(len(evidence.times))))
        if Layer.HEATMAP in layers and evidence.heatmaps:
            heat = Heat(place, _blended(evidence.regions, place))
        if Layer.SKELETON in layers:
            lines += _skeleton(_blended(evidence.skeletons, place))
    if Layer.BOX in layers and track and _covers(track.times, time_s):
        lines.append(Lines(Layer.BOX, GOLD, 2, track.box_at(time_s)[None, _ROUND_A_BOX]))
    return Marks(heat, lines)


def _whole_frame(clip: Clip, index: int, zoom: float) -> Image:
    return clip[index].rgb_at(round(clip.width * zoom), round(clip.height * zoom))


def _evidence(analysis: Analysis) -> Evidence:
    if analysis.evidence is None:
        raise ValueError("An analysis that found no stroke has no evidence to draw.")
    return analysis.evidence


def _covers(times: Floats, time_s: float) -> bool:
    return bool(times[0] - STEP_S / 4 <= time_s <= times[-1] + STEP_S / 4)


def _blended(values: Floats, place: float) -> Floats:
    low, share = int(place), place % 1
    blend: Floats = (1 - share) * values[low] + share * values[low + 1] if share else values[low]
    return blend


def _skeleton(joints: Floats) -> list[Lines]:
    """The bones, the bat and the joints that can be made out. Not every model finds a bat."""
    bones = _BONES[np.isin(_BONES, np.flatnonzero(joints[:, 2] > _FAINTEST_JOINT)).all(axis=1)]
    is_bat, dots = bones[:, 0] == GRIP, np.unique(bones)[:, None].repeat(2, axis=1)
    parts = (SKY, 2, bones[~is_bat]), (GOLD, 2, bones[is_bat]), (WHITE, 4, dots)
    return [
        Lines(Layer.SKELETON, c, width, joints[ends, :2]) for c, width, ends in parts if len(ends)
    ]


def _paint(
    image: Image, marks: Marks, evidence: Evidence, shot: str, origin: ArrayLike, zoom: float
) -> None:
    """Draw in place on an image whose pixels are the clip's, less `origin`, times `zoom`."""

    def placed(points: Floats) -> Ints:
        return np.asarray((np.subtract(points, origin) * zoom).round(), np.int32)

    if heat := marks.heat:
        corners = placed(heat.region.reshape(2, 2))
        _paint_heat(image, _blended(evidence.heatmaps[shot], heat.place), *corners.ravel())
    for _, colour, width, points in marks.lines:
        cv2.polylines(image, list(placed(points)), False, colour, width, cv2.LINE_AA)


def _paint_heat(image: Image, heat: Floats, left: int, top: int, right: int, bottom: int) -> None:
    size = (right - left, bottom - top)
    spread = cv2.resize(heat.astype(np.float32), size, interpolation=cv2.INTER_CUBIC)
    region = image[max(top, 0) : max(bottom, 0), max(left, 0) : max(right, 0)]
    level = spread[max(-top, 0) :, max(-left, 0) :][: len(region), : region.shape[1]].clip(0, 1)
    colours = HEAT_COLOURS[(255 * level).astype(np.uint8)]
    opacity = colours[..., 3:] / np.float32(255)
    region[:] = region * (1 - opacity) + colours[..., :3] * opacity


def _caption(image: Image, text: str, colour: Colour) -> None:
    (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.8, 1)
    cv2.rectangle(image, (12, 12), (width + 32, height + 30), INK, -1)
    place = (22, height + 20)
    cv2.putText(image, text, place, cv2.FONT_HERSHEY_SIMPLEX, 0.8, colour, 1, cv2.LINE_AA)
