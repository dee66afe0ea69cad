"""Defines each metric of technique, and measures it on a body or says why the clip cannot."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from cricshot.technique import geometry
from cricshot.technique.body import Body
from cricshot.technique.geometry import FORWARD, OFF_SIDE, UP, Skeleton, along
from cricshot.vision.stroke import View

MEASURES_VERSION = 3
"""Raise it whenever values stop being comparable with stored ones."""

Basis = Literal["body", "hands", "bat"]
"""What a measure rests on. With ``hands``, they stand in for the bat."""
DEGREES, HEIGHT, SPEED = "degrees", "% of height", "heights/s"
STANCE, BACKLIFT, CONTACT, FOLLOW_THROUGH = "stance", "backlift", "contact", "follow-through"
KEY_PHASES = (STANCE, BACKLIFT, CONTACT, FOLLOW_THROUGH)

STRAIGHT_BELOW, CROSS_FROM = 30, 45
"""Between these degrees of tilt the bat is angled."""
_MOST_DISAGREEMENT = 2
"""Readings more than this many errors apart are not both within one of any value."""
_FILM_FROM = {"front": "from the bowler's end", "side": "side-on"}
_LACKS = {
    STANCE: "The stance was not seen. Start filming a second before the ball arrives.",
    BACKLIFT: "The backlift was not seen. Start filming a second before the ball arrives.",
    FOLLOW_THROUGH: "The follow-through was not seen. Keep filming until the stroke is over.",
}


@dataclass(frozen=True)
class Metric:
    """The definition of a measure: what is read, when, from which views, and how exactly."""

    name: str
    title: str
    aspect: str
    meaning: str
    unit: str
    curve: geometry.CurveFunction
    errors: Mapping[View, float] = field(compare=False)
    """The stated error in each view that can show it: nine values in ten are at least so near."""
    phase: str = CONTACT
    peak: bool = False
    """Whether the phase's highest value is taken, and not that of its key frame."""
    since_stance: bool = False
    """Whether the measure is the change from the stance."""
    basis: Basis = "body"
    held_s: float = 0
    """If set, the value is the mean of those at contact and this long after it."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle by name, since a curve may be a closure."""
        return metric_named, (self.name,)

    @property
    def tolerance(self) -> float:
        """The largest of its stated errors."""
        return max(self.errors.values())

    @property
    def phases(self) -> set[str]:
        """Those that the clip must show."""
        return {self.phase, STANCE} if self.since_stance else {self.phase}

    def format(self, value: float, signed: bool = False) -> str:
        """Write a value for people, with its unit, and no more exactly than it is known."""
        decimals = 1 if self.unit == SPEED else 0
        number = f"{round(value, decimals) + 0.0:{'+' if signed else ''}.{decimals}f}"
        return number + {DEGREES: "°", HEIGHT: "%", SPEED: " heights/s"}[self.unit]

    def value_of(self, skeleton: Skeleton) -> float:
        """Reduce its curve to one value, which is NaN if a point that it needs is hidden."""
        curve, offsets_s = self.curve(skeleton), skeleton.offsets_s
        if self.peak:
            during = offsets_s < 0 if self.phase == BACKLIFT else offsets_s > 0
            return float(np.fmax.reduce(curve[during], initial=np.nan))
        if self.held_s:
            return float(np.interp((0, self.held_s), offsets_s, curve, right=np.nan).mean())
        row = {STANCE: 0, CONTACT: int(np.abs(offsets_s).argmin()), FOLLOW_THROUGH: -1}[self.phase]
        return float(curve[row] - (curve[0] if self.since_stance else 0))


