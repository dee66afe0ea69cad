"""The coaching rules: for each, the shots, the sound range, the words, the drill and the source.

A source gives the rule, and seldom a number. The ranges are ours, and no coach has checked them.
"""

from dataclasses import dataclass

from cricshot.shots import Shot, Trait

BACK_FOOT_FROM = 10
"""A back foot that steps back this far, in per cent of height, makes a back-foot stroke."""

_CRICINFO = "https://i.imgci.com/link_to_database/INTERACTIVE/FEATURES/CARNIVAL/NET_SESSION/BATTING"
_DEFENCE, _CROSS_BAT = f"{_CRICINFO}/DEFENCE.html", f"{_CRICINFO}/HZBATSHOTS.html"
_PULL = "https://www.sportplan.net/drills/Cricket/Techniques/Pull-Shot-tfc025.jsp"
_SWEEP = "https://www.sikana.tv/en/sport/cricket/sweep-shot"
_STANCE = "https://cricbasics.com/stance"
_DRIVE = "http://worldoncricket.blogspot.com/2009/08/front-foot-drive.html"
_OFF_DRIVE = "https://milesr.webnode.com/coaching-corner2/"
_BALANCE = "http://fairfly.blogspot.com/2016/02/batting-square-cut.html"

_DROP_FEED = "A partner drops a tennis ball. Step to it and drive its second bounce, 12 times."
_FREEZE = "Play 10 shots off a cone, and freeze at the end of each for a count of three."
_HIGH_TO_LOW = "A partner throws 12 tennis balls at waist height. Reach out and hit them down."


@dataclass(frozen=True)
class Rule:
    """What a coach looks for in one measure."""

    measure: str
    trait: Trait | None
    """That of the shots in which it matters. None is every shot."""
    sound: tuple[float, float]
    """The range that is never a fault."""
    praise: str
    drill: str
    source: str
    marks: tuple[str, ...]
    """The points that the card joins with a line."""
    too_low: str = ""
    too_high: str = ""
    """The advice on each side of the range. A side without any is neither praised nor faulted."""
    plumb: bool = False
    """Whether the card shows the second of the marks against a plumb line from the first."""
    front_foot: bool = False
    """Whether it holds only for a stroke off the front foot."""
    orthodox: bool = False
    """Whether it holds only for orthodox shots, since others may be set up before the backlift."""
    unless_sound: str | None = None
    """Another rule's measure, which excuses a slight fault while it is in its own sound range."""

    def is_for(self, shot: Shot) -> bool:
        return self.trait in (None, *shot.traits) and (shot.orthodox or not self.orthodox)


# Of a stroke's clear strengths, the card shows the one that comes first here.
# fmt: off
RULES = (
    Rule(
        "elbow_lift", "straight_bat", (5, 20), "Your front elbow was high, leading the bat.",
        "Hold the bat with your top hand only, and drive 10 tennis balls off a cone.",
        _DRIVE, ("front_shoulder", "front_elbow", "front_wrist"),
        too_low="Your front elbow dropped. Lift it, and point it where the ball should go.",
    ),
    Rule(
        "stride", "front_foot", (40, 70), "You took a good stride to the ball.",
        _DROP_FEED, _OFF_DRIVE, ("back_ankle", "front_ankle"), front_foot=True,
        too_low="Your feet hardly moved. Step to a full ball, or go back to a short one.",
    ),
    Rule(
        "head_outside_line", "straight_bat", (-6, 6), "Your head was over the line of the shot.",
        "Play 10 shadow drives along a line, and stop each time with your nose over the line.",
        _DEFENCE, ("head", "line"), plumb=True, unless_sound="balance",
        too_high="Your head fell over to the off side. Keep it over your front foot and hands.",
    ),
    Rule(
        "bat_from_head", "straight_bat", (-12, 5), "Your bat came through under your eyes.",
        "Put a ball on a cone. Step right beside it and hit it, brushing past your pad, 10 times.",
        _DEFENCE, ("head", "blade"), plumb=True,
        too_high="Your bat was far from your body. Step closer, and hit it under your eyes.",
    ),
    Rule(
        "bat_angle", "straight_bat", (0, 15), "Your bat came down straight.",
        "Take out the middle stump, and swing through the gap 10 times without touching a stump.",
        _DRIVE, ("bat_grip", "bat_toe"),
        too_high="Your bat came down at a slant. Swing it straight, like a pendulum.",
    ),
    Rule(
        "reach", "cross_bat", (21, 40), "You stretched your arms out to the ball.",
        _HIGH_TO_LOW, _PULL, ("shoulders", "wrists"),
        too_low="Your arms were cramped. Reach out, and hit the ball at arm's length.",
    ),
    Rule(
        "bat_angle", "cross_bat", (40, 90), "You swung the bat across the line of the ball.",
        _HIGH_TO_LOW, _CROSS_BAT, ("bat_grip", "bat_toe"),
        too_low="Your bat hung down. Start with high hands, and swing flat across the ball.",
    ),
    Rule(
        "head_height", "kneeling", (30, 64), "You got down low to the ball.",
        "Start on one knee and sweep 12 underarm tennis balls. Then start from your stance.",
        _SWEEP, ("head", "front_ankle"),
        too_high="You stayed too tall. Get down on your back knee to sweep.",
    ),
    Rule(
        "head_forward", "straight_bat", (-6, 15), "Your head was over your front knee.",
        _DROP_FEED, _DRIVE, ("head", "front_knee"), plumb=True, front_foot=True,
        too_low="Your head stayed back. Lean in, until it is over your front knee.",
    ),
    Rule(
        "front_knee_bend", "front_foot", (45, 130), "Your front knee bent to take your weight.",
        _DROP_FEED, _DEFENCE, ("front_hip", "front_knee", "front_ankle"), front_foot=True,
        too_low="Your front leg was stiff. Bend the knee, and lean into the ball.",
    ),
    Rule(
        "balance", "hands_close", (-5, 6), "You were balanced as you played the shot.",
        _FREEZE, _OFF_DRIVE, ("centre_of_mass", "ankles"), plumb=True,
        too_low="You leant away to the leg side. Keep your weight over your feet.",
        too_high="You tipped towards the off side. Keep your weight over your feet.",
    ),
    Rule(
        "finish_balance", None, (-9, 9), "You finished with your weight over your feet.",
        _FREEZE, _BALANCE, ("centre_of_mass", "ankles"), plumb=True,
        too_low="You fell away to the leg side at the end. Hold your finish.",
        too_high="You tipped over to the off side at the end. Hold your finish.",
    ),
    Rule(
        "weight_forward", "straight_bat", (4, 25), "Your weight went forward into the ball.",
        _DROP_FEED, _OFF_DRIVE, ("centre_of_mass", "ankles"), plumb=True, front_foot=True,
        too_low="Your weight stayed back. Move it on to your front foot.",
    ),
    Rule(
        "backlift_height", "full_swing", (6, 50), "Your hands went up, ready for a full swing.",
        "Lift your hands above your hip, pause, and then hit a ball off a cone. Do it 10 times.",
        _OFF_DRIVE, ("hips", "wrists"),
        too_low="Your hands stayed low. A higher backlift gives you more bat speed.",
    ),
    Rule(
        "stance_width", None, (16, 32), "Your feet gave you a steady base in the stance.",
        "Take your stance in front of a mirror, check it, and step away. Do it 10 times.",
        _STANCE, ("back_ankle", "front_ankle"), orthodox=True,
        too_high="Your feet were very wide. Stand with them about shoulder width apart.",
    ),
)
# fmt: on
