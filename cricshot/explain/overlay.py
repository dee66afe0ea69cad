"""Draw the evidence on a clip's frames. Times are the player's, as in an `Analysis`.

Each function takes the clip as it was read, and draws it as the model saw it: upright and bright.
"""

from collections.abc import Collection, Iterator
from enum import StrEnum

import cv2
import numpy as np

from cricshot.analysis import Analysis, Evidence
from cricshot.arrays import Flags, Floats, Image, Ints
from cricshot.video.clip import Clip
from cricshot.video.source import StrPath
from cricshot.video.writer import write_video
from cricshot.vision.framing import Framing
from cricshot.vision.keypoints import GRIP, LINKS
from cricshot.vision.pixels import crop_frame, resize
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

WHITE, GOLD, SKY, INK = (255, 255, 255), (251, 191, 36), (103, 232, 249), (15, 23, 42)
_FAINTEST_JOINT = 0.3


class Layer(StrEnum):
    """A kind of evidence that can be drawn on a frame, by the name that the page gives it."""

    HEATMAP = "Grad-CAM"
    BOX = "Striker"
    SKELETON = "Skeleton"


ALL_LAYERS = tuple(Layer)


def zoom_for(clip: Clip) -> float:
    """The scale at which whole frames are drawn."""
    return LONG_SIDE / max(clip.width, clip.height)


def write_replay(
    path: StrPath, clip: Clip, analysis: Analysis, shot: str, layers: Collection[Layer] = ALL_LAYERS
) -> None:
    """Write the clip round the stroke as H.264, slowed over the frames that the model saw."""
    evidence, stroke = _evidence(analysis), analysis.stroke
    shown, slow, starts = _schedule(clip, analysis)
    clip, zoom, label = (
        evidence.framing.clip(clip),
        zoom_for(clip),
        f"  1/{_slowing(analysis)} speed",
    )
    contact = clip.index_at_player_time(stroke.contact_s) if stroke else None

    def frames() -> Iterator[Image]:
        for index, slowed in zip(shown, slow, strict=True):
            time = float(clip.player_times[index])
            image = _whole_frame(clip, index)
            _draw(image, evidence, time, shot, layers, np.zeros(2), zoom)
            pace = "  contact" if index == contact else label if slowed else ""
            _caption(image, f"{time:.2f} s{pace}", GOLD if index == contact else WHITE)
            yield image

    write_video(path, frames(), starts)


def replay_moments(clip: Clip, analysis: Analysis) -> Floats:
    """When each key frame comes up in the replay, in seconds."""
    shown, _, starts = _schedule(clip, analysis)
    key_times = _evidence(analysis).times[key_indices(analysis)]
    return np.interp(key_times, clip.player_times[shown], starts)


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
        _draw(image, evidence, time, shot, set(layers) - {Layer.BOX}, region[:2], zoom)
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
    image = _whole_frame(clip, clip.index_at_player_time(time_s))
    if evidence:
        _draw_box(image, evidence, time_s, np.zeros(2), zoom_for(clip))
    return image


def _whole_frame(clip: Clip, index: int) -> Image:
    zoom = zoom_for(clip)
    return resize(clip.rgb(index), round(clip.width * zoom), round(clip.height * zoom))


def _evidence(analysis: Analysis) -> Evidence:
    if analysis.evidence is None:
        raise ValueError("An analysis that found no stroke has no evidence to draw.")
    return analysis.evidence


def _schedule(clip: Clip, analysis: Analysis) -> tuple[Ints, Flags, Floats]:
    """The replay's frames, whether each is slowed, and when each starts."""
    times, stroke = _evidence(analysis).times, analysis.stroke
    if stroke is None:
        shown = np.array([clip.index_at_player_time(time) for time in times])
        return shown, np.zeros(len(shown), bool), np.arange(len(shown)) * HELD_S
    first, last = map(clip.index_at_player_time, (stroke.start_s - LEAD_S, stroke.end_s + LEAD_S))
    shown = np.arange(first, last + 1)
    slowing = _slowing(analysis)
    slow = np.array([slowing > 1 and _covers(times, time) for time in clip.player_times[shown]])
    lengths = np.diff(clip.times, append=clip.duration_s)[shown] * np.where(slow, slowing, 1)
    return shown, slow, np.cumsum(lengths) - lengths


