"""Pseudonyms for the names that leave the store, and matching them when their labels return."""

import hmac
import re
import secrets
from collections.abc import Sequence
from itertools import product

from cricshot.dataset.labels import Label
from cricshot.dataset.store import Store

_PSEUDONYM = r"anon-[0-9a-f]{16}"
# What CricShot made up itself, and CricShot10k's matches. Two stores must agree on these.
_NAMELESS = re.compile(
    rf"([a-z-]+/|alone-)?{_PSEUDONYM}|(alone-|innings[-/])[0-9a-f]{{12}}|innings|visitors|vid\d+"
    r"|label-studio/\d{8}T\d{6}\.\d{6}/\d+/\d+"
)
_MEANINGFUL_START = re.compile(r"label-studio/|ruling/|import/|alone-|")


class Pseudonyms:
    """A keyed hash of names. The key never leaves the store, so no guessed name can be tried."""

    def __init__(self, store: Store) -> None:
        self._key = store.setdefault("pseudonym_key", secrets.token_hex(32)).encode()

    def of(self, name: str) -> str:
        """Return the pseudonym of a source, a group or a voter, the same in every export."""
        if _NAMELESS.fullmatch(name):
            return name
        start = _MEANINGFUL_START.match(name)
        return f"{start[0] if start else ''}{self._digest(name)}"

    def label(self, label: Label) -> Label:
        """Return the label with pseudonyms for its voter and its annotator."""
        who = label.annotator if is_pseudonym(label.annotator) else self._digest(label.annotator)
        return label.replace(voter=self.of(label.voter), annotator=who)

    def _digest(self, name: str) -> str:
        return f"anon-{hmac.new(self._key, name.encode(), 'sha256').hexdigest()[:16]}"


def is_pseudonym(name: str) -> bool:
    return bool(re.fullmatch(_PSEUDONYM, name))


def match_pseudonyms(labels: Sequence[Label], history: Sequence[Label]) -> list[Label]:
    """Return the labels under the names that a clip's history has for the same people.

    A name and a pseudonym are one voter if they gave the same answer at the same instant. That
    needs no secret, so it also holds in a store that was restored from a backup.
    """
    shared = {label.voter for label in labels} & {entry.voter for entry in history}
    voters, annotators = {voter: voter for voter in shared}, dict[str, str]()
    for label, entry in product(labels, history):
        is_masked = is_pseudonym(label.annotator) or is_pseudonym(entry.annotator)
        if is_masked and label.at == entry.at and label.same_answer_as(entry):
            if entry.voter not in voters.values():
                voters.setdefault(label.voter, entry.voter)
            if voters.get(label.voter) == entry.voter:
                annotators.setdefault(label.annotator, entry.annotator)
    return [
        label.replace(
            voter=voters.get(label.voter, label.voter),
            annotator=annotators.get(label.annotator, label.annotator),
        )
        for label in labels
    ]
