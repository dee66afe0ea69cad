"""Labels, the consensus that they add up to, and the vocabulary of shots that they may name."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from difflib import SequenceMatcher
from typing import Annotated, Literal, Self, TypeVar

from pydantic import AwareDatetime, BaseModel, Field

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
"""Who gave a label. A ruling is an adjudicator's. A visitor's and a model's are not votes."""
State = Literal["settled", "disputed", "incomplete", "unclear", "suggested", "unlabelled"]
Taught = Literal["contact_s", "hand"]
"""A field of an annotation that the spotter learns from."""
Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Count = Annotated[int, Field(gt=-(2**63), lt=2**63)]
"""An integer that SQLite and a float can hold."""
T = TypeVar("T")

MAJORITY = 2 / 3
LABEL_STUDIO = "label-studio/"
"""The prefix of each voter from Label Studio."""
INNINGS = "innings/"
"""The prefix of each shot list's voter."""
MARKS = ("start_s", "contact_s", "end_s")
MAX_NAME_LENGTH = 40
_UNMOVED_S = 0.04
"""Label Studio rounds a pre-annotation to a frame, which moves it by less than this."""
# "no" alone is too likely to mean something else, so this one keeps its last word.
_NON_ANSWERS = {"noshot": NO_SHOT, "notbatting": NO_SHOT, "canttell": CANT_TELL}


def now() -> datetime:
    return datetime.now(UTC)


class Frozen(BaseModel, frozen=True, validate_by_name=True, serialize_by_alias=True):
    """An immutable model, which is stored under its fields' aliases."""

    def replace(self, **changes: object) -> Self:
        return self.model_copy(update=changes)


class Annotation(Frozen, frozen=True, extra="forbid"):
    """What somebody says a clip shows. Times are seconds from the clip's first frame."""

    shot: str | None = None
    hand: Literal["right", "left"] | None = None
    start_s: Seconds | None = None
    contact_s: Seconds | None = None
    end_s: Seconds | None = None
    faults: tuple[str, ...] = ()

    @property
    def marks(self) -> dict[str, float]:
        """The times that are set, by their fields' names."""
        return {name: time_s for name in MARKS if (time_s := getattr(self, name)) is not None}

    def shifted(self, by_s: float) -> Self:
        """Return a copy whose marks are that much later, and none before 0."""
        moved = {name: max(0.0, round(time_s + by_s, 6)) for name, time_s in self.marks.items()}
        return self.replace(**moved) if by_s else self


StoredAnnotation = Annotated[Annotation, Field(alias="reading")]
"""A field that stores, exports and snapshots hold under the key ``reading``."""


class Label(Frozen, frozen=True, extra="forbid"):
    """One entry in a clip's history: an annotation, with who gave it and when."""

    voter: Annotated[str, Field(alias="voice")]
    """Who holds the vote, such as one annotator on one task. A voter's latest entry counts."""
    annotator: str
    kind: Kind = "person"
    action: Literal["given", "skipped", "withdrawn"] = "given"
    annotation: StoredAnnotation = Annotation()
    quorum: Count = 1
    """How many people its project asked to label the clip."""
    at: AwareDatetime = Field(default_factory=now)

    @property
    def shot(self) -> str | None:
        return self.annotation.shot

    def withdrawn(self) -> Self:
        """Return the later entry that takes this one back."""
        return self.replace(action="withdrawn", annotation=Annotation(), at=max(now(), self.at))

    def same_answer_as(self, other: "Label") -> bool:
        """Whether the two are one answer, whoever gave it, and however many were asked."""
        is_same_act = (self.kind, self.action) == (other.kind, other.action)
        return is_same_act and self.annotation == other.annotation

    def repeats(self, earlier: "Label") -> bool:
        """Whether it repeats an entry. A lower quorum is news, as it may settle the clip."""
        return self.same_answer_as(earlier) and self.quorum >= earlier.quorum


class Consensus(Frozen, frozen=True):
    """What the labels of one clip add up to."""

    state: State
    annotation: Annotation = Annotation()
    votes: tuple[Label, ...] = ()

    @property
    def shot(self) -> str | None:
        """The settled shot, or None in any other state."""
        return self.annotation.shot

    @property
    def shots(self) -> set[str]:
        """The settled shot, or else those that have a vote."""
        return {self.shot} if self.shot else {vote.shot for vote in self.votes if vote.shot}

    @property
    def needs_labels(self) -> bool:
        return self.state in ("disputed", "incomplete", "suggested", "unlabelled")


