"""From a clip to a `Technique`."""

from dataclasses import dataclass, replace

import numpy as np

from cricshot.analysis import Analysis
from cricshot.errors import CricShotError
from cricshot.pipeline import Pipeline
from cricshot.shots import title
from cricshot.technique import geometry
from cricshot.technique.body import Body
from cricshot.technique.cues import cues_for
from cricshot.technique.geometry import JOINT, View
from cricshot.technique.measures import (
    BACKLIFT,
    CONTACT,
    FOLLOW_THROUGH,
    SPEED,
    STANCE,
    Measure,
    is_too_small,
    take_measures,
)
from cricshot.technique.reading import read_stroke
from cricshot.technique.reference import Reference, load_reference
from cricshot.technique.result import Curve, PoseFrame, Technique
from cricshot.video.clip import Clip
from cricshot.vision.bat import load_bat_finder
from cricshot.vision.stroke import FAINT_STROKE, Hand, StrokeProposal

MOST_SLOWDOWN = 40
CURVES = {
    "Front knee bend": geometry.front_knee_bend,
    "Front elbow bend": geometry.front_elbow_bend,
    "Lean to the off side": geometry.trunk_lean,
}
_SLOW_HANDS = 0.9
"""In heights a second: slower than a typical block. The spotter often misses slow motion."""
_WIDEST_BAND = 40
"""Degrees between the two readings, beyond which a curve is not drawn."""


@dataclass(frozen=True)
class Known:
    """What the user knows, and CricShot would otherwise work out."""

    shot: str | None = None
    hand: Hand | None = None
    slowdown: float | None = None
    """How many times slower than life the clip is."""
    view: View | None = None

    def __post_init__(self) -> None:
        if self.slowdown is not None and not 1 <= self.slowdown <= MOST_SLOWDOWN:
            raise CricShotError(f"The slowdown must be a number from 1 to {MOST_SLOWDOWN}.")


NOTHING_KNOWN = Known()


def study(pipeline: Pipeline, clip: Clip, file: str, known: Known = NOTHING_KNOWN) -> Technique:
    """Measure the striker's clearest stroke."""
    return study_stroke(pipeline, clip, pipeline.localise(clip), file, known)


def study_stroke(
    pipeline: Pipeline,
    clip: Clip,
    proposal: StrokeProposal | None,
    file: str,
    known: Known = NOTHING_KNOWN,
) -> Technique:
    """Measure a stroke that has already been found."""
    proposal = proposal and proposal.overruled(hand=known.hand)
    if proposal and known.slowdown:
        proposal = replace(proposal, slowdown=round(known.slowdown))
    analysis, poses = pipeline.classify(clip, proposal, file), pipeline.pose_estimator
    if proposal is None or analysis.shot is None:
        return Technique.unmeasured(analysis)
    if poses is None:
        why = f"Measuring needs pose. {pipeline.why_no_pose}"
        return Technique.unmeasured(analysis, why.strip())
    if proposal.score < FAINT_STROKE:
        return Technique.unmeasured(analysis, "Contact is too unclear to measure from.")
    slowdown = known.slowdown or proposal.slowdown
    # Only side-on does the bat cross the picture at contact, so that more frames give its speed.
    reach = int(known.view == "side")
    body = Body.of(read_stroke(clip, proposal, poses, load_bat_finder(), slowdown, reach))
    if body is None:
        return Technique.unmeasured(analysis, "The batter's pose could not be made out.")
    return assess(analysis, body, clip, slowdown, known, load_reference())


