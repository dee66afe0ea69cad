"""Labels, the consensus that they add up to, and the vocabulary of shots that they may name."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from difflib import SequenceMatcher
from typing import Annotated, Literal, TypeVar

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from cricshot.errors import DataError
from cricshot.shots import (
    CANT_TELL,
    CRICSHOT10K_SHOTS,
    NO_SHOT,
    SHOTS,
    Shot,
    by_spelling,
    spelling_key,
)

Kind = Literal["person", "ruling", "visitor", "model"]
"""Only a person's label and a ruling count. The other two are suggestions."""
State = Literal["settled", "disputed", "incomplete", "unclear", "suggested", "unlabelled"]
Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Count = Annotated[int, Field(gt=-(2**63), lt=2**63)]
"""One that SQLite and a float can hold."""
T = TypeVar("T")

MAJORITY = 2 / 3
LABEL_STUDIO = "label-studio/"
"""How the voters from Label Studio start."""


def now() -> datetime:
    return datetime.now(UTC)


class Annotation(BaseModel):
    """One way to read a clip. Times are seconds from its first frame."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    shot: str | None = None
    hand: Literal["right", "left"] | None = None
    start_s: Seconds | None = None
    contact_s: Seconds | None = None
    end_s: Seconds | None = None
    faults: tuple[str, ...] = ()


StoredAnnotation = Annotated[Annotation, Field(alias="reading")]
"""A field that stores, exports and snapshots hold under the key ``reading``."""


class Label(BaseModel):
    """One entry in a clip's history."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", validate_by_name=True, serialize_by_alias=True
    )

    voter: Annotated[str, Field(alias="voice")]
    """Whose say this is, such as one annotator's on one task. Its latest entry is what stands."""
    annotator: str
    kind: Kind = "person"
    action: Literal["given", "skipped", "withdrawn"] = "given"
    annotation: StoredAnnotation = Annotation()
    quorum: Count = 1
    """How many people its project asked to label the clip."""
    at: AwareDatetime = Field(default_factory=now)

    def same_answer_as(self, other: "Label") -> bool:
        """Whether the two are one answer, whoever gave it, and however many were asked."""
        return (self.kind, self.action, self.annotation) == (
            other.kind,
            other.action,
            other.annotation,
        )

    def repeats(self, earlier: "Label") -> bool:
        """Whether it repeats an entry. A lower quorum is news, as it may settle the clip."""
        return self.same_answer_as(earlier) and self.quorum >= earlier.quorum


class Consensus(BaseModel):
    model_config = ConfigDict(frozen=True)

    state: State
    annotation: Annotation = Annotation()
    """Has a shot only when the state is ``settled``."""
    votes: tuple[Label, ...] = ()

    @property
    def shots(self) -> set[str]:
        """The settled shot, or else those that are still in the running."""
        annotations = (
            [self.annotation] if self.annotation.shot else [vote.annotation for vote in self.votes]
        )
        return {annotation.shot for annotation in annotations if annotation.shot}

    @property
    def needs_labels(self) -> bool:
        return self.state in ("disputed", "incomplete", "suggested", "unlabelled")


def latest_labels(history: Iterable[Label]) -> list[Label]:
    """Each voter's latest entry, in the order in which the voters last changed their answer.

    An answer keeps the lowest quorum that it has had, so asking for more people unsettles nothing.
    """
    latest: dict[str, Label] = {}
    for label in history:
        before = latest.get(label.voter)
        if before and before.action == "given" and before.quorum < label.quorum:
            label = label.model_copy(update={"quorum": before.quorum})
        if before and not before.same_answer_as(label):
            del latest[label.voter]
        latest[label.voter] = label
    return list(latest.values())


def active_labels(history: Iterable[Label]) -> list[Label]:
    """The answers that stand. Somebody who meets a clip in a second task still has one vote."""
    given = [label for label in latest_labels(history) if label.action == "given"]
    last = {x.annotator: x for x in given if x.voter.startswith(LABEL_STUDIO)}
    return [x for x in given if not x.voter.startswith(LABEL_STUDIO) or x is last[x.annotator]]


def find_consensus(history: Sequence[Label]) -> Consensus:
    """Two thirds of the votes settle a shot. "Can't tell" abstains.

    A ruling sets aside the votes against it that came before. A later one opens the question again.
    """
    given = active_labels(history)
    votes = heard = [label for label in given if label.kind in ("person", "ruling")]
    if rulings := [i for i, label in enumerate(votes) if label.kind == "ruling"]:
        last, ruled = rulings[-1], votes[rulings[-1]].annotation.shot
        votes = [v for i, v in enumerate(votes) if i >= last or v.annotation.shot == ruled]
    if not votes:
        suggested = any(label.kind == "visitor" for label in given)
        return Consensus(state="suggested" if suggested else "unlabelled")
    if not rulings and len(votes) < min(vote.quorum for vote in votes):
        return Consensus(state="incomplete", votes=tuple(votes))
    annotations = [vote.annotation for vote in votes if vote.annotation.shot != CANT_TELL]
    shot = _agreed([annotation.shot for annotation in annotations])
    if shot is None:
        return Consensus(state="disputed" if annotations else "unclear", votes=tuple(votes))
    annotation = _merged(
        [v.annotation for v in votes if v.kind == "person" and v.annotation.shot == shot]
    )
    if rulings:
        # A ruling on the shot says nothing against the hand or the contact that others marked.
        annotation = _overlaid(
            _merged([v.annotation for v in heard if v.kind == "person"]), annotation
        )
        for place in rulings:
            annotation = _overlaid(annotation, heard[place].annotation)
    annotation = Annotation(shot=shot) if rulings and shot == NO_SHOT else annotation
    return Consensus(
        state="settled", annotation=annotation.model_copy(update={"shot": shot}), votes=tuple(votes)
    )


