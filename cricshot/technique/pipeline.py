"""Measures the technique of one of a clip's strokes, and judges it by the coaching rules."""

from dataclasses import replace

import numpy as np

from cricshot.analysis import Analysis
from cricshot.errors import ModelError
from cricshot.pipeline import Pipeline
from cricshot.technique import geometry
from cricshot.technique.body import Body
from cricshot.technique.cues import judge, rules_for, shot_meant
from cricshot.technique.measures import SPEED, Measure, metric_named, take_measures
from cricshot.technique.poses import STANCE_SLOT, PoseEstimates, estimate_poses
from cricshot.technique.result import Curve, PoseFrame, Technique
from cricshot.video.clip import Clip
from cricshot.vision.pose import load_pose_estimator
from cricshot.vision.stroke import Overrides, View
from cricshot.wording import NO_CLEAR_STROKE

CURVES = {
    "Front knee bend": (geometry.front_knee_bend, "side"),
    "Front elbow bend": (geometry.front_elbow_bend, "side"),
    "Lean to the off side": (geometry.trunk_lean, "front"),
}
"""Each angle, with the view that shows it."""
_GUESS = "The shot is not certain. Say which one was meant."
_WIDEST_BAND = 40
"""Degrees between the two readings, beyond which a curve is not drawn."""


def measure_technique(
    pipeline: Pipeline,
    clip: Clip,
    file: str,
    given: Overrides = Overrides(),
    shot: str | None = None,
) -> Technique:
    """Measure the stroke that `Pipeline.analyse` names, and judge it as any given `shot`."""
    return measure_stroke(pipeline, clip, pipeline.analyse(clip, file, given), given, shot)


def measure_stroke(
    pipeline: Pipeline, clip: Clip, analysis: Analysis, given: Overrides, shot: str | None
) -> Technique:
    """Measure a stroke that has been found and named, with what was `given` then."""
    if not (analysis.stroke and analysis.evidence and analysis.evidence.track):
        return Technique.unmeasured(analysis)
    try:
        estimator = load_pose_estimator()
    except ModelError as error:
        return Technique.unmeasured(analysis, f"Measuring needs pose. {error}")
    if NO_CLEAR_STROKE in analysis.notes:
        return Technique.unmeasured(analysis, "Contact is too unclear to measure from: give it.")
    estimates = estimate_poses(clip, analysis, estimator, pipeline.extractor.keypoints)
    analysis, body = build_body(analysis, estimates, given)
    if not body:
        reason = "The batter's pose could not be made out. Film all of the batter."
        return Technique.unmeasured(analysis, reason)
    return measure_body(analysis, body, given, shot)


def build_body(
    analysis: Analysis, estimates: PoseEstimates, given: Overrides = Overrides()
) -> tuple[Analysis, Body | None]:
    """Return the analysis with the view that the stroke is measured from, and the body.

    The classifier leans to the bowler's end, and the lifter places an oblique camera better.
    """
    body = Body.of(estimates, is_left := analysis.hand == "left", analysis.view or "front")
    if given.view or not (body and body.is_side_on and analysis.view == "front"):
        return analysis, body
    strokes = (
        replace(stroke, view="side") if stroke.stroke == analysis.stroke else stroke
        for stroke in analysis.strokes
    )
    side_on = replace(analysis, view="side", strokes=tuple(strokes))
    return side_on, Body.of(estimates, is_left, "side")


def measure_body(
    analysis: Analysis,
    body: Body,
    given: Overrides = Overrides(),
    shot: str | None = None,
) -> Technique:
    """Take the measures, and judge them by the rules of the `shot`, or else of the one found."""
    view, slowdown = analysis.view or "front", analysis.slowdown or 1
    guessed_pace = slowdown > 1 and not given.slowdown
    shot, known, shots = shot_meant(analysis, body.straight, shot)
    unpaced = "It needs the true pace: give the slowdown."
    measures = (
        Measure(m.metric, None, unpaced)
        if guessed_pace and m.error and m.metric.unit == SPEED
        else m
        for m in take_measures(body, view)
    )
    findings = judge(measures, shots)
    judged = {measure.metric.aspect for measure in findings.measures if measure.sound}
    left_out = [rule for rule in rules_for({shot: 1}) if rule not in rules_for(shots)]
    aspects = (metric_named(rule.measure).aspect for rule in left_out)
    unmeasured = {aspect: _GUESS for aspect in aspects if aspect not in judged}
    is_renamed = not known and shot != analysis.shot
    notes = {
        f"It is taken for {slowdown:g} times slower than life, and may be more.": guessed_pace,
        "It is taken as filmed from the bowler's end. If it was not, say so.": not analysis.view,
        "The body moves as in a drive or a block, so it is judged as one.": is_renamed,
        "The shot is a guess, so some rules were left out: say which it is.": bool(left_out),
        "Side-on, a wrong hand swaps the legs: say which it is.": view == "side" and not given.hand,
    }
    estimates = body.estimates
    phases = {row: phase for phase, row in estimates.phases.items()}
    rows = zip(estimates.frames.tolist(), estimates.times, estimates.offsets_s, strict=True)
    frames = (
        PoseFrame(
            index,
            float(time_s),
            float(offset_s),
            estimates.squares[row],
            body.pixels[row],
            phases.get(row),
            estimates.framing,
        )
        for row, (index, time_s, offset_s) in enumerate(rows)
    )
    return Technique(
        analysis,
        findings.measures,
        findings.cues,
        findings.strengths,
        unmeasured | findings.unmeasured,
        shot,
        not known,
        (*analysis.notes, *(note for note, holds in notes.items() if holds)),
        tuple(frames),
        {} if body.is_too_small else _curves(body, view),
        body.azimuth,
    )


def _curves(body: Body, view: View) -> dict[str, Curve]:
    curves = {}
    for name, (angle, shown_in) in CURVES.items():
        estimates = np.stack([angle(skeleton) for skeleton in body.per_reader])
        agreed = np.abs(estimates[0] - estimates[1]) <= _WIDEST_BAND
        # No angle of the stance is read accurately.
        agreed &= body.estimates.slots != STANCE_SLOT
        if agreed.any() and view == shown_in:
            values = np.where(agreed, [angle(body.skeleton), *estimates], np.nan)
            curves[name] = Curve(body.skeleton.offsets_s, values[0], values[1:])
    return curves
