"""Each training clip's tracks and strokes, through the same stages as in use, and cached."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from tqdm import tqdm

from cricshot.arrays import Floats
from cricshot.dataset.examples import NOT_BATTING, Example
from cricshot.features.cache import CachedClip
from cricshot.features.extractor import FeatureExtractor, Frames, StrokeFeatures, striker_tracks
from cricshot.vision.finder import StrikerFinder
from cricshot.vision.spotter import StrokeSpotter, TrackFeatures
from cricshot.vision.stroke import StrokeProposal


@dataclass(frozen=True)
class ExampleTracks:
    """An example with its strikers' tracks."""

    example: Example
    frame_times: Floats
    tracks: list[TrackFeatures]

    @property
    def contacts_s(self) -> list[float]:
        """The marked contacts, the main one first."""
        marks = self.example.marks
        return marks.contacts_s(self.frame_times) if marks else []

    def marked_stroke(self, spotter: StrokeSpotter) -> StrokeProposal | None:
        """The stroke at the main contact, with the marked hand, if the finder has a track there."""
        if not (self.example.marks and self.contacts_s):
            return None
        return spotter.localise(self.tracks, self.contacts_s[0], self.example.marks.hand)


@dataclass(frozen=True)
class ExampleStrokes:
    """An example with the features of its stroke, without their maps."""

    example: Example
    marked: StrokeFeatures | None
    """At the marked contact. None if the clip has no label or no marked stroke."""
    spotted: StrokeFeatures | None
    """Where a spotter that never saw this clip's fold puts it."""


def track_examples(examples: Sequence[Example], finder: StrikerFinder) -> list[ExampleTracks]:
    """Find the tracks of each example."""
    return [
        ExampleTracks(example, clip.times, striker_tracks(clip, finder))
        for example in tqdm(examples, "tracks", mininterval=10)
        for clip in [CachedClip(example.path)]
    ]


def extract_strokes(
    clips: Sequence[ExampleTracks],
    spotters: Sequence[StrokeSpotter],
    extractor: FeatureExtractor,
    offsets_s: Sequence[float],
    spot_unmarked: bool = False,
) -> list[ExampleStrokes]:
    """Extract the strokes of the clips with a label or with no batting, by their fold's spotter.

    With `spot_unmarked`, the spotter's contact stands for the mark in a clip that has none.
    """
    strokes = []
    wanted = [c for c in clips if c.example.label or c.example.source == NOT_BATTING]
    for tracked in tqdm(wanted, "strokes", mininterval=10):
        example = tracked.example
        clip, spotter = CachedClip(example.path), spotters[example.fold]
        marked = tracked.marked_stroke(spotter) if example.label else None
        if spot_unmarked and not example.has_stroke:
            marked = spotter.localise(
                tracked.tracks, None, example.marks.hand if example.marks else None
            )
        features = [
            found and _compact(extractor.extract(clip, found.window(clip, offsets_s)))
            for found in (marked, spotter.localise(tracked.tracks))
        ]
        strokes.append(ExampleStrokes(example, *features))
    return strokes


def _compact(features: StrokeFeatures) -> StrokeFeatures:
    """A tenth of the size, since every clip's are held at once."""
    frames = {n: Frames(f.values.astype(np.float16), f.present) for n, f in features.frames.items()}
    return replace(features, frames=frames, maps={})
