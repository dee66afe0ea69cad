"""Ruling on a clip, to end a dispute or mend a label, and taking a ruling back."""

from collections.abc import Sequence

from cricshot.dataset.labels import Label, Reading, now, opinions
from cricshot.dataset.store import Store, StoredClip
from cricshot.errors import DataError


def settle(store: Store, clip: StoredClip, reading: Reading, by: str) -> str:
    """Rule on a clip, and return the shot's name. Marks that are not given stay as they were."""
    if (reading.contact_s or 0) > clip.duration_s:
        raise DataError(f"Contact cannot lie beyond the clip's {clip.duration_s:.2f} s.")
    # Each ruling has its own voice, so that the same one again overrules later dissent.
    ruling = Label(
        voice=f"ruling/{now().isoformat()}", annotator=by, kind="ruling", reading=reading
    )
    ruling = store.vocabulary().respelt(ruling)
    store.add_labels(clip.id, [ruling])
    return str(ruling.reading.shot)


def unsettle(store: Store, clip: StoredClip) -> None:
    """Withdraw the latest ruling on a clip, so that the labels before it count again."""
    if not (ruling := last_ruling(store.history(clip.id))):
        raise DataError(f"Nobody has ruled on {clip}.")
    gone = {"action": "withdrawn", "reading": Reading(), "at": max(now(), ruling.at)}
    store.add_labels(clip.id, [ruling.model_copy(update=gone)])


def last_ruling(history: Sequence[Label]) -> Label | None:
    return next((label for label in reversed(opinions(history)) if label.kind == "ruling"), None)


def revision(history: Sequence[Label]) -> int:
    """A number that grows whenever a person says anything of the clip."""
    return sum(label.kind != "model" for label in history)
