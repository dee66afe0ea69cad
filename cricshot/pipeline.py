"""The one way through: a clip, the striker's track, the stroke, its features, and an `Analysis`."""

import logging
import threading
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import cast

import numpy as np

from cricshot.analysis import Analysis, Evidence
from cricshot.arrays import Floats
from cricshot.errors import ModelError
from cricshot.explain.gradcam import stroke_heatmaps
from cricshot.features.appearance import Appearance, summarise
from cricshot.features.cache import CachedClip
from cricshot.features.extractor import FeatureExtractor, StrokeFeatures, striker_tracks
from cricshot.features.pose import Pose
from cricshot.models.bundle import Bundle, ModelSource, find_bundle, load_bundle
from cricshot.models.config import Config
from cricshot.models.head import Batch, fuse, probabilities
from cricshot.models.history import live_model
from cricshot.models.registry import Classifier
from cricshot.video.clip import Clip
from cricshot.vision.pose import JOINTS, PoseEstimator, in_frame, mirror_poses
from cricshot.vision.spotter import TrackFeatures
from cricshot.vision.stroke import FAINT_STROKE, Hand, StrokeProposal
from cricshot.vision.tracking import ClipDetections, Pointer, detect_people
from cricshot.wording import NO_CLEAR_STROKE, NOT_A_BATTER, TOO_LITTLE, UNPROVEN

BATTER_FROM, CLEAR_BATTER_FROM = 0.1, 0.7
"""Below the first of these the gate says ``no_shot``, and below the second ``uncertain``."""
FEWEST_FRAMES = 3


@dataclass(frozen=True)
class ModelOutput:
    """The model's numbers for one stroke, before they are put into words."""

    proposal: StrokeProposal
    features: StrokeFeatures
    batch: Batch
    """The stroke as the heads take it, and as a memory keeps it."""
    batting: float
    """The gate's probability that somebody is batting."""
    probabilities: Floats
    """One for each of the model's labels."""


