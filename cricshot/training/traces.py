"""Every training clip's tracks, as the finder gives them in use."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from safetensors.torch import save
from tqdm import tqdm

from cricshot.arrays import Floats
from cricshot.dataset.corpus import Example
from cricshot.training.cache import Arrays, Shelf, code_digest, digest
from cricshot.video.reader import read_clip
from cricshot.vision.finder import StrikerFinder
from cricshot.vision.spotter import Trace
from cricshot.vision.stroke import STEP_S
from cricshot.vision.survey import survey, trace_track
from cricshot.vision.tracking import Track


@dataclass(frozen=True)
class Traced:
    example: Example
    frame_times: Floats
    traces: list[Trace]

    @property
    def contacts_s(self) -> list[float]:
        """The marked contacts, the main one first."""
        marks = self.example.marks
        if marks is None or marks.contact is None:
            return []
        return [float(self.frame_times[frame]) for frame in (marks.contact, *marks.other_contacts)]

    @property
    def stroke_trace(self) -> Trace | None:
        """The one that holds the main contact, if the finder has one."""
        holding = [t for t in self.traces for time in self.contacts_s[:1] if holds(t.track, time)]
        return max(holding, key=lambda trace: trace.track.scores.sum(), default=None)


def holds(track: Track, time_s: float) -> bool:
    return bool(track.times[0] - STEP_S * 0.51 <= time_s <= track.times[-1] + STEP_S * 0.51)


def trace_all(examples: Sequence[Example], finder: StrikerFinder) -> list[Traced]:
    weights = save({name: value.cpu().contiguous() for name, value in finder.state_dict().items()})
    shelf = Shelf("traces", digest(weights) + code_digest("video/*", "vision/*"))
    traced = []
    for example in tqdm(examples, "tracks", mininterval=10):
        key = digest(example.path.read_bytes())
        if (arrays := shelf.get(key)) is None:
            shelf.put(key, arrays := _trace(example, finder))
        traced.append(Traced(example, arrays["frame_times"], _unpack(arrays)))
    return traced


def _trace(example: Example, finder: StrikerFinder) -> Arrays:
    clip = read_clip(example.path)
    arrays: dict[str, Floats] = {"frame_times": clip.times}
    for number, track in enumerate(survey(clip, finder).striker_tracks()):
        trace = trace_track(clip, track, finder)
        parts = vars(track) | {"features": trace.features, "effort": trace.effort}
        arrays |= {f"{number}.{name}": np.asarray(value) for name, value in parts.items()}
    return arrays


def _unpack(arrays: Arrays) -> list[Trace]:
    count = sum(name.endswith(".effort") for name in arrays)
    return [
        Trace(
            Track(arrays[f"{n}.times"], arrays[f"{n}.boxes"], arrays[f"{n}.scores"]),
            arrays[f"{n}.features"],
            arrays[f"{n}.effort"],
        )
        for n in range(count)
    ]