# The errors start from those that `benchmarks/technique.py errors` gives. No length is given along
# the line of sight, where the lifter guesses from the simulator's habits and so is flattered by it.
# Nothing is given from behind, where the bat is often hidden and the batter's hand mistaken.
# fmt: off
METRICS = (
    Metric(
        "stance_width", "Width of the stance", "Stance",
        "From ankle to ankle, along the pitch.",
        HEIGHT, along(FORWARD, "front_ankle", "back_ankle"),
        {"side": 7}, STANCE,
    ),
    Metric(
        "balance", "Weight to the off side", "Balance",
        "The centre of mass from midway between the feet, at contact.",
        HEIGHT, along(OFF_SIDE, "centre_of_mass", "ankles"),
        {"front": 5},
    ),
    Metric(
        "finish_balance", "Weight to the off side at the finish", "Balance",
        "The same at the end of the follow-through.",
        HEIGHT, along(OFF_SIDE, "centre_of_mass", "ankles"),
        {"front": 5}, FOLLOW_THROUGH,
    ),
    Metric(
        "weight_forward", "Weight forward", "Balance",
        "The centre of mass from midway between the feet, towards the bowler, at contact.",
        HEIGHT, along(FORWARD, "centre_of_mass", "ankles"),
        {"side": 5},
    ),
    Metric(
        "head_offset", "Head outside the front foot", "Head position",
        "The head from the front ankle, towards the off side, at contact.",
        HEIGHT, along(OFF_SIDE, "head", "front_ankle"),
        {"front": 8},
    ),
    Metric(
        "head_outside_line", "Head outside the line", "Head position",
        "The head from midway between front ankle and wrists, towards the off side, at contact.",
        HEIGHT, along(OFF_SIDE, "head", "line"),
        {"front": 5},
    ),
    Metric(
        "head_lean", "Lean of the head and trunk", "Head position",
        "From the hips to the head, from upright towards the off side, at contact.",
        DEGREES, geometry.trunk_lean,
        {"front": 11},
    ),
    Metric(
        "head_height", "Height of the head", "Head position",
        "Above the front ankle, at contact.",
        HEIGHT, along(UP, "head", "front_ankle"),
        {"front": 6, "side": 6},
    ),
    Metric(
        "head_rise", "Rise of the head", "Head position",
        "Its height above the feet, from stance to contact; below 0 it dropped.",
        HEIGHT, along(UP, "head", "ankles"),
        {"front": 8, "side": 7}, since_stance=True,
    ),
    Metric(
        "head_forward", "Head past the front knee", "Head position",
        "The head from the front knee, towards the bowler, at contact.",
        HEIGHT, along(FORWARD, "head", "front_knee"),
        {"side": 6},
    ),
    Metric(
        "front_knee_bend", "Front knee bend", "Feet movement",
        "At contact; 0° is straight.",
        DEGREES, geometry.front_knee_bend,
        {"side": 15},
    ),
    Metric(
        "front_foot_across", "Front foot across", "Feet movement",
        "Its move towards the off side from stance to contact, against the back foot.",
        HEIGHT, along(OFF_SIDE, "front_ankle", "back_ankle"),
        {"front": 11}, since_stance=True,
    ),
    Metric(
        "stride", "Stride", "Feet movement",
        "From ankle to ankle along the pitch, at contact.",
        HEIGHT, along(FORWARD, "front_ankle", "back_ankle"),
        {"side": 7},
    ),
    Metric(
        "back_foot_back", "Back foot's step back", "Feet movement",
        "Its move towards the stumps, from stance to contact.",
        HEIGHT, geometry.foot_backward,
        {"side": 8}, since_stance=True,
    ),
    Metric(
        "bat_from_head", "Bat from under the eyes", "Bat close or away",
        "The middle of the blade from the head, towards the off side, at contact.",
        HEIGHT, along(OFF_SIDE, "blade", "head"),
        {"front": 10}, basis="bat",
    ),
    Metric(
        "hands_from_body", "Hands from the body", "Bat close or away",
        "The wrists from the hips, towards the off side, at contact.",
        HEIGHT, along(OFF_SIDE, "wrists", "hips"),
        {"front": 7}, basis="hands",
    ),
    Metric(
        "hands_forward", "Hands past the head", "Bat close or away",
        "The wrists from the head, towards the bowler, at contact.",
        HEIGHT, along(FORWARD, "wrists", "head"),
        {"side": 6}, basis="hands",
    ),
    Metric(
        "reach", "Reach of the arms", "Bat close or away",
        "From between the shoulders to the wrists, at contact.",
        HEIGHT, geometry.reach,
        {"front": 5, "side": 6},
    ),
    Metric(
        "bat_angle", "Bat angle", "Straight, angled or cross bat",
        "Its tilt to either side at contact; 0° is upright and 90° is level.",
        DEGREES, geometry.bat_angle,
        {"front": 17}, basis="bat",
    ),
    Metric(
        "backlift_height", "Backlift", "Bat speed",
        "The wrists' highest point above the hips before the downswing.",
        HEIGHT, along(UP, "wrists", "hips"),
        {"front": 8, "side": 7}, BACKLIFT, peak=True, basis="hands",
    ),
    Metric(
        "hand_speed", "Hand speed", "Bat speed",
        "The wrists past the hips, over the last 0.08 s before contact.",
        SPEED, geometry.speed("wrists"),
        {"front": 1.1, "side": 1.1}, basis="hands",
    ),
    Metric(
        "finish_height", "Follow-through", "Bat speed",
        "The wrists' highest point above the hips after contact.",
        HEIGHT, along(UP, "wrists", "hips"),
        {"front": 7, "side": 6}, FOLLOW_THROUGH, peak=True, basis="hands",
    ),
    Metric(
        "front_elbow_height", "Front elbow height", "High elbow",
        "Above the front shoulder, at contact.",
        HEIGHT, along(UP, "front_elbow", "front_shoulder"),
        {"front": 10, "side": 7},
    ),
    Metric(
        "elbow_lift", "Lift of the front elbow", "High elbow",
        "Above the middle of the line from its shoulder to its wrist, at contact and 0.08 s later.",
        HEIGHT, along(UP, "front_elbow", "straight_arm"),
        {"side": 5}, held_s=0.08,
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
    error: float | None = None
    """The value's stated error, in the view from which it was measured."""
    sound: tuple[float, float] | None = None
    """The range that is never a fault, if a rule judges the measure in this stroke."""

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
    def sound_text(self) -> str:
        """The sound range as people read it, or nothing."""
        return " to ".join(map(self.metric.format, self.sound or ()))

    def to_dict(self) -> dict[str, Any]:
        metric = self.metric
        result = {
            "name": self.name,
            "value": None if self.value is None else round(self.value, 1) + 0.0,
            "unit": metric.unit,
            "aspect": metric.aspect.lower(),
            "phase": metric.phase,
            "basis": metric.basis,
            "tolerance": self.error or metric.tolerance,
        }
        sound = self.sound and [*self.sound]
        extras = {"reason": self.reason, "reading": self.reading, "sound": sound}
        return result | {name: extra for name, extra in extras.items() if extra}


def metric_named(name: str) -> Metric:
    return next(metric for metric in METRICS if metric.name == name)


def empty_measures(reason: str) -> tuple[Measure, ...]:
    """Return a measure without a value for every metric, each with this reason."""
    return tuple(Measure(metric, None, reason) for metric in METRICS)


def take_measures(body: Body, view: View) -> tuple[Measure, ...]:
    """Measure every metric, in the order of `METRICS`."""
    if body.is_too_small:
        return empty_measures("The batter is too small in the picture. Film from closer.")
    contact = body.estimates.phases[CONTACT]
    near = body.estimates.offsets_s[max(contact - 1, 0) : contact + 2]
    if len(set(near)) < len(near):
        return empty_measures("The clip has too few frames to catch contact. Film at 25 a second.")
    return tuple(_measure(metric, body, view) for metric in METRICS)


def _measure(metric: Metric, body: Body, view: View) -> Measure:
    if view not in metric.errors:
        where = _FILM_FROM[next(iter(metric.errors))]
        return Measure(metric, None, f"This view does not show it. Film {where}.")
    if lacking := metric.phases - body.estimates.phases.keys():
        return Measure(metric, None, _LACKS[lacking.pop()])
    value, as_seen, *read = map(metric.value_of, (body.skeleton, body.as_seen, *body.per_reader))
    if np.isnan(value):
        part = "The bat" if metric.basis == "bat" else "A part of the batter"
        advice = "Film all of the batter, in good light."
        return Measure(metric, None, f"{part} could not be made out. {advice}")
    if metric.name == "reach" and body.points_at_camera("shoulders", "wrists"):
        return Measure(metric, None, "The arms point at the camera. Film from another side.")
    for pair in (read, [value, as_seen]):
        if np.ptp(pair) > _MOST_DISAGREEMENT * metric.errors[view]:
            low, high = map(metric.format, sorted(pair))
            advice = "Film from closer, against a plain background."
            return Measure(metric, None, f"Two readings disagree: {low} and {high}. {advice}")
    return Measure(metric, value, error=metric.errors[view])
