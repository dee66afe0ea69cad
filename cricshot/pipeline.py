"""The one way through: a clip, the striker's track, the stroke, and an `Analysis`."""

import logging
import threading
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cricshot.analysis import Analysis, Evidence, Status
from cricshot.arrays import Floats
from cricshot.errors import ModelError
from cricshot.explain.gradcam import grad_cam
from cricshot.models.bundle import Bundle, ModelSource, find_bundle, load_bundle
from cricshot.models.config import Config, Fusion
from cricshot.models.encoder import load_encoder
from cricshot.models.glimpse import Glimpse, Senses
from cricshot.models.history import live_model
from cricshot.models.shot_model import stream_inputs
from cricshot.runtime.device import best_device
from cricshot.video.clip import Clip
from cricshot.vision.pose import JOINTS, PoseReader, in_frame, mirror_poses
from cricshot.vision.spotter import FAINT_STROKE, Spot, Trace
from cricshot.vision.stroke import Stroke, Window
from cricshot.vision.survey import Pointer, Survey, survey, trace_track
from cricshot.wording import NO_CLEAR_STROKE, NOT_A_BATTER, TOO_LITTLE

BATTER_FROM, CLEAR_BATTER_FROM = 0.1, 0.7
"""Below the first of these the gate says ``no_shot``, and below the second ``uncertain``."""
FEWEST_FRAMES = 3


@dataclass(frozen=True)
class Pipeline:
    bundle: Bundle
    senses: Senses
    why_no_pose: str = ""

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
        return self.bundle.digest() + ("" if self.senses.pose_reader else " without pose")

    def fusion_for(self, glimpse: Glimpse) -> Fusion:
        calibration = self.bundle.config.calibration
        return calibration.with_pose if glimpse.has_pose else calibration.without_pose

    def analyse(self, clip: Clip, file: str, pointer: Pointer | None = None) -> Analysis:
        return self.judge(clip, self.spot(clip, self.survey(clip), pointer), file)

    def survey(self, clip: Clip) -> Survey:
        return survey(clip, self.bundle.finder)

    def spot(self, clip: Clip, seen: Survey, pointer: Pointer | None = None) -> Spot | None:
        """The striker's clearest stroke, or that of whoever the user points at.

        The pointer's time is the player's, as in an `Analysis`. The spot's are `Clip.times`.
        """
        return self.bundle.spotter.spot(self.traces(clip, seen, pointer))

    def traces(self, clip: Clip, seen: Survey, pointer: Pointer | None = None) -> list[Trace]:
        pointer = pointer and replace(pointer, time_s=pointer.time_s - clip.start_s)
        tracks = [seen.track_at(pointer)] if pointer else seen.striker_tracks()
        return [trace_track(clip, track, self.bundle.finder) for track in tracks if track]

    def batting_at(self, clip: Clip, spot: Spot) -> float:
        """The gate's word on the frame of contact alone, at a tenth of the cost of `judge`."""
        looks = spot.at_contact(clip, self.senses.crop_size)[None]
        return self.bundle.gate.batting(self.senses.encoder.read(looks))

    def judge(
        self, clip: Clip, spot: Spot | None, file: str, batter_from: float = BATTER_FROM
    ) -> Analysis:
        model = self.name
        if spot is None:
            return Analysis(file, "no_shot", model, notes=("No batter was found.",))
        window = spot.window(clip, self.bundle.config.preprocessing.offsets_s)
        [glimpse] = self.senses.glimpses(clip, [window])
        batting = self.bundle.gate.batting(glimpse.tokens)
        if batting < batter_from:
            return Analysis(file, "no_shot", model, notes=("Nobody seems to be batting.",))

        fusion = self.fusion_for(glimpse)
        shares, attention = self.bundle.shots.weigh(glimpse, fusion)
        probabilities = {self.labels[i]: float(shares[i]) for i in np.argsort(-shares)}
        doubts = _doubts(spot, window, batting)
        sure = not doubts and shares.max() >= fusion.sure_from
        status: Status = "shot" if sure else "uncertain"
        return Analysis(
            file,
            status,
            model,
            shot=next(iter(probabilities)),
            probabilities=probabilities,
            stroke=Stroke(*(time_s + clip.start_s for time_s in vars(spot.stroke).values())),
            hand="left" if window.mirrored else "right",
            notes=(*doubts, *self._remarks(spot, glimpse)),
            evidence=self._evidence(clip, spot, window, glimpse, attention),
        )

    def _remarks(self, spot: Spot, glimpse: Glimpse) -> list[str]:
        remarks = ["The stroke was read as slow motion."] if spot.slowdown > 1 else []
        if glimpse.poses is None:
            remarks.append(f"Answered from appearance and motion, without pose. {self.why_no_pose}")
        elif not glimpse.has_pose:
            remarks.append("Answered from appearance and motion, as no pose could be made out.")
        return [remark.strip() for remark in remarks]

    def _evidence(
        self, clip: Clip, spot: Spot, window: Window, glimpse: Glimpse, attention: Floats
    ) -> Evidence:
        shots = self.bundle.shots
        maps, poses = grad_cam(shots, glimpse, self.fusion_for(glimpse)), glimpse.poses
        if poses is None:
            poses = np.full((len(window.frames), len(JOINTS), 6), np.nan)
        if window.mirrored:
            maps, poses = maps[..., ::-1], mirror_poses(poses)
        return Evidence(
            replace(spot.track, times=spot.track.times + clip.start_s),
            clip.player_times[window.frames],
            window.squares,
            attention,
            dict(zip(self.labels, maps, strict=True)),
            in_frame(poses, window.squares),
            signature=shots.signatures(shots.batch([stream_inputs(glimpse, shots.slots)]))[
                0
            ].numpy(),
        )


def load_pipeline(model: ModelSource | None = None) -> Pipeline:
    """Without a name, of the live model."""
    bundle = load_bundle(find_bundle(model))
    size = bundle.config.preprocessing.crop_size
    encoder = load_encoder(bundle.config.backbone, size, best_device(), bundle.tuned)
    try:
        return Pipeline(bundle, Senses(encoder, size, PoseReader()))
    except ModelError as error:
        return Pipeline(bundle, Senses(encoder, size, None), str(error))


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


def _doubts(spot: Spot, window: Window, batting: float) -> list[str]:
    """Reasons to withhold a verdict, however high its probability."""
    reasons = (
        (batting < CLEAR_BATTER_FROM, NOT_A_BATTER),
        (spot.score < FAINT_STROKE, NO_CLEAR_STROKE),
        (len(set(window.frames)) < FEWEST_FRAMES, TOO_LITTLE),
    )
    return [reason for holds, reason in reasons if holds]