def _slowing(analysis: Analysis) -> int:
    return max(1, round(SLOWDOWN / (analysis.slowdown or 1)))


def _covers(times: Floats, time_s: float) -> bool:
    return bool(times[0] - STEP_S / 4 <= time_s <= times[-1] + STEP_S / 4)


def _draw(
    image: Image,
    evidence: Evidence,
    time_s: float,
    shot: str,
    layers: Collection[Layer],
    origin: Floats,
    zoom: float,
) -> None:
    """Draw in place on an image whose pixels are the clip's, less `origin`, times `zoom`."""
    if _covers(evidence.times, time_s):
        if Layer.HEATMAP in layers and evidence.heatmaps:
            square = (_interpolated(evidence, evidence.regions, time_s) - np.tile(origin, 2)) * zoom
            _draw_heat(image, _interpolated(evidence, evidence.heatmaps[shot], time_s), square)
        if Layer.SKELETON in layers:
            joints = _interpolated(evidence, evidence.skeletons, time_s)
            _draw_skeleton(image, (joints[:, :2] - origin) * zoom, joints[:, 2])
    if Layer.BOX in layers:
        _draw_box(image, evidence, time_s, origin, zoom)


def _interpolated(evidence: Evidence, values: Floats, time_s: float) -> Floats:
    """Values known at the key frames, interpolated to a time between them."""
    place = float(np.interp(time_s, evidence.times, np.arange(len(evidence.times))))
    low, share = int(place), place % 1
    blend: Floats = (1 - share) * values[low] + share * values[low + 1] if share else values[low]
    return blend


def _draw_heat(image: Image, heat: Floats, square: Floats) -> None:
    left, top, right, bottom = square.round().astype(int)
    size = (right - left, bottom - top)
    spread = cv2.resize(heat.astype(np.float32), size, interpolation=cv2.INTER_CUBIC)
    region = image[max(top, 0) : max(bottom, 0), max(left, 0) : max(right, 0)]
    if not region.size:
        return
    level = spread[max(-top, 0) :, max(-left, 0) :][: len(region), : region.shape[1]].clip(0, 1)
    shades = (level * 135 + 120).astype(np.uint8)
    colours = cv2.applyColorMap(shades, cv2.COLORMAP_INFERNO)[..., ::-1]
    opacity = 0.7 * np.clip((level[..., None] - 0.08) * 2.5, 0, 1)
    region[:] = region * (1 - opacity) + colours * opacity


def _draw_skeleton(image: Image, points: Floats, visibility: Floats) -> None:
    seen = visibility > _FAINTEST_JOINT
    places = {int(j): tuple(points[j].round().astype(int).tolist()) for j in np.flatnonzero(seen)}
    bones = [(a, b) for a, b in LINKS if a in places and b in places]
    for a, b in bones:
        cv2.line(image, places[a], places[b], GOLD if a == GRIP else SKY, 2, cv2.LINE_AA)
    for joint in {joint for bone in bones for joint in bone}:
        cv2.circle(image, places[joint], 2, WHITE, -1, cv2.LINE_AA)


def _draw_box(image: Image, evidence: Evidence, time_s: float, origin: Floats, zoom: float) -> None:
    track = evidence.track
    if track and _covers(track.times, time_s):
        corners = ((track.box_at(time_s).reshape(2, 2) - origin) * zoom).round().astype(int)
        cv2.rectangle(image, corners[0].tolist(), corners[1].tolist(), GOLD, 2, cv2.LINE_AA)


def _caption(image: Image, text: str, colour: tuple[int, int, int]) -> None:
    (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.8, 1)
    cv2.rectangle(image, (12, 12), (width + 32, height + 30), INK, -1)
    place = (22, height + 20)
    cv2.putText(image, text, place, cv2.FONT_HERSHEY_SIMPLEX, 0.8, colour, 1, cv2.LINE_AA)
