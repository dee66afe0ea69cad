"""One stroke of a shot list: what the model found, and what a person made of it."""

import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict

from cricshot.errors import DataError
from cricshot.vision.stroke import Hand, View

EntryKind = Literal["stroke", "replay", "deleted"]
Status = Literal["shot", "uncertain", "checked"]
LONGEST_NAME = 60
UNNAMED = "Not named"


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
    """As in an `Analysis`."""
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


class Edits(StoredModel):
    """A person's corrections of one stroke. Where a field is None, the prediction holds."""

    shot: str | None = None
    hand: Hand | None = None
    batter: str | None = None
    standing: EntryKind | None = None
    """The entry's `kind`, under the name that it is stored and exported by."""
    added: bool = False
    sent: SentClip | None = None


class Change(NamedTuple):
    """One field of one stroke's `Edits`, from the value that its author saw to a new one."""

    entry_id: int
    field: str
    before: str | None
    after: str | None

    def undone(self) -> "Change":
        return self._replace(before=self.after, after=self.before)


@dataclass(frozen=True)
class Entry:
    """One row of a shot list: a prediction, and the corrections that overrule it."""

    id: int
    """The row's key, which stays the same when others are added or deleted."""
    prediction: Prediction
    edits: Edits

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
        return self.edits.batter or ""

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
    """Selects entries when it is called on them. Empty `shots` or `batters` select all."""

    shots: Collection[str] = ()
    batters: Collection[str] = ()
    least_confidence: float = 0
    kinds: Sequence[EntryKind] = ("stroke",)
    unsure_only: bool = False
    maybe_replays_only: bool = False

    def __call__(self, entries: Iterable[Entry]) -> list[Entry]:
        return [
            entry
            for entry in entries
            if entry.kind in self.kinds
            and entry.confidence >= self.least_confidence
            and (not self.shots or entry.shot in self.shots)
            and (not self.batters or (entry.batter or UNNAMED) in self.batters)
            and (not self.unsure_only or entry.status == "uncertain")
            and (not self.maybe_replays_only or entry.maybe_replay_of_s is not None)
        ]


def batter_name(typed: str, known: Iterable[str] = ()) -> str | None:
    """Clean a typed name to one line, spelt as a known one if only its case differs.

    The result is None for a blank name.
    """
    line = " ".join(unicodedata.normalize("NFC", typed).split())
    # Joiners shape Indic scripts. The other invisible characters would make one name two.
    kept = (c for c in line if c in "\u200c\u200d" or unicodedata.category(c)[0] != "C")
    name = " ".join("".join(kept).split())
    if len(name) > LONGEST_NAME:
        raise DataError(f"A name can have up to {LONGEST_NAME} characters. Shorten it.")
    if name.casefold() in ("", UNNAMED.casefold()):
        return None
    return next((other for other in known if other.casefold() == name.casefold()), name)
