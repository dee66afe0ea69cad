"""Every training clip's tracks, as the finder gives them in use."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from cricshot.arrays import Floats
from cricshot.dataset.examples import Example
from cricshot.training.cache import Arrays, Shelf, code_digest, digest, weights_digest
from cricshot.video.reader import read_clip
from cricshot.vision.finder import StrikerFinder
from cricshot.vision.spotter import Trace
from cricshot.vision.stroke import STEP_S
from cricshot.vision.survey import survey, trace_track
from cricshot.vision.tracking import Track


@dataclass(frozen=True)
class Tracks:
    """Of one file."""

    path: Path
    frame_times: Floats
    traces: list[Trace]

    def holding(self, time_s: float) -> Trace | None:
        """The clearest trace that takes in this moment, if there is one."""
        holding = [trace for trace in self.traces if holds(trace.track, time_s)]
        return max(holding, key=lambda trace: trace.track.scores.sum(), default=None)


@dataclass(frozen=True)
class Traced(Tracks):
    example: Example

    @property
    def contacts_s(self) -> list[float]:
        """The marked contacts, the main one first."""
        marks = self.example.marks
        return marks.contacts_s(self.frame_times) if marks else []

    @property
    def stroke_trace(self) -> Trace | None:
        """The one that holds the main contact, if the finder has one."""
        return self.holding(self.contacts_s[0]) if self.contacts_s else None


def holds(track: Track, time_s: float) -> bool:
    return bool(track.times[0] - STEP_S * 0.51 <= time_s <= track.times[-1] + STEP_S * 0.51)


class Tracer:
    def __init__(self, finder: StrikerFinder) -> None:
        self._finder = finder
        recipe = weights_digest(finder.weights) + code_digest("runtime/*", "video/*", "vision/*")
        self._shelf = Shelf("traces", recipe)

    def trace(self, path: Path) -> Tracks:
        key = digest(path.read_bytes())
        [arrays] = self._shelf.fill([key], lambda _: [_trace(path, self._finder)])
        return Tracks(path, arrays["frame_times"], _unpack(arrays))


def trace_all(examples: Sequence[Example], finder: StrikerFinder) -> list[Traced]:
    tracer = Tracer(finder)
    return [
        Traced(**vars(tracer.trace(example.path)), example=example)
        for example in tqdm(examples, "tracks", mininterval=10)
    ]


def _trace(path: Path, finder: StrikerFinder) -> Arrays:
    clip = read_clip(path)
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
