"""Sends a shot list's strokes to the store: the checked with their labels, the unsure without."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from cricshot.dataset.importers.offer import Found, Offer
from cricshot.dataset.intake import Intake, Options, Summary
from cricshot.dataset.labels import Label, Reading, standing
from cricshot.dataset.store import Store
from cricshot.files import content_id
from cricshot.innings.entries import Entry, Filter, Sent
from cricshot.innings.view import View
from cricshot.progress import Progress, silent
from cricshot.video.excerpts import write_excerpts
from cricshot.wording import clock

SOURCE, ANALYST = "innings", "the analyst"


def send_checked(store: Store, view: View, progress: Progress = silent) -> Summary:
    """Every stroke whose shot a person has named. Sending again brings the labels up to date.

    A stroke that has since been deleted, or given back to the model, has its label withdrawn.
    """
    checked = [entry for entry in Filter()(view.everything) if entry.status == "checked"]
    for entry in view.everything:
        if entry.edits.sent and entry not in checked:
            clip_id, voice = entry.edits.sent.clip_id, _voice(view)
            if any(label.voice == voice for label in standing(store.history(clip_id))):
                store.add_labels(
                    clip_id, [Label(voice=voice, annotator=ANALYST, action="withdrawn")]
                )
    return _send(store, view, checked, progress)


def send_unsure(store: Store, view: View, progress: Progress = silent) -> Summary:
    """Unlabelled, so that the next sync puts them before the annotators."""
    return _send(store, view, Filter(unsure_only=True)(view.everything), progress)


def _send(store: Store, view: View, entries: Sequence[Entry], progress: Progress) -> Summary:
    """The strokes of one video share a group, and so a fold."""
    name, removed = view.state.name, store.removed()
    options = Options(group=f"{SOURCE}-{view.shots.id[:12]}")
    intake, summary = Intake(store, options), Summary()
    for done, entry in enumerate(entries):
        progress("Sending", done / len(entries))
        sent, file = entry.edits.sent, None
        if sent and sent.clip_id in removed:
            continue
        with TemporaryDirectory() as folder:
            if not (sent and store.clip(sent.clip_id)):
                file, span = Path(folder, "clip.mp4"), view.spans[entry.id]
                [cut] = write_excerpts(view.shots.video(), [span], file, sound=False)
                sent = Sent(clip_id=content_id(file), start_s=cut.start_s)
                view.shots.edit([entry.id], sent=sent)
            where = f"{name} at {clock(entry.find.contact_s)}"
            offer = Offer(where, file, sent.clip_id, where, history=_labels(view, entry, sent))
            summary = intake.take(Found(SOURCE, [offer]))
    return summary


def _labels(view: View, entry: Entry, sent: Sent) -> tuple[Label, ...]:
    if entry.status != "checked":
        return ()
    contact_s = round(max(0, entry.find.contact_s - sent.start_s), 3)
    reading = Reading(shot=entry.shot, hand=entry.edits.hand, contact_s=contact_s)
    return (Label(voice=_voice(view), annotator=ANALYST, reading=reading),)


def _voice(view: View) -> str:
    return f"{SOURCE}/{view.shots.id[:12]}"
