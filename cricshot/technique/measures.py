"""Defines each metric of technique, and measures it on a body or says why the clip cannot."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from cricshot.arrays import Floats
from cricshot.technique import geometry
from cricshot.technique.body import Body
from cricshot.technique.geometry import STEP_S, Skeleton, above, forward, offside
from cricshot.technique.reference import PercentileRank
from cricshot.vision.stroke import View

Basis = Literal["body", "hands", "bat"]
"""What a measure rests on. With ``hands``, they stand in for the bat."""
DEGREES, HEIGHT, SPEED = "degrees", "% of height", "heights/s"

STRAIGHT_BELOW, CROSS_FROM = 30, 45
"""Between these degrees from the vertical the bat is angled. A typical pull or cut reads 55."""
_RAISED_FROM = 135
_MOST_DISAGREEMENT = 2
"""Estimates more than this many tolerances apart are not both within one of their mean."""
_LEAST_SEEN = 0.6
"""The share of a phase through which the joints must be seen."""
_FEWEST_FRAMES_A_SECOND = 18
_SHORTEST_STRAIGHT_BAT = 0.33
"""A bat that looks shorter than this, in heights, may be a level bat that points at the camera."""
_FARTHEST_HANDS = 0.15
"""Hands farther than this from the bat's grip, in heights, mean that the arms were misread."""
_FROM_ARMS = ("hands_from_body", "hand_speed", "front_elbow_height")
_HIDDEN = "A part that it needs is hidden, misread or out of the picture."
_NEEDS = {
    "front": "It needs a view from the bowler's end.",
    "side": "It lies along the pitch, and needs a side-on view.",
}


@dataclass(frozen=True)
class Phase:
    """A part of the stroke, in seconds from contact at life speed."""

    name: str
    start_s: float
    end_s: float


STANCE = Phase("stance", -0.7, -0.5)
BACKLIFT = Phase("backlift", -0.4, -0.12)
DOWNSWING = Phase("downswing", -0.16, 0.06)
CONTACT = Phase("contact", -0.02, 0.02)
FOLLOW_THROUGH = Phase("follow-through", 0.14, 0.28)
KEY_PHASES = tuple(phase.name for phase in (STANCE, BACKLIFT, CONTACT, FOLLOW_THROUGH))


@dataclass(frozen=True)
class Metric:
    """The definition of a measure: what is read, when, from which view, and how exactly."""

    name: str
    title: str
    aspect: str
    meaning: str
    unit: str
    tolerance: float
    """How far two copies of one clip may differ. A smaller difference means nothing."""
    curve: geometry.CurveFunction
    phase: Phase = CONTACT
    peak: bool = False
    """Whether the phase's highest value is taken, and not its mean."""
    since: Phase | None = None
    """If given, the measure is the change from this phase."""
    view: View | None = None
    """The only view that can show it."""
    basis: Basis = "body"
    inferred: bool = False
    """Whether it rests on the depth that MediaPipe infers, and not on the picture alone."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle by name, since a curve may be a closure."""
        return _metric, (self.name,)

    def format(self, value: float, signed: bool = False) -> str:
        """Write a value for people, with its unit, and no more exactly than it is known."""
        decimals = 1 if self.unit == SPEED else 0
        number = f"{round(value, decimals) + 0.0:{'+' if signed else ''}.{decimals}f}"
        return number + {DEGREES: "°", HEIGHT: "%", SPEED: " heights/s"}[self.unit]


