"""Brings the project's labels into the store."""

from collections.abc import Iterable, Sequence

from annotation.studio import LiveTask
from cricshot.dataset.labels import Label, Reading, now, standing
from cricshot.dataset.store import Store
from cricshot.errors import DataError


def adopt_shots(store: Store, offered: Iterable[str]) -> list[str]:
    """Take in any shot that was added in Label Studio's own editor. Returns the problems."""
    problems = []
    for text in offered:
        try:
            if not store.vocabulary().has(text):
                store.add_shot(text, "")
        except DataError as error:
            problems.append(f"The choice {text!r} cannot be a shot. {error}")
    return problems


def pull(store: Store, tasks: Sequence[LiveTask]) -> tuple[int, list[str]]:
    """Returns how many labels were new, edited or withdrawn, and the problems.

    Deleting an annotation withdraws it. Deleting its task or its project does not.
    """
    vocabulary, histories = store.vocabulary(), store.histories()
    stored, changed, problems = {clip.id for clip in store.clips()}, 0, []
    for task in tasks:
        if task.clip is None or task.clip not in stored:
            continue
        try:
            labels = [vocabulary.respelt(label) for label in task.labels()]
        except DataError as error:
            problems.append(f"Task {task.id} was not read: {error}.")
            continue
        before = [
            b for b in standing(histories[task.clip]) if b.voice.startswith(task.voice_prefix)
        ]
        if entries := _changes(before, labels):
            changed += len(store.add_labels(task.clip, entries))
    return changed, problems


def _changes(before: Sequence[Label], labels: Sequence[Label]) -> list[Label]:
    gone = {"action": "withdrawn", "reading": Reading(), "at": now()}
    entries = {label.voice: label.model_copy(update=gone) for label in before}
    entries |= {label.voice: label for label in labels}
    for earlier in before:
        entry = entries.pop(earlier.voice)
        # What the server says now is the latest word, whatever its clock or its timestamps say.
        if not entry.says_the_same(earlier):
            entries[earlier.voice] = entry.model_copy(update={"at": max(entry.at, earlier.at)})
    return list(entries.values())
