"""What a coach might say of a measure that is unusual for its shot.

The training strokes are of mixed quality, so a cue is something to look at, and not a verdict.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from cricshot.shots import title
from cricshot.technique.measures import Measure

UNUSUAL = 10
"""A value is unusual within this many percentiles of either end."""
STRAIGHT_BAT_SHOTS = ("cover_drive", "straight_drive", "defensive")
_SWEEPS = ("sweep", "slog_sweep", "reverse_sweep")
_FRONT_FOOT_SHOTS = (*STRAIGHT_BAT_SHOTS, *_SWEEPS)
_CROSS_BAT_SHOTS = ("pull", "hook", "square_cut")
_ATTACKING_SHOTS = ("cover_drive", "straight_drive", "lofted", "slog_sweep", *_CROSS_BAT_SHOTS)
LOW, HIGH = -1, 1

# A measure, the way in which it is unusual, the shots for which that matters (or all), and advice.
_ADVICE: tuple[tuple[str, int, tuple[str, ...], str], ...] = (
    ("stance_knee_bend", LOW, (), "Flex the knees in the stance, ready to move either way."),
    ("stance_knee_bend", HIGH, (), "Stand a little taller, so that the feet can move freely."),
    ("stance_lean", HIGH, (), "Stand more upright, to keep the eyes level."),
    ("balance", HIGH, (), "The weight is tipping to the off side: keep it between the feet."),
    ("balance", LOW, (), "The weight is more to the leg side than usual: stay over the ball."),
    ("finish_balance", HIGH, (), "Hold the finish, without toppling to the off side."),
    ("finish_balance", LOW, (), "Hold the finish over the ball, and not away to the leg side."),
    ("head_offset", HIGH, (), "The head is well outside the front foot: take the foot with it."),
    ("head_offset", LOW, STRAIGHT_BAT_SHOTS, "Lead with the head, towards the line of the ball."),
    ("head_rise", HIGH, _FRONT_FOOT_SHOTS, "Keep the head down through the stroke."),
    # From the bowler's end a drive's front knee reads no more bent than a pull's.
    ("front_knee_bend", LOW, _SWEEPS, "Bend the front knee, to get down to the ball."),
    ("front_foot_across", LOW, ("cover_drive",), "Take the front foot across to the ball."),
    ("front_foot_across", HIGH, ("flick", "straight_drive"), "Do not plant the front foot across."),
    ("bat_from_body", HIGH, STRAIGHT_BAT_SHOTS, "Close the gap between bat and pad."),
    ("hands_from_body", HIGH, (*STRAIGHT_BAT_SHOTS, "flick"), "Play closer to the body."),
    ("hands_from_body", LOW, ("square_cut",), "The stroke looks cramped: free the arms."),
    ("bat_angle", HIGH, STRAIGHT_BAT_SHOTS, "Bring the bat down straighter."),
    ("bat_angle", LOW, _CROSS_BAT_SHOTS, "Swing flatter, across the line of the ball."),
    ("backlift_height", LOW, _ATTACKING_SHOTS, "A higher backlift would give a longer swing."),
    ("hand_speed", LOW, _ATTACKING_SHOTS, "Swing through the ball, unless this is slow motion."),
    ("finish_height", LOW, ("lofted",), "Finish higher, to carry the swing through."),
    ("front_elbow_height", LOW, STRAIGHT_BAT_SHOTS, "Lead with a high front elbow."),
)


@dataclass(frozen=True)
class Cue:
    measure: str
    """The name of the measure behind it."""
    advice: str
    because: str
    """That measure's value, beside what is usual."""


def cues_for(measures: Iterable[Measure], shot: str) -> tuple[Cue, ...]:
    """The most unusual first. A value within its tolerance of the usual half gives none."""
    by_name = {measure.name: measure for measure in measures}
    found: list[tuple[float, Cue]] = []
    for name, way, shots, advice in _ADVICE:
        measure = by_name[name]
        gauge, value, standing = measure.gauge, measure.value, measure.standing
        if value is None or standing is None or (shots and shot not in shots):
            continue
        spread = standing.spread
        beyond = way * (value - spread.at(50 + 25 * way)) / gauge.tolerance
        rare = way * (standing.percentile - 50) >= 50 - UNUSUAL
        if rare and beyond > 1:
            because = (
                f"{gauge.title} is {gauge.show(value)}. In the middle half of {spread.strokes} "
                f"training strokes of the {title(shot).lower()} it is "
                f"{gauge.show_range(spread.at(25), spread.at(75))}."
            )
            found.append((beyond, Cue(name, advice, because)))
    return tuple(cue for _, cue in sorted(found, key=lambda pair: -pair[0]))