def _overlaid(under: Annotation, over: Annotation) -> Annotation:
    """The marks of `over`, and those of `under` where it has none and both mean one stroke."""
    timed, contact_s = over, over.contact_s
    if contact_s is None:
        timed = under
    elif over.end_s is None and (under.start_s or 0) <= contact_s <= (under.end_s or -1):
        timed = under.model_copy(update={"contact_s": contact_s})
    faults = over.faults or under.faults
    return timed.model_copy(update={"hand": over.hand or under.hand, "faults": faults})


def _merged(annotations: Sequence[Annotation]) -> Annotation:
    if not annotations:
        return Annotation()
    marks = [
        annotation for annotation in annotations if annotation.contact_s is not None
    ] or annotations
    contacts = sorted(marks, key=lambda annotation: annotation.contact_s or 0)
    # One annotator's marks, whole: the mean of two different strokes would be neither.
    middle = contacts[(len(contacts) - 1) // 2]
    faults = Counter(fault for annotation in annotations for fault in annotation.faults)
    return middle.model_copy(
        update={
            "hand": _agreed([annotation.hand for annotation in annotations if annotation.hand]),
            "faults": tuple(
                sorted(f for f, count in faults.items() if 2 * count >= len(annotations))
            ),
        }
    )


def _agreed(answers: Sequence[T]) -> T | None:
    for answer, count in Counter(answers).most_common(1):
        if count >= MAJORITY * len(answers):
            return answer
    return None


LONGEST_NAME = 40
# "no" alone is too likely to mean something else, so this one keeps its last word.
_NON_ANSWERS = {"noshot": NO_SHOT, "notbatting": NO_SHOT, "canttell": CANT_TELL}


class Vocabulary:
    def __init__(self, own: Sequence[Shot] = (), removed: Sequence[Shot] = ()) -> None:
        """An own shot's aliases are its former names. A `removed` one is read, and not offered."""
        self.own, self.removed = tuple(own), tuple(removed)
        self.shots = (*SHOTS, *own)
        known = by_spelling((*CRICSHOT10K_SHOTS, *removed, *self.shots))
        self._names = {key: shot.name for key, shot in known.items()}

    def with_renames(self, renames: Mapping[str, str]) -> "Vocabulary":
        """One that also reads each of a data set's own names as one of ours."""
        wider = Vocabulary(self.own, self.removed)
        wider._names |= {spelling_key(theirs): self.name(ours) for theirs, ours in renames.items()}
        return wider

    def has(self, text: str) -> bool:
        return self.find(text) in (NO_SHOT, CANT_TELL, *(shot.name for shot in self.shots))

    def find(self, text: str) -> str | None:
        non_answer = _NON_ANSWERS.get(re.sub(r"[\W_]", "", text.casefold()))
        return non_answer or self._names.get(spelling_key(text))

    def knows_most(self, labels: Collection[str]) -> bool:
        """Whether these are cricket's labels, and not another sport's."""
        return 2 * sum(bool(self.find(label)) for label in labels) > len(labels)

    def name(self, text: str) -> str:
        """Raises DataError, with the nearest match, for an unknown label."""
        if name := self.find(text):
            return name
        key = spelling_key(text)
        nearest = max(self._names, key=lambda known: SequenceMatcher(None, key, known).ratio())
        raise DataError(f"{text!r} is not a known shot; the nearest is {self._names[nearest]}")

    def normalise_label(self, label: Label) -> Label:
        """The label, with its shot under our name for it."""
        if label.annotation.shot is None:
            return label
        annotation = label.annotation.model_copy(update={"shot": self.name(label.annotation.shot)})
        return label.model_copy(update={"annotation": annotation})

    def name_for_own(self, text: str) -> str:
        """``Paddle Sweep`` becomes ``paddle_sweep``. Raises DataError if the taxonomy has it."""
        known = self.find(text)
        if known and known not in (s.name for s in (*self.own, *self.removed, *CRICSHOT10K_SHOTS)):
            raise DataError(f"{text!r} is there already, as {known}.")
        if known and spelling_key(text) != spelling_key(known):
            raise DataError(f"{text!r} is a former name of {known}, and is still read as that.")
        return known or as_name(text)

    def own_shot(self, text: str) -> Shot:
        """The user's shot of this name. Raises DataError for any other."""
        name = self.find(text)
        for shot in self.own:
            if shot.name == name:
                return shot
        yours = ", ".join(shot.name for shot in self.own) or "none"
        raise DataError(f"{text!r} is not a shot that you added. Yours: {yours}.")


def as_name(text: str) -> str:
    """A shot's name as it is stored: in lower case, with its words joined by underscores."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    words = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in folded).split()
    name = "_".join(words)
    if not spelling_key(name) or len(name) > LONGEST_NAME:
        raise DataError(f"A shot's name needs a word, and at most {LONGEST_NAME} characters.")
    return name
