"""What a coach might say of a measure that is unusual for its shot.

The training strokes are of mixed quality, so a cue is something to look at, and not a verdict.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from cricshot.shots import Trait, shot_named, title
from cricshot.technique.measures import Measure

UNUSUAL = 10
"""A value is unusual within this many percentiles of either end."""
LOW, HIGH = -1, 1

# A measure, how it is unusual, the trait of the shots concerned (or all), and advice.
_ADVICE: tuple[tuple[str, int, Trait | None, str], ...] = (
    ("stance_knee_bend", LOW, None, "Flex the knees in the stance, ready to move either way."),
    ("stance_knee_bend", HIGH, None, "Stand a little taller, so that the feet can move freely."),
    ("stance_lean", HIGH, None, "Stand more upright, to keep the eyes level."),
    ("balance", HIGH, None, "The weight is tipping to the off side: keep it between the feet."),
    ("balance", LOW, None, "The weight is more to the leg side than usual: stay over the ball."),
    ("finish_balance", HIGH, None, "Hold the finish, without toppling to the off side."),
    ("finish_balance", LOW, None, "Hold the finish over the ball, and not away to the leg side."),
    ("head_offset", HIGH, None, "The head is well outside the front foot: take the foot with it."),
    ("head_offset", LOW, "straight_bat", "Lead with the head, towards the line of the ball."),
    ("head_rise", HIGH, "front_foot", "Keep the head down through the stroke."),
    # From the bowler's end a drive's front knee reads no more bent than a pull's.
    ("front_knee_bend", LOW, "kneeling", "Bend the front knee, to get down to the ball."),
    ("front_foot_across", LOW, "foot_across", "Take the front foot across to the ball."),
    ("front_foot_across", HIGH, "foot_in_line", "Do not plant the front foot across."),
    ("bat_from_body", HIGH, "straight_bat", "Close the gap between bat and pad."),
    ("hands_from_body", HIGH, "hands_close", "Play closer to the body."),
    ("hands_from_body", LOW, "arms_free", "The stroke looks cramped: free the arms."),
    ("bat_angle", HIGH, "straight_bat", "Bring the bat down straighter."),
    ("bat_angle", LOW, "cross_bat", "Swing flatter, across the line of the ball."),
    ("backlift_height", LOW, "full_swing", "A higher backlift would give a longer swing."),
    ("hand_speed", LOW, "full_swing", "Swing through the ball, unless this is slow motion."),
    ("finish_height", LOW, "high_finish", "Finish higher, to carry the swing through."),
    ("front_elbow_height", LOW, "straight_bat", "Lead with a high front elbow."),
)


@dataclass(frozen=True)
class Cue:
    """Coaching advice that an unusual measure gives rise to."""

    measure: str
    """The name of the measure behind it."""
    advice: str
    because: str
    """That measure's value, beside what is usual."""


def cues_for(measures: Iterable[Measure], shot: str) -> tuple[Cue, ...]:
    """Return a stroke's cues, the most unusual first.

    A value within its tolerance of the middle half of the training strokes gives none.
    """
    by_name = {measure.name: measure for measure in measures}
    found: list[tuple[float, Cue]] = []
    for name, direction, trait, advice in _ADVICE:
        measure = by_name[name]
        metric, value, rank = measure.metric, measure.value, measure.rank
        if value is None or rank is None or trait not in (None, *shot_named(shot).traits):
            continue
        beyond = direction * (value - rank.distribution.at(50 + 25 * direction)) / metric.tolerance
        rare = direction * (rank.percentile - 50) >= 50 - UNUSUAL
        if rare and beyond > 1:
            because = (
                f"{metric.title} is {metric.format(value)}. In the middle half of "
                f"{rank.distribution.strokes} training strokes of the {title(shot).lower()} it is "
                f"{measure.usual_range}."
            )
            found.append((beyond, Cue(name, advice, because)))
    return tuple(cue for _, cue in sorted(found, key=lambda pair: -pair[0]))
