"""What in the store would mislead training or flatter its scores."""

from dataclasses import dataclass

from cricshot.dataset.store import Store, StoredClip
from cricshot.dataset.twins import Fingerprint, TwinFinder
from cricshot.progress import Progress, silent


@dataclass(frozen=True)
class Duplicate:
    first: StoredClip
    second: StoredClip
    mirrored: bool
    shots: tuple[str | None, str | None]

    @property
    def leaks(self) -> bool:
        return self.first.fold != self.second.fold

    @property
    def conflicts(self) -> bool:
        return all(self.shots) and self.shots[0] != self.shots[1]


def find_duplicates(store: Store, progress: Progress = silent) -> list[Duplicate]:
    verdicts, fingerprints, finder = store.verdicts(), store.fingerprints(), TwinFinder()
    clips = {clip.id: clip for clip in verdicts}
    duplicates = []
    for done, clip in enumerate(verdicts):
        progress("Looking for near-duplicates", done / len(verdicts))
        fingerprint = Fingerprint.from_bytes(fingerprints[clip.id])
        for twin in finder.twins_of(fingerprint):
            first = clips[twin.clip]
            shots = verdicts[first].reading.shot, verdicts[clip].reading.shot
            duplicates.append(Duplicate(first, clip, twin.mirrored, shots))
        finder.add(clip.id, fingerprint)
    return duplicates
