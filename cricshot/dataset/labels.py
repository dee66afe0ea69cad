"""What people and models have said of a clip, and what that adds up to."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Annotated, Literal, TypeVar

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from cricshot.shots import CANT_TELL, NO_SHOT

Kind = Literal["person", "ruling", "visitor", "model"]
"""Only a person's label and a ruling count. The other two are suggestions."""
State = Literal["settled", "disputed", "incomplete", "unclear", "suggested", "unlabelled"]
Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Count = Annotated[int, Field(gt=-(2**63), lt=2**63)]
"""One that SQLite and a float can hold."""
T = TypeVar("T")

MAJORITY = 2 / 3
LABEL_STUDIO = "label-studio/"
"""How the voices from Label Studio start."""


def now() -> datetime:
    return datetime.now(UTC)


class Reading(BaseModel):
    """One way to read a clip. Times are seconds from its first frame."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    shot: str | None = None
    hand: Literal["right", "left"] | None = None
    start_s: Seconds | None = None
    contact_s: Seconds | None = None
    end_s: Seconds | None = None
    faults: tuple[str, ...] = ()


class Label(BaseModel):
    """One entry in a clip's history."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    voice: str
    """Whose say this is, such as one annotator's on one task. Its latest entry is what stands."""
    annotator: str
    kind: Kind = "person"
    action: Literal["given", "skipped", "withdrawn"] = "given"
    reading: Reading = Reading()
    quorum: Count = 1
    """How many people its project asked to label the clip."""
    at: AwareDatetime = Field(default_factory=now)

    def says_the_same(self, other: "Label") -> bool:
        """Whether the two are one answer, whoever gave it, and however many were asked."""
        return (self.kind, self.action, self.reading) == (other.kind, other.action, other.reading)

    def adds_nothing_to(self, earlier: "Label") -> bool:
        """Whether it repeats an entry. A lower quorum is news, as it may settle the clip."""
        return self.says_the_same(earlier) and self.quorum >= earlier.quorum


class Verdict(BaseModel):
    model_config = ConfigDict(frozen=True)

    state: State
    reading: Reading = Reading()
    """Has a shot only when the state is ``settled``."""
    votes: tuple[Label, ...] = ()

    @property
    def shots(self) -> set[str]:
        """The settled shot, or else those that are still in the running."""
        readings = [self.reading] if self.reading.shot else [vote.reading for vote in self.votes]
        return {reading.shot for reading in readings if reading.shot}

    @property
    def wants_labels(self) -> bool:
        return self.state in ("disputed", "incomplete", "suggested", "unlabelled")


def standing(history: Iterable[Label]) -> list[Label]:
    """Each voice's latest entry, in the order in which the voices last changed their answer.

    An answer keeps the lowest quorum that it has had, so asking for more people unsettles nothing.
    """
    latest: dict[str, Label] = {}
    for label in history:
        before = latest.get(label.voice)
        if before and before.action == "given" and before.quorum < label.quorum:
            label = label.model_copy(update={"quorum": before.quorum})
        if before and not before.says_the_same(label):
            del latest[label.voice]
        latest[label.voice] = label
    return list(latest.values())


def opinions(history: Iterable[Label]) -> list[Label]:
    """The answers that stand. Somebody who meets a clip in a second task still has one vote."""
    given = [label for label in standing(history) if label.action == "given"]
    last = {x.annotator: x for x in given if x.voice.startswith(LABEL_STUDIO)}
    return [x for x in given if not x.voice.startswith(LABEL_STUDIO) or x is last[x.annotator]]


def verdict(history: Sequence[Label]) -> Verdict:
    """Two thirds of the votes settle a shot. "Can't tell" abstains.

    A ruling sets aside the votes against it that came before. A later one opens the question again.
    """
    given = opinions(history)
    votes = heard = [label for label in given if label.kind in ("person", "ruling")]
    if rulings := [i for i, label in enumerate(votes) if label.kind == "ruling"]:
        last, ruled = rulings[-1], votes[rulings[-1]].reading.shot
        votes = [v for i, v in enumerate(votes) if i >= last or v.reading.shot == ruled]
    if not votes:
        suggested = any(label.kind == "visitor" for label in given)
        return Verdict(state="suggested" if suggested else "unlabelled")
    if not rulings and len(votes) < min(vote.quorum for vote in votes):
        return Verdict(state="incomplete", votes=tuple(votes))
    readings = [vote.reading for vote in votes if vote.reading.shot != CANT_TELL]
    shot = _agreed([reading.shot for reading in readings])
    if shot is None:
        return Verdict(state="disputed" if readings else "unclear", votes=tuple(votes))
    reading = _merged([v.reading for v in votes if v.kind == "person" and v.reading.shot == shot])
    if rulings:
        # A ruling on the shot says nothing against the hand or the contact that others marked.
        reading = _overlaid(_merged([v.reading for v in heard if v.kind == "person"]), reading)
        for place in rulings:
            reading = _overlaid(reading, heard[place].reading)
    reading = Reading(shot=shot) if rulings and shot == NO_SHOT else reading
    return Verdict(
        state="settled", reading=reading.model_copy(update={"shot": shot}), votes=tuple(votes)
    )


def _overlaid(under: Reading, over: Reading) -> Reading:
    """The marks of `over`, and those of `under` where it has none and both mean one stroke."""
    timed, contact_s = over, over.contact_s
    if contact_s is None:
        timed = under
    elif over.end_s is None and (under.start_s or 0) <= contact_s <= (under.end_s or -1):
        timed = under.model_copy(update={"contact_s": contact_s})
    faults = over.faults or under.faults
    return timed.model_copy(update={"hand": over.hand or under.hand, "faults": faults})


def _merged(readings: Sequence[Reading]) -> Reading:
    if not readings:
        return Reading()
    marks = [reading for reading in readings if reading.contact_s is not None] or readings
    contacts = sorted(marks, key=lambda reading: reading.contact_s or 0)
    # One annotator's marks, whole: the mean of two different strokes would be neither.
    middle = contacts[(len(contacts) - 1) // 2]
    faults = Counter(fault for reading in readings for fault in reading.faults)
    return middle.model_copy(
        update={
            "hand": _agreed([reading.hand for reading in readings if reading.hand]),
            "faults": tuple(sorted(f for f, count in faults.items() if 2 * count >= len(readings))),
        }
    )


def _agreed(answers: Sequence[T]) -> T | None:
    for answer, count in Counter(answers).most_common(1):
        if count >= MAJORITY * len(answers):
            return answer
    return None
