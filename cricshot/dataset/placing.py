"""Gives each clip a group, and each group a fold, so that no stroke is both taught and scored."""

from collections import Counter
from functools import cached_property

from cricshot.dataset.corpus import FOLDS
from cricshot.dataset.store import Store, StoredClip
from cricshot.dataset.twins import Fingerprint, TwinFinder

ALONE = "alone-"
"""How a group's name starts when nobody has said which match its clip is of."""


class Placer:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.notes: dict[str, None] = {}

    def place(
        self,
        clip_id: str,
        fingerprint: Fingerprint,
        group: str | None,
        fold: int | None,
        shot: str | None,
    ) -> tuple[str, int]:
        """For a new clip. Where its group or fold is open, it goes with any copy of its footage."""
        twins = (self._store.clip(twin.clip) for twin in self._twins.twins_of(fingerprint))
        twin = next(filter(None, twins), None)
        group = group or (twin.group if twin else f"{ALONE}{clip_id[:12]}")
        fold = self._fold(group, fold, twin.fold if twin else self._scarcest(shot))
        if twin and twin.fold != fold:
            self.notes["Some footage is in two folds. `cricshot dataset audit` lists it."] = None
        self._counts[fold, shot] += 1
        self._twins.add(clip_id, fingerprint)
        return group, fold

    def regroup(self, clip: StoredClip, group: str | None, fold: int | None) -> None:
        """A clip that stood alone joins its match once that is named. No other clip ever moves."""
        if not group or group == clip.group or group.startswith(ALONE):
            return
        if clip.group.startswith(ALONE):
            self._store.regroup(clip.group, group, self._fold(group, fold, clip.fold))
        else:
            self.notes[f"Clips of {clip.group} stay in that group, and do not join {group}."] = None

    def _fold(self, group: str, listed: int | None, otherwise: int) -> int:
        fold = self._store.folds().get(group, otherwise if listed is None else listed)
        if listed not in (None, fold):
            self.notes[f"The group {group} stays in fold {fold}, though listed in {listed}."] = None
        return fold

    def _scarcest(self, shot: str | None) -> int:
        sizes = Counter(fold for fold, _ in self._counts.elements())
        return min(FOLDS, key=lambda fold: (self._counts[fold, shot], sizes[fold]))

    @cached_property
    def _counts(self) -> Counter[tuple[int, str | None]]:
        return Counter((c.fold, v.reading.shot) for c, v in self._store.verdicts().items())

    @cached_property
    def _twins(self) -> TwinFinder:
        finder = TwinFinder()
        for clip_id, content in self._store.fingerprints().items():
            finder.add(clip_id, Fingerprint.from_bytes(content))
        return finder
