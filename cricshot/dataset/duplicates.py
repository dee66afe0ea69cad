"""Finds clips that show the same footage, though re-encoded, resized, trimmed or mirrored.

Deliveries from one end of one match look alike frame by frame. So a likeness of single frames only
makes a candidate, and twins must also *change* alike from one frame to the next.
"""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from safetensors.numpy import load, save

from cricshot.arrays import Floats, Image
from cricshot.dataset.store import Store, StoredClip
from cricshot.progress import Progress, silent
from cricshot.video.clip import Clip

_SIDE, _COARSE_SIDE = 24, 12
_PROBES, _PROBE_EVERY = 5, 5
_LIKE_FRAMES, _LIKE_CHANGES = 0.8, 0.85
_GAP_S = 0.12
_FEWEST_CHANGES = 3
_MOST_CANDIDATES = 8
_SAME_GREY, _SAME_TIME_S = 16, 0.002


@dataclass(frozen=True)
class Fingerprint:
    times: Floats
    frames: Image
    """(N, side, side), grey."""

    @classmethod
    def of(cls, clip: Clip) -> Self:
        greys = (cv2.cvtColor(clip.rgb(i), cv2.COLOR_RGB2GRAY) for i in range(len(clip)))
        small = [cv2.resize(grey, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA) for grey in greys]
        return cls(np.array(clip.times), np.stack(small))

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        return cls(**load(content))

    def to_bytes(self) -> bytes:
        return save(vars(self))

    def is_same_video(self, other: "Fingerprint") -> bool:
        """Whether the two show the same frames at the same times, give or take a new encoding."""
        if self.times.shape != other.times.shape:
            return False
        apart = np.abs(self.frames.astype(np.int16) - other.frames).max()
        return bool(apart <= _SAME_GREY and np.allclose(self.times, other.times, 0, _SAME_TIME_S))

    def mirrored(self) -> "Fingerprint":
        return Fingerprint(self.times, self.frames[..., ::-1])

    def looks(self) -> Floats:
        """(N, size) unit vectors."""
        cell = _SIDE // _COARSE_SIDE
        return _unit(self.frames.reshape(-1, _COARSE_SIDE, cell, _COARSE_SIDE, cell).mean((2, 4)))


@dataclass(frozen=True)
class NearDuplicate:
    clip: str
    likeness: float
    mirrored: bool


class DuplicateIndex:
    def __init__(self) -> None:
        self._known: dict[str, tuple[Fingerprint, Floats]] = {}

    def add(self, clip_id: str, fingerprint: Fingerprint) -> None:
        self._known[clip_id] = fingerprint, fingerprint.looks()

    def find(self, fingerprint: Fingerprint) -> list[NearDuplicate]:
        """Among the clips added so far, the likest first."""
        forms = [(form, form.looks()) for form in (fingerprint, fingerprint.mirrored())]
        looks = np.concatenate([every[::_PROBE_EVERY] for _, every in forms])
        likeness = {name: (looks @ other.T).max() for name, (_, other) in self._known.items()}
        twins = []
        for name in sorted(likeness, key=likeness.__getitem__)[::-1][:_MOST_CANDIDATES]:
            if likeness[name] >= _LIKE_FRAMES:
                other, theirs = self._known[name]
                scores = [_same_changes(form, other, ours @ theirs.T) for form, ours in forms]
                twins.append(NearDuplicate(name, max(scores), scores[1] > scores[0]))
        twins.sort(key=lambda twin: -twin.likeness)
        return [twin for twin in twins if twin.likeness >= _LIKE_CHANGES]


def _same_changes(one: Fingerprint, other: Fingerprint, likeness: Floats) -> float:
    """The best correlation of their changes, with the clips laid together at a like frame.

    `likeness` is (N, M): of each frame of the one to each of the other.
    """
    rows = np.argsort(-likeness.max(axis=1))[:_PROBES]
    shifts = {round(other.times[likeness[row].argmax()] - one.times[row], 3) for row in rows}
    return max(_correlation(one, other, shift) for shift in shifts)


def _correlation(one: Fingerprint, other: Fingerprint, shift_s: float) -> float:
    first, last = max(0, -shift_s), min(one.times[-1], other.times[-1] - shift_s)
    starts = one.times[(one.times >= first - 1e-3) & (one.times + _GAP_S <= last + 0.02)]
    if len(starts) < _FEWEST_CHANGES:
        return 0
    ours, theirs = _changes(one, starts), _changes(other, starts + shift_s)
    return float(np.median((ours * theirs).sum(axis=1)))


def _changes(fingerprint: Fingerprint, starts: Floats) -> Floats:
    handovers = (fingerprint.times[:-1] + fingerprint.times[1:]) / 2
    before, after = (
        fingerprint.frames[np.searchsorted(handovers, starts + s)] for s in (0, _GAP_S)
    )
    return _unit(after.astype(np.float32) - before)


def _unit(pictures: Floats) -> Floats:
    flat = pictures.reshape(len(pictures), -1).astype(np.float32)
    centred = flat - flat.mean(axis=1, keepdims=True)
    unit: Floats = centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-3)
    return unit


@dataclass(frozen=True)
class DuplicatePair:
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


def find_duplicates(store: Store, progress: Progress = silent) -> list[DuplicatePair]:
    consensuses, fingerprints, finder = store.consensuses(), store.fingerprints(), DuplicateIndex()
    clips = {clip.id: clip for clip in consensuses}
    duplicates = []
    for done, clip in enumerate(consensuses):
        progress("Looking for near-duplicates", done / len(consensuses))
        fingerprint = Fingerprint.from_bytes(fingerprints[clip.id])
        for twin in finder.find(fingerprint):
            first = clips[twin.clip]
            shots = consensuses[first].annotation.shot, consensuses[clip].annotation.shot
            duplicates.append(DuplicatePair(first, clip, twin.mirrored, shots))
        finder.add(clip.id, fingerprint)
    return duplicates
