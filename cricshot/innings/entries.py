"""One stroke of a shot list: what the model found, and what a person made of it."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field

from cricshot.errors import DataError
from cricshot.innings.names import UNNAMED, name_key
from cricshot.innings.score import Ball
from cricshot.shots import ZONES, Zone
from cricshot.vision.stroke import Hand, View

EntryKind = Literal["stroke", "replay", "deleted"]
Status = Literal["shot", "uncertain", "checked"]
UNSCORED = "none"
"""The anchor of a stroke that is of no ball in the score, such as one in the warm-up."""


class StoredModel(BaseModel):
    """A value that a shot list stores as JSON, so that renaming a field needs a migration."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class Prediction(StoredModel):
    """What the model found of one stroke.

    Its times are stored as seconds from the video's first frame. A view gives the player's.
    """

    model_id: str
    start_s: float
    contact_s: float
    end_s: float
    probabilities: dict[str, float] = {}
    """Each shot's, the likeliest first. It is empty for an added stroke with no batter in sight."""
    sure: bool = False
    one_of: tuple[str, ...] = ()
    stroke_score: float = 1
    """These two are as in an `Analysis`."""
    hand: Hand | None = None
    view: View | None = None
    slowdown: float = 1
    seems_slow: bool = False
    camera_since_s: float = 0
    """When the camera last changed."""
    replay_of_s: float | None = None
    """The contact of the stroke that this seems to show again."""
    maybe_replay_of_s: float | None = None
    """The same, where the evidence is too weak to leave this one out of the counts."""
    dropped: bool = False
    """Whether a later model found no stroke here."""

    @property
    def shot(self) -> str | None:
        return next(iter(self.probabilities), None)

    def later_by(self, seconds: float) -> Self:
        """The same prediction, on a clock that reads this much more."""
        times = {name: time for name, time in self if name.endswith("_s") and time is not None}
        return self.model_copy(update={n: round(t + seconds, 3) for n, t in times.items()})


class SentClip(StoredModel):
    """A stroke's clip in the store, and where in the video that starts."""

    clip_id: str
    start_s: float
    """The clip's start, in seconds from the video's first frame."""


