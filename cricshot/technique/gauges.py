"""Every measure's definition: what is read, when, from which view, and how exactly."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from cricshot.arrays import Floats
from cricshot.technique import geometry
from cricshot.technique.geometry import View
from cricshot.technique.skeleton import Skeleton

Basis = Literal["body", "hands", "bat"]
"""What a measure rests on. With ``hands``, they stand in for the bat."""
DEGREES, HEIGHT, SPEED = "degrees", "% of height", "heights/s"


@dataclass(frozen=True)
class Phase:
    """Seconds from contact, in the batter's own time."""

    name: str
    start_s: float
    end_s: float


STANCE = Phase("stance", -0.7, -0.5)
BACKLIFT = Phase("backlift", -0.4, -0.12)
DOWNSWING = Phase("downswing", -0.16, 0.06)
CONTACT = Phase("contact", -0.02, 0.02)
FOLLOW_THROUGH = Phase("follow-through", 0.14, 0.28)


@dataclass(frozen=True)
class Gauge:
    name: str
    title: str
    aspect: str
    meaning: str
    unit: str
    tolerance: float
    """How far two copies of one clip may differ. A smaller difference means nothing."""
    curve: Callable[[Skeleton], Floats]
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

    def show(self, value: float, signed: bool = False) -> str:
        """For people, and no more exactly than it is known."""
        decimals = 1 if self.unit == SPEED else 0
        number = f"{round(value, decimals) + 0.0:{'+' if signed else ''}.{decimals}f}"
        return number + {DEGREES: "°", HEIGHT: "%", SPEED: " heights/s"}[self.unit]

    def show_range(self, low: float, high: float) -> str:
        return f"{self.show(low).split()[0]} to {self.show(high)}"


# fmt: off
GAUGES = (
    Gauge(
        "stance_knee_bend", "Knee bend in the stance", "Stance",
        "The mean of both knees; 0° is straight.",
        DEGREES, 10, geometry.knee_bend, STANCE, inferred=True,
    ),
    Gauge(
        "stance_lean", "Lean in the stance", "Stance",
        "The trunk from upright, towards the off side.",
        DEGREES, 7, geometry.trunk_lean, STANCE, view="front",
    ),
    Gauge(
        "stance_width", "Width of the stance", "Stance",
        "From ankle to ankle, along the pitch.",
        HEIGHT, 6, geometry.feet_apart, STANCE, view="side",
    ),
    Gauge(
        "balance", "Weight to the off side", "Balance",
        "The centre of mass from midway between the feet, at contact.",
        HEIGHT, 3, geometry.mass_off_feet, view="front",
    ),
    Gauge(
        "finish_balance", "Weight to the off side at the finish", "Balance",
        "The same in the follow-through.",
        HEIGHT, 3, geometry.mass_off_feet, FOLLOW_THROUGH, view="front",
    ),
    Gauge(
        "weight_forward", "Weight forward", "Balance",
        "The centre of mass from midway between the feet, towards the bowler, at contact.",
        HEIGHT, 3, geometry.mass_forward, view="side",
    ),
    Gauge(
        "head_offset", "Head outside the front foot", "Head position",
        "The nose from the front ankle, towards the off side, at contact.",
        HEIGHT, 4, geometry.head_off_front_foot, view="front",
    ),
    Gauge(
        "head_rise", "Rise of the head", "Head position",
        "Its height above the feet, from stance to contact; below 0 it dropped.",
        HEIGHT, 10, geometry.head_height, since=STANCE,
    ),
    Gauge(
        "head_forward", "Head past the front knee", "Head position",
        "The nose from the front knee, towards the bowler, at contact.",
        HEIGHT, 4, geometry.head_past_front_knee, view="side",
    ),
    Gauge(
        "front_knee_bend", "Front knee bend", "Feet movement",
        "At contact; 0° is straight.",
        DEGREES, 10, geometry.front_knee_bend, inferred=True,
    ),
    Gauge(
        "front_foot_across", "Front foot across", "Feet movement",
        "Its move towards the off side from stance to contact, against the back foot.",
        HEIGHT, 10, geometry.front_foot_across, since=STANCE, view="front",
    ),
    Gauge(
        "stride", "Stride", "Feet movement",
        "From ankle to ankle along the pitch, at contact.",
        HEIGHT, 6, geometry.feet_apart, view="side",
    ),
    Gauge(
        "bat_from_body", "Bat from the front knee", "Bat close or away",
        "The middle of the blade from the front knee, towards the off side, at contact.",
        HEIGHT, 4, geometry.bat_off_front_knee, view="front", basis="bat",
    ),
    Gauge(
        "hands_from_body", "Hands from the body", "Bat close or away",
        "The hands from the hips, towards the off side, at contact.",
        HEIGHT, 4, geometry.hands_off_hips, view="front", basis="hands",
    ),
    Gauge(
        "bat_angle", "Bat angle", "Straight, angled or cross bat",
        "At contact; 0° hangs straight down and 90° is level.",
        DEGREES, 8, geometry.bat_angle, view="front", basis="bat",
    ),
    Gauge(
        "backlift_height", "Backlift", "Bat speed",
        "The hands' highest point above the hips before the downswing.",
        HEIGHT, 6, geometry.hands_above_hips, BACKLIFT, peak=True, basis="hands",
    ),
    Gauge(
        "bat_speed", "Bat speed", "Bat speed",
        "The toe of the bat past the hips, at contact.",
        SPEED, 1.5, geometry.toe_speed, view="side", basis="bat",
    ),
    Gauge(
        "hand_speed", "Hand speed", "Bat speed",
        "The fastest in the downswing, across the picture: movement towards the camera is missed.",
        SPEED, 0.5, geometry.hand_speed, DOWNSWING, peak=True, basis="hands",
    ),
    Gauge(
        "finish_height", "Follow-through", "Bat speed",
        "The hands' height above the hips in the follow-through.",
        HEIGHT, 4, geometry.hands_above_hips, FOLLOW_THROUGH, basis="hands",
    ),
    Gauge(
        "front_elbow_height", "Front elbow height", "High elbow",
        "Above the front shoulder, at contact.",
        HEIGHT, 3, geometry.elbow_above_shoulder,
    ),
)
# fmt: on
