"""Measures the technique of one of a clip's strokes, and ranks it among the training strokes."""

from dataclasses import replace

import numpy as np

from cricshot.analysis import Analysis
from cricshot.errors import ModelError
from cricshot.pipeline import Pipeline
from cricshot.shots import title
from cricshot.technique import geometry
from cricshot.technique.body import Body, estimate_poses
from cricshot.technique.cues import cues_for
from cricshot.technique.geometry import JOINT
from cricshot.technique.measures import CONTACT, SPEED, Measure, key_frames, take_measures
from cricshot.technique.reference import Reference, load_reference
from cricshot.technique.result import Curve, PoseFrame, Technique
from cricshot.video.clip import Clip
from cricshot.vision.bat import load_bat_finder
from cricshot.vision.pose import load_pose_estimator
from cricshot.vision.stroke import Overrides, Stroke, StrokeProposal, View
from cricshot.wording import NO_CLEAR_STROKE

CURVES = {
    "Front knee bend": geometry.front_knee_bend,
    "Front elbow bend": geometry.front_elbow_bend,
    "Lean to the off side": geometry.trunk_lean,
}
_SLOW_HANDS = 0.9
"""In heights a second: slower than a typical block. The spotter often misses slow motion."""
_WIDEST_BAND = 40
"""Degrees between the two estimates, beyond which a curve is not drawn."""


def measure_technique(
    pipeline: Pipeline,
    clip: Clip,
    file: str,
    given: Overrides = Overrides(),
    shot: str | None = None,
) -> Technique:
    """Measure the stroke that `Pipeline.analyse` names, among training strokes of any `shot`."""
    return measure_stroke(clip, pipeline.analyse(clip, file, given), given, shot)


def measure_stroke(clip: Clip, analysis: Analysis, given: Overrides, shot: str | None) -> Technique:
    """Measure a stroke that has been found and named, with what was `given` then."""
    if not (analysis.stroke and analysis.evidence and (track := analysis.evidence.track)):
        return Technique.unmeasured(analysis)
    try:
        poses = load_pose_estimator()
    except ModelError as error:
        return Technique.unmeasured(analysis, f"Measuring needs pose. {error}")
    if NO_CLEAR_STROKE in analysis.notes:
        return Technique.unmeasured(analysis, "Contact is too unclear to measure from: give it.")
    proposal = StrokeProposal(
        replace(track, times=track.times - clip.start_s),
        analysis.stroke.shifted(-clip.start_s),
        score=1,
        leftness=0,
        slowdown=analysis.slowdown or 1,
    ).overruled(analysis.hand)
    # Only side-on does the bat cross the picture at contact, so that more frames give its speed.
    reach = int(analysis.view == "side")
    body = Body.of(estimate_poses(clip, proposal, poses, load_bat_finder(), reach))
    if body is None:
        return Technique.unmeasured(analysis, "The batter's pose could not be made out.")
    return measure_body(analysis, body, clip, load_reference(), given, shot)


def measure_body(
    analysis: Analysis,
    body: Body,
    clip: Clip,
    reference: Reference,
    given: Overrides = Overrides(),
    shot: str | None = None,
) -> Technique:
    """Take the measures, and set them among the training strokes. It runs no model."""
    assert analysis.stroke
    view, slowdown = analysis.view, analysis.slowdown or 1
    guessed_pace = slowdown > 1 and not given.slowdown
    guessed_shot = analysis.status != "shot" and not shot
    shot = shot or analysis.shot or ""
    distributions = reference.get(shot, {}) if view == "front" else {}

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
    slow_hands = speed is not None and speed < _SLOW_HANDS and not given.slowdown
    ranked = any(measure.rank for measure in measures)
    expects_cues, needs_shot = distributions and not guessed_shot, distributions and guessed_shot
    needs_hand, other_view = view == "side" and not given.hand, view not in (None, "front")
    notes = {
        f"It is taken for {slowdown:g} times slower than life, and may be more.": guessed_pace,
        "If it was filmed side-on, or from the bowler's end, say which.": view is None,
        "No training strokes are shown, as they are seen from the bowler's end.": other_view,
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
        shot if distributions else None,
        (*analysis.notes, *(note for note, holds in notes.items() if holds)),
        _pose_frames(body, clip, analysis.stroke, slowdown),
        {} if body.is_too_small else _curves(body, view),
    )


def _pose_frames(body: Body, clip: Clip, stroke: Stroke, slowdown: float) -> tuple[PoseFrame, ...]:
    estimates, skeleton = body.estimates, body.skeleton
    joints = np.stack([skeleton.joint(name) for name in JOINT], axis=1)
    events = stroke.shifted(-stroke.contact_s)
    phases = key_frames(body, events.backlift_s / slowdown, events.end_s / slowdown)
    return tuple(
        PoseFrame(
            int(estimates.frames[read]),
            float(clip.player_times[estimates.frames[read]]),
            float(offset_s),
            estimates.squares[read],
            body.in_pixels(joints[skeleton.index_at(offset_s)], read),
            estimates.bats[read],
            phases.get(read),
            estimates.framing,
        )
        for read, offset_s in enumerate(estimates.offsets_s)
    )


def _curves(body: Body, view: View | None) -> dict[str, Curve]:
    curves = {}
    for name, angle in CURVES.items():
        estimates = np.stack([angle(skeleton) for skeleton in body.per_estimate])
        agreed = np.abs(estimates[0] - estimates[1]) <= _WIDEST_BAND
        if agreed.any() and (view == "front" or angle is not geometry.trunk_lean):
            values = np.where(agreed, [angle(body.skeleton), *estimates], np.nan)
            curves[name] = Curve(body.skeleton.offsets_s, values[0], values[1:])
    return curves
