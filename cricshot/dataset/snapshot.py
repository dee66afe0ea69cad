"""The settled clips at one moment. Training reads this, and never the changing store."""

import hashlib
from functools import cached_property

from pydantic import BaseModel, ConfigDict

from cricshot.dataset.labels import StoredAnnotation, Vocabulary
from cricshot.dataset.pseudonyms import Pseudonyms
from cricshot.dataset.store import Store
from cricshot.shots import NO_SHOT


class SnapshotEntry(BaseModel):
    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True)

    clip: str
    file: str
    """Its path under the store's folder."""
    source: str
    group: str
    """A pseudonym, as the source is, since both reach bundles that may be published."""
    fold: int
    annotation: StoredAnnotation


class Snapshot(BaseModel):
    model_config = ConfigDict(frozen=True)

    store: str
    entries: tuple[SnapshotEntry, ...]

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:12]

    def new_since(self, earlier: "Snapshot | None", vocabulary: Vocabulary) -> int:
        """How many clips have gained or changed their shot. A loss or a renaming is not new."""
        before, after = (
            {(entry.clip, vocabulary.find(entry.annotation.shot or "")) for entry in entries}
            for entries in (earlier.entries if earlier else (), self.entries)
        )
        return len(after - before)


def current_snapshot(store: Store) -> Snapshot:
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
        if consensus.state == "settled" and consensus.annotation.shot != NO_SHOT
    ]
    return Snapshot(store=store.id, entries=tuple(sorted(entries, key=lambda entry: entry.clip)))


def record_snapshot(store: Store) -> Snapshot:
    snapshot = current_snapshot(store)
    store.add_snapshot(snapshot.id, snapshot.model_dump_json())
    return snapshot


def load_snapshot(store: Store, snapshot_id: str) -> Snapshot:
    return Snapshot.model_validate_json(store.snapshot_content(snapshot_id))
