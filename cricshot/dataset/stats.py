"""How many clips the store has of each shot, and in what state."""

from collections import Counter
from typing import Any, get_args

from cricshot.dataset.folds import FOLDS
from cricshot.dataset.labels import State
from cricshot.dataset.store import Store
from cricshot.shots import NO_SHOT


def count_store(store: Store) -> dict[str, Any]:
    """Return what ``dataset stats --json`` prints. A shot's counts are of its settled clips."""
    consensuses = store.consensuses()
    states = Counter(consensus.state for consensus in consensuses.values())
    shots = {}
    for name in (*(shot.name for shot in store.vocabulary().shots), NO_SHOT):
        clips = [clip for clip, consensus in consensuses.items() if consensus.shot == name]
        groups, folds = {clip.group for clip in clips}, Counter(clip.fold for clip in clips)
        by_fold = [folds[fold] for fold in FOLDS]
        shots[name] = {"clips": len(clips), "groups": len(groups), "by_fold": by_fold}
    return {
        "clips": len(consensuses),
        "states": {state: states[state] for state in get_args(State)},
        "sources": Counter(clip.source for clip in consensuses),
        "shots": shots,
    }
