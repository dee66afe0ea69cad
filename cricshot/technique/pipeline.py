"""Measures the technique of a clip's clearest stroke, and ranks it among the training strokes."""

from dataclasses import dataclass, replace

import numpy as np

from cricshot.analysis import Analysis
from cricshot.errors import CricShotError
from cricshot.pipeline import Pipeline
from cricshot.shots import title
from cricshot.technique import geometry
from cricshot.technique.body import Body, estimate_poses
from cricshot.technique.cues import cues_for
from cricshot.technique.geometry import JOINT, View
from cricshot.technique.measures import CONTACT, SPEED, Measure, key_frames, take_measures
from cricshot.technique.reference import Reference, load_reference
from cricshot.technique.result import Curve, PoseFrame, Technique
from cricshot.video.clip import Clip
from cricshot.vision.bat import load_bat_finder
from cricshot.vision.stroke import FAINT_STROKE, Hand

MOST_SLOWDOWN = 40
CURVES = {
    "Front knee bend": geometry.front_knee_bend,
    "Front elbow bend": geometry.front_elbow_bend,
    "Lean to the off side": geometry.trunk_lean,
}
_SLOW_HANDS = 0.9
"""In heights a second: slower than a typical block. The spotter often misses slow motion."""
_WIDEST_BAND = 40
"""Degrees between the two estimates, beyond which a curve is not drawn."""


@dataclass(frozen=True)
class Overrides:
    """What the user knows, and CricShot would otherwise work out."""

    shot: str | None = None
    hand: Hand | None = None
    slowdown: float | None = None
    """How many times slower than life the clip is."""
    view: View | None = None

    def __post_init__(self) -> None:
        if self.slowdown is not None and not 1 <= self.slowdown <= MOST_SLOWDOWN:
            raise CricShotError(f"The slowdown must be a number from 1 to {MOST_SLOWDOWN}.")


def measure_technique(
    pipeline: Pipeline, clip: Clip, file: str, overrides: Overrides | None = None
) -> Technique:
    """Measure the striker's clearest stroke."""
    overrides, proposal = overrides or Overrides(), pipeline.localise(clip)
    proposal = proposal and proposal.overruled(hand=overrides.hand)
    if proposal and overrides.slowdown:
        proposal = replace(proposal, slowdown=round(overrides.slowdown))
    analysis, poses = pipeline.classify(clip, proposal, file), pipeline.pose_estimator
    if proposal is None or analysis.shot is None:
        return Technique.unmeasured(analysis)
    if poses is None:
        why = f"Measuring needs pose. {pipeline.why_no_pose}"
        return Technique.unmeasured(analysis, why.strip())
    if proposal.score < FAINT_STROKE:
        return Technique.unmeasured(analysis, "Contact is too unclear to measure from.")
    slowdown = overrides.slowdown or proposal.slowdown
    # Only side-on does the bat cross the picture at contact, so that more frames give its speed.
    reach = int(overrides.view == "side")
    body = Body.of(estimate_poses(clip, proposal, poses, load_bat_finder(), slowdown, reach))
    if body is None:
        return Technique.unmeasured(analysis, "The batter's pose could not be made out.")
    return measure_body(analysis, body, clip, slowdown, overrides, load_reference())


def measure_body(
    analysis: Analysis,
    body: Body,
    clip: Clip,
    slowdown: float,
    overrides: Overrides,
    reference: Reference,
) -> Technique:
    """Take the measures, and set them among the training strokes. It runs no model."""
    view = overrides.view or geometry.view_of(body.skeleton)
    shot = overrides.shot or analysis.shot or ""
    distributions = reference.get(shot, {}) if view == "front" else {}
    guessed_pace = slowdown > 1 and not overrides.slowdown
    guessed_shot = analysis.status != "shot" and not overrides.shot

    def with_rank(measure: Measure) -> Measure:
        if measure.value is not None and measure.metric.unit == SPEED and guessed_pace:
            return Measure(measure.metric, None, "It needs the true pace: give the slowdown.")
        # The other phases lie at times from contact, which a wrong pace moves.
        is_moved = guessed_pace and (measure.metric.phase != CONTACT or measure.metric.since)
        if measure.value is None or measure.name not in distributions or is_moved:
            return measure
        return replace(measure, rank=distributions[measure.name].rank(measure.value))

    measures = tuple(map(with_rank, take_measures(body, view)))
    cues, name = () if guessed_shot else cues_for(measures, shot), title(shot).lower()
    speed = next(measure.value for measure in measures if measure.name == "hand_speed")
    slow_hands = speed is not None and speed < _SLOW_HANDS and not overrides.slowdown
    ranked = any(measure.rank for measure in measures)
    expects_cues, needs_shot = distributions and not guessed_shot, distributions and guessed_shot
    needs_hand = view == "side" and not overrides.hand
    notes = {
        f"It is taken for {slowdown:g} times slower than life, and may be more.": guessed_pace,
        "If it was filmed side-on, or from the bowler's end, say which.": view == "unclear",
        "No training strokes are shown, as they are seen from the bowler's end.": view == "side",
        f"Too few training strokes show the {name}.": view == "front" and not distributions,
        "There are no cues, as the shot is a guess: say which it is.": needs_shot,
        "Too few values or training strokes for cues.": expects_cues and not ranked,
        "No measure is unusual enough for a cue.": expects_cues and ranked and not cues,
        "Side-on, a wrong hand swaps the legs: say which it is.": needs_hand,
        "The hands move slowly. If this is slow motion, give the slowdown.": slow_hands,
    }
    return Technique(
        analysis,
        measures,
        cues,
        view,
        slowdown,
        shot if distributions else None,
        (*analysis.notes, *(note for note, holds in notes.items() if holds)),
        _pose_frames(body, clip),
        {} if body.is_too_small else _curves(body, view),
    )


def _pose_frames(body: Body, clip: Clip) -> tuple[PoseFrame, ...]:
    estimates, skeleton = body.estimates, body.skeleton
    joints = np.stack([skeleton.joint(name) for name in JOINT], axis=1)
    phases = key_frames(body)
    return tuple(
        PoseFrame(
            int(estimates.frames[read]),
            float(clip.player_times[estimates.frames[read]]),
            float(offset_s),
            estimates.squares[read],
            body.in_pixels(joints[skeleton.index_at(offset_s)], read),
            estimates.bats[read],
            phases.get(read),
        )
        for read, offset_s in enumerate(estimates.offsets_s)
    )


def _curves(body: Body, view: View) -> dict[str, Curve]:
    curves = {}
    for name, angle in CURVES.items():
        estimates = np.stack([angle(skeleton) for skeleton in body.per_estimate])
        agreed = np.abs(estimates[0] - estimates[1]) <= _WIDEST_BAND
        if agreed.any() and (view == "front" or angle is not geometry.trunk_lean):
            values = np.where(agreed, [angle(body.skeleton), *estimates], np.nan)
            curves[name] = Curve(body.skeleton.offsets_s, values[0], values[1:])
    return curves
