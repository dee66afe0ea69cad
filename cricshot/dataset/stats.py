"""How many clips the store has of each shot, and in what state."""

from collections import Counter
from dataclasses import dataclass
from typing import get_args

from cricshot.dataset.folds import FOLDS
from cricshot.dataset.labels import State
from cricshot.dataset.store import Store
from cricshot.shots import NO_SHOT


@dataclass(frozen=True)
class ShotCount:
    """How many settled clips and groups one shot has."""

    clips: int
    groups: int
    by_fold: tuple[int, ...]


@dataclass(frozen=True)
class Stats:
    """The counts that `cricshot dataset stats` prints."""

    clips: int
    states: dict[str, int]
    sources: dict[str, int]
    shots: dict[str, ShotCount]


def count_store(store: Store) -> Stats:
    consensuses = store.consensuses()
    states = Counter(consensus.state for consensus in consensuses.values())
    shots = {}
    for name in (*(shot.name for shot in store.vocabulary().shots), NO_SHOT):
        clips = [clip for clip, consensus in consensuses.items() if consensus.shot == name]
        by_fold = tuple(sum(clip.fold == fold for clip in clips) for fold in FOLDS)
        shots[name] = ShotCount(len(clips), len({clip.group for clip in clips}), by_fold)
    return Stats(
        len(consensuses),
        {state: states[state] for state in get_args(State)},
        dict(Counter(clip.source for clip in consensuses)),
        shots,
    )
