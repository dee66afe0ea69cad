"""Gives each clip a group, and each group a fold, so that no stroke is both taught and scored."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from cricshot.dataset.duplicates import DuplicateIndex, Fingerprint
from cricshot.dataset.pseudonyms import is_pseudonym
from cricshot.dataset.store import Store, StoredClip

FOLDS = range(5)
UNGROUPED = "alone-"
"""How a group's name starts when nobody has said which match its clip is of."""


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
    """Its caller keeps other writers out, from each answer until the clip is in the store."""

    def __init__(self, store: Store) -> None:
        self._store, self._twins = store, DuplicateIndex()
        self._counts: Counter[tuple[int, str | None]] = Counter()
        self._seen: set[str] = set()
        self._known_as: dict[str, str] = {}
        """The store's own name for a group that came under a pseudonym."""
        self.notes: dict[str, None] = {}

    def assign(
        self,
        clip_id: str,
        fingerprint: Fingerprint,
        group: str | None,
        fold: int | None,
        shot: str | None,
    ) -> tuple[str, int]:
        """For a new clip. Where its group or fold is open, it goes with any copy of its footage."""
        self._catch_up()
        twins = (self._store.clip(twin.clip) for twin in self._twins.find(fingerprint))
        twin = next(filter(None, twins), None)
        group = group or (twin.group if twin else f"{UNGROUPED}{clip_id[:12]}")
        group = self._known_as.get(group, group)
        fold = self._fold(group, fold, twin.fold if twin else _scarcest(self._counts, [shot]))
        if twin and twin.fold != fold:
            self.notes["Some footage is in two folds. `cricshot dataset audit` lists it."] = None
        self._counts[fold, shot] += 1
        self._twins.add(clip_id, fingerprint)
        self._seen.add(clip_id)
        return group, fold

    def regroup(self, clip: StoredClip, group: str | None, fold: int | None) -> None:
        """A clip that stood alone joins its match once that is named. No other changes fold."""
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
            for clip_id, content in self._store.fingerprints_of(unseen).items():
                self._twins.add(clip_id, Fingerprint.from_bytes(content))
            self._seen |= unseen
            consensuses = self._store.consensuses()
            self._counts = Counter(
                (clip.fold, v.annotation.shot) for clip, v in consensuses.items()
            )

    def _fold(self, group: str, listed: int | None, otherwise: int) -> int:
        fold = self._store.folds().get(group, otherwise if listed is None else listed)
        if listed not in (None, fold):
            self.notes[f"The group {group} stays in fold {fold}, though listed in {listed}."] = None
        return fold
