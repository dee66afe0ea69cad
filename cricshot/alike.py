"""Strokes like this one: in its own innings, and in the store."""

import time
from dataclasses import dataclass

import numpy as np

from cricshot.arrays import Floats
from cricshot.dataset.labels import Consensus
from cricshot.dataset.store import Store, StoredClip
from cricshot.errors import DataError, VideoError
from cricshot.innings.entries import Entry, Filter
from cricshot.innings.scanner import look_at, portrait
from cricshot.innings.view import ShotListView
from cricshot.pipeline import BATTER_FROM, Pipeline
from cricshot.shots import NO_SHOT
from cricshot.training.cache import Arrays, Shelf, code_digest, digest
from cricshot.training.observe import Observer
from cricshot.video.reader import read_clip

SHOWN = 6
PATIENCE_S = 30
"""How long one search spends on clips that this model has not seen. It remembers them."""
_NO_BATTER = "The model saw no batter in this stroke, so it cannot compare it. Try another."


@dataclass(frozen=True)
class StoredMatch:
    clip: StoredClip
    shot: str | None
    """Its settled label."""
    likeness: float
    picture: bytes


@dataclass(frozen=True)
class StoreSearch:
    matches: list[StoredMatch]
    searched: int
    total: int
    skipped: list[StoredClip]
    """Those that could not be read, or in which the model saw no batter."""


def alike_in_innings(view: ShotListView, entry: Entry) -> list[tuple[Entry, float]]:
    """Among all the counted strokes, the likest first, each with its likeness from -1 to 1."""
    if not (wanted := view.shots.signature(entry)).size:
        raise DataError(_NO_BATTER)
    pairs = [
        (other, float(signature @ wanted))
        for other in Filter()(view.everything)
        if other.id != entry.id
        and other.prediction.model_id == entry.prediction.model_id
        and (signature := view.shots.signature(other)).size
    ]
    return sorted(pairs, key=lambda pair: -pair[1])[:SHOWN]


def alike_in_store(
    store: Store, pipeline: Pipeline, view: ShotListView, entry: Entry
) -> StoreSearch:
    wanted, own = _signature(pipeline, view, entry), entry.edits.sent
    consensuses = {
        clip: consensus
        for clip, consensus in store.consensuses().items()
        if consensus.annotation.shot != NO_SHOT and not (own and own.clip_id == clip.id)
    }
    shelf = Shelf("signatures", pipeline.id + code_digest("vision/*", "models/shot_model"))
    observer, deadline = Observer(pipeline), time.monotonic() + PATIENCE_S
    matches, skipped, searched = [], [], 0
    for clip, consensus in consensuses.items():
        key = digest(
            f"{clip.id} {consensus.annotation.contact_s} {consensus.annotation.hand}".encode()
        )
        if not shelf.has(key) and time.monotonic() < deadline:
            shelf.put(key, _describe(observer, store, clip, consensus))
        if (known := shelf.get(key)) is None:
            continue
        searched += 1
        if known["signature"].size:
            likeness, picture = float(known["signature"] @ wanted), known["picture"].tobytes()
            matches.append(StoredMatch(clip, consensus.annotation.shot, likeness, picture))
        else:
            skipped.append(clip)
    matches.sort(key=lambda match: -match.likeness)
    return StoreSearch(matches[:SHOWN], searched, len(consensuses), skipped)


def _signature(pipeline: Pipeline, view: ShotListView, entry: Entry) -> Floats:
    """By this model, since two models' signatures cannot be compared."""
    if entry.prediction.model_id == pipeline.id:
        signature = view.shots.signature(entry)
    else:
        signature = look_at(view.shots, pipeline, entry.contact_s).signature
    if not signature.size:
        raise DataError(_NO_BATTER)
    return signature


def _describe(observer: Observer, store: Store, clip: StoredClip, consensus: Consensus) -> Arrays:
    try:
        seen = observer.observe(store.path(clip), consensus.annotation)
    except (VideoError, FileNotFoundError):
        seen = None
    if seen is None or seen.batting < BATTER_FROM:
        return {"signature": np.zeros(0, np.float16)}
    [signature] = observer.pipeline.bundle.shots.signatures(seen.batch).half().numpy()
    picture = portrait(read_clip(store.path(clip)), seen.spot)
    return {"signature": signature, "picture": np.frombuffer(picture, np.uint8)}
