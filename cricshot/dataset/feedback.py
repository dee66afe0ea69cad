"""Labels from our own pages: a shot list's strokes, a visitor's correction, and rulings."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from pathlib import Path
from tempfile import TemporaryDirectory

from cricshot.dataset.importers import ImportBatch, ImportRecord
from cricshot.dataset.ingest import ImportOptions, Ingester
from cricshot.dataset.labels import INNINGS, Annotation, Label, active_labels, latest_labels, now
from cricshot.dataset.store import Store, StoredClip
from cricshot.errors import DataError
from cricshot.files import content_id
from cricshot.innings.entries import Entry, SentClip
from cricshot.innings.view import ShotListView
from cricshot.progress import Progress, silent, track
from cricshot.shots import NO_SHOT
from cricshot.video.excerpts import Span, write_excerpts
from cricshot.video.reader import read_clip
from cricshot.video.writer import write_playable
from cricshot.wording import clock

SOURCE, ANALYST = "innings", "the analyst"
VISITORS = "visitors"
MAX_WAITING, MAX_WAITING_BYTES = 200, 2 * 2**30
"""The limits on visitors' clips that wait, so that a public demo cannot fill the disk."""
_AROUND_FALSE_FIND_S = 0.4
"""A false find is cut this closely, since a stroke that nobody listed may lie near it."""
_REPLAYED_WITHIN_S = 60


class Outcome(Enum):
    """What sending did with a stroke. Its value says so to the user."""

    ADDED = "Added to the data set"
    FALSE_FIND = "Added to the data set as “No shot”, as it is deleted"
    MAY_BE_REAL = "Not added as “No shot”, as it may be a replay or a part of a real stroke"
    UPDATED = "Label updated"
    UNCHANGED = "In the data set already"
    WITHDRAWN = "Label withdrawn, as it is deleted, restored, a replay or no longer checked"
    QUEUED = "Put in line for the next sync"
    WAITING = "In line already"
    ANSWERED = "Not sent, as the annotators have answered"
    REMOVED = "Not sent, as you removed it from the data set"
    HIDDEN = "Changed since it was sent, but left alone as the filter hides it"