def latest_labels(history: Iterable[Label]) -> list[Label]:
    """Return each voter's latest entry, in the order in which they last changed their answers.

    An answer keeps the lowest quorum that it has had, so asking for more people unsettles nothing.
    """
    latest: dict[str, Label] = {}
    for label in history:
        before = latest.get(label.voter)
        if before and before.action == "given" and before.quorum < label.quorum:
            label = label.replace(quorum=before.quorum)
        if before and not before.same_answer_as(label):
            del latest[label.voter]
        latest[label.voter] = label
    return list(latest.values())


def active_labels(history: Iterable[Label]) -> list[Label]:
    """Return the answers that count. Somebody who meets a clip in a second task has one vote."""
    given = [label for label in latest_labels(history) if label.action == "given"]
    last = {x.annotator: x for x in given if x.voter.startswith(LABEL_STUDIO)}
    return [x for x in given if not x.voter.startswith(LABEL_STUDIO) or x is last[x.annotator]]


def find_consensus(history: Sequence[Label]) -> Consensus:
    """Add up a clip's labels: two thirds of the votes settle a shot, and "can't tell" abstains.

    A ruling sets aside the votes against it that came before. A later one opens the question again.
    """
    given = active_labels(history)
    votes = heard = [label for label in given if label.kind in ("person", "ruling")]
    if rulings := [i for i, label in enumerate(votes) if label.kind == "ruling"]:
        last, ruled = rulings[-1], votes[rulings[-1]].shot
        votes = [v for i, v in enumerate(votes) if i >= last or v.shot == ruled]
    if not votes:
        suggested = any(label.kind == "visitor" for label in given)
        return Consensus(state="suggested" if suggested else "unlabelled")
    if not rulings and len(votes) < min(vote.quorum for vote in votes):
        return Consensus(state="incomplete", votes=tuple(votes))
    named = [vote.shot for vote in votes if vote.shot != CANT_TELL]
    if (shot := _majority(named)) is None:
        return Consensus(state="disputed" if named else "unclear", votes=tuple(votes))
    merged = _merged([v.annotation for v in votes if v.kind == "person" and v.shot == shot])
    if rulings:
        # A ruling on the shot says nothing against the hand or the contact that others marked.
        merged = _overlaid(_merged([v.annotation for v in heard if v.kind == "person"]), merged)
        for place in rulings:
            merged = _overlaid(merged, heard[place].annotation)
    merged = Annotation(shot=shot) if rulings and shot == NO_SHOT else merged.replace(shot=shot)
    return Consensus(state="settled", annotation=merged, votes=tuple(votes))


def prefilled_marks(annotation: Annotation, history: Sequence[Label]) -> tuple[Taught, ...]:
    """Return the marks that only repeat what a model had put there, and so are weak evidence."""
    guesses = [label.annotation for label in history if label.kind == "model"]
    if not guesses and any(label.voter.startswith(INNINGS) for label in history):
        # The shot lists of 0.1.0 sent the model's contact without saying so.
        guesses = [Annotation(contact_s=annotation.contact_s)]
    contact_s, hand = annotation.contact_s, annotation.hand
    contacts = (guess.contact_s for guess in guesses if guess.contact_s is not None)
    same: dict[Taught, bool] = {
        "contact_s": contact_s is not None
        and any(abs(contact_s - c) < _UNMOVED_S for c in contacts),
        "hand": hand is not None and any(guess.hand == hand for guess in guesses),
    }
    return tuple(name for name, is_same in same.items() if is_same)


def _overlaid(under: Annotation, over: Annotation) -> Annotation:
    """The marks of `over`, and those of `under` where it has none and both mean one stroke."""
    timed, contact_s = over, over.contact_s
    if contact_s is None:
        timed = under
    elif over.end_s is None and (under.start_s or 0) <= contact_s <= (under.end_s or -1):
        timed = under.replace(contact_s=contact_s)
    return timed.replace(hand=over.hand or under.hand, faults=over.faults or under.faults)