def assess(
    analysis: Analysis, body: Body, clip: Clip, slowdown: float, known: Known, reference: Reference
) -> Technique:
    """Take the measures, and set them among the training strokes. It runs no model."""
    view = known.view or geometry.view_of(body.skeleton)
    shot = known.shot or analysis.shot or ""
    distributions = reference.get(shot, {}) if view == "front" else {}
    guessed_pace = slowdown > 1 and not known.slowdown
    guessed_shot = analysis.status != "shot" and not known.shot

    def placed(measure: Measure) -> Measure:
        if measure.value is not None and measure.metric.unit == SPEED and guessed_pace:
            return Measure(measure.metric, None, "It needs the true pace: give the slowdown.")
        # The other phases lie at times from contact, which a wrong pace moves.
        is_moved = guessed_pace and (measure.metric.phase != CONTACT or measure.metric.since)
        if measure.value is None or measure.name not in distributions or is_moved:
            return measure
        return replace(measure, rank=distributions[measure.name].rank(measure.value))

    measures = tuple(map(placed, take_measures(body, view)))
    cues, name = () if guessed_shot else cues_for(measures, shot), title(shot).lower()
    speed = next(measure.value for measure in measures if measure.name == "hand_speed")
    slow_hands = speed is not None and speed < _SLOW_HANDS and not known.slowdown
    judged = not guessed_shot and any(measure.rank for measure in measures)
    notes = (
        (guessed_pace, f"It is taken for {slowdown:g} times slower than life, and may be more."),
        (view == "unclear", "If it was filmed side-on, or from the bowler's end, say which."),
        (view == "side", "No training strokes are shown, as they are seen from the bowler's end."),
        (view == "front" and not distributions, f"Too few training strokes show the {name}."),
        (
            distributions and guessed_shot,
            "There are no cues, as the shot is a guess: say which it is.",
        ),
        (
            distributions and not guessed_shot and not judged,
            "Too few values or training strokes for cues.",
        ),
        (judged and not cues, "No measure is unusual enough for a cue."),
        (
            view == "side" and not known.hand,
            "Side-on, a wrong hand swaps the legs: say which it is.",
        ),
        (slow_hands, "The hands move slowly. If this is slow motion, give the slowdown."),
    )
    return Technique(
        analysis,
        measures,
        cues,
        view,
        slowdown,
        shot if distributions else None,
        (*analysis.notes, *(note for holds, note in notes if holds)),
        _pose_frames(body, clip),
        {} if is_too_small(body) else _curves(body, view),
    )


def _pose_frames(body: Body, clip: Clip) -> tuple[PoseFrame, ...]:
    readings, skeleton = body.readings, body.skeleton
    moments = [skeleton.index_at(offset) for offset in readings.offsets_s]
    joints = np.stack([skeleton.joint(name) for name in JOINT], axis=1)
    phases = _key_frames(body, moments)
    return tuple(
        PoseFrame(
            int(frame),
            float(clip.player_times[frame]),
            float(readings.offsets_s[read]),
            readings.squares[read],
            body.in_pixels(joints[moments[read]], read),
            readings.bats[read],
            phases.get(read),
        )
        for read, frame in enumerate(readings.frames)
    )


def _key_frames(body: Body, moments: list[int]) -> dict[int, str]:
    """Of the frames in each phase, the one that shows it best."""
    offsets = body.readings.offsets_s
    lifts = np.nan_to_num(geometry.hands_above_hips(body.skeleton)[moments], nan=-100)
    keys = {}
    for phase, merit in ((STANCE, -offsets), (BACKLIFT, lifts), (FOLLOW_THROUGH, offsets)):
        within = np.flatnonzero((phase.start_s <= offsets) & (offsets <= phase.end_s))
        if within.size:
            keys[int(within[merit[within].argmax()])] = phase.name
    return keys | {body.readings.contact: CONTACT.name}


def _curves(body: Body, view: View) -> dict[str, Curve]:
    curves = {}
    for name, angle in CURVES.items():
        readings = np.stack([angle(skeleton) for skeleton in body.per_reading])
        agreed = np.abs(readings[0] - readings[1]) <= _WIDEST_BAND
        if agreed.any() and (view == "front" or angle is not geometry.trunk_lean):
            values = np.where(agreed, [angle(body.skeleton), *readings], np.nan)
            curves[name] = Curve(body.skeleton.offsets_s, values[0], values[1:])
    return curves
