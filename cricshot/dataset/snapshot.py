"""Snapshots of the settled clips. Training reads one of these, and never the changing store."""

import hashlib
from functools import cached_property

from cricshot.dataset.labels import Frozen, StoredAnnotation, Vocabulary
from cricshot.dataset.pseudonyms import Pseudonyms
from cricshot.dataset.store import Store
from cricshot.shots import NO_SHOT


class SnapshotEntry(Frozen, frozen=True):
    """One settled clip, with its consensus annotation."""

    clip: str
    file: str
    """Its path under the store's folder."""
    source: str
    group: str
    """A pseudonym, as the source is, since both reach bundles that may be published."""
    fold: int
    annotation: StoredAnnotation


class Snapshot(Frozen, frozen=True):
    """The settled clips of one store at one moment. Its id is a hash of its content."""

    store: str
    entries: tuple[SnapshotEntry, ...]

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:12]

    def new_since(self, earlier: "Snapshot | None", vocabulary: Vocabulary) -> int:
        """Count the clips that have gained or changed their shot, but not losses or renames."""
        before, after = (
            {(entry.clip, vocabulary.find(entry.annotation.shot or "")) for entry in entries}
            for entries in (earlier.entries if earlier else (), self.entries)
        )
        return len(after - before)


def current_snapshot(store: Store) -> Snapshot:
    """Take a snapshot without saving it."""
    names = Pseudonyms(store)
    entries = [
        SnapshotEntry(
            clip=clip.id,
            file=store.path(clip).relative_to(store.folder).as_posix(),
            source=names.of(clip.source),
            group=names.of(clip.group),
            fold=clip.fold,
            annotation=consensus.annotation,
        )
        for clip, consensus in store.consensuses().items()
        if consensus.state == "settled" and consensus.shot != NO_SHOT
    ]
    return Snapshot(store=store.id, entries=tuple(sorted(entries, key=lambda entry: entry.clip)))


def record_snapshot(store: Store) -> Snapshot:
    """Take a snapshot and save it in the store."""
    snapshot = current_snapshot(store)
    store.add_snapshot(snapshot.id, snapshot.model_dump_json())
    return snapshot


def load_snapshot(store: Store, snapshot_id: str) -> Snapshot:
    return Snapshot.model_validate_json(store.snapshot_content(snapshot_id))
