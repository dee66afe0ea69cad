"""A stored clip as a model sees it. Kept on disk, so that a new head scores it again at once."""

from dataclasses import dataclass, replace
from pathlib import Path

from torch import Tensor

from cricshot.dataset.labels import Annotation
from cricshot.models.shot_model import Batch, probabilities
from cricshot.pipeline import Pipeline
from cricshot.training.senses import view_shelf
from cricshot.training.traces import Tracer
from cricshot.training.views import look, windows_of
from cricshot.vision.spotter import Spot
from cricshot.vision.stroke import Stroke, Window


@dataclass(frozen=True)
class Observation:
    spot: Spot
    window: Window
    batting: float
    batch: Batch
    """Of one stroke."""


class Observer:
    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        bundle, with_pose = pipeline.bundle, pipeline.senses.pose_reader is not None
        config = bundle.config
        self._tracer = Tracer(bundle.finder)
        self._shelf = view_shelf(config.backbone, config.preprocessing, with_pose, bundle.tuned)

    def observe(self, path: Path, marks: Annotation | None = None) -> Observation | None:
        """A marked contact or hand overrules the spotter's. None if no batter is found there."""
        bundle, marks = self.pipeline.bundle, marks or Annotation()
        tracks, contact_s = self._tracer.trace(path), marks.contact_s
        traces = tracks.traces if contact_s is None else [tracks.holding(contact_s)]
        spot = bundle.spotter.spot([trace for trace in traces if trace])
        if spot is None:
            return None
        if contact_s is not None:
            spot = replace(spot, stroke=Stroke(contact_s, contact_s, contact_s))
        if marks.hand:
            spot = replace(spot, left_handed=float(marks.hand == "left"))
        offsets_s = bundle.config.preprocessing.offsets_s
        [window] = windows_of(tracks, [spot], offsets_s)
        [view] = look(tracks, [window], self.pipeline.senses, len(offsets_s), self._shelf)
        batting = bundle.gate.from_summaries(view.summaries)
        return Observation(spot, window, batting, bundle.shots.batch([view.inputs]))

    def shares(self, batch: Batch) -> Tensor:
        """(B, labels) probabilities."""
        bundle = self.pipeline.bundle
        return probabilities(bundle.shots.logits(batch), batch, bundle.config.calibration)

    def guess(self, path: Path, marks: Annotation | None = None) -> str | None:
        seen = self.observe(path, marks)
        return self.pipeline.labels[int(self.shares(seen.batch).argmax())] if seen else None