@dataclass
class SendResult:
    """What became of each stroke that was sent to the store."""

    strokes: dict[Outcome, list[Entry]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    """For each stroke that the store refused, which it was and why."""

    def note(self, outcome: Outcome, entry: Entry) -> None:
        self.strokes.setdefault(outcome, []).append(entry)


def send_checked(store: Store, view: ShotListView, progress: Progress = silent) -> SendResult:
    """Send the strokes that pass the filter and whose shot a person has named, and false finds.

    Sending again brings their labels up to date. One that no longer holds is withdrawn, if its
    entry would pass the filter: as when a stroke is marked as a replay, or a deletion is undone.
    """
    sender = _Sender(store, view)
    reached = replace(view.filter, kinds=("stroke", "replay", "deleted"))(view.everything)
    checked = [e for e in reached if sender.shot(e) and (_is_deleted_find(e) or e in view.counted)]
    for entry in view.everything:
        if entry in reached and not sender.shot(entry):
            if not sender.withdraw(entry) and _is_deleted_find(entry):
                sender.result.note(Outcome.MAY_BE_REAL, entry)
        elif entry not in checked and sender.is_outdated(entry):
            sender.result.note(Outcome.HIDDEN, entry)
    for entry in track(checked, "Sending", progress):
        before = sender.label(entry.edits.sent)
        if sent := sender.send(entry):
            same = before == sender.label(sent)
            added = Outcome.FALSE_FIND if _is_deleted_find(entry) else Outcome.ADDED
            changed = Outcome.UPDATED if before else added
            sender.result.note(Outcome.UNCHANGED if same else changed, entry)
    return sender.result


def send_unsure(store: Store, view: ShotListView, progress: Progress = silent) -> SendResult:
    """Send the unsure strokes that pass the filter, unlabelled, for the annotators' next sync."""
    sender = _Sender(store, view)
    for entry in track(view.unsure, "Sending", progress):
        was_there = entry.edits.sent and store.clip(entry.edits.sent.clip_id)
        is_new = sender.withdraw(entry) or not was_there
        if sent := sender.send(entry):
            if store.consensus(sent.clip_id).needs_labels:
                sender.result.note(Outcome.QUEUED if is_new else Outcome.WAITING, entry)
            else:
                sender.result.note(Outcome.ANSWERED, entry)
    return sender.result


class _Sender:
    """Sends one video's strokes to the store. They share a group, and so a fold."""

    def __init__(self, store: Store, view: ShotListView) -> None:
        self._store, self._view, self._removed = store, view, store.removed()
        self._voter = f"{INNINGS}{view.shots.id[:12]}"
        self._ingester = Ingester(store, ImportOptions(group=f"{SOURCE}-{view.shots.id[:12]}"))
        self.result = SendResult()

    def label(self, sent: SentClip | None) -> Annotation | None:
        """Return the annotation that the store holds from this shot list for a stroke."""
        labels = latest_labels(self._store.history(sent.clip_id)) if sent else []
        given = (x.annotation for x in labels if x.voter == self._voter and x.action == "given")
        return next(given, None)

    def shot(self, entry: Entry) -> str | None:
        """Return what a person's work says that an entry shows, if it says anything."""
        if entry.kind == "stroke":
            return entry.edits.shot
        is_false = _is_deleted_find(entry) and self._shows_no_stroke(entry)
        return NO_SHOT if is_false else None

    def _shows_no_stroke(self, entry: Entry) -> bool:
        """People also delete replays and second finds of a stroke, which do show one."""
        found = entry.prediction
        start_s, end_s = map(self._view.state.player_time, self._cut(entry))
        if found.seems_slow or (found.replay_of_s, found.maybe_replay_of_s) != (None, None):
            return False
        others = (other for other in self._view.everything if not _is_deleted_find(other))
        return not any(
            (real.start_s < end_s and start_s < real.end_s)
            or entry.contact_s - _REPLAYED_WITHIN_S < real.contact_s < found.camera_since_s
            for real in (other.prediction for other in others)
        )

    def _cut(self, entry: Entry) -> Span:
        """The part of the video, from its first frame, that the entry's clip holds or will hold."""
        if (sent := entry.edits.sent) and (clip := self._store.clip(sent.clip_id)):
            return Span(sent.start_s, sent.start_s + clip.duration_s)
        if not _is_deleted_find(entry):
            return self._view.cuts[entry.id]
        found = entry.prediction.later_by(-self._view.extent.start_s)
        start_s, end_s = found.start_s - _AROUND_FALSE_FIND_S, found.end_s + _AROUND_FALSE_FIND_S
        return Span(max(0, start_s), end_s)

    def is_outdated(self, entry: Entry) -> bool:
        """Whether the store holds a label of the stroke that the list no longer gives it."""
        if (label := self.label(entry.edits.sent)) is None:
            return False
        name, shot = self._store.vocabulary().find, self.shot(entry)
        hand = None if shot == NO_SHOT else entry.edits.hand
        return not shot or (name(label.shot or ""), label.hand) != (name(shot), hand)

    def withdraw(self, entry: Entry) -> bool:
        """Take back the stroke's label, and say whether it had one."""
        if not ((sent := entry.edits.sent) and self.label(sent)):
            return False
        withdrawal = Label(voter=self._voter, annotator=ANALYST, action="withdrawn")
        self._store.add_labels(sent.clip_id, [withdrawal])
        self.result.note(Outcome.WITHDRAWN, entry)
        return True

    def send(self, entry: Entry) -> SentClip | None:
        """Put a stroke in the store, with its label if it has one. None if that was refused."""
        view, sent, file = self._view, entry.edits.sent, None
        where = f"{view.state.name} at {clock(entry.contact_s)}"
        with TemporaryDirectory() as folder:
            if not (sent and (sent.clip_id in self._removed or self._store.clip(sent.clip_id))):
                file, span = Path(folder, "clip.mp4"), self._cut(entry)
                [cut] = write_excerpts(view.shots.video(), [span], file, sound=False)
                sent = SentClip(clip_id=content_id(file), start_s=cut.start_s)
                view.shots.edit([entry.id], sent=sent)
            if sent.clip_id in self._removed:
                self.result.note(Outcome.REMOVED, entry)
                return None
            labels = self._labels(entry, sent)
            record = ImportRecord(where, file, sent.clip_id, where, history=labels)
            summary = self._ingester.ingest(ImportBatch(SOURCE, [record]))
        refusals = [*(f"{where}: {cause}" for cause in summary.unknown), *summary.problems]
        self.result.problems += refusals
        return None if refusals else sent

    def _labels(self, entry: Entry, sent: SentClip) -> tuple[Label, ...]:
        """The analyst's label, after the model's, which shows whose the contact is."""
        if not (shot := self.shot(entry)):
            return ()
        state, found = self._view.state, entry.prediction
        contact_s = round(max(0, entry.contact_s - state.player_time(sent.start_s)), 3)
        guess = Annotation(
            shot=self._store.vocabulary().find(found.shot or ""),
            hand=found.hand,
            contact_s=None if entry.edits.added else contact_s,
        )
        said = Annotation(shot=shot)
        if shot != NO_SHOT:
            said = said.replace(hand=entry.edits.hand, contact_s=contact_s)
        return (
            Label(voter="model", annotator=state.model, kind="model", annotation=guess),
            Label(voter=self._voter, annotator=ANALYST, annotation=said),
        )


def _is_deleted_find(entry: Entry) -> bool:
    """Whether a person deleted what the model found. One who named its shot had seen a stroke."""
    return entry.edits.standing == "deleted" and not entry.edits.shot


class QueueFullError(DataError):
    """Too many visitors' clips wait for an annotator."""


def suggest(store: Store, file: Path, shot: str, shown: Annotation | None = None) -> None:
    """Keep a visitor's correction of the stroke `shown`, for review. It is never trained on."""
    waiting = [clip for clip, c in store.consensuses().items() if c.state == "suggested"]
    size = file.stat().st_size + sum(clip.bytes for clip in waiting)
    if len(waiting) >= MAX_WAITING or size > MAX_WAITING_BYTES:
        raise QueueFullError(
            "The review queue is full, so the clip was not kept. Try again another day."
        )
    read_clip(file)  # For its limits.
    annotation = (shown or Annotation()).replace(shot=shot)
    label = Label(voter=VISITORS, annotator="a visitor", kind="visitor", annotation=annotation)
    # Only the pictures are kept: a file's name, sound and tags could say who and where they are.
    with TemporaryDirectory() as folder:
        write_playable(file, copy := Path(folder, "clip.mp4"))
        record = ImportRecord("The clip", copy, name="visitor's clip", history=(label,))
        summary = Ingester(store, ImportOptions()).ingest(ImportBatch(VISITORS, [record]))
    for problem in (*summary.unknown, *summary.problems):
        raise DataError(problem)


def settle(store: Store, clip: StoredClip, annotation: Annotation, by: str) -> str:
    """Adjudicate a clip, and return the shot's name. Marks that are not given stay as they were."""
    if (annotation.contact_s or 0) > clip.duration_s:
        raise DataError(f"Contact cannot lie beyond the clip's {clip.duration_s:.2f} s.")
    # Each ruling has its own voter, so that the same one again overrules later dissent.
    voter = f"ruling/{now().isoformat()}"
    ruling = Label(voter=voter, annotator=by, kind="ruling", annotation=annotation)
    ruling = store.vocabulary().normalise_label(ruling)
    store.add_labels(clip.id, [ruling])
    return str(ruling.shot)


def unsettle(store: Store, clip: StoredClip) -> None:
    """Withdraw the latest ruling on a clip, so that the labels before it count again."""
    if not (ruling := last_ruling(store.history(clip.id))):
        raise DataError(f"Nobody has ruled on {clip}.")
    store.add_labels(clip.id, [ruling.withdrawn()])


def last_ruling(history: Sequence[Label]) -> Label | None:
    return next((x for x in reversed(active_labels(history)) if x.kind == "ruling"), None)


def revision(history: Sequence[Label]) -> int:
    """Return a number that grows whenever a person says anything of the clip."""
    return sum(label.kind != "model" for label in history)