@dataclass(frozen=True)
class Pipeline:
    """A bundle of our architecture, ready to answer. Threads may share it."""

    bundle: Bundle
    extractor: FeatureExtractor

    @classmethod
    def of(cls, bundle: Bundle) -> "Pipeline":
        return cls(bundle, bundle.config.extractor(bundle.tuned))

    @property
    def config(self) -> Config:
        return self.bundle.config

    @property
    def name(self) -> str:
        return self.bundle.config.name

    @property
    def labels(self) -> tuple[str, ...]:
        return self.bundle.config.labels

    @cached_property
    def id(self) -> str:
        """Differs between two pipelines that could answer differently."""
        return self.bundle.digest() + "".join(f" without {s}" for s in self.extractor.missing)

    @property
    def pose_estimator(self) -> PoseEstimator | None:
        """None where the pose model cannot be had, which `why_no_pose` then explains."""
        stream = self.extractor.streams.get(Pose.name)
        return stream.estimator if isinstance(stream, Pose) else None

    @property
    def why_no_pose(self) -> str:
        return self.extractor.missing.get(Pose.name, "")

    def analyse(self, clip: Clip, file: str, pointer: Pointer | None = None) -> Analysis:
        """Name the striker's clearest stroke, or that of whoever the user points at."""
        detections = self.detect(clip) if pointer else None
        return self.classify(clip, self.localise(clip, detections, pointer), file)

    def detect(self, clip: Clip) -> ClipDetections:
        """Find the people in a clip. A caller that localises more than once keeps the result."""
        return detect_people(clip, self.bundle.finder)

    def localise(
        self,
        clip: Clip,
        detections: ClipDetections | None = None,
        pointer: Pointer | None = None,
        contact_s: float | None = None,
        hand: Hand | None = None,
    ) -> StrokeProposal | None:
        """The clearest stroke, with any marked contact and hand in place of the spotter's.

        A pointer needs `detections`, and its time is the player's, as in an `Analysis`. The contact
        and the proposal are in `Clip.times`.
        """
        finder = self.bundle.finder
        if detections is None:
            return self.bundle.spotter.localise(striker_tracks(clip, finder), contact_s, hand)
        pointer = pointer and replace(pointer, time_s=pointer.time_s - clip.start_s)
        found = [detections.track_at(pointer)] if pointer else detections.striker_tracks()
        tracks = [TrackFeatures.of(clip, track, finder) for track in found if track]
        return self.bundle.spotter.localise(tracks, contact_s, hand)

    def batting_at_contact(self, clip: Clip, proposal: StrokeProposal) -> float:
        """The gate's probability from the frame of contact alone, at a tenth of the cost."""
        appearance = cast(Appearance, self.extractor.streams[Appearance.name])
        crop = proposal.at_contact(clip, self.bundle.config.preprocessing.crop_size)
        return self.bundle.gate(summarise(appearance.encoder(crop[None])))

    def predict(self, clip: Clip, proposal: StrokeProposal) -> ModelOutput:
        """Run the streams, the gate and the heads on a stroke."""
        config, head = self.bundle.config, self.bundle.head
        features = self.extractor.extract(
            clip, proposal.window(clip, config.preprocessing.offsets_s)
        )
        batch = head.batch([features.frames])
        [fused] = probabilities(head.logits(batch), batch, config.calibration)
        return ModelOutput(proposal, features, batch, self.bundle.gate(features.summaries), fused)

    def predict_file(
        self, path: Path, contact_s: float | None = None, hand: Hand | None = None
    ) -> ModelOutput | None:
        """Predict a stored clip's stroke through the feature cache. None if no batter is found."""
        clip = CachedClip(path)
        proposal = self.localise(clip, contact_s=contact_s, hand=hand)
        return self.predict(clip, proposal) if proposal else None

    def classify(
        self,
        clip: Clip,
        proposal: StrokeProposal | None,
        file: str,
        batter_from: float = BATTER_FROM,
    ) -> Analysis:
        """Name a stroke, or say why there is none. Its evidence is computed when it is read."""
        if proposal is None:
            return Analysis(file, "no_shot", self.name, notes=("No batter was found.",))
        output = self.predict(clip, proposal)
        if output.batting < batter_from:
            return Analysis(file, "no_shot", self.name, notes=("Nobody seems to be batting.",))
        features, fused = output.features, output.probabilities
        by_shot = {self.labels[i]: float(fused[i]) for i in np.argsort(-fused)}
        present = [name for name in features.frames if features.has(name)]
        sure_from = self.bundle.config.calibration.fusion_for(present).sure_from
        doubts = _doubts(output) + [UNPROVEN] * (sure_from == 1)
        return Analysis(
            file,
            "shot" if not doubts and fused.max() >= sure_from else "uncertain",
            self.name,
            shot=next(iter(by_shot)),
            probabilities=by_shot,
            stroke=proposal.stroke.shifted(clip.start_s),
            hand=proposal.hand,
            notes=(*doubts, *self._remarks(output)),
            embedding=self.bundle.head.embeddings(output.batch)[0],
            explain=partial(self._evidence, output, clip.player_times),
        )

    def _remarks(self, output: ModelOutput) -> list[str]:
        remarks = ["The stroke was read as slow motion."] * (output.proposal.slowdown > 1)
        if self.why_no_pose:
            remarks.append(f"Answered from appearance and motion, without pose. {self.why_no_pose}")
        elif not output.features.has(Pose.name):
            remarks.append("Answered from appearance and motion, as no pose could be made out.")
        return remarks

    def _evidence(self, output: ModelOutput, player_times: Floats) -> Evidence:
        config, head, batch = self.bundle.config, self.bundle.head, output.batch
        features, window, track = output.features, output.features.window, output.proposal.track
        attention = fuse(head.attention(batch), batch, config.calibration)[0, window.slots] + 1e-9
        maps = stroke_heatmaps(head.attributions(features, config))
        poses = features.maps.get(Pose.name, np.full((len(window.frames), len(JOINTS), 6), np.nan))
        if window.mirrored:
            maps, poses = maps[..., ::-1], mirror_poses(poses)
        return Evidence(
            replace(track, times=track.times + player_times[0]),
            player_times[window.frames],
            window.squares,
            attention / attention.sum(),
            dict(zip(self.labels, maps, strict=True)),
            in_frame(poses, window.squares),
        )


def as_stroke_finder(classifier: Classifier) -> Pipeline | None:
    """The model's stages if it finds the striker and the stroke, and otherwise None."""
    return classifier if isinstance(classifier, Pipeline) else None


def stroke_finder(classifier: Classifier) -> Pipeline:
    """The model's stages, for work that needs a stroke. Raises `ModelError` if it finds none."""
    if not (pipeline := as_stroke_finder(classifier)):
        raise ModelError(
            f"{classifier.name} reads a whole clip and finds no stroke, so it cannot scan or "
            "measure technique. Use a model that does, such as cricshot."
        )
    return pipeline


def load_pipeline(model: ModelSource | None = None) -> Pipeline:
    """Load a model of our architecture: by default, the live one."""
    return Pipeline.of(load_bundle(find_bundle(model)))


class LivePipeline:
    """Gives the pipeline of whichever model is live at that moment, to any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._name = live_model()
        self._pipeline = load_pipeline(self._name)

    def __call__(self) -> Pipeline:
        with self._lock:
            name = self._name
            try:
                if (name := live_model()) != self._name:
                    self._pipeline = load_pipeline(name)
            except ModelError as error:
                serving = self._pipeline.name
                logging.getLogger(__name__).warning("%s Still answering with %s.", error, serving)
            self._name = name
            return self._pipeline


def _doubts(output: ModelOutput) -> list[str]:
    """Reasons to withhold a verdict, however high its probability."""
    reasons = (
        (output.batting < CLEAR_BATTER_FROM, NOT_A_BATTER),
        (output.proposal.score < FAINT_STROKE, NO_CLEAR_STROKE),
        (len(set(output.features.window.frames)) < FEWEST_FRAMES, TOO_LITTLE),
    )
    return [reason for holds, reason in reasons if holds]
