"""Gives each clip a group, and each group a fold, so that no footage leaks across folds."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from cricshot.dataset.duplicates import DuplicateIndex, Fingerprint
from cricshot.dataset.importers import ImportRecord
from cricshot.dataset.pseudonyms import is_pseudonym
from cricshot.dataset.store import Store, StoredClip

FOLDS = range(5)
UNGROUPED = "alone-"
"""The prefix of a clip's own group, which it has until somebody names its match."""


def deal_folds(groups: Sequence[str], shots: Sequence[str | None]) -> list[int]:
    """Each clip's fold, by the store's rule, when all are known at once. Large groups go first."""
    members = defaultdict(list)
    for group, shot in zip(groups, shots, strict=True):
        members[group].append(shot)
    folds, counts = {}, Counter[tuple[int, str | None]]()
    for group, own in sorted(members.items(), key=lambda pair: -len(pair[1])):
        folds[group] = _scarcest(counts, own)
        counts.update((folds[group], shot) for shot in own)
    return [folds[group] for group in groups]


def _scarcest(counts: Counter[tuple[int, str | None]], shots: Sequence[str | None]) -> int:
    """The fold that has the fewest clips of a new group's shots, and then the fewest of all."""
    sizes = Counter(fold for fold, _ in counts.elements())
    return min(FOLDS, key=lambda fold: (sum(counts[fold, shot] for shot in shots), sizes[fold]))


class FoldAssigner:
    """Assigns groups and folds to new clips, and balances each shot over the folds.

    Its caller must keep other writers out, from each assignment until the clip is in the store.
    """

    def __init__(self, store: Store) -> None:
        self._store, self._index = store, DuplicateIndex()
        self._counts: Counter[tuple[int, str | None]] = Counter()
        self._seen: set[str] = set()
        self._known_as: dict[str, str] = {}
        """The store's own name for a group that came under a pseudonym."""
        self.notes: dict[str, None] = {}

    def assign(
        self, clip_id: str, fingerprint: Fingerprint, record: ImportRecord, shot: str | None
    ) -> tuple[str, int]:
        """Return a new clip's group and fold. One that is not given follows any near-duplicate."""
        self._catch_up()
        matches = (self._store.clip(match.clip) for match in self._index.find(fingerprint))
        duplicate = next(filter(None, matches), None)
        group = record.group or (duplicate.group if duplicate else f"{UNGROUPED}{clip_id[:12]}")
        group = self._known_as.get(group, group)
        otherwise = duplicate.fold if duplicate else _scarcest(self._counts, [shot])
        fold = self._fold(group, record.fold, otherwise)
        if duplicate and duplicate.fold != fold:
            self.notes["Some footage is in two folds. `cricshot dataset audit` lists it."] = None
        self._counts[fold, shot] += 1
        self._index.add(clip_id, fingerprint)
        self._seen.add(clip_id)
        return group, fold

    def regroup(self, clip: StoredClip, group: str | None, fold: int | None) -> None:
        """Move an ungrouped clip to its match once that is named. No other clip changes fold."""
        if not group or group == clip.group or group.startswith(UNGROUPED):
            return
        if clip.group.startswith(UNGROUPED):
            group = self._known_as.get(group, group)
            self._store.regroup(clip.group, group, self._fold(group, fold, clip.fold))
        elif is_pseudonym(group):
            self._known_as.setdefault(group, clip.group)
        elif is_pseudonym(clip.group) and self._store.folds().get(group, clip.fold) == clip.fold:
            self._store.regroup(clip.group, group, clip.fold)
        else:
            self.notes[f"Clips of {clip.group} stay in that group, and do not join {group}."] = None

    def _catch_up(self) -> None:
        """Take note of the clips that others have added, before this import or during it."""
        if unseen := self._store.clip_ids() - self._seen:
            for clip_id, content in self._store.fingerprints(unseen).items():
                self._index.add(clip_id, Fingerprint.from_bytes(content))
            self._seen |= unseen
            consensuses = self._store.consensuses().items()
            self._counts = Counter((clip.fold, consensus.shot) for clip, consensus in consensuses)

    def _fold(self, group: str, listed: int | None, otherwise: int) -> int:
        fold = self._store.folds().get(group, otherwise if listed is None else listed)
        if listed not in (None, fold):
            self.notes[f"The group {group} stays in fold {fold}, though listed in {listed}."] = None
        return fold
