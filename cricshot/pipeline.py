"""The one way through: a clip, the striker's track, the stroke, its features, and an `Analysis`."""

import logging
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from cricshot.analysis import Analysis, Evidence
from cricshot.arrays import Floats
from cricshot.errors import ArgumentError, ModelError
from cricshot.explain.gradcam import stroke_heatmaps
from cricshot.features.appearance import Appearance, summarise
from cricshot.features.cache import CachedClip
from cricshot.features.extractor import FeatureExtractor, StrokeFeatures, striker_tracks
from cricshot.features.keypoints import Keypoints
from cricshot.features.pose import Pose
from cricshot.features.sport import DOUBTFUL_GATE, second_opinion
from cricshot.models.bundle import Bundle, ModelSource, find_bundle, load_bundle
from cricshot.models.config import Config
from cricshot.models.head import Batch, as_viewed, fuse, probabilities
from cricshot.models.history import live_model
from cricshot.models.registry import Classifier
from cricshot.shots import close_rivals
from cricshot.video.clip import TIE_S, Clip
from cricshot.vision.keypoints import KEYPOINTS, mirror_keypoints
from cricshot.vision.pose import in_frame
from cricshot.vision.sound import listen
from cricshot.vision.sport import load_sport_judge
from cricshot.vision.spotter import TrackFeatures
from cricshot.vision.stroke import CLEAR_STROKE, FAINT_STROKE, Hand, Overrides, StrokeProposal
from cricshot.vision.tracking import ClipDetections, Pointer, detect_people
from cricshot.wording import (
    NO_CLEAR_STROKE,
    NOT_A_BATTER,
    OTHER_VIEW,
    TOO_LITTLE,
    UNCHECKED,
    UNPROVEN,
    counted,
)

BATTER_FROM, CLEAR_BATTER_FROM = 0.1, 0.7
"""Below the first probability of a batter it is ``no_shot``, and below the second ``uncertain``."""
_NO_STROKE, _PLAIN_BATTER_FROM = 0.1, 0.9
"""A stroke that scores less than the first is none, unless the gate's answer passes the second."""
_UNASKED_BATTER_FROM = 0.2
"""Stricter than for a clip's clearest stroke, whose sender says that there is one."""
FEWEST_FRAMES = 3
_FEW_CLIPS = "It learnt that shot from only {}, and from a simulated batter."
_NO_KNOCK = "No knock was heard, so this may be a shadow stroke, a miss or a ball off the pad."


@dataclass(frozen=True)
class ModelOutput:
    """The model's numbers for one stroke, before they are put into words."""

    proposal: StrokeProposal
    features: StrokeFeatures
    batch: Batch
    """The stroke as a memory keeps it."""
    batting: float
    """The probability that somebody is batting: the gate's, with any second opinion."""
    probabilities: Floats
    """One for each of the model's labels."""
    why_no_opinion: str = ""
    """Why a gate that was in doubt could be given no second opinion."""

    @property
    def viewed(self) -> Batch:
        """The stroke as the heads take it."""
        return as_viewed(self.batch, [self.features.from_front])


