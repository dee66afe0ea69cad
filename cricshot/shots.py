"""The taxonomy: every shot that CricShot has a name for."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

NO_SHOT, CANT_TELL = "no_shot", "cant_tell"
"""What an annotator may answer in place of a shot. Neither is taught to the shot model."""
TECHNIQUE_FAULTS = ("off_balance", "head_falling", "low_elbow", "late_foot")
SOUND = "good"
"""What a stroke with none of them is called."""


@dataclass(frozen=True)
class Shot:
    name: str
    family: str
    description: str
    orthodox: bool = True
    aliases: tuple[str, ...] = ()


SHOTS = (
    Shot(
        "cover_drive",
        "drive",
        "A front-foot stroke with a straight bat that sends a full ball through the covers.",
        aliases=("cover",),
    ),
    Shot(
        "defensive",
        "defence",
        "A block with a straight bat and soft hands, played to stop the ball and not to score.",
        aliases=("defense", "defence", "forward"),
    ),
    Shot(
        "flick",
        "glance",
        "A turn of the wrists that works a ball from the pads into the leg side.",
        aliases=("leg", "leg_glance", "glance"),
    ),
    Shot(
        "hook",
        "pull",
        "A cross-bat swing at a bouncer round head height, sent behind square on the leg side.",
    ),
    Shot(
        "late_cut",
        "cut",
        "A delicate cut, played as the ball passes the batter, that runs it down to third.",
        aliases=("late",),
    ),
    Shot(
        "lofted",
        "drive",
        "A full swing through the line that lifts the ball over the infield.",
        aliases=("lofted_drive", "lofted_legside", "lofted_offside"),
    ),
    Shot(
        "pull",
        "pull",
        "A cross-bat swing at a short ball round waist height, sent into the leg side.",
    ),
    Shot(
        "square_cut",
        "cut",
        "A back-foot, cross-bat stroke that sends a short, wide ball square on the off side.",
        aliases=("cut", "square"),
    ),
    Shot(
        "straight_drive",
        "drive",
        "A front-foot stroke with the full face of the bat, back past the bowler.",
        aliases=("straight",),
    ),
    Shot(
        "sweep",
        "sweep",
        "Down on one knee, a cross-bat swing that sweeps a low ball round to the leg side.",
    ),
    Shot(
        "reverse_sweep",
        "sweep",
        "A sweep swung the other way, into the off side, without a change of stance.",
        orthodox=False,
    ),
    Shot(
        "slog_sweep",
        "sweep",
        "A sweep hit hard and in the air, towards midwicket.",
        orthodox=False,
    ),
    Shot(
        "scoop",
        "scoop",
        "The bat's face is held under the ball to lift it over the keeper or fine leg.",
        orthodox=False,
        aliases=("ramp",),
    ),
    Shot(
        "upper_cut",
        "cut",
        "A cut from under a rising ball that lifts it over the slips.",
        orthodox=False,
    ),
    Shot(
        "switch_hit",
        "sweep",
        "The batter swaps stance and grip as the ball is bowled, and hits as the other hand would.",
        orthodox=False,
    ),
    Shot(
        "helicopter",
        "glance",
        "A wristy whip at a very full ball, with the bat finishing in a circle overhead.",
        orthodox=False,
    ),
)


CRICSHOT10K_SHOTS = (
    Shot("down_the_wicket", "drive", "The batter steps out of the crease to meet the ball."),
)
"""Classes of a public data set that lie outside the taxonomy. They join a store when imported."""


def spelling_key(text: str) -> str:
    """What two spellings of one name share, whatever their case, spaces and hyphens."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return "".join(c for c in folded if unicodedata.category(c)[0] in "LMN").removesuffix("shot")


def by_spelling(shots: Iterable[Shot]) -> dict[str, Shot]:
    return {spelling_key(text): shot for shot in shots for text in (shot.name, *shot.aliases)}


_BY_KEY = by_spelling(SHOTS)


def find_shot(text: str) -> Shot | None:
    """The shot that a name or alias stands for."""
    return _BY_KEY.get(spelling_key(text))


def title(name: str) -> str:
    """A label as it is written for people: ``cover_drive`` becomes ``Cover drive``."""
    return "Can't tell" if name == CANT_TELL else name.replace("_", " ").capitalize()


def describe(name: str) -> str:
    """One line on what a shot is; empty for a label of the user's own."""
    shot = find_shot(name)
    return shot.description if shot else ""


def missing_from(labels: tuple[str, ...]) -> tuple[str, ...]:
    """The shots of the taxonomy that a model with these labels does not know."""
    return tuple(shot.name for shot in SHOTS if shot.name not in labels)
