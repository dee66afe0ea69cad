"""Finds the clips that look like one match or net session, so that they are held out together."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import squareform

from cricshot.arrays import Floats, Ints, normalise
from cricshot.features.appearance import COMPONENTS
from cricshot.finetuning.class_selection import FEWEST_FOLDS
from cricshot.models.memory import Memory, MemoryClip

SAME_SESSION, SAME_FOOTAGE = 0.35, 0.8
"""Cosine similarities: the mean between two sets of clips, and that of a clip with its copy."""


@dataclass(frozen=True)
class Sessions:
    """A memory whose clips from stores have been sorted into sessions."""

    memory: Memory
    """Each session lies in one fold, and a parent's guess that this would flatter is gone."""
    rows: list[list[int]]
    """For each session, its places in the memory."""
    confined: dict[str, list[int]]
    """The shots that would have one fold, each with the rows of its sessions, which stay split."""


def footage_looks(memory: Memory) -> Floats:
    """Unit vectors, (N, size), of how each clip's mean token differs from the public clips' mean.

    The mean over frames and places keeps the ground, the light and the kit, and little of the shot.
    """
    values, present = memory.batch["appearance"]
    frames = values.reshape(*present.shape, -1, COMPONENTS).mean(axis=2) * present[..., None]
    means = frames.sum(axis=1) / present.sum(axis=1, keepdims=True)
    return normalise(means - means[_public(memory.clips)].mean(axis=0))


def cluster_sessions(looks: Floats, groups: Sequence[str], least: float = SAME_SESSION) -> Ints:
    """A session's number for each clip, by average linkage. No group or pair of copies is split."""
    if len(looks) < 2:
        return np.zeros(len(looks), int)
    names = np.array(groups)
    _, units = connected_components((names[:, None] == names) | (looks @ looks.T >= SAME_FOOTAGE))
    # The mean similarity of two sets of unit vectors is the product of their means.
    means = np.stack([looks[units == unit].mean(axis=0) for unit in range(units.max() + 1)])[units]
    distances = np.where(units[:, None] == units, 0, 1 - means @ means.T)
    tree = linkage(squareform(distances, checks=False), "average")
    return np.asarray(fcluster(tree, 1 - least, "distance"))


def find_sessions(memory: Memory, labels: Sequence[str], learnt: Sequence[MemoryClip]) -> Sessions:
    """Sort the stores' clips into sessions, and move each session into one fold.

    `labels` are the shots to be scored, and `learnt` is what the parent was trained on.
    """
    clips, looks = memory.clips, footage_looks(memory)
    stored = [row for row, clip in enumerate(clips) if clip.store]
    numbers = cluster_sessions(looks[stored], [clips[r].group or clips[r].id for r in stored])
    sessions = [np.array(stored)[numbers == number].tolist() for number in np.unique(numbers)]
    copies = _folds_of_copies(clips, looks, stored)
    folds, confined = _joined_folds(clips, sessions, copies), {}
    while shot := _confined_shot(clips, folds, sessions, [s for s in labels if s not in confined]):
        theirs = [rows for rows in sessions if any(clips[row].label == shot for row in rows)]
        confined[shot] = [row for rows in theirs for row in rows]
        for row in confined[shot]:
            folds[row] = clips[row].fold
    unfair = _unfair_guesses(clips, folds, sessions, copies.keys(), learnt)
    moved = tuple(
        clip.model_copy(update={"fold": folds[row], "guess": None if row in unfair else clip.guess})
        for row, clip in enumerate(clips)
    )
    return Sessions(Memory(moved, memory.batch), sessions, confined)


def _public(clips: Sequence[MemoryClip]) -> list[int]:
    """The rows that the first model was trained on. Their folds are fixed."""
    return [row for row, clip in enumerate(clips) if clip.group is None]


def _folds_of_copies(
    clips: Sequence[MemoryClip], looks: Floats, stored: list[int]
) -> dict[int, int]:
    """For each row that is a public clip or a copy of one, that clip's fold."""
    public = _public(clips)
    return {
        row: clips[row if clips[row].group is None else public[likeness.argmax()]].fold
        for row, likeness in zip(stored, looks[stored] @ looks[public].T, strict=True)
        if likeness.max() >= SAME_FOOTAGE
    }


def _joined_folds(
    clips: Sequence[MemoryClip], sessions: list[list[int]], copies: dict[int, int]
) -> list[int]:
    """Each clip's fold. A session goes with its copies, or else where its shots are scarcest."""
    folds = [clip.fold for clip in clips]
    totals = Counter(clip.label for clip in clips)
    shares: dict[str, Counter[int]] = defaultdict(Counter)

    def choices(rows: list[int]) -> list[int]:
        originals = Counter(copies[row] for row in rows if row in copies)
        return [fold for fold, _ in originals.most_common(1)] or sorted({folds[r] for r in rows})

    public = [[row] for row, clip in enumerate(clips) if not clip.store]
    for rows in sorted(public + sessions, key=lambda rows: (len(choices(rows)) > 1, -len(rows))):
        shots = {clips[row].label for row in rows}
        crowding = {f: sum(shares[s][f] / totals[s] for s in sorted(shots)) for f in choices(rows)}
        for row in rows:
            folds[row] = copies.get(row, min(crowding, key=crowding.__getitem__))
            shares[clips[row].label][folds[row]] += 1
    return folds


def _confined_shot(
    clips: Sequence[MemoryClip], folds: list[int], sessions: list[list[int]], shots: list[str]
) -> str | None:
    """The first of the shots that lies in one session, or in too few folds to be scored."""
    for shot in shots:
        own = {row for row, clip in enumerate(clips) if clip.label == shot}
        if len({folds[row] for row in own}) < FEWEST_FOLDS or any(map(own.issubset, sessions)):
            return shot
    return None


def _unfair_guesses(
    clips: Sequence[MemoryClip],
    folds: list[int],
    sessions: list[list[int]],
    copies: Collection[int],
    learnt: Sequence[MemoryClip],
) -> set[int]:
    """The rows that the parent answered having seen footage of which the candidate sees none."""
    before, unfair = {clip.id: clip.fold for clip in learnt}, set()
    for rows in sessions:
        seen = {row: before[clips[row].id] for row in rows if clips[row].id in before}
        unfair |= {row for row in rows if row not in seen and (seen or row in copies)}
        if len({*seen.values()}) > len({folds[row] for row in seen}):
            unfair |= seen.keys()
    return unfair
