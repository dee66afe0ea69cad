"""Snapshots of the settled clips. Training reads one of these, and never the changing store."""

import hashlib
from functools import cached_property
from operator import not_

from pydantic import Field

from cricshot.dataset.labels import (
    Frozen,
    StoredAnnotation,
    Taught,
    Vocabulary,
    find_consensus,
    prefilled_marks,
)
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
    prefilled: tuple[Taught, ...] = Field(default=(), exclude_if=not_)
    """The marks that are a model's own, which people let stand."""


class Snapshot(Frozen, frozen=True):
    """The settled clips of one store at one moment. Its id is a hash of its content.

    A field that 0.1.0 lacked is left out while it is empty, so that its snapshots keep their ids.
    """

    store: str
    entries: tuple[SnapshotEntry, ...]
    """The clips that show a shot."""
    no_shots: tuple[SnapshotEntry, ...] = Field(default=(), exclude_if=not_)
    """The clips that show none, which only the spotter and the gate learn from."""

    @property
    def everything(self) -> tuple[SnapshotEntry, ...]:
        return self.entries + self.no_shots

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:12]

    def new_since(self, earlier: "Snapshot | None", vocabulary: Vocabulary) -> int:
        """Count the clips that have gained or changed their label, but not losses or renames."""
        before, after = (
            {(entry.clip, vocabulary.find(entry.annotation.shot or "")) for entry in entries}
            for entries in (earlier.everything if earlier else (), self.everything)
        )
        return len(after - before)


def current_snapshot(store: Store) -> Snapshot:
    """Take a snapshot without saving it."""
    names, clips, histories = Pseudonyms(store), store.clips(), store.histories()
    entries = [
        SnapshotEntry(
            clip=clip.id,
            file=store.path(clip).relative_to(store.folder).as_posix(),
            source=names.of(clip.source),
            group=names.of(clip.group),
            fold=clip.fold,
            annotation=consensus.annotation,
            prefilled=prefilled_marks(consensus.annotation, histories[clip.id]),
        )
        for clip in sorted(clips, key=lambda clip: clip.id)
        if (consensus := find_consensus(histories[clip.id])).state == "settled"
    ]
    return Snapshot(
        store=store.id,
        entries=tuple(entry for entry in entries if entry.annotation.shot != NO_SHOT),
        no_shots=tuple(entry for entry in entries if entry.annotation.shot == NO_SHOT),
    )


def record_snapshot(store: Store) -> Snapshot:
    """Take a snapshot and save it in the store."""
    snapshot = current_snapshot(store)
    store.add_snapshot(snapshot.id, snapshot.model_dump_json())
    return snapshot


def load_snapshot(store: Store, snapshot_id: str) -> Snapshot:
    return Snapshot.model_validate_json(store.snapshot_content(snapshot_id))
