"""Finds near-duplicates: the same footage, though re-encoded, resized, trimmed or mirrored.

Deliveries from one end of one match look alike frame by frame. So similar frames only make a
candidate, and near-duplicates must also *change* alike from one frame to the next.
"""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from safetensors.numpy import load, save

from cricshot.arrays import Floats, Image
from cricshot.dataset.store import Store, StoredClip
from cricshot.progress import Progress, silent, track
from cricshot.video.clip import Clip

_SIDE, _COARSE_SIDE = 24, 12
_PROBES, _PROBE_EVERY = 5, 5
_MIN_SIMILAR_FRAMES, _MIN_SIMILAR_CHANGES = 0.8, 0.85
_GAP_S = 0.12
_MIN_CHANGES = 3
_MAX_CANDIDATES = 8
_SAME_GREY, _SAME_TIME_S = 16, 0.002


@dataclass(frozen=True)
class Fingerprint:
    """A tiny copy of each of a clip's frames, with its time in seconds."""

    times: Floats
    frames: Image
    """Grey thumbnails, (N, side, side)."""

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

    def descriptors(self) -> Floats:
        """Return a unit vector for each frame, (N, size)."""
        cell = _SIDE // _COARSE_SIDE
        return _unit(self.frames.reshape(-1, _COARSE_SIDE, cell, _COARSE_SIDE, cell).mean((2, 4)))


@dataclass(frozen=True)
class NearDuplicate:
    """A match in a `DuplicateIndex`: its id, and the correlation of the two clips' changes."""

    clip: str
    similarity: float
    mirrored: bool


class DuplicateIndex:
    """Fingerprints in memory, to be searched for near-duplicates."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[Fingerprint, Floats]] = {}

    def add(self, clip_id: str, fingerprint: Fingerprint) -> None:
        self._known[clip_id] = fingerprint, fingerprint.descriptors()

    def find(self, fingerprint: Fingerprint) -> list[NearDuplicate]:
        """Return the near-duplicates among the clips added so far, the most similar first."""
        forms = [(form, form.descriptors()) for form in (fingerprint, fingerprint.mirrored())]
        descriptors = np.concatenate([every[::_PROBE_EVERY] for _, every in forms])
        nearness = {name: (descriptors @ known.T).max() for name, (_, known) in self._known.items()}
        duplicates = []
        for name in sorted(nearness, key=nearness.__getitem__)[::-1][:_MAX_CANDIDATES]:
            if nearness[name] >= _MIN_SIMILAR_FRAMES:
                other, theirs = self._known[name]
                scores = [_same_changes(form, other, ours @ theirs.T) for form, ours in forms]
                if max(scores) >= _MIN_SIMILAR_CHANGES:
                    duplicates.append(NearDuplicate(name, max(scores), scores[1] > scores[0]))
        return sorted(duplicates, key=lambda duplicate: -duplicate.similarity)


def _same_changes(one: Fingerprint, other: Fingerprint, similarity: Floats) -> float:
    """Return the best correlation of their changes, with the clips aligned at a similar frame.

    `similarity` is (N, M): of each frame of the one to each of the other.
    """
    rows = np.argsort(-similarity.max(axis=1))[:_PROBES]
    shifts = {round(other.times[similarity[row].argmax()] - one.times[row], 3) for row in rows}
    return max(_correlation(one, other, shift) for shift in shifts)


def _correlation(one: Fingerprint, other: Fingerprint, shift_s: float) -> float:
    first, last = max(0, -shift_s), min(one.times[-1], other.times[-1] - shift_s)
    starts = one.times[(one.times >= first - 1e-3) & (one.times + _GAP_S <= last + 0.02)]
    if len(starts) < _MIN_CHANGES:
        return 0
    ours, theirs = _changes(one, starts), _changes(other, starts + shift_s)
    return float(np.median((ours * theirs).sum(axis=1)))


def _changes(fingerprint: Fingerprint, starts: Floats) -> Floats:
    midpoints = (fingerprint.times[:-1] + fingerprint.times[1:]) / 2
    before, after = fingerprint.frames[np.searchsorted(midpoints, [starts, starts + _GAP_S])]
    return _unit(after.astype(np.float32) - before)


def _unit(pictures: Floats) -> Floats:
    flat = pictures.reshape(len(pictures), -1).astype(np.float32)
    centred = flat - flat.mean(axis=1, keepdims=True)
    unit: Floats = centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-3)
    return unit


@dataclass(frozen=True)
class DuplicatePair:
    """Two clips in the store that show the same footage, with their settled shots."""

    first: StoredClip
    second: StoredClip
    mirrored: bool
    shots: tuple[str | None, str | None]

    @property
    def leaks(self) -> bool:
        """Whether the two lie in different folds."""
        return self.first.fold != self.second.fold

    @property
    def conflicts(self) -> bool:
        """Whether the two are settled as different shots."""
        return all(self.shots) and self.shots[0] != self.shots[1]


def find_duplicates(store: Store, progress: Progress = silent) -> list[DuplicatePair]:
    """Find each pair of near-duplicates in the store, the earlier clip first."""
    consensuses, index, pairs = store.consensuses(), DuplicateIndex(), []
    clips = {clip.id: clip for clip in consensuses}
    fingerprints = store.fingerprints(clips)
    for clip in track(consensuses, "Looking for near-duplicates", progress):
        fingerprint = Fingerprint.from_bytes(fingerprints[clip.id])
        for duplicate in index.find(fingerprint):
            first = clips[duplicate.clip]
            shots = consensuses[first].shot, consensuses[clip].shot
            pairs.append(DuplicatePair(first, clip, duplicate.mirrored, shots))
        index.add(clip.id, fingerprint)
    return pairs