# fmt: off
METRICS = (
    Metric(
        "stance_knee_bend", "Knee bend in the stance", "Stance",
        "The mean of both knees; 0° is straight.",
        DEGREES, 10, geometry.knee_bend, STANCE, inferred=True,
    ),
    Metric(
        "stance_lean", "Lean in the stance", "Stance",
        "The trunk from upright, towards the off side.",
        DEGREES, 7, geometry.trunk_lean, STANCE, view="front",
    ),
    Metric(
        "stance_width", "Width of the stance", "Stance",
        "From ankle to ankle, along the pitch.",
        HEIGHT, 6, forward("front_ankle", "back_ankle"), STANCE, view="side",
    ),
    Metric(
        "balance", "Weight to the off side", "Balance",
        "The centre of mass from midway between the feet, at contact.",
        HEIGHT, 3, offside("centre_of_mass", "ankles"), view="front",
    ),
    Metric(
        "finish_balance", "Weight to the off side at the finish", "Balance",
        "The same in the follow-through.",
        HEIGHT, 3, offside("centre_of_mass", "ankles"), FOLLOW_THROUGH, view="front",
    ),
    Metric(
        "weight_forward", "Weight forward", "Balance",
        "The centre of mass from midway between the feet, towards the bowler, at contact.",
        HEIGHT, 3, forward("centre_of_mass", "ankles"), view="side",
    ),
    Metric(
        "head_offset", "Head outside the front foot", "Head position",
        "The nose from the front ankle, towards the off side, at contact.",
        HEIGHT, 4, offside("nose", "front_ankle"), view="front",
    ),
    Metric(
        "head_rise", "Rise of the head", "Head position",
        "Its height above the feet, from stance to contact; below 0 it dropped.",
        HEIGHT, 10, above("nose", "ankles"), since=STANCE,
    ),
    Metric(
        "head_forward", "Head past the front knee", "Head position",
        "The nose from the front knee, towards the bowler, at contact.",
        HEIGHT, 4, forward("nose", "front_knee"), view="side",
    ),
    Metric(
        "front_knee_bend", "Front knee bend", "Feet movement",
        "At contact; 0° is straight.",
        DEGREES, 10, geometry.front_knee_bend, inferred=True,
    ),
    # It is against the back foot, since a camera that pans leaves nothing else fixed.
    Metric(
        "front_foot_across", "Front foot across", "Feet movement",
        "Its move towards the off side from stance to contact, against the back foot.",
        HEIGHT, 10, offside("front_ankle", "back_ankle"), since=STANCE, view="front",
    ),
    Metric(
        "stride", "Stride", "Feet movement",
        "From ankle to ankle along the pitch, at contact.",
        HEIGHT, 6, forward("front_ankle", "back_ankle"), view="side",
    ),
    Metric(
        "bat_from_body", "Bat from the front knee", "Bat close or away",
        "The middle of the blade from the front knee, towards the off side, at contact.",
        HEIGHT, 4, offside("blade", "front_knee"), view="front", basis="bat",
    ),
    Metric(
        "hands_from_body", "Hands from the body", "Bat close or away",
        "The hands from the hips, towards the off side, at contact.",
        HEIGHT, 4, offside("hands", "hips"), view="front", basis="hands",
    ),
    Metric(
        "bat_angle", "Bat angle", "Straight, angled or cross bat",
        "At contact; 0° hangs straight down and 90° is level.",
        DEGREES, 8, geometry.bat_angle, view="front", basis="bat",
    ),
    Metric(
        "backlift_height", "Backlift", "Bat speed",
        "The hands' highest point above the hips before the downswing.",
        HEIGHT, 6, geometry.hands_above_hips, BACKLIFT, peak=True, basis="hands",
    ),
    Metric(
        "bat_speed", "Bat speed", "Bat speed",
        "The toe of the bat past the hips, at contact.",
        SPEED, 1.5, geometry.toe_speed, view="side", basis="bat",
    ),
    Metric(
        "hand_speed", "Hand speed", "Bat speed",
        "The fastest in the downswing, across the picture: movement towards the camera is missed.",
        SPEED, 0.5, geometry.hand_speed, DOWNSWING, peak=True, basis="hands",
    ),
    Metric(
        "finish_height", "Follow-through", "Bat speed",
        "The hands' height above the hips in the follow-through.",
        HEIGHT, 4, geometry.hands_above_hips, FOLLOW_THROUGH, basis="hands",
    ),
    Metric(
        "front_elbow_height", "Front elbow height", "High elbow",
        "Above the front shoulder, at contact.",
        HEIGHT, 3, above("front_elbow", "front_shoulder"),
    ),
)
# fmt: on


@dataclass(frozen=True)
class Measure:
    """The value of one metric in one stroke, or the reason why it has none."""

    metric: Metric
    value: float | None
    reason: str | None = None
    """Why there is no value."""
    rank: PercentileRank | None = None
    """Where the value lies among training strokes of the same shot, if there are enough."""

    @property
    def name(self) -> str:
        return self.metric.name

    @property
    def reading(self) -> str | None:
        """The cricketer's word for the value, where there is one."""
        if self.name != "bat_angle" or self.value is None:
            return None
        kinds = ("straight bat", "angled bat", "cross bat")
        return kinds[(self.value >= STRAIGHT_BELOW) + (self.value >= CROSS_FROM)]

    @property
    def text(self) -> str:
        """The value as people read it."""
        number = "" if self.value is None else self.metric.format(self.value)
        return f"{number}, {self.reading}" if self.reading else number

    @property
    def usual_range(self) -> str:
        """The middle half of the training strokes' values, as people read it."""
        assert self.rank
        low, high = (self.metric.format(self.rank.distribution.at(p)) for p in (25, 75))
        return f"{low.split()[0]} to {high}"

    def to_dict(self) -> dict[str, Any]:
        metric = self.metric
        result = {
            "name": self.name,
            "value": None if self.value is None else round(self.value, 1) + 0.0,
            "unit": metric.unit,
            "aspect": metric.aspect.lower(),
            "phase": metric.phase.name,
            "basis": metric.basis,
            "tolerance": metric.tolerance,
        }
        extras = {
            "reason": self.reason,
            "reading": self.reading,
            "reference": self.rank and self.rank.to_dict(),
        }
        return result | {name: extra for name, extra in extras.items() if extra}


def _metric(name: str) -> Metric:
    return next(metric for metric in METRICS if metric.name == name)


def empty_measures(reason: str) -> tuple[Measure, ...]:
    """Return a measure without a value for every metric, each with this reason."""
    return tuple(Measure(metric, None, reason) for metric in METRICS)


