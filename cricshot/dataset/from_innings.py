"""Sends a shot list's strokes to the store: the checked with their labels, the unsure without."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from cricshot.dataset.importers.offer import Found, Offer
from cricshot.dataset.intake import Intake, Options
from cricshot.dataset.labels import Label, Reading, standing, verdict
from cricshot.dataset.store import Store
from cricshot.files import content_id
from cricshot.innings.entries import Entry, Sent
from cricshot.innings.view import View
from cricshot.progress import Progress, silent
from cricshot.video.excerpts import write_excerpts
from cricshot.wording import clock

SOURCE, ANALYST = "innings", "the analyst"
Outcome = Literal[
    "added",
    "updated",
    "unchanged",
    "withdrawn",
    "queued",
    "waiting",
    "answered",
    "removed",
    "hidden",
]


@dataclass
class Delivery:
    """What became of each stroke in one sending."""

    strokes: dict[Outcome, list[Entry]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    """For each stroke that the store refused, which it was and why."""

    def note(self, outcome: Outcome, entry: Entry) -> None:
        self.strokes.setdefault(outcome, []).append(entry)


def send_checked(store: Store, view: View, progress: Progress = silent) -> Delivery:
    """Send the strokes that pass the filter and whose shot a person has named.

    Sending again brings their labels up to date. A stroke that has since been deleted, marked as a
    replay or given back to the model has its label withdrawn, if it would pass the filter.
    """
    sender = _Sender(store, view)
    reached = replace(view.filter, standings=("stroke", "replay", "deleted"))(view.everything)
    checked = [entry for entry in view.counted if _is_checked(entry)]
    for entry in view.everything:
        if entry in reached and not _is_checked(entry):
            sender.withdraw(entry)
        elif entry not in checked and sender.is_outdated(entry):
            sender.delivery.note("hidden", entry)
    for entry in _in_turn(checked, progress):
        before = sender.label(entry.edits.sent)
        if sent := sender.send(entry):
            same = before == sender.label(sent)
            sender.delivery.note("unchanged" if same else "updated" if before else "added", entry)
    return sender.delivery


def send_unsure(store: Store, view: View, progress: Progress = silent) -> Delivery:
    """Send the unsure strokes that pass the filter, unlabelled, for the annotators' next sync."""
    sender = _Sender(store, view)
    for entry in _in_turn(view.unsure, progress):
        was_there = entry.edits.sent and store.clip(entry.edits.sent.clip_id)
        is_new = sender.withdraw(entry) or not was_there
        if sent := sender.send(entry):
            if verdict(store.history(sent.clip_id)).wants_labels:
                sender.delivery.note("queued" if is_new else "waiting", entry)
            else:
                sender.delivery.note("answered", entry)
    return sender.delivery


class _Sender:
    """One video's way into the store. Its strokes share a group, and so a fold."""

    def __init__(self, store: Store, view: View) -> None:
        self._store, self._view, self._removed = store, view, store.removed()
        self._voice = f"{SOURCE}/{view.shots.id[:12]}"
        self._intake = Intake(store, Options(group=f"{SOURCE}-{view.shots.id[:12]}"))
        self.delivery = Delivery()

    def label(self, sent: Sent | None) -> Reading | None:
        """What the store holds as this list's word on a stroke."""
        labels = standing(self._store.history(sent.clip_id)) if sent else []
        given = (x.reading for x in labels if x.voice == self._voice and x.action == "given")
        return next(given, None)

    def is_outdated(self, entry: Entry) -> bool:
        """Whether the store holds a label of the stroke that the list no longer gives it."""
        if (label := self.label(entry.edits.sent)) is None:
            return False
        name = self._store.vocabulary().find
        is_same = (name(label.shot or ""), label.hand) == (name(entry.shot), entry.edits.hand)
        return not (_is_checked(entry) and is_same)

    def withdraw(self, entry: Entry) -> bool:
        """Take back the stroke's label, and say whether it had one."""
        if not ((sent := entry.edits.sent) and self.label(sent)):
            return False
        withdrawal = Label(voice=self._voice, annotator=ANALYST, action="withdrawn")
        self._store.add_labels(sent.clip_id, [withdrawal])
        self.delivery.note("withdrawn", entry)
        return True

    def send(self, entry: Entry) -> Sent | None:
        """Put a stroke in the store, with its label if it is checked. None if that was refused."""
        view, sent, file = self._view, entry.edits.sent, None
        where = f"{view.state.name} at {clock(entry.find.contact_s)}"
        with TemporaryDirectory() as folder:
            if not (sent and (sent.clip_id in self._removed or self._store.clip(sent.clip_id))):
                file, span = Path(folder, "clip.mp4"), view.cuts[entry.id]
                [cut] = write_excerpts(view.shots.video(), [span], file, sound=False)
                sent = Sent(clip_id=content_id(file), start_s=cut.start_s)
                view.shots.edit([entry.id], sent=sent)
            if sent.clip_id in self._removed:
                self.delivery.note("removed", entry)
                return None
            offer = Offer(where, file, sent.clip_id, where, history=self._labels(entry, sent))
            summary = self._intake.take(Found(SOURCE, [offer]))
        # The summary runs on from one stroke to the next.
        refusals = [*(f"{where}: {cause}" for cause in summary.unknown), *summary.problems]
        summary.unknown.clear()
        summary.problems.clear()
        self.delivery.problems += refusals
        return None if refusals else sent

    def _labels(self, entry: Entry, sent: Sent) -> tuple[Label, ...]:
        if entry.status != "checked":
            return ()
        start_s = self._view.state.player_time(sent.start_s)
        contact_s = round(max(0, entry.find.contact_s - start_s), 3)
        reading = Reading(shot=entry.shot, hand=entry.edits.hand, contact_s=contact_s)
        return (Label(voice=self._voice, annotator=ANALYST, reading=reading),)


def _is_checked(entry: Entry) -> bool:
    return entry.standing == "stroke" and entry.status == "checked"


def _in_turn(entries: Sequence[Entry], progress: Progress) -> Iterator[Entry]:
    for done, entry in enumerate(entries):
        progress("Sending", done / len(entries))
        yield entry
