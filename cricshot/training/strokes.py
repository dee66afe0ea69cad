"""Each training clip's tracks and strokes, through the same stages as in use, and cached."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from cricshot.dataset.examples import (
    DELIVERIES,
    NO_FOLD,
    NOT_BATTING,
    WILD,
    Example,
    MarkedStroke,
    Marks,
)
from cricshot.evaluation.bundles import fold_pipelines
from cricshot.features.cache import CachedClip
from cricshot.features.extractor import FeatureExtractor, Frames, StrokeFeatures, striker_tracks
from cricshot.files import digest
from cricshot.simulation import SOURCE as SIMULATION
from cricshot.training import hardship, simulated
from cricshot.vision.finder import StrikerFinder
from cricshot.vision.spotter import StrokeSpotter, TrackFeatures
from cricshot.vision.stroke import Overrides, StrokeProposal

_COPIES = {DELIVERIES: 0.5, "sensei": 0.5, "battingedge": 1.5}
"""How many harder copies a source's clips get on average. The other sources have more variety."""
_USUAL_COPIES = 3


@dataclass(frozen=True)
class ExampleTracks:
    """An example with its strikers' tracks."""

    example: Example
    strokes: list[MarkedStroke]
    """The main one first."""
    tracks: list[TrackFeatures]

    def marked_stroke(self, spotter: StrokeSpotter) -> StrokeProposal | None:
        """The main stroke as it is marked, if the finder has a track there."""
        if not self.strokes:
            return None
        main = self.strokes[0]
        return spotter.localise(self.tracks, Overrides(main.contact_s, main.hand, main.view))


@dataclass(frozen=True)
class ExampleStrokes:
    """An example with the features of its stroke, without their maps."""

    example: Example
    marked: StrokeFeatures | None
    """At the marked contact. None if the clip has no marked stroke."""
    spotted: StrokeFeatures | None
    """Where a spotter that never saw this clip's fold puts it."""


def harder_examples(examples: Sequence[Example]) -> list[Example]:
    """Harder copies of the marked clips, each in its original's fold."""
    return [
        replace(example, variant=variant)
        for example in examples
        if example.marks or example.source == NOT_BATTING
        for copies in [_COPIES.get(example.source, _USUAL_COPIES) + _seed(example) % 2 / 2]
        for variant in range(1, 1 + int(copies))
    ]


def simulated_examples(seeds: range) -> list[Example]:
    """Clips of the simulator, which every fold's model may learn from."""
    return [Example(Path(str(seed)), SIMULATION, NO_FOLD, SIMULATION) for seed in seeds]


def open_example(example: Example) -> tuple[CachedClip, list[MarkedStroke]]:
    """An example's clip, which is not read or drawn until it is needed, and its marked strokes."""
    if example.source == SIMULATION and example.fold == NO_FOLD:
        take = simulated.SimulatedClip.of(int(example.id))
        versions = f"{simulated.VERSION} {hardship.VERSION}"
        return CachedClip(f"simulated {versions} {take.seed}", take.clip), take.strokes
    clip, marks = CachedClip(example.path), example.marks or Marks()
    strokes = marks.strokes(clip.times)
    if not example.variant:
        return clip, strokes
    first_s, last_s = clip.times[[marks.first, marks.last] if strokes else [0, -1]].tolist()
    copy = hardship.HarderCopy.of(strokes, (first_s, last_s), _seed(example))
    name = f"harder {hardship.VERSION} {clip.id} {copy.seed} {copy.moments.tolist()}"
    return CachedClip(name, lambda: copy.clip(clip)), copy.strokes


def _seed(example: Example) -> int:
    return int(digest(example.id, str(example.variant))[:8], 16)


def track_examples(examples: Sequence[Example], finder: StrikerFinder) -> list[ExampleTracks]:
    """Find the tracks of each example."""
    return [
        ExampleTracks(example, strokes, striker_tracks(clip, finder))
        for example in tqdm(examples, "tracks", mininterval=10)
        for clip, strokes in [open_example(example)]
    ]


def extract_strokes(
    clips: Sequence[ExampleTracks],
    spotters: Sequence[StrokeSpotter],
    extractor: FeatureExtractor,
    offsets_s: Sequence[float],
    spot_unmarked: bool = False,
) -> list[ExampleStrokes]:
    """Extract the strokes that teach the shots or the gate, by their fold's spotter.

    With `spot_unmarked`, the spotter's contact stands for the mark in a clip that has none.
    """
    strokes = []
    wanted = [c for c in clips if c.example.label or c.example.source in (NOT_BATTING, WILD)]
    for tracked in tqdm(wanted, "strokes", mininterval=10):
        example = tracked.example
        (clip, _), spotter = open_example(example), spotters[example.fold]
        marked = tracked.marked_stroke(spotter)
        if spot_unmarked and not example.has_stroke:
            marked = spotter.localise(
                tracked.tracks, Overrides(hand=(example.marks or Marks()).hand)
            )
        is_scored = not example.variant and example.source != WILD
        spotted = (
            spotter.localise(tracked.tracks) if is_scored or example.source == NOT_BATTING else None
        )
        features = [
            found and _compact(extractor.extract_stroke(clip, found, offsets_s)[1])
            for found in (marked, spotted)
        ]
        strokes.append(ExampleStrokes(example, *features))
    return strokes


def corpus_strokes(corpus: Sequence[Example], folder: Path) -> list[ExampleStrokes]:
    """The data folder's strokes, as marked and as the bundle's fold models spot them."""
    pipelines = fold_pipelines(folder)
    first = pipelines[0].bundle
    return extract_strokes(
        track_examples(corpus, first.finder),
        [pipeline.bundle.spotter for pipeline in pipelines],
        pipelines[0].extractor,
        first.config.preprocessing.offsets_s,
    )


def _compact(features: StrokeFeatures) -> StrokeFeatures:
    """A tenth of the size, since every clip's are held at once."""
    frames = {n: Frames(f.values.astype(np.float16), f.present) for n, f in features.frames.items()}
    return replace(features, frames=frames, maps={})
