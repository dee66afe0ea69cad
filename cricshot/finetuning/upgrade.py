"""Moves what a user taught a model of release 0.1.0 onto the model that ships now."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from sklearn.linear_model import Ridge

from cricshot.arrays import arrays_digest, under
from cricshot.features.appearance import Appearance
from cricshot.features.extractor import Frames
from cricshot.models.bundle import Bundle, find_bundle, load_bundle, read_config, reading_weights
from cricshot.models.history import DEFAULT_MODEL
from cricshot.models.memory import Memory, load_memory

_RELEASED = {
    "finder": "d9219b1d4a79acd4",
    "spotter": "9f291b7c66dcae94",
}
"""The start of the digest of each stage's weights in release 0.1.0."""
_RIDGE = 0.1


@dataclass(frozen=True)
class Base:
    """What a candidate is built on: its parent, or what takes the parent's place."""

    bundle: Bundle
    memory: Memory
    note: str = ""
    """A sentence, if it is not the parent as it is."""
    replaced: Bundle | None = None
    """The parent, if the shipped model has taken its place."""


def has_released_stages(folder: Path) -> bool:
    """Whether a bundle has 0.1.0's finder and spotter, and not ones that its owner trained."""
    if read_config(folder).format_version != 1:
        return False
    with reading_weights(folder) as weights:
        digests = {name: arrays_digest(under(name, weights)) for name in _RELEASED}
    return all(digests[name].startswith(start) for name, start in _RELEASED.items())


def load_base(folder: Path) -> Base:
    """Load a parent, with all that ships now in place of what it has from 0.1.0."""
    parent, memory = load_bundle(folder), load_memory(folder)
    if not has_released_stages(folder) or has_released_stages(now := find_bundle(DEFAULT_MODEL)):
        return Base(parent, memory)
    shipped, public = load_bundle(now), load_memory(now)
    ids = {clip.id for clip in public.clips}
    is_ours = (parent.config.backbone.hub_id, parent.config.preprocessing) == (
        shipped.config.backbone.hub_id,
        shipped.config.preprocessing,
    )
    if is_ours and 2 * sum(clip.id in ids for clip in memory.clips) > len(ids):
        taught = _carried(memory, public)
        own = {clip.id for clip in taught.clips}
        note = (
            "Its shots are carried over from CricShot 0.1.0's model to the one that ships now, "
            "whose scores stand for the parent's in the public clips."
        )
        return Base(
            shipped, public.split(lambda clip: clip.id not in own)[0] + taught, note, parent
        )
    # It was trained on its owner's folder, whose clips are not here to be read again.
    parent = replace(parent, finder=shipped.finder, spotter=shipped.spotter)
    note = "It takes the finder and spotter that ship now, in place of those of CricShot 0.1.0."
    return Base(parent, memory, note)


def _carried(remembered: Memory, public: Memory) -> Memory:
    """The stores' clips as the new model would hold them, as far as that can be known.

    Those that are still in their store are read again, and gain the streams that they lack here.
    """
    memory, batch = remembered.split(lambda clip: clip.store is not None)[0], {}
    for name, (like, _) in public.batch.items():
        blank = np.zeros((len(memory), *like.shape[1:]), np.float32)
        batch[name] = memory.batch.get(name, Frames(blank, np.zeros(blank.shape[:2], bool)))
    batch[Appearance.name] = _translated(batch[Appearance.name], remembered, public)
    folds = {clip.id: clip.fold for clip in public.clips}
    clips = tuple(c.model_copy(update={"fold": folds.get(c.id, c.fold)}) for c in memory.clips)
    return Memory(clips, batch)


def _translated(frames: Frames, old: Memory, new: Memory) -> Frames:
    """Appearance of another layer, by a linear map that is fitted on the clips in both memories."""
    old_ids, new_ids = ([clip.id for clip in memory.clips] for memory in (old, new))
    _, *rows = np.intersect1d(old_ids, new_ids, return_indices=True)
    before, after = (
        m.pick([*r]).batch[Appearance.name] for m, r in zip((old, new), rows, strict=True)
    )
    both = before.present & after.present
    mapping = Ridge(_RIDGE * before.values[both].var(axis=0).sum())
    mapping.fit(before.values[both], after.values[both])
    values = frames.values @ mapping.coef_.T + mapping.intercept_
    return Frames(values * frames.present[..., None], frames.present)
