"""Measure the training strokes, and record each shot's distribution of each measure.

python -m cricshot.training.fit_reference DATA
"""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from safetensors.numpy import load_file
from tqdm import tqdm

from cricshot.dataset.examples import Example, load_corpus
from cricshot.features.cache import CachedClip, FeatureCache
from cricshot.files import write_atomic
from cricshot.models.history import DEFAULT_MODEL
from cricshot.pipeline import load_pipeline
from cricshot.technique import reference
from cricshot.technique.body import Body, estimate_poses
from cricshot.technique.measures import Measure, take_measures
from cricshot.technique.reference import FEWEST_STROKES, Distribution, Reference
from cricshot.training.fit_bat import cached_encoder
from cricshot.training.strokes import track_examples
from cricshot.video.reader import read_clip
from cricshot.vision import bat
from cricshot.vision.pixels import CropModel
from cricshot.vision.pose import load_pose_estimator
from cricshot.vision.stroke import FAINT_STROKE

_NEAR_MARK_S = 0.08


@dataclass(frozen=True)
class Measured:
    """A training stroke and its measures."""

    example: Example
    body: Body
    measures: tuple[Measure, ...]


def cached_readers() -> tuple[CropModel, CropModel]:
    """The pose estimator and the bat finder, behind the feature cache."""
    estimator = load_pose_estimator()
    poses = FeatureCache("poses", estimator.digest).per_crop(estimator)
    return poses, bat.BatFinder(load_file(bat.WEIGHTS), cached_encoder())


def measure_strokes(examples: Sequence[Example]) -> Iterator[Measured]:
    """Measure, as in use, the labelled strokes that are seen from the bowler's end at life speed.

    One is left out if its contact or hand is not found as it was marked.
    """
    pipeline, readers = load_pipeline(DEFAULT_MODEL), cached_readers()
    bundle = pipeline.bundle
    strokes = [example for example in examples if example.has_stroke and example.label]
    for tracked in tqdm(track_examples(strokes, bundle.finder), "strokes", mininterval=10):
        example, found = tracked.example, bundle.spotter.localise(tracked.tracks)
        found = found and pipeline.predict(CachedClip(example.path), found).proposal
        assert example.marks
        if (
            found
            and found.slowdown == 1
            and found.score >= FAINT_STROKE
            and abs(found.stroke.contact_s - tracked.strokes[0].contact_s) <= _NEAR_MARK_S
            and found.hand == example.marks.hand
            and found.view == "front"
            and (body := Body.of(estimate_poses(read_clip(example.path), found, *readers)))
        ):
            yield Measured(example, body, take_measures(body, "front"))


def fit_reference(strokes: Iterable[Measured]) -> Reference:
    """Find each shot's distribution of each measure that enough of its strokes have."""
    values: dict[tuple[str, str], list[float]] = defaultdict(list)
    for stroke in strokes:
        for measure in stroke.measures:
            if stroke.example.label and measure.value is not None:
                values[stroke.example.label, measure.name].append(measure.value)
    fitted: dict[str, dict[str, Distribution]] = defaultdict(dict)
    for (shot, name), found in sorted(values.items()):
        if len(found) >= FEWEST_STROKES:
            fitted[shot][name] = Distribution.of(found)
    return dict(fitted)


if __name__ == "__main__":
    fitted = fit_reference(measure_strokes(load_corpus(Path(sys.argv[1]))))
    write_atomic(reference.FILE, reference.reference_text(fitted))
