"""One stroke that has been filed under a player, and what was measured of it."""

import datetime
from dataclasses import dataclass
from typing import NamedTuple

from cricshot.innings.entries import Status, StoredModel
from cricshot.technique.measures import MEASURES_VERSION
from cricshot.vision.stroke import Hand, View


class Filming(StoredModel):
    """What a person has said of how a stroke was filmed. A field that is None is worked out."""

    hand: Hand | None = None
    view: View | None = None
    slowdown: float | None = None

    def over(self, earlier: "Filming") -> "Filming":
        """Fill in what this leaves unsaid from what was said earlier."""
        return earlier.model_copy(update=self.model_dump(exclude_none=True))


class Measurement(StoredModel):
    """A stroke's values, by the names of their measures. One that was withheld is absent."""

    version: int
    """The `MEASURES_VERSION` that they were taken with."""
    view: View | None
    hand: Hand | None
    values: dict[str, float]


class StrokeFacts(StoredModel):
    """All that the roster holds of a stroke, but for its footage."""

    date: datetime.date
    file: str
    """The name of the video's file."""
    contact_s: float
    """In seconds from that video's first frame."""
    time_s: float
    """The same moment, as a video player shows it."""
    shot: str
    """The model's answer, or the shot list's."""
    status: Status
    batter: str = ""
    """The name that the shot list gave its batter."""
    clip_strokes: int = 0
    """How many strokes were found in its clip. It is 0 for a stroke from a scan."""
    named: str | None = None
    """The shot that a person gave it here, which overrules `shot`."""
    left_out: bool = False
    """Whether a person has said that it is no stroke, or not this player's."""
    note: str = ""
    """What the coach wrote on its card."""
    filming: Filming = Filming()
    measurement: Measurement | None = None


class StrokeMedia(NamedTuple):
    """A JPEG of the batter at contact, and a clip of the stroke with its time of contact."""

    picture: bytes
    contact_s: float
    clip: bytes


@dataclass(frozen=True)
class FiledStroke:
    """One row of the roster's strokes."""

    id: int
    player_id: int
    video: str
    """The SHA-256 of the video that it came from."""
    facts: StrokeFacts

    @property
    def shot(self) -> str:
        return self.facts.named or self.facts.shot

    @property
    def status(self) -> Status:
        return "checked" if self.facts.named else self.facts.status

    @property
    def measurement(self) -> Measurement | None:
        """What was measured, unless that was with another version of the measures."""
        taken = self.facts.measurement
        return taken if taken and taken.version == MEASURES_VERSION else None

    @property
    def needs_measuring(self) -> bool:
        return not (self.measurement or self.facts.left_out)
