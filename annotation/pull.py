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
            vocabulary = store.vocabulary()
            is_removed = vocabulary.find(text) in [shot.name for shot in vocabulary.removed]
            if not vocabulary.has(text) and not is_removed:
                store.add_shot(text, "")
        except DataError as error:
            problems.append(f"The choice {text!r} cannot be a shot. {error}")
    return problems


def pull(store: Store, tasks: Sequence[LiveTask], quorum: int) -> tuple[int, list[str]]:
    """Returns how many labels were new, edited or withdrawn, and the problems.

    Deleting an annotation withdraws it. Deleting its task or its project does not. The `quorum` is
    the project's, as a task's own overlap only follows from what its clip still needs.
    """
    vocabulary, histories = store.vocabulary(), store.histories()
    stored, changed, problems = {clip.id for clip in store.clips()}, 0, []
    for task in tasks:
        if task.clip is None or task.clip not in stored:
            continue
        try:
            labels = [
                vocabulary.respelt(label)
                for label in task.model_copy(update={"overlap": quorum}).labels()
            ]
        except DataError as error:
            problems.append(f"Task {task.id} was not read: {error}.")
            continue
        before = [
            b for b in standing(histories[task.clip]) if b.voice.startswith(task.voice_prefix)
        ]
        if entries := _changes(before, labels):
            said = {label.voice: label for label in before}
            changed += sum(
                label.voice not in said or not label.says_the_same(said[label.voice])
                for label in store.add_labels(task.clip, entries)
            )
    return changed, problems


def _changes(before: Sequence[Label], labels: Sequence[Label]) -> list[Label]:
    gone = {"action": "withdrawn", "reading": Reading(), "at": now()}
    entries = {label.voice: label.model_copy(update=gone) for label in before}
    entries |= {label.voice: label for label in labels}
    for earlier in before:
        entry = entries.pop(earlier.voice)
        # What the server says now is the latest word, whatever its clock or its timestamps say.
        if not entry.adds_nothing_to(earlier):
            entries[earlier.voice] = entry.model_copy(update={"at": max(entry.at, earlier.at)})
    return list(entries.values())
