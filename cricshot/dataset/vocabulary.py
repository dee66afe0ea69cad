"""The answers that a store accepts: the taxonomy, the user's own shots, and two non-answers."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from difflib import SequenceMatcher

from cricshot.dataset.labels import Label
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

    def respelt(self, label: Label) -> Label:
        """The label, with its shot under our name for it."""
        if label.reading.shot is None:
            return label
        reading = label.reading.model_copy(update={"shot": self.name(label.reading.shot)})
        return label.model_copy(update={"reading": reading})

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
