"""Moves what a user taught a model of release 0.1.0 onto the model that ships now."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cricshot.arrays import arrays_digest, under
from cricshot.features.appearance import COMPONENTS, Appearance
from cricshot.features.extractor import Frames
from cricshot.models.bundle import Bundle, find_bundle, load_bundle, read_config, reading_weights
from cricshot.models.history import DEFAULT_MODEL
from cricshot.models.memory import Memory, load_memory

_RELEASED = {
    "finder": "d9219b1d4a79acd4",
    "spotter": "9f291b7c66dcae94",
    "gate": "05d9ec244bf3578d",
}
"""The start of the digest of each stage's weights in release 0.1.0."""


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
    return {"finder", "spotter"} <= _released_stages(folder)


def load_base(folder: Path) -> Base:
    """Load a parent, with all that ships now in place of what it has from 0.1.0."""
    parent, memory = load_bundle(folder), load_memory(folder)
    if not has_released_stages(folder) or has_released_stages(now := find_bundle(DEFAULT_MODEL)):
        return Base(parent, memory)
    shipped, public = load_bundle(now), load_memory(now)
    ids = {clip.id for clip in public.clips}
    is_ours = (parent.config.backbone, parent.config.preprocessing) == (
        shipped.config.backbone,
        shipped.config.preprocessing,
    )
    if is_ours and 2 * sum(clip.id in ids for clip in memory.clips) > len(ids):
        taught = _carried(
            memory.split(lambda clip: clip.store is not None)[0], parent, shipped, public
        )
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
    names = "finder and spotter"
    if "gate" in _released_stages(folder) and is_ours and not parent.tuned:
        parent, names = replace(parent, gate=shipped.gate), "finder, spotter and gate"
    note = f"It takes the {names} that ship now, in place of those of CricShot 0.1.0."
    return Base(parent, memory, note)


def _carried(memory: Memory, old: Bundle, new: Bundle, public: Memory) -> Memory:
    """Remembered clips as the new model would hold them, as far as that can be known.

    Those that are still in their store are read again, and gain the streams that they lack here.
    """
    batch = {}
    for name, (like, _) in public.batch.items():
        blank = np.zeros((len(memory), *like.shape[1:]), np.float32)
        batch[name] = memory.batch.get(name, Frames(blank, np.zeros(blank.shape[:2], bool)))
    # The old components hold only a part of a token. The public clips' mean stands for the rest.
    values, present = batch[Appearance.name]
    change = np.linalg.lstsq(old.head.components, new.head.components, rcond=None)[0]
    means = [bundle.head.streams[Appearance.name].mean for bundle in (old, new)]
    cells = (values - means[0]).reshape(*present.shape, values.shape[-1] // COMPONENTS, COMPONENTS)
    moved = (cells @ change).reshape(values.shape) + means[1]
    batch[Appearance.name] = Frames(moved * present[..., None], present)
    folds = {clip.id: clip.fold for clip in public.clips}
    clips = tuple(c.model_copy(update={"fold": folds.get(c.id, c.fold)}) for c in memory.clips)
    return Memory(clips, batch)


def _released_stages(folder: Path) -> set[str]:
    if read_config(folder).format_version != 1:
        return set()
    with reading_weights(folder) as weights:
        return {
            n
            for n, start in _RELEASED.items()
            if arrays_digest(under(n, weights)).startswith(start)
        }