def _merged(annotations: Sequence[Annotation]) -> Annotation:
    if not annotations:
        return Annotation()
    marked = [a for a in annotations if a.contact_s is not None] or annotations
    contacts = sorted(marked, key=lambda annotation: annotation.contact_s or 0)
    # One annotator's marks, whole: the mean of two different strokes would be neither.
    middle = contacts[(len(contacts) - 1) // 2]
    faults = Counter(fault for annotation in annotations for fault in annotation.faults)
    return middle.replace(
        hand=_majority([annotation.hand for annotation in annotations if annotation.hand]),
        faults=tuple(sorted(f for f, count in faults.items() if 2 * count >= len(annotations))),
    )


def _majority(answers: Sequence[T]) -> T | None:
    for answer, count in Counter(answers).most_common(1):
        if count >= MAJORITY * len(answers):
            return answer
    return None


class Vocabulary:
    """The labels that a store accepts: built-in shots, the user's own, and two non-answers."""

    def __init__(self, own: Sequence[Shot] = (), removed: Sequence[Shot] = ()) -> None:
        """An own shot's aliases are its former names. A `removed` one is read, and not offered."""
        self.own, self.removed = tuple(own), tuple(removed)
        self.shots = (*SHOTS, *own)
        known = by_spelling((*CRICSHOT10K_SHOTS, *removed, *self.shots))
        self._names = {key: shot.name for key, shot in known.items()}

    def with_renames(self, renames: Mapping[str, str]) -> "Vocabulary":
        """Return a vocabulary that also reads each of a data set's own names as one of ours."""
        wider = Vocabulary(self.own, self.removed)
        wider._names |= {spelling_key(theirs): self.name(ours) for theirs, ours in renames.items()}
        return wider

    def has(self, text: str) -> bool:
        """Whether the text names a label that is on offer to annotators."""
        return self.find(text) in (NO_SHOT, CANT_TELL, *(shot.name for shot in self.shots))

    def is_new(self, text: str) -> bool:
        """Whether the text names a shot that could be added. One that was removed is not new."""
        return not self.has(text) and self.find(text) not in [s.name for s in self.removed]

    def find(self, text: str) -> str | None:
        """Return our name for a label in any spelling, or None if it is unknown."""
        non_answer = _NON_ANSWERS.get(re.sub(r"[\W_]", "", text.casefold()))
        return non_answer or self._names.get(spelling_key(text))

    def knows_most(self, labels: Collection[str]) -> bool:
        """Whether these are cricket's labels, and not another sport's."""
        return 2 * sum(bool(self.find(label)) for label in labels) > len(labels)

    def name(self, text: str) -> str:
        """Return our name for a label, or raise DataError with the nearest match."""
        if name := self.find(text):
            return name
        key = spelling_key(text)
        nearest = max(self._names, key=lambda known: SequenceMatcher(None, key, known).ratio())
        raise DataError(f"{text!r} is not a known shot; the nearest is {self._names[nearest]}")

    def normalise_label(self, label: Label) -> Label:
        """Return the label with its shot under our name for it."""
        if label.shot is None:
            return label
        return label.replace(annotation=label.annotation.replace(shot=self.name(label.shot)))

    def name_for_own(self, text: str) -> str:
        """Return the name under which to store a user's shot. Raises DataError if it is taken."""
        known = self.find(text)
        if known and known not in (s.name for s in (*self.own, *self.removed, *CRICSHOT10K_SHOTS)):
            raise DataError(f"{text!r} is there already, as {known}.")
        if known and spelling_key(text) != spelling_key(known):
            raise DataError(f"{text!r} is a former name of {known}, and is still read as that.")
        return known or as_name(text)

    def own_shot(self, text: str) -> Shot:
        """Return the user's shot of this name. Raises DataError for any other."""
        name = self.find(text)
        for shot in self.own:
            if shot.name == name:
                return shot
        yours = ", ".join(shot.name for shot in self.own) or "none"
        raise DataError(f"{text!r} is not a shot that you added. Yours: {yours}.")


def as_name(text: str) -> str:
    """Return the stored form of a name: ``Paddle Sweep`` becomes ``paddle_sweep``."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    words = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in folded).split()
    name = "_".join(words)
    if not spelling_key(name) or len(name) > MAX_NAME_LENGTH:
        raise DataError(f"A shot's name needs a word, and at most {MAX_NAME_LENGTH} characters.")
    return name