def take_measures(body: Body, view: View | None) -> tuple[Measure, ...]:
    """Measure every metric, in the order of `METRICS`."""
    if body.is_too_small:
        return empty_measures("The batter is too small in the picture.")
    return tuple(_measure(metric, body, view) for metric in METRICS)


def key_frames(body: Body, backlift_s: float, finish_s: float) -> dict[int, str]:
    """Return the name of each of `KEY_PHASES`, by the frame read that shows it best.

    The top of the backlift and the finish are as they were found, in the batter's own seconds from
    contact. A clip's end may have cut one short, so a frame counts only if it reaches the phase.
    """
    offsets, keys = body.estimates.offsets_s, {}
    for phase, earliest_s, latest_s, best_s in (
        (STANCE, STANCE.start_s, min(STANCE.end_s, backlift_s), STANCE.start_s),
        (BACKLIFT, -np.inf, BACKLIFT.end_s, backlift_s),
        (FOLLOW_THROUGH, FOLLOW_THROUGH.start_s, np.inf, finish_s),
    ):
        within = np.flatnonzero((earliest_s <= offsets) & (offsets <= latest_s))
        if within.size:
            keys[int(within[np.abs(offsets[within] - best_s).argmin()])] = phase.name
    return keys | {body.estimates.contact: CONTACT.name}


def _measure(metric: Metric, body: Body, view: View | None) -> Measure:
    if reason := _why_unseen(metric, body, view) or _why_bat_contradicts(metric, body):
        return Measure(metric, None, reason)
    value = _value_of(metric, body.skeleton)
    first, second = (_value_of(metric, skeleton) for skeleton in body.per_estimate)
    if np.isnan([value, first, second]).any():
        return Measure(metric, None, _HIDDEN)
    if abs(first - second) > _MOST_DISAGREEMENT * metric.tolerance:
        low, high = map(metric.format, sorted((first, second)))
        return Measure(metric, None, f"Two readings of the pose disagree: {low} and {high}.")
    return Measure(metric, value)


def _why_unseen(metric: Metric, body: Body, view: View | None) -> str | None:
    """Why the clip cannot show a measure, however well the pose was read."""
    if metric.view and metric.view != view:
        return _NEEDS[metric.view]
    for phase in filter(None, (metric.since, metric.phase)):
        if _share_seen(phase, _during(phase, body.skeleton.offsets_s, body.skeleton)) < _LEAST_SEEN:
            edge = "starts too late" if phase.start_s < 0 else "ends too soon"
            return f"The view of the batter {edge} to show the {phase.name}."
    offsets = body.estimates.offsets_s
    if metric.phase in (DOWNSWING, CONTACT):
        gaps = np.diff(offsets)[(offsets[1:] > -0.1) & (offsets[:-1] < 0.1)]
        if not gaps.size or np.median(gaps) > 1 / _FEWEST_FRAMES_A_SECOND:
            return f"The clip has too few frames a second to catch the {metric.phase.name}."
    return None


def _why_bat_contradicts(metric: Metric, body: Body) -> str | None:
    """What the bat at contact, or the lack of it, says against a measure."""
    skeleton = body.skeleton
    grip, toe = skeleton.bat[skeleton.index_at(0)]
    if np.isnan(grip).any():
        return "The bat could not be made out at contact." if metric.basis == "bat" else None
    short = np.linalg.norm(toe - grip) < _SHORTEST_STRAIGHT_BAT
    if metric.name == "bat_angle" and short and _value_of(metric, skeleton) < STRAIGHT_BELOW:
        return "The bat points too much towards the camera to tell straight from cross."
    if metric.name == "bat_angle" and _value_of(metric, skeleton) > _RAISED_FROM:
        return "The bat points upwards, so this frame is before or after contact."
    hands = skeleton.hands[skeleton.index_at(body.estimates.offsets_s[body.estimates.contact])]
    if metric.name in _FROM_ARMS and np.linalg.norm(hands - grip) > _FARTHEST_HANDS:
        return "The arms were misread: the pose does not put the hands on the bat."
    return None


def _value_of(metric: Metric, skeleton: Skeleton) -> float:
    """Reduce a metric's curve to its value, which is NaN where too little of a phase is seen."""
    curve = metric.curve(skeleton)

    def over(phase: Phase) -> float:
        values = _during(phase, curve, skeleton)
        if _share_seen(phase, values) < _LEAST_SEEN:
            return np.nan
        return float(np.nanmax(values) if metric.peak else np.nanmean(values))

    return over(metric.phase) - (over(metric.since) if metric.since else 0)


def _during(phase: Phase, curve: Floats, skeleton: Skeleton) -> Floats:
    middle, reach = (phase.start_s + phase.end_s) / 2, (phase.end_s - phase.start_s + STEP_S) / 2
    values: Floats = curve[np.abs(skeleton.offsets_s - middle) < reach]
    return values


def _share_seen(phase: Phase, values: Floats) -> float:
    return int(np.isfinite(values).sum()) / (round((phase.end_s - phase.start_s) / STEP_S) + 1)
