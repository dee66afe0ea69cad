"""Read each gauge on a body, or say why the clip cannot show it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cricshot.arrays import Floats
from cricshot.technique.body import Body
from cricshot.technique.gauges import CONTACT, DOWNSWING, GAUGES, Gauge, Phase
from cricshot.technique.geometry import View
from cricshot.technique.reference import Standing
from cricshot.technique.skeleton import STEP_S, Skeleton

STRAIGHT_BELOW, CROSS_FROM = 30, 45
"""Degrees from the vertical. Between them the bat is angled. A typical pull or cut reads 55."""
_RAISED_FROM = 135
SMALLEST_BATTER = 60
"""Pixels of standing height."""
DOUBT = 2
"""In tolerances. Readings farther apart than this are not both within one of their mean."""
_LEAST_SEEN = 0.6
"""The share of a phase through which the joints must be seen."""
_FEWEST_FRAMES_A_SECOND = 18
_SHORTEST_STRAIGHT_BAT = 0.33
"""In heights. Any shorter, and it may be a level bat that points at the camera."""
_FARTHEST_HANDS = 0.15
"""In heights, from the bat's grip. Any farther, and the arms were misread."""
_FROM_ARMS = ("hands_from_body", "hand_speed", "front_elbow_height")
_NEEDS = {
    "front": "It needs a view from the bowler's end.",
    "side": "It lies along the pitch, and needs a side-on view.",
}


@dataclass(frozen=True)
class Measure:
    gauge: Gauge
    value: float | None
    reason: str | None = None
    """Why there is no value."""
    standing: Standing | None = None
    """Among training strokes of the same shot, if there are enough of them."""

    @property
    def name(self) -> str:
        return self.gauge.name

    @property
    def reading(self) -> str | None:
        """The cricketer's word for the value, where there is one."""
        if self.name != "bat_angle" or self.value is None:
            return None
        kinds = ("straight bat", "angled bat", "cross bat")
        return kinds[(self.value >= STRAIGHT_BELOW) + (self.value >= CROSS_FROM)]

    @property
    def shown(self) -> str:
        """The value as people read it."""
        number = "" if self.value is None else self.gauge.show(self.value)
        return f"{number}, {self.reading}" if self.reading else number

    def to_dict(self) -> dict[str, Any]:
        gauge = self.gauge
        result = {
            "name": self.name,
            "value": None if self.value is None else round(self.value, 1) + 0.0,
            "unit": gauge.unit,
            "aspect": gauge.aspect.lower(),
            "phase": gauge.phase.name,
            "basis": gauge.basis,
            "tolerance": gauge.tolerance,
        }
        extras = {
            "reason": self.reason,
            "reading": self.reading,
            "reference": self.standing and self.standing.to_dict(),
        }
        return result | {name: extra for name, extra in extras.items() if extra}


def withheld(reason: str) -> tuple[Measure, ...]:
    return tuple(Measure(gauge, None, reason) for gauge in GAUGES)


def is_too_small(body: Body) -> bool:
    return bool(np.median(body.heights) < SMALLEST_BATTER)


def take_measures(body: Body, view: View) -> tuple[Measure, ...]:
    if is_too_small(body):
        return withheld("The batter is too small in the picture.")
    return tuple(_take(gauge, body, view) for gauge in GAUGES)


def _take(gauge: Gauge, body: Body, view: View) -> Measure:
    if reason := _out_of_reach(gauge, body, view) or _against_bat(gauge, body):
        return Measure(gauge, None, reason)
    value = value_of(gauge, body.skeleton)
    first, second = (value_of(gauge, opinion) for opinion in body.opinions)
    if np.isnan([value, first, second]).any():
        return Measure(
            gauge, None, "A part that it needs is hidden, misread or out of the picture."
        )
    if abs(first - second) > DOUBT * gauge.tolerance:
        low, high = map(gauge.show, sorted((first, second)))
        return Measure(gauge, None, f"Two readings of the pose disagree: {low} and {high}.")
    return Measure(gauge, value)


def _out_of_reach(gauge: Gauge, body: Body, view: View) -> str | None:
    """Why the clip cannot show a measure, however well the pose was read."""
    if gauge.view and gauge.view != view:
        return _NEEDS[gauge.view]
    for phase in filter(None, (gauge.since, gauge.phase)):
        if _share(phase, _during(phase, body.skeleton.offsets_s, body.skeleton)) < _LEAST_SEEN:
            edge = "starts too late" if phase.start_s < 0 else "ends too soon"
            return f"The view of the batter {edge} to show the {phase.name}."
    offsets = body.readings.offsets_s
    if gauge.phase in (DOWNSWING, CONTACT):
        gaps = np.diff(offsets)[(offsets[1:] > -0.1) & (offsets[:-1] < 0.1)]
        if not gaps.size or np.median(gaps) > 1 / _FEWEST_FRAMES_A_SECOND:
            return f"The clip has too few frames a second to catch the {gauge.phase.name}."
    return None


def _against_bat(gauge: Gauge, body: Body) -> str | None:
    """What the bat at contact, or the lack of it, says against a measure."""
    skeleton = body.skeleton
    grip, toe = skeleton.bat[skeleton.index_at(0)]
    if np.isnan(grip).any():
        return "The bat could not be made out at contact." if gauge.basis == "bat" else None
    short = np.linalg.norm(toe - grip) < _SHORTEST_STRAIGHT_BAT
    if gauge.name == "bat_angle" and short and value_of(gauge, skeleton) < STRAIGHT_BELOW:
        return "The bat points too much towards the camera to tell straight from cross."
    if gauge.name == "bat_angle" and value_of(gauge, skeleton) > _RAISED_FROM:
        return "The bat points upwards, so this frame is before or after contact."
    hands = skeleton.hands[skeleton.index_at(body.readings.offsets_s[body.readings.contact])]
    if gauge.name in _FROM_ARMS and np.linalg.norm(hands - grip) > _FARTHEST_HANDS:
        return "The arms were misread: the pose does not put the hands on the bat."
    return None


def value_of(gauge: Gauge, skeleton: Skeleton) -> float:
    """NaN where too little of a phase is seen."""
    curve = gauge.curve(skeleton)

    def over(phase: Phase) -> float:
        values = _during(phase, curve, skeleton)
        if _share(phase, values) < _LEAST_SEEN:
            return np.nan
        return float(np.nanmax(values) if gauge.peak else np.nanmean(values))

    return over(gauge.phase) - (over(gauge.since) if gauge.since else 0)


def _during(phase: Phase, curve: Floats, skeleton: Skeleton) -> Floats:
    middle, reach = (phase.start_s + phase.end_s) / 2, (phase.end_s - phase.start_s + STEP_S) / 2
    values: Floats = curve[np.abs(skeleton.offsets_s - middle) < reach]
    return values


def _share(phase: Phase, values: Floats) -> float:
    return int(np.isfinite(values).sum()) / (round((phase.end_s - phase.start_s) / STEP_S) + 1)