@dataclass(frozen=True)
class Pipeline:
    """A bundle of our architecture, ready to answer. Threads may share it."""

    bundle: Bundle
    extractor: FeatureExtractor

    @classmethod
    def of(cls, bundle: Bundle) -> "Pipeline":
        return cls(bundle, bundle.extractor())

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
    def why_no_pose(self) -> str:
        """Why a model that reads MediaPipe's pose, as those of 0.1.0 do, has to do without."""
        return self.extractor.missing.get(Pose.name, "")

    def without_gate(self) -> "Pipeline":
        """The pipeline for a clip that is known to show a batter. It never needs SigLIP."""
        return replace(self, bundle=replace(self.bundle, gate=self.bundle.gate.opened()))

    def warm_up(self) -> None:
        """Load now what a first stroke would otherwise have to wait for."""
        load_sport_judge()

    def analyse(self, clip: Clip, file: str, given: Overrides = Overrides()) -> Analysis:
        """Name the clearest stroke, or the one that the user gives, and list the others."""
        return self.classify_all(clip, self.propose(clip, given), file)

    def detect(self, clip: Clip) -> ClipDetections:
        """Find the people in a clip. A caller that proposes more than once keeps the result."""
        return detect_people(clip, self.bundle.finder)

    def propose(
        self, clip: Clip, given: Overrides = Overrides(), detections: ClipDetections | None = None
    ) -> list[StrokeProposal]:
        """The clearest stroke, however faint, or the one at a given contact; then any others.

        The times `given` are the player's, as in an `Analysis`. A proposal's are in `Clip.times`.
        """
        spotter, tracks = self.bundle.spotter, self._tracks(clip, given.pointer, detections)
        proposals = [
            p.overruled(given.hand, given.view) for p in spotter.propose(tracks, given.slowdown)
        ]
        first = proposals[0] if proposals else None
        if given.contact_s is not None:
            first = spotter.localise(
                tracks, replace(given, contact_s=_within(clip, given.contact_s))
            )
        if first is None:
            return []
        contact_s, stretch = first.stroke.contact_s, max(first.stretch)
        others = (p for p in proposals if p.is_possible and not p.overlaps(contact_s, stretch))
        return [first, *others]

    def _tracks(
        self, clip: Clip, pointer: Pointer | None, detections: ClipDetections | None
    ) -> list[TrackFeatures]:
        finder = self.bundle.finder
        if not (pointer or detections):
            return striker_tracks(clip, finder)
        detections = detections or self.detect(clip)
        pointer = pointer and replace(pointer, time_s=pointer.time_s - clip.start_s)
        found = [detections.track_at(pointer)] if pointer else detections.striker_tracks()
        return [TrackFeatures.of(clip, track, finder) for track in found if track]

    def predict(self, clip: Clip, proposal: StrokeProposal) -> ModelOutput:
        """Verify a stroke, and run the gate and the heads on it."""
        return self._predict(clip, *self._verified(clip, proposal))

    def _verified(
        self, clip: Clip, found: StrokeProposal, least_score: float = 0
    ) -> tuple[StrokeProposal, StrokeFeatures]:
        offsets_s = self.config.preprocessing.offsets_s
        return self.extractor.extract_stroke(clip, listen(clip, found), offsets_s, least_score)

    def _predict(
        self, clip: Clip, proposal: StrokeProposal, features: StrokeFeatures
    ) -> ModelOutput:
        head, gate = self.bundle.head, self.bundle.gate(features.summaries)
        batch = head.batch([features.frames])
        viewed = as_viewed(batch, [features.from_front])
        [fused] = probabilities(head.logits(viewed), viewed, self.config.calibration)
        if proposal.score < _NO_STROKE and gate < _PLAIN_BATTER_FROM:
            return ModelOutput(proposal, features, batch, 0, fused)
        is_plain = proposal.score >= CLEAR_STROKE
        batting, why_no_opinion = second_opinion(clip, features.window, gate, is_plain)
        return ModelOutput(proposal, features, batch, batting, fused, why_no_opinion)

    def predict_file(
        self, path: Path, contact_s: float | None = None, hand: Hand | None = None
    ) -> ModelOutput | None:
        """Predict a stored clip's stroke through the feature cache. None if no batter is found.

        A marked contact is in seconds from the first frame.
        """
        clip = CachedClip(path)
        tracks = striker_tracks(clip, self.bundle.finder)
        proposal = self.bundle.spotter.localise(tracks, Overrides(contact_s, hand))
        return self.predict(clip, proposal) if proposal else None

    def classify_all(self, clip: Clip, proposals: Sequence[StrokeProposal], file: str) -> Analysis:
        """Name the given proposal, or else the clearest stroke, and list all that are strokes."""
        if not proposals:
            return self.classify(clip, None, file)
        first = self.predict(clip, proposals[0])
        others = [*filter(None, (self._confirmed(clip, proposal) for proposal in proposals[1:]))]
        is_kept = first.proposal.is_likely or not others
        outputs = [first] * (is_kept and first.batting >= BATTER_FROM) + others
        named = [self._analysis(clip, output, file) for output in outputs]
        if named and not first.proposal.is_given:
            main = max(named, key=lambda one: one.stroke_score or 0)
        else:
            main = self._analysis(clip, first, file)
        return replace(main, strokes=tuple(sorted(named, key=lambda one: one.contact_s or 0)))

    def confirm(
        self,
        clip: Clip,
        proposal: StrokeProposal,
        file: str,
        least_score: float = FAINT_STROKE,
        least_swing: float = 0,
    ) -> Analysis | None:
        """Name a stroke that nobody has asked about. None unless it is likely to be one."""
        output = self._confirmed(clip, proposal, least_score, least_swing)
        return self._analysis(clip, output, file) if output else None

    def _confirmed(
        self,
        clip: Clip,
        proposal: StrokeProposal,
        least_score: float = FAINT_STROKE,
        least_swing: float = 0,
    ) -> ModelOutput | None:
        if proposal.is_cut_off(clip) or not (proposal.is_likely or self._may_bat(clip, proposal)):
            return None
        proposal, features = self._verified(clip, proposal, least_score)
        if proposal.score < least_score or features.swing < least_swing:
            return None
        output = self._predict(clip, proposal, features)
        return output if output.batting >= _UNASKED_BATTER_FROM else None

    def _may_bat(self, clip: Clip, proposal: StrokeProposal) -> bool:
        """The frame of contact alone turns most faint movements away, at a tenth of the cost."""
        tokens = self.extractor.streams[Appearance.name].extract(clip, proposal.window(clip, [0]))
        return self.bundle.gate(summarise(tokens)) >= DOUBTFUL_GATE[0]

    def classify(self, clip: Clip, proposal: StrokeProposal | None, file: str) -> Analysis:
        """Name a stroke, or say why there is none. Its evidence is computed when it is read."""
        if proposal is None:
            return Analysis(file, "no_shot", self.name, notes=("No batter was found.",))
        return self._analysis(clip, self.predict(clip, proposal), file)

    def _analysis(self, clip: Clip, output: ModelOutput, file: str) -> Analysis:
        if output.batting < BATTER_FROM:
            is_still = output.proposal.score < _NO_STROKE
            why = "No stroke was seen." if is_still else "Nobody seems to be batting."
            return Analysis(file, "no_shot", self.name, notes=(why,))
        fused, proposal = output.probabilities, output.proposal
        by_shot = {self.labels[i]: float(fused[i]) for i in np.argsort(-fused)}
        present = [name for name, frames in output.viewed.items() if frames.found[0]]
        shot, fusion = next(iter(by_shot)), self.config.calibration.fusion_for(present)
        doubts = _doubts(output) + [UNPROVEN] * (fusion.sure_from == 1)
        is_taught = fusion.proven and Keypoints.name in present
        doubts += [OTHER_VIEW] * (not (output.features.from_front or is_taught))
        limits = []
        if not self.config.is_proven(shot):
            limits.append(_FEW_CLIPS.format(counted(self.config.support[shot].real, "real clip")))
        is_sure = by_shot[shot] >= fusion.sure_from and not (doubts or limits)
        # A choice of one would be a sure answer by another name.
        rivals = choice if len(choice := close_rivals(by_shot)) > 1 or not limits else ()
        is_family_sure = sum(map(by_shot.__getitem__, rivals)) >= (
            fusion.family_from or fusion.sure_from
        )
        return Analysis(
            file,
            "shot" if is_sure else "uncertain",
            self.name,
            shot=shot,
            probabilities=by_shot,
            stroke=proposal.stroke.shifted(clip.start_s),
            hand=proposal.hand,
            notes=(*doubts, *limits, *self._remarks(output)),
            view=proposal.view,
            slowdown=proposal.slowdown,
            one_of=rivals if is_family_sure and not (is_sure or doubts) else (),
            stroke_score=proposal.score,
            embedding=self.bundle.head.embeddings(output.batch)[0],
            explain=partial(self._evidence, output, clip.player_times),
        )

    def _remarks(self, output: ModelOutput) -> list[str]:
        proposal = output.proposal
        remarks = ["The stroke was read as slow motion."] * (proposal.slowdown > 1)
        if proposal.heard is False:
            remarks.append(_NO_KNOCK)
        if turns := proposal.track.framing.turns:
            way = "sideways" if turns % 2 else "upside down"
            remarks.append(f"The picture was {way}, so it was turned.")
        if tilt := proposal.track.framing.tilt:
            remarks.append(f"The picture was tilted by {abs(tilt)} degrees, so it was levelled.")
        if output.why_no_opinion:
            remarks.append(f"{UNCHECKED} {output.why_no_opinion}")
        if self.why_no_pose:
            remarks.append(f"Answered from appearance and motion, without pose. {self.why_no_pose}")
        elif Pose.name in output.batch and not output.features.has(Pose.name):
            remarks.append("Answered from appearance and motion, as no pose could be made out.")
        return remarks

    def _evidence(self, output: ModelOutput, player_times: Floats) -> Evidence:
        config, head, batch = self.bundle.config, self.bundle.head, output.viewed
        features, window, track = output.features, output.features.window, output.proposal.track
        attention = fuse(head.attention(batch), batch, config.calibration)[0, window.slots] + 1e-9
        maps = stroke_heatmaps(head.attributions(features, config))
        unseen = np.full((len(window.frames), len(KEYPOINTS), 3), np.nan)
        points = features.maps.get(Keypoints.name, unseen)
        if window.mirrored:
            maps, points = maps[..., ::-1], mirror_keypoints(points)
        return Evidence(
            replace(track, times=track.times + player_times[0]),
            player_times[window.frames],
            window.squares,
            attention / attention.sum(),
            dict(zip(self.labels, maps, strict=True)),
            in_frame(points, window.squares),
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


def _within(clip: Clip, contact_s: float) -> float:
    """A contact on the player's clock, in `Clip.times`. Raises ArgumentError if it is outside."""
    first_s, end_s = clip.start_s, clip.start_s + clip.duration_s
    if not first_s - TIE_S <= contact_s <= end_s:
        raise ArgumentError(
            f"The contact must be in the clip: from {first_s:.2f} to {end_s:.2f} s."
        )
    return float(np.clip(contact_s - first_s, 0, clip.times[-1]))


def _doubts(output: ModelOutput) -> list[str]:
    """Reasons to withhold a verdict, however high its probability."""
    reasons = (
        (output.batting < CLEAR_BATTER_FROM or bool(output.why_no_opinion), NOT_A_BATTER),
        (output.proposal.score < FAINT_STROKE, NO_CLEAR_STROKE),
        (len(set(output.features.window.frames)) < FEWEST_FRAMES, TOO_LITTLE),
    )
    return [reason for holds, reason in reasons if holds]
