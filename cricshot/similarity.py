"""Finds the strokes that are most like one, by cosine similarity: in its innings, or the store."""

import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from cricshot.arrays import Arrays, Floats
from cricshot.dataset.store import Store, StoredClip
from cricshot.errors import DataError, VideoError
from cricshot.features.cache import FeatureCache
from cricshot.files import digest
from cricshot.innings.entries import Entry, Filter
from cricshot.innings.scanner import classify_moment
from cricshot.innings.view import ShotListView
from cricshot.pipeline import BATTER_FROM, Pipeline
from cricshot.shots import NO_SHOT
from cricshot.video.reader import read_clip
from cricshot.vision.stroke import Hand

SHOWN = 6
PATIENCE_S = 30
"""How long one search spends on clips that this model has not seen. It remembers them."""
_NO_BATTER = "The model saw no batter in this stroke, so it cannot compare it. Try another."


@dataclass(frozen=True)
class StoredMatch:
    """A clip of the store, with its similarity to the stroke and a JPEG of its batter."""

    clip: StoredClip
    shot: str | None
    """Its settled label."""
    similarity: float
    picture: bytes


@dataclass(frozen=True)
class StoreSearch:
    """The best matches in the store, and how much of it was searched."""

    matches: list[StoredMatch]
    searched: int
    total: int
    skipped: list[StoredClip]
    """Those that could not be read, or in which the model saw no batter."""


def similar_in_innings(view: ShotListView, entry: Entry) -> list[tuple[Entry, float]]:
    """The most similar of all the counted strokes, each with its similarity from -1 to 1."""
    if not (wanted := view.shots.embedding(entry)).size:
        raise DataError(_NO_BATTER)
    pairs = [
        (other, float(embedding @ wanted))
        for other in Filter()(view.everything)
        if other.id != entry.id
        and other.prediction.model_id == entry.prediction.model_id
        and (embedding := view.shots.embedding(other)).size
    ]
    return sorted(pairs, key=lambda pair: -pair[1])[:SHOWN]


def similar_in_store(
    store: Store, pipeline: Pipeline, view: ShotListView, entry: Entry
) -> StoreSearch:
    """Search the store's clips that show a shot, but for the stroke's own copy."""
    wanted, own = _embedding(pipeline, view, entry), entry.edits.sent
    consensuses = {
        clip: consensus
        for clip, consensus in store.consensuses().items()
        if consensus.annotation.shot != NO_SHOT and not (own and own.clip_id == clip.id)
    }
    # The model's id takes in its streams' versions.
    cache, deadline = FeatureCache("embeddings", pipeline.id), time.monotonic() + PATIENCE_S
    matches, skipped, searched = [], [], 0
    for clip, consensus in consensuses.items():
        marks = consensus.annotation.contact_s, consensus.annotation.hand
        key = digest(clip.id, str(marks))
        if key not in cache and time.monotonic() >= deadline:
            continue
        known = cache.get(key, partial(_describe, pipeline, store.path(clip), *marks))
        searched += 1
        if known["embedding"].size:
            similarity, picture = float(known["embedding"] @ wanted), known["picture"].tobytes()
            matches.append(StoredMatch(clip, consensus.annotation.shot, similarity, picture))
        else:
            skipped.append(clip)
    matches.sort(key=lambda match: -match.similarity)
    return StoreSearch(matches[:SHOWN], searched, len(consensuses), skipped)


def _embedding(pipeline: Pipeline, view: ShotListView, entry: Entry) -> Floats:
    """The stroke's embedding by this model, since two models' cannot be compared."""
    if entry.prediction.model_id == pipeline.id:
        embedding = view.shots.embedding(entry)
    else:
        embedding = classify_moment(view.shots, pipeline, entry.contact_s).embedding
    if not embedding.size:
        raise DataError(_NO_BATTER)
    return embedding


def _describe(pipeline: Pipeline, path: Path, contact_s: float | None, hand: Hand | None) -> Arrays:
    try:
        output = pipeline.predict_file(path, contact_s, hand)
    except (VideoError, FileNotFoundError):
        output = None
    if output is None or output.batting < BATTER_FROM:
        return {"embedding": np.zeros(0, np.float16)}
    [embedding] = pipeline.bundle.head.embeddings(output.batch).astype(np.float16)
    picture = output.proposal.thumbnail(read_clip(path))
    return {"embedding": embedding, "picture": np.frombuffer(picture, np.uint8)}
