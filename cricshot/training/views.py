"""Each clip's stroke as the streams see it: round the marked contact, and as it is spotted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from cricshot.arrays import Floats
from cricshot.dataset.examples import NOT_BATTING, Example
from cricshot.models.config import STREAMS, StreamName
from cricshot.models.gate import summarise
from cricshot.models.glimpse import Glimpse, Senses
from cricshot.models.shot_model import Frames, stream_inputs
from cricshot.training.cache import Arrays, Shelf, digest
from cricshot.training.traces import Traced, Tracks
from cricshot.video.clip import Clip
from cricshot.video.reader import read_clip
from cricshot.vision.spotter import Spot, StrokeSpotter
from cricshot.vision.stroke import Stroke, Window


@dataclass(frozen=True)
class View:
    inputs: dict[StreamName, Frames]
    summaries: Tensor
    """(N, size): what the gate sees of each frame."""


@dataclass(frozen=True)
class Viewed:
    example: Example
    marked: View | None
    """At the marked contact. None if the clip has no label or no marked stroke."""
    spotted: View | None
    """What a spotter that never saw this clip's fold picks."""


def view_all(
    clips: Sequence[Traced],
    spotters: Sequence[StrokeSpotter],
    senses: Senses,
    offsets_s: Sequence[float],
    shelf: Shelf,
) -> list[Viewed]:
    """Of the clips that have a label, and of those that show no batting."""
    viewed = []
    wanted = [c for c in clips if c.example.label or c.example.source == NOT_BATTING]
    for clip in tqdm(wanted, "strokes", mininterval=10):
        spotter = spotters[clip.example.fold]
        spot, marked = spotter.spot(clip.traces), _marked_spot(clip, spotter)
        spots = [found for found in (marked, spot) if found]
        views = look(clip, windows_of(clip, spots, offsets_s), senses, len(offsets_s), shelf)
        viewed.append(
            Viewed(clip.example, views[0] if marked else None, views[-1] if spot else None)
        )
    return viewed


def _marked_spot(clip: Traced, spotter: StrokeSpotter) -> Spot | None:
    trace, marks = clip.stroke_trace, clip.example.marks
    if not (trace and marks and clip.example.label):
        return None
    spot = spotter.spot([trace])
    assert spot
    time = clip.contacts_s[0]
    return replace(
        spot, stroke=Stroke(time, time, time), left_handed=float(bool(marks.left_handed))
    )


def windows_of(tracks: Tracks, spots: Sequence[Spot], offsets_s: Sequence[float]) -> list[Window]:
    # A window needs only the frames' times, so a clip whose views are all kept is not decoded.
    timeline = Clip.from_frames(
        np.zeros((len(tracks.frame_times), 1, 1, 3), np.uint8), tracks.frame_times
    )
    return [spot.window(timeline, offsets_s) for spot in spots]


def look(
    tracks: Tracks, windows: Sequence[Window], senses: Senses, slots: int, shelf: Shelf
) -> list[View]:
    content = digest(tracks.path.read_bytes()).encode()
    keys = [digest(content, *(np.asarray(v).tobytes() for v in vars(w).values())) for w in windows]

    def compute(new: list[int]) -> list[Arrays]:
        glimpses = senses.glimpses(read_clip(tracks.path), [windows[i] for i in new])
        return [_pack(glimpse, slots) for glimpse in glimpses]

    return [_unpack(arrays) for arrays in shelf.fill(keys, compute)]


def _pack(glimpse: Glimpse, slots: int) -> Arrays:
    arrays: dict[str, Floats] = {"summaries": summarise(glimpse.tokens).half().numpy()}
    for name, (frames, present) in stream_inputs(glimpse, slots).items():
        arrays |= {name: frames.half().numpy(), f"{name}.present": present.numpy()}
    return arrays


def _unpack(arrays: Arrays) -> View:
    tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
    inputs = {name: (tensors[name], tensors[f"{name}.present"]) for name in STREAMS}
    return View(inputs, tensors["summaries"])
