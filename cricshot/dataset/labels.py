"""What people and models have said of a clip, and what that adds up to."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Annotated, Literal, TypeVar

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from cricshot.shots import CANT_TELL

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
    """How many people its project asks to label the clip."""
    at: AwareDatetime = Field(default_factory=now)

    def says_the_same(self, other: "Label") -> bool:
        whose = {"voice", "annotator", "at"}
        return self.model_dump(exclude=whose) == other.model_dump(exclude=whose)


class Verdict(BaseModel):
    model_config = ConfigDict(frozen=True)

    state: State
    reading: Reading = Reading()
    """Has a shot only when the state is ``settled``."""
    votes: tuple[Label, ...] = ()

    @property
    def wants_labels(self) -> bool:
        return self.state in ("disputed", "incomplete", "suggested", "unlabelled")


def standing(history: Iterable[Label]) -> list[Label]:
    """Each voice's latest entry, in the order in which they were recorded."""
    latest: dict[str, Label] = {}
    for label in history:
        latest.pop(label.voice, None)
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
    votes = [label for label in given if label.kind in ("person", "ruling")]
    if rulings := [i for i, label in enumerate(votes) if label.kind == "ruling"]:
        last, ruled = rulings[-1], votes[rulings[-1]].reading.shot
        votes = [v for i, v in enumerate(votes) if i >= last or v.reading.shot == ruled]
    if not votes:
        suggested = any(label.kind == "visitor" for label in given)
        return Verdict(state="suggested" if suggested else "unlabelled")
    if not rulings and len(votes) < max(vote.quorum for vote in votes):
        return Verdict(state="incomplete", votes=tuple(votes))
    readings = [vote.reading for vote in votes if vote.reading.shot != CANT_TELL]
    shot = _agreed([reading.shot for reading in readings])
    if shot is None:
        return Verdict(state="disputed" if readings else "unclear", votes=tuple(votes))
    agreeing = [reading for reading in readings if reading.shot == shot]
    return Verdict(state="settled", reading=_merged(agreeing), votes=tuple(votes))


def _merged(readings: Sequence[Reading]) -> Reading:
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