class Landing(StoredModel):
    """Where a person says that the ball went."""

    direction_deg: int = Field(ge=0, lt=360)
    """Clockwise from behind the keeper, seen from above, whichever hand the batter has."""
    distance: float = Field(ge=0, le=1)
    """As a share of the way to the boundary."""

    def zone(self, hand: Hand) -> Zone:
        return ZONES[(self.direction_deg if hand == "right" else -self.direction_deg) % 360 // 45]


class Edits(StoredModel):
    """A person's corrections of one stroke. Where a field is None, the prediction holds."""

    shot: str | None = None
    hand: Hand | None = None
    batter: str | None = None
    standing: EntryKind | None = None
    """The entry's `kind`, under the name that it is stored and exported by."""
    added: bool = False
    sent: SentClip | None = None
    ball: str | None = None
    """The anchor: a `Ball.key`, or `UNSCORED`."""
    landing: Landing | None = None


class Change(NamedTuple):
    """One field of one stroke's `Edits`, from the value that its author saw to a new one."""

    entry_id: int
    field: str
    before: Any
    after: Any

    def undone(self) -> "Change":
        return self._replace(before=self.after, after=self.before)


class Join(NamedTuple):
    """How a stroke stands to the score."""

    status: Literal["anchored", "aligned", "doubtful", "unscored"]
    ball: Ball | None = None
    """None unless it is anchored or aligned: a doubtful join is not guessed."""
    candidates: tuple[tuple[Ball, float], ...] = ()
    """The likeliest balls of one that is not anchored, each with its probability."""


@dataclass(frozen=True)
class Entry:
    """One row of a shot list: a prediction, and the corrections that overrule it."""

    id: int
    """The row's key, which stays the same when others are added or deleted."""
    prediction: Prediction
    edits: Edits
    default_batter: str = ""
    """The name that the whole list was given."""
    join: Join | None = None
    """Only a `ShotListView` of a list with a score fills this in, and only for a stroke."""

    @property
    def contact_s(self) -> float:
        return self.prediction.contact_s

    @property
    def shot(self) -> str:
        shot = self.edits.shot or self.prediction.shot
        assert shot
        return shot

    @property
    def status(self) -> Status:
        """Whether a person has checked the shot, and if not whether the model is sure of it."""
        return "checked" if self.edits.shot else "shot" if self.prediction.sure else "uncertain"

    @property
    def confidence(self) -> float:
        """The shot's probability, which is 1 where a person has named the shot."""
        return 1.0 if self.edits.shot else self.prediction.probabilities[self.shot]

    @property
    def hand(self) -> Hand | None:
        return self.edits.hand or self.prediction.hand

    @property
    def batter(self) -> str:
        """The name that a person gave this stroke, or else the score's, or else the list's."""
        return self.edits.batter or (self.ball and self.ball.batter) or self.default_batter

    @property
    def ball(self) -> Ball | None:
        return self.join.ball if self.join else None

    @property
    def zone(self) -> Zone | None:
        """Where the ball was seen to go, by the batter's stance."""
        landing = self.edits.landing
        return landing.zone(self.hand) if landing and self.hand else None

    @property
    def category(self) -> str:
        """What a total lists it under: its shot, or ``unsure`` where that is only a guess."""
        return "unsure" if self.status == "uncertain" else self.shot

    @property
    def kind(self) -> EntryKind:
        """Whether it is a stroke, a replay or deleted. Only a ``stroke`` is counted."""
        if self.edits.standing:
            return self.edits.standing
        if self.prediction.dropped:
            return "deleted"
        return "stroke" if self.prediction.replay_of_s is None else "replay"

    @property
    def replay_of_s(self) -> float | None:
        """The contact of the stroke that a replay shows again, if the model suggested one."""
        sure_s, maybe_s = self.prediction.replay_of_s, self.prediction.maybe_replay_of_s
        return None if self.kind != "replay" else maybe_s if sure_s is None else sure_s

    @property
    def maybe_replay_of_s(self) -> float | None:
        """The contact of the stroke that a counted one may show again, until a person has said."""
        is_open = self.kind == "stroke" and not self.edits.standing
        return self.prediction.maybe_replay_of_s if is_open else None


@dataclass(frozen=True)
class Filter:
    """Selects entries when it is called on them. An empty collection selects all.

    A condition on the ball passes only the strokes that are joined to one.
    """

    shots: Collection[str] = ()
    batters: Collection[str] = ()
    least_confidence: float = 0
    kinds: Sequence[EntryKind] = ("stroke",)
    unsure_only: bool = False
    maybe_replays_only: bool = False
    doubtful_only: bool = False
    bowlers: Collection[str] = ()
    innings: Collection[int] = ()
    overs: Collection[int] = ()
    runs: Collection[int] = ()
    wickets: bool = False
    """Whether to select the balls on which a wicket fell. With `runs`, either will do."""

    def __call__(self, entries: Iterable[Entry]) -> list[Entry]:
        batters = {*map(name_key, self.batters)}
        return [
            entry
            for entry in entries
            if entry.kind in self.kinds
            and entry.confidence >= self.least_confidence
            and (not self.shots or entry.shot in self.shots)
            and (not batters or name_key(entry.batter or UNNAMED) in batters)
            and (not self.unsure_only or entry.status == "uncertain")
            and (not self.maybe_replays_only or entry.maybe_replay_of_s is not None)
            and (not self.doubtful_only or (entry.join and entry.join.status == "doubtful"))
            and self._passes(entry.ball)
        ]

    @property
    def is_by_ball(self) -> bool:
        return bool(self.bowlers or self.innings or self.overs or self.runs or self.wickets)

    def _passes(self, ball: Ball | None) -> bool:
        if ball is None:
            return not self.is_by_ball
        by_result = self.runs or self.wickets
        return (
            (not self.bowlers or name_key(ball.bowler) in map(name_key, self.bowlers))
            and (not self.innings or ball.innings in self.innings)
            and (not self.overs or ball.over in self.overs)
            and (not by_result or ball.runs in self.runs or (self.wickets and bool(ball.wicket)))
        )


def read_overs(typed: str) -> frozenset[int]:
    """Parse overs such as ``0-5, 19``. Blank text names none."""
    overs = set[int]()
    for part in filter(None, "".join(unicodedata.normalize("NFKC", typed).split()).split(",")):
        found = re.fullmatch(r"(\d{1,3})(?:[-\N{EN DASH}](\d{1,3}))?", part)
        if not found or not (span := range(int(found[1]), int(found[2] or found[1]) + 1)):
            raise DataError("Give the overs as the score numbers them, such as 0-5 or 3, 7.")
        overs.update(span)
    return frozenset(overs)
